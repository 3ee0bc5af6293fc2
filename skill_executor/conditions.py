"""What a pack's `success` can ask. The judge takes it from the truth; an operator reads it."""

import math
from abc import abstractmethod
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.documents import Section
from hardware_profiles.schema.entities import EntityName, FrameName
from hardware_profiles.schema.values import NonNegative, Positive, Vector
from twinloop_types.entities import ROPE, TOOL
from twinloop_types.geometry import Pose


class Condition(Section):
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    """Its fields that name an entity, or ENTITY/FRAME."""
    ALSO: ClassVar[tuple[str, ...]] = ()
    """What `entity` may be besides a rigid one."""

    @abstractmethod
    def sentence(self) -> str: ...


def _mm(length_m: float) -> str:
    return f"{length_m * 1e3:g} mm"


def _degrees(angle_rad: float) -> str:
    return f"{math.degrees(angle_rad):.1f}°"


class At(Condition):
    """An entity's frame is at a place. A turn that leaves it looking the same counts as none."""

    REFERENCES: ClassVar[tuple[str, ...]] = ("entity", "frame")
    ALSO: ClassVar[tuple[str, ...]] = (TOOL,)
    entity: EntityName
    frame: FrameName | None = None
    position_m: Vector | None = None
    """In the cell; or in `frame`, if both are given."""
    rpy_rad: Vector = (0.0, 0.0, 0.0)
    within_m: Positive = Field(le=1)
    within_rad: Positive | None = None
    """Left out, any turn will do."""

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if not (self.frame or self.position_m):
            raise ValueError("give `frame` or position_m")
        return self

    @property
    def offset(self) -> Pose:
        """Of the place, from `frame` or from the cell's."""
        return Pose.from_rpy(self.position_m or (0, 0, 0), self.rpy_rad)

    @property
    def place(self) -> str:
        point = self.position_m and "({:g}, {:g}, {:g}) m".format(*self.position_m)
        return " in ".join(filter(None, (point, self.frame)))

    def sentence(self) -> str:
        turn = (
            f", and turned from it by at most {_degrees(self.within_rad)}"
            if self.within_rad
            else ""
        )
        return f"The {self.entity} is within {_mm(self.within_m)} of {self.place}{turn}."


class Inside(Condition):
    """All of it is within the container's outline, seen along the container's z, and it reaches
    below the rim."""

    REFERENCES: ClassVar[tuple[str, ...]] = ("entity", "container")
    entity: EntityName
    container: EntityName

    def sentence(self) -> str:
        return f"The {self.entity} is inside the {self.container}."


class Emptied(Condition):
    """Every part that was dropped into the container is inside another one."""

    REFERENCES: ClassVar[tuple[str, ...]] = ("container", "into")
    container: EntityName
    into: EntityName

    @model_validator(mode="after")
    def _names_two(self) -> Self:
        if self.container == self.into:
            raise ValueError(f"the {self.container} cannot be emptied into itself")
        return self

    def sentence(self) -> str:
        return f"Every part that was in the {self.container} is inside the {self.into}."


class Upright(Condition):
    entity: EntityName
    within_rad: Positive = 0.1

    def sentence(self) -> str:
        return f"The {self.entity} stands upright, to within {_degrees(self.within_rad)}."


class Released(Condition):
    ALSO: ClassVar[tuple[str, ...]] = (ROPE,)
    entity: EntityName

    def sentence(self) -> str:
        return f"The robot does not touch the {self.entity}."


class Still(Condition):
    ALSO: ClassVar[tuple[str, ...]] = (ROPE, TOOL)
    entity: EntityName

    def sentence(self) -> str:
        return f"The {self.entity} is at rest."


class Through(Condition):
    """The rope crosses the frame's plane x = 0 exactly once within this radius of its origin."""

    REFERENCES: ClassVar[tuple[str, ...]] = ("entity", "frame")
    ALSO: ClassVar[tuple[str, ...]] = (ROPE,)
    entity: Literal["rope"]
    frame: FrameName
    radius_m: Positive
    each_side_m: NonNegative = 0.0

    def sentence(self) -> str:
        sides = f", with {_mm(self.each_side_m)} or more on each side" if self.each_side_m else ""
        return f"The rope passes once through {self.frame}{sides}."


class Force(Condition):
    """Over the whole trial: on anything fixed, or with `entity: rope`, along the rope."""

    ALSO: ClassVar[tuple[str, ...]] = (ROPE,)
    entity: Literal["rope"] | None = None
    min_n: NonNegative = 0.0
    max_n: Positive

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min_n >= self.max_n:
            raise ValueError("min_n must be less than max_n")
        return self

    def sentence(self) -> str:
        what = (
            "The greatest pull on the rope"
            if self.entity
            else "The greatest force on anything fixed"
        )
        return f"{what} was from {self.min_n:g} to {self.max_n:g} N."


CONDITIONS: dict[str, type[Condition]] = {
    "at": At,
    "inside": Inside,
    "emptied": Emptied,
    "upright": Upright,
    "released": Released,
    "still": Still,
    "through": Through,
    "force": Force,
}
