"""pack.yaml: data only, which names the executor's steps."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Self

from pydantic import Field, ValidationError, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Document, Location
from hardware_profiles.schema import Positive
from skill_executor.learned.network import misfit
from skill_executor.packs.entries import MAX_RETRIES, CheckCall, Entry, Procedure, RecoveryBranch
from skill_executor.packs.needs import Limits, Requires
from skill_executor.packs.parameters import Name, Parameter, Value, Values
from skill_executor.packs.plan import Named, Plan, PlanError, Planner
from skill_executor.packs.policies import Policy
from skill_executor.packs.tuning import TunedOn
from skill_executor.steps.base import Check
from skill_executor.steps.eyelet import Threaded
from twinloop_types.errors import InputError
from twinloop_types.tasks import EACH_SIDE_M, Task

_SINCE_FORMAT_2 = (
    "aliases",
    "maybe_task",
    "requires",
    "limits",
    "preconditions",
    "throughout",
    "procedures",
    "policies",
    "tuned_on",
)


class Pack(Document):
    NEWEST_FORMAT: ClassVar[int] = 2

    name: Name
    goal: str
    aliases: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...] = Field(
        (), max_length=32
    )
    maybe_task: Task | None = Field(None, alias="task")
    """The scene and the judge of its trials."""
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 1 <= self.format <= self.NEWEST_FORMAT:
            raise _refusal(("format",), f"write a whole number from 1 to {self.NEWEST_FORMAT}")
        for key in _SINCE_FORMAT_2 if self.format == 1 else ():
            if key in self.model_fields_set:
                place = (key.removeprefix("maybe_"),)
                raise _refusal(place, "format 1 has no such key; write `format: 2`")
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
            if why := misfit(self.policies[step.policy], step.DRILL):
                raise _refusal(("policies", step.policy), f"for the step that runs it, it {why}")
        if not plan.verifier.operation.VERIFIES:
            cause = "can pass with no result sensed; use a check that looks at the result"
            raise _refusal(("verifier",), f"{plan.verifier.name} {cause}")
        return self

    @property
    def known_task(self) -> Task | None:
        """Unless it names one, it is judged as threading only if it verifies just that."""
        if self.maybe_task:
            return self.maybe_task
        threads = all(
            isinstance(check := plan.verifier.operation, Threaded)
            and min(check.through_m, check.behind_m) >= EACH_SIDE_M
            for plan in self.extreme_plans()
        )
        return Task.THREAD_ROPE if threads else None

    @property
    def task(self) -> Task:
        if task := self.known_task:
            return task
        first = "Write `format: 2`, and add" if self.format == 1 else "Add"
        raise InputError(
            f"{self.name} names no task, so a trial has no scene and no judge for it. "
            f"{first} the `task` that it does to its pack.yaml: one of {', '.join(Task)}."
        )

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
            planner.used,
            planner.learned,
            frozenset(planner.surrogates),
        )


def _refusal(place: Location, cause: str) -> ValidationError:
    """One that carries a place, so that the message can give the line."""
    context = {"error": ValueError(cause)}
    return ValidationError.from_exception_data(
        "Pack", [{"type": "value_error", "loc": place, "input": 0, "ctx": context}]
    )
