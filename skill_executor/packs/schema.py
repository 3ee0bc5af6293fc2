"""pack.yaml: data only, which names the executor's steps."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Document, Location, Section
from hardware_profiles.entities import shaped
from hardware_profiles.schema import Positive
from hardware_profiles.schema.cell import EQUIPMENT
from hardware_profiles.schema.entities import Entities, PositiveSpan, interchangeable, unknown_frame
from skill_executor.packs.entries import (
    MAX_RETRIES,
    CheckCall,
    ConditionCall,
    Entry,
    Procedure,
    RecoveryBranch,
)
from skill_executor.packs.needs import Limits, Requires
from skill_executor.packs.parameters import Name, Parameter, Value, Values
from skill_executor.packs.plan import Named, Plan, PlanError, Planner
from skill_executor.packs.tuning import TunedOn
from skill_executor.policies.schema import Policy
from skill_executor.steps.base import Check
from twinloop_io.plug_ins import offer
from twinloop_types.entities import ANCHOR, TABLE, TOOL, Entity
from twinloop_types.errors import InputError

_SINCE_FORMAT = {
    2: (
        *("aliases", "task", "requires", "limits", "preconditions", "throughout"),
        *("procedures", "policies", "tuned_on"),
    ),
    3: ("scene", "surfaces", "success", "task_ranges"),
}


class Surfaces(Section):
    """Frictions against anything, from which each seed draws one."""

    table_friction: PositiveSpan = (0.9, 1.3)
    pad_friction: PositiveSpan = (0.5, 1.2)


class Pack(Document):
    NEWEST_FORMAT: ClassVar[int] = 3

    name: Name
    goal: str
    aliases: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...] = Field(
        (), max_length=32
    )
    task: str | None = None
    """The scene and the judge of its trials, by name."""
    task_ranges: dict[str, Any] = Field(default_factory=dict)
    """In place of those in that task's own task.yaml."""
    scene: Entities = Field(default_factory=dict)
    surfaces: Surfaces = Surfaces()
    success: tuple[ConditionCall, ...] = Field((), max_length=64)
    """In place of `task`."""
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    requires: Requires = Requires()
    limits: Limits = Limits()
    preconditions: tuple[CheckCall, ...] = Field((), max_length=32)
    throughout: tuple[CheckCall, ...] = Field((), max_length=32)
    procedures: dict[Name, Procedure] = Field(default_factory=dict)
    procedure: tuple[Entry, ...] = Field(min_length=1)
    policies: dict[Name, Policy] = Field(default_factory=dict, max_length=16)
    tuned_on: TunedOn = TunedOn()
    """No campaign may use these."""
    verifier: CheckCall
    recoveries: tuple[RecoveryBranch, ...] = ()
    retry_budget: Annotated[int, Field(ge=0, le=MAX_RETRIES), NOT_A_FLAG] = 0
    timeout_s: Positive = Field(le=3600)

    @field_validator("task")
    @classmethod
    def _is_offered(cls, name: str | None) -> str | None:
        return name and offer("tasks", name).point.name

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 1 <= self.format <= self.NEWEST_FORMAT:
            raise _refusal(("format",), f"write a whole number from 1 to {self.NEWEST_FORMAT}")
        for since, keys in _SINCE_FORMAT.items():
            for key in sorted(self.model_fields_set & {*keys}) if self.format < since else ():
                cause = f"format {self.format} has no such key; write `format: {since}`"
                raise _refusal((key,), cause)
        if self.task and self.success:
            raise _refusal(("success",), "`task` brings its own judge; remove one of them")
        if self.task_ranges and not self.task:
            raise _refusal(("task_ranges",), "it changes a `task`, and there is none; remove it")
        unknown = set(self.requires.fixtures) - {*EQUIPMENT, ANCHOR}
        if unknown and self.format < 3:
            cause = f"use {', '.join([*EQUIPMENT, ANCHOR])}; an entity's name needs `format: 3`"
            raise _refusal(("requires", "fixtures"), f"{min(unknown)} is unknown; {cause}")
        codes = [code for branch in self.recoveries for code in branch.faults]
        if repeated := {code for code in codes if codes.count(code) > 1}:
            raise ValueError(f"recoveries list {min(repeated)} twice; keep one")
        try:
            plans = [*self.extreme_plans()]
        except PlanError as error:
            raise _refusal(error.place, str(error)) from error
        plan = plans[0]
        for place, step in (each for plan in plans for each in plan.learned):
            if step.policy not in self.policies:
                raise _refusal(place, f"{step.policy!r:.80} is not under `policies`; declare it")
            if why := step.mistake_in(policy := self.policies[step.policy]):
                raise _refusal(("policies", step.policy), f"for the step that runs it, it {why}")
            for why in filter(None, (self._unknown(name, ()) for name in step.entities(policy))):
                raise _refusal(place, f"in this step or its policy, {why}")
        for place, name, also in (each for plan in plans for each in plan.references):
            if why := self._unknown(name, also):
                raise _refusal(place, why)
        if not plan.verifier.operation.VERIFIES:
            cause = "can pass with no result sensed; use a check that looks at the result"
            raise _refusal(("verifier",), f"{plan.verifier.name} {cause}")
        return self

    @property
    def named_task(self) -> str | None:
        """Its `task`; or, if it has no scene or judge of its own, the one its verifier implies."""
        if self.task or self.scene or self.success:
            return self.task
        implied = {plan.verifier.operation.implied_task() for plan in self.extreme_plans()}
        return implied.pop() if len(implied) == 1 else None

    def meshes(self) -> list[str]:
        return sorted({each.mesh.as_posix() for each in self.scene.values() if each.mesh})

    def entities(self, place: str, files: Mapping[str, bytes]) -> dict[str, Entity]:
        """Its scene's rigid ones. `place` names the pack in messages."""
        return shaped(self.scene, lambda mesh: (f"{place}/{mesh}", files[mesh.as_posix()]))

    def _unknown(self, name: str, also: Collection[str]) -> str | None:
        """A task's entities, and a profile's, are not known until the pack meets a cell."""
        if (self.task and not self.scene) or name.partition("/")[0] in self.requires.fixtures:
            return None
        if name in also and (name in (TOOL, TABLE) or name in self.scene):
            return None
        return unknown_frame(name, self.scene) or interchangeable(name, self.scene)

    def bind(self, given: Mapping[str, str], *, partly: bool = False) -> dict[str, Value]:
        """Every parameter's value, from a goal's text and the defaults.

        With `partly`, one that has no default may be left out: a trial's scene will draw it.
        """
        known = ", ".join(self.parameters) or "none"
        problems = [
            f"{self.name} has no parameter {name!r:.80}. It has: {known}."
            for name in given
            if name not in self.parameters
        ]
        values = {}
        for name, parameter in self.parameters.items():
            text = given.get(name, parameter.default)
            if text is None and partly:
                continue
            if text is None:
                problems.append(f"{name} has no default. Give {parameter.expected}.")
            elif (value := parameter.read(text)) is None:
                problems.append(f"{name} is {text!r:.80}. Give {parameter.expected}.")
            else:
                values[name] = value
        if problems:
            raise InputError(" ".join(problems))
        return values

    def plan(self, values: Values) -> Plan:
        try:
            return self._plan(values, every_branch=False)
        except PlanError as error:
            raise InputError(f"{self.name}: {error}. Give other parameters.") from error

    def extreme_plans(self) -> Iterator[Plan]:
        """Every branch, at each end of every range and each choice, so that goals do not fail."""
        extremes = {name: parameter.extremes for name, parameter in self.parameters.items()}
        for turn in range(max(map(len, extremes.values()), default=1)):
            values = {name: each[turn % len(each)] for name, each in extremes.items()}
            yield self._plan(values, every_branch=True)

    def policies_run(self) -> dict[str, Policy]:
        """Others are only carried, and may have any form."""
        plans = self.extreme_plans() if self.policies else ()
        named = [step.policy for plan in plans for _, step in plan.learned]
        return {name: self.policies[name] for name in named}

    def weights(self) -> list[str]:
        return sorted({each.weights for each in self.policies.values() if each.weights})

    def surrogates(self) -> list[str]:
        return sorted({name for plan in self.extreme_plans() for name in plan.surrogates})

    def _plan(self, values: Values, *, every_branch: bool) -> Plan:
        planner = Planner(self.parameters, self.procedures, values, every_branch=every_branch)

        def checks(key: str) -> list[Named[Check]]:
            calls = enumerate(getattr(self, key))
            return [planner.check(call, (key, index)) for index, call in calls]

        return Plan(
            checks("preconditions"),
            checks("throughout"),
            planner.entries(self.procedure, ("procedure",)),
            planner.check(self.verifier, ("verifier",)),
            [
                planner.entries(branch.do, ("recoveries", index, "do"))
                for index, branch in enumerate(self.recoveries)
            ],
            [planner.condition(call, ("success", n)) for n, call in enumerate(self.success)],
            planner.used,
            planner.learned,
            frozenset(planner.surrogates),
            frozenset(planner.needs),
            planner.references,
        )


def _refusal(place: Location, cause: str) -> ValidationError:
    """One that carries a place, so that the message can give the line."""
    context = {"error": ValueError(cause)}
    return ValidationError.from_exception_data(
        "Pack", [{"type": "value_error", "loc": place, "input": 0, "ctx": context}]
    )
