"""What procedures and recoveries are written in."""

from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from skill_executor.conditions import CONDITIONS
from skill_executor.packs.parameters import Name, Value
from skill_executor.steps import registry
from twinloop_io.plug_ins import names_offered, shipped
from twinloop_types.faults import RECOVERABLE, FaultCode

MAX_RETRIES = 20


class Call(Section):
    arguments: dict[str, Value | tuple[Value, ...]] = Field({}, alias="with")
    """A value written `$name` is that parameter's."""


def _known(kind: registry.Kind) -> AfterValidator:
    return AfterValidator(lambda name: registry.find(kind, name) and name)


def _is_condition(name: str) -> str:
    if name not in CONDITIONS:
        raise ValueError(f"{name!r:.80} is no condition; use one of {', '.join(CONDITIONS)}")
    return name


class StepCall(Call):
    step: Annotated[str, _known("step")]


class CheckCall(Call):
    check: Annotated[str, _known("check")]


class ConditionCall(Call):
    check: Annotated[str, AfterValidator(_is_condition)]


class ProcedureCall(Call):
    call: str


class Unless(Section):
    unless: CheckCall
    do: tuple["Entry", ...] = Field(min_length=1)


class Until(Section):
    until: CheckCall
    do: tuple["Entry", ...] = Field(min_length=1)


class When(Section):
    when: dict[str, Value] = Field(min_length=1)
    do: tuple["Entry", ...] = Field(min_length=1)


def _entry_kind(entry: object) -> str:
    keys = entry if isinstance(entry, dict) else ()
    kind = next((key for key in ("call", "when", "until", "unless", "do") if key in keys), "step")
    return "<unless>" if kind == "do" else f"<{kind}>"


Entry = Annotated[
    Annotated[StepCall, Tag("<step>")]
    | Annotated[ProcedureCall, Tag("<call>")]
    | Annotated[Unless, Tag("<unless>")]
    | Annotated[Until, Tag("<until>")]
    | Annotated[When, Tag("<when>")],
    Discriminator(_entry_kind),
]


class Procedure(Section):
    takes: tuple[Name, ...] = ()
    do: tuple[Entry, ...] = Field(min_length=1)


class RecoveryBranch(Section):
    faults: tuple[FaultCode, ...] = Field(min_length=1)
    attempts: Annotated[int, Field(ge=1, le=MAX_RETRIES), NOT_A_FLAG]
    do: tuple[Entry, ...] = Field(min_length=1)

    @field_validator("faults")
    @classmethod
    def _are_recoverable(cls, codes: tuple[FaultCode, ...]) -> tuple[FaultCode, ...]:
        if {*codes} <= {*RECOVERABLE, *shipped("faults")}:  # Installed packages are slow to list.
            return codes
        offered = {name for name in names_offered("faults") if FaultCode(name).recoverable}
        if others := {*codes} - RECOVERABLE - offered:
            choices = ", ".join(sorted(RECOVERABLE | offered))
            raise ValueError(f"no pack may handle {min(others)}; use {choices}")
        return codes
