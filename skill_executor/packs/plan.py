"""Turns a pack's entries and a goal's values into the steps and checks that will run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, cast

from pydantic import ValidationError

from hardware_profiles.documents import Location, explain
from skill_executor.conditions import CONDITIONS, Condition
from skill_executor.packs.entries import (
    Call,
    CheckCall,
    ConditionCall,
    Entry,
    Procedure,
    ProcedureCall,
    StepCall,
    Unless,
    Until,
    When,
)
from skill_executor.packs.parameters import Parameter
from skill_executor.steps import registry
from skill_executor.steps.asking import AsksPolicy
from skill_executor.steps.base import Check, Operation, Step

MAX_ENTRIES = 1000
MAX_NESTING = 16

OperationT = TypeVar("OperationT", Step, Check)
_BuiltT = TypeVar("_BuiltT", Operation, Condition)
_Scope = Mapping[str, Any]


class Reference(NamedTuple):
    """An argument that names an entity, or ENTITY/FRAME."""

    place: Location
    name: str
    also: tuple[str, ...]
    """What it may be besides a rigid entity."""


@dataclass(frozen=True)
class Named(Generic[OperationT]):
    name: str
    operation: OperationT


@dataclass(frozen=True)
class Skippable:
    unless: Named[Check]
    do: list["Planned"]
    repeats: bool = False
    """It is done again and again, until the check holds."""


Planned = Named[Step] | Skippable


@dataclass(frozen=True)
class Plan:
    preconditions: list[Named[Check]]
    throughout: list[Named[Check]]
    procedure: list[Planned]
    verifier: Named[Check]
    recoveries: list[list[Planned]]
    """In the order of the pack's branches."""
    success: list[Condition]
    used: set[tuple[registry.Kind, str]]
    learned: list[tuple[Location, AsksPolicy]]
    surrogates: frozenset[str]
    """The files that its steps plan through."""
    needs: frozenset[str]
    """The sections of a profile that they need."""
    references: list[Reference]


def steps_in(entries: Sequence[Planned]) -> Iterator[Step]:
    """In order, with those that may be skipped."""
    for entry in entries:
        yield from steps_in(entry.do) if isinstance(entry, Skippable) else [entry.operation]


class PlanError(ValueError):
    def __init__(self, place: Location, cause: str) -> None:
        super().__init__(cause)
        self.place = place


class Planner:
    """With `every_branch`, each `when` is taken as if it held, so that all of a pack is tried."""

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        procedures: Mapping[str, Procedure],
        values: _Scope,
        *,
        every_branch: bool,
    ) -> None:
        self.used: set[tuple[registry.Kind, str]] = set()
        self.learned: list[tuple[Location, AsksPolicy]] = []
        self.surrogates: set[str] = set()
        self.needs: set[str] = set()
        self.references: list[Reference] = []
        self._parameters, self._procedures, self._values = parameters, procedures, values
        self._every_branch = every_branch
        self._entries, self._depth = 0, 0
        self._calling: list[str] = []

    def check(self, call: CheckCall, place: Location, local: _Scope | None = None) -> Named[Check]:
        built = self._build("check", call.check, call, place, local or {})
        return Named(call.check, cast(Check, built))

    def condition(self, call: ConditionCall, place: Location) -> Condition:
        return self._validated(CONDITIONS[call.check], call.check, call, place, {})

    def entries(
        self, entries: Sequence[Entry], place: Location, local: _Scope | None = None
    ) -> list[Planned]:
        """`local` holds the arguments of the procedure that they are in."""
        self._depth += 1
        self._entries += len(entries)
        if self._depth > MAX_NESTING:
            raise PlanError(place, f"nested more than {MAX_NESTING} deep; flatten it")
        if self._entries > MAX_ENTRIES:
            raise PlanError(place, f"the pack expands to over {MAX_ENTRIES} entries; shorten it")
        planned = [
            each
            for index, entry in enumerate(entries)
            for each in self._entry(entry, (*place, index), local or {})
        ]
        self._depth -= 1
        return planned

    def _entry(self, entry: Entry, place: Location, local: _Scope) -> list[Planned]:
        if isinstance(entry, StepCall):
            built = self._build("step", entry.step, entry, place, local)
            if isinstance(built, AsksPolicy):
                self.learned.append((place, built))
            return [Named(entry.step, cast(Step, built))]
        if isinstance(entry, Unless):
            check = self.check(entry.unless, (*place, "unless"), local)
            return [Skippable(check, self.entries(entry.do, (*place, "do"), local))]
        if isinstance(entry, Until):
            check = self.check(entry.until, (*place, "until"), local)
            return [Skippable(check, self.entries(entry.do, (*place, "do"), local), repeats=True)]
        if isinstance(entry, When):
            return self._when(entry, place, local)
        return self._call(entry, place, local)

    def _when(self, entry: When, place: Location, local: _Scope) -> list[Planned]:
        wanted = dict(entry.when)
        for name in wanted.keys() - local.keys():
            if not (parameter := self._parameters.get(name)):
                raise PlanError(place, f"`when` names {name!r}; declare it under `parameters`")
            if (value := parameter.read(wanted[name])) is None:
                raise PlanError(place, f"{name} is never {wanted[name]!r}: {parameter.expected}")
            wanted[name] = value
        outer = self._values
        if not (self._every_branch or {**outer, **local, **wanted} == {**outer, **local}):
            return []
        self._values = {**outer, **{name: wanted[name] for name in wanted.keys() - local.keys()}}
        local = {name: wanted.get(name, value) for name, value in local.items()}
        planned = self.entries(entry.do, (*place, "do"), local)
        self._values = outer
        return planned

    def _call(self, entry: ProcedureCall, place: Location, local: _Scope) -> list[Planned]:
        name = entry.call
        if not (procedure := self._procedures.get(name)):
            known = ", ".join(self._procedures) or "none"
            raise PlanError(place, f"{name!r:.80} is not under `procedures`, which has: {known}")
        if name in self._calling:
            circle = " calls ".join([*self._calling[self._calling.index(name) :], name])
            raise PlanError(place, f"{circle}; a procedure may not call itself")
        if set(entry.arguments) != set(procedure.takes):
            takes = ", ".join(procedure.takes) or "nothing"
            raise PlanError(place, f"{name} takes {takes}; give exactly that under `with`")
        arguments = self._arguments(name, entry, place, local)
        self._calling.append(name)
        planned = self.entries(procedure.do, ("procedures", name, "do"), arguments)
        self._calling.pop()
        return planned

    def _arguments(self, name: str, call: Call, place: Location, local: _Scope) -> dict[str, Any]:
        scope = {**self._values, **local}

        def resolved(value: object) -> object:
            if isinstance(value, tuple):
                return tuple(map(resolved, value))
            if not (isinstance(value, str) and value.startswith("$")):
                return value
            if value[1:] not in scope:
                raise PlanError(place, f"{name} uses {value}; declare it under `parameters`")
            return scope[value[1:]]

        return {key: resolved(value) for key, value in call.arguments.items()}

    def _build(
        self, kind: registry.Kind, name: str, call: Call, place: Location, local: _Scope
    ) -> Operation:
        self.used.add((kind, name))
        built = self._validated(registry.find(kind, name).operation, name, call, place, local)
        self.surrogates.update(built.surrogates())
        self.needs.update(built.needs())
        return built

    def _validated(
        self, kind: type[_BuiltT], name: str, call: Call, place: Location, local: _Scope
    ) -> _BuiltT:
        try:
            built = kind.model_validate(self._arguments(name, call, place, local))
        except ValidationError as error:
            cause = " ".join(explain(problem, error.errors()) for problem in error.errors())
            raise PlanError(place, f"in the arguments of {name}, {cause.rstrip('.')}") from error
        for key in built.REFERENCES:
            if named := getattr(built, key):
                also = built.ALSO if key in ("entity", "against") else ()
                self.references.append(Reference((*place, "with", key), named, also))
        return built
