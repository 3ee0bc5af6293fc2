"""The kinds of value that a profile is made of."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from hardware_profiles.documents import NOT_A_FLAG, Section
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

T = TypeVar("T")


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"{bounds[0]} is above {bounds[1]}; write [least, most]")
    return bounds


def in_words(form: str) -> WrapValidator:
    """Follows a pattern, which would otherwise be quoted to the user as it is."""

    def validate(value: object, handler: Callable[[object], str]) -> str:
        try:
            return handler(value)
        except ValidationError as error:
            raise PydanticCustomError("form", "write {form}", {"form": form}) from error

    return WrapValidator(validate)


Color = Annotated[str, Field(pattern=r"^#[0-9A-Fa-f]{6}$"), in_words('"#RRGGBB", in quotes')]
Number = Annotated[float, NOT_A_FLAG]
Positive = Annotated[float, Field(gt=0), NOT_A_FLAG]
NonNegative = Annotated[float, Field(ge=0), NOT_A_FLAG]
Rate = Annotated[float, Field(ge=1, le=1000), NOT_A_FLAG]
Vector = tuple[Number, Number, Number]
Range = Annotated[tuple[Number, Number], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
Topic = Annotated[
    str,
    Field(pattern=r"^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$", max_length=200),
    in_words("names of letters, digits and _, joined by /, in at most 200 characters"),
    # Always relative, so that no topic can escape the cell's namespace.
    AfterValidator(lambda name: name.lstrip("/")),
]


def declared(part: T | None, key: str) -> T:
    if part is None:
        raise InputError(f"The profile has no `{key}`, which this needs. Add that section.")
    return part


class Placement(Section):
    position_m: Vector = (0.0, 0.0, 0.0)
    rpy_rad: Vector = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw about fixed axes, as in a URDF."""

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.position_m, self.rpy_rad)

    @staticmethod
    def values_of(pose: Pose) -> dict[str, list[float]]:
        return {
            "position_m": pose.position_m.round(6).tolist(),
            "rpy_rad": pose.rpy_rad.round(6).tolist(),
        }


class Qos(Section):
    """What is left out keeps twinloop's choice for that topic."""

    reliability: Literal["reliable", "best_effort"] | None = None
    durability: Literal["volatile", "transient_local"] | None = None
    depth: int | None = Field(None, ge=1, le=1000)


class Revisions(Section):
    """Free text. It is in the fingerprint, so that an update shows as a change of hardware."""

    hardware: str = ""
    firmware: str = ""
    controller: str = ""
    """The ROS driver or controller."""
