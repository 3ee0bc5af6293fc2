"""A skill pack: a folder whose pack.yaml is data only, and names the executor's steps."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import Discriminator, Field, Tag, ValidationError, field_validator, model_validator

from hardware_profiles.documents import Document, Section, explain, read_document
from hardware_profiles.schema import Number, Positive, Range
from skill_executor.steps import CHECKS, STEPS
from skill_executor.steps.base import Check, Step
from twinloop_types.errors import InputError
from twinloop_types.faults import RECOVERABLE, FaultCode

SHIPPED_SKILLS = Path(__file__).parent / "skills"
MAX_RETRIES = 20

BuiltT = TypeVar("BuiltT", Step, Check)
Values = Mapping[str, float]
Place = tuple[str | int, ...]


class Parameter(Section):
    description: str
    default: Number
    range: Range

    @model_validator(mode="after")
    def _default_is_in_range(self) -> Self:
        if not self.range[0] <= self.default <= self.range[1]:
            raise ValueError(f"the default, {self.default}, must lie in the range")
        return self


class _Call(Section):
    arguments: dict[str, bool | float | str] = Field({}, alias="with")
    """A value written `$name` is that parameter's."""

    def _build(self, name: str, known: Mapping[str, type[BuiltT]], values: Values) -> BuiltT:
        arguments: dict[str, Any] = dict(self.arguments)
        for key, value in self.arguments.items():
            if isinstance(value, str) and value.startswith("$"):
                if value[1:] not in values:
                    raise ValueError(f"{name} uses {value}; declare it under `parameters`")
                arguments[key] = values[value[1:]]
        try:
            return known[name].model_validate(arguments)
        except ValidationError as error:
            cause = " ".join(explain(problem, error.errors()) for problem in error.errors())
            raise ValueError(f"in the arguments of {name}, {cause.rstrip('.')}") from error


def _one_of(name: str, known: Mapping[str, object]) -> str:
    if name not in known:
        raise ValueError(f"{name!r} is unknown; use one of {', '.join(known)}")
    return name


class StepCall(_Call):
    step: str

    @field_validator("step")
    @classmethod
    def _is_known(cls, name: str) -> str:
        return _one_of(name, STEPS)

    def build(self, values: Values) -> Step:
        return self._build(self.step, STEPS, values)


class CheckCall(_Call):
    check: str

    @field_validator("check")
    @classmethod
    def _is_known(cls, name: str) -> str:
        return _one_of(name, CHECKS)

    def build(self, values: Values) -> Check:
        return self._build(self.check, CHECKS, values)


class Branch(Section):
    unless: CheckCall
    do: tuple["Entry", ...] = Field(min_length=1)


def _entry_kind(entry: object) -> str:
    is_branch = isinstance(entry, dict) and ("unless" in entry or "do" in entry)
    return "<branch>" if is_branch else "<step>"


Entry = Annotated[
    Annotated[StepCall, Tag("<step>")] | Annotated[Branch, Tag("<branch>")],
    Discriminator(_entry_kind),
]


class RecoveryBranch(Section):
    faults: tuple[FaultCode, ...] = Field(min_length=1)
    attempts: int = Field(ge=1, le=MAX_RETRIES)
    do: tuple[Entry, ...] = Field(min_length=1)

    @field_validator("faults")
    @classmethod
    def _are_recoverable(cls, codes: tuple[FaultCode, ...]) -> tuple[FaultCode, ...]:
        if others := set(codes) - RECOVERABLE:
            choices = ", ".join(sorted(RECOVERABLE))
            raise ValueError(f"no pack may handle {min(others)}; use {choices}")
        return codes


class Pack(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")
    goal: str
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    procedure: tuple[Entry, ...] = Field(min_length=1)
    verifier: CheckCall
    recoveries: tuple[RecoveryBranch, ...] = ()
    retry_budget: int = Field(0, ge=0, le=MAX_RETRIES)
    timeout_s: Positive = Field(le=3600)

    @model_validator(mode="after")
    def _every_call_can_be_built(self) -> Self:
        """At both ends of every parameter's range, so that no accepted goal fails on them."""
        calls = [*_calls(self.procedure, ("procedure",)), (("verifier",), self.verifier)]
        for index, branch in enumerate(self.recoveries):
            calls += _calls(branch.do, ("recoveries", index, "do"))
        for end in (0, 1):
            values = {name: parameter.range[end] for name, parameter in self.parameters.items()}
            for place, call in calls:
                try:
                    call.build(values)
                except ValueError as error:
                    raise ValidationError.from_exception_data(
                        "Pack",
                        [
                            {
                                "type": "value_error",
                                "loc": place,
                                "input": 0,
                                "ctx": {"error": error},
                            }
                        ],
                    ) from error
        return self

    @model_validator(mode="after")
    def _one_recovery_a_fault(self) -> Self:
        codes = [code for branch in self.recoveries for code in branch.faults]
        if repeated := {code for code in codes if codes.count(code) > 1}:
            raise ValueError(f"recoveries list {min(repeated)} twice; keep one")
        return self

    def bind(self, given: Mapping[str, str]) -> dict[str, float]:
        """Every parameter's value, from a goal's text and the defaults."""
        values = {name: parameter.default for name, parameter in self.parameters.items()}
        for name, text in given.items():
            if name not in values:
                known = ", ".join(values) or "none"
                raise InputError(f"{self.name} has no parameter {name!r}. It has: {known}.")
            least, most = self.parameters[name].range
            try:
                values[name] = float(text)
            except ValueError:
                values[name] = math.nan
            if not least <= values[name] <= most:
                raise InputError(f"{name} is {text!r}. Give a number from {least} to {most}.")
        return values


def _calls(
    entries: tuple[StepCall | Branch, ...], place: Place
) -> Iterator[tuple[Place, StepCall | CheckCall]]:
    for index, entry in enumerate(entries):
        if isinstance(entry, Branch):
            yield (*place, index, "unless"), entry.unless
            yield from _calls(entry.do, (*place, index, "do"))
        else:
            yield (*place, index), entry


def shipped_skills() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED_SKILLS.glob("*/pack.yaml"))


def load_pack(skill: str) -> Pack:
    """`skill` is a shipped name or a pack's folder."""
    folder = SHIPPED_SKILLS / skill if skill in shipped_skills() else Path(skill)
    if not os.path.isfile(folder / "pack.yaml"):
        raise InputError(
            f"No skill {skill!r}. Give a folder that holds a pack.yaml, or one of: "
            f"{', '.join(shipped_skills())}."
        )
    return read_document(folder / "pack.yaml", Pack)
