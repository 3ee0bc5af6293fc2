"""The sections that the shipped tasks add to a profile's `cell`."""

from dataclasses import replace
from enum import StrEnum
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG
from hardware_profiles.primitives import box, open_cylinder, ring_on_post, wires
from hardware_profiles.schema.entities import Markers
from hardware_profiles.schema.equipment import Equipment
from hardware_profiles.schema.values import Number, Placement, Positive, PositiveRange, Vector
from twinloop_types.entities import Entity, Poses
from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Shape

if TYPE_CHECKING:
    from hardware_profiles.schema.cell import Cell

EYELET, ITEM, STRUCK = "eyelet", "item", "struck item"
"""Entities' names. The second item is there for the first to be pushed against."""
MAX_CLIPS = 8
CUBE_FRICTION = 0.55
"""Between the two items, as the twin believes."""
_SPARE = 1.2


class ItemKind(StrEnum):
    BOX = "box"
    CUP = "cup"


class Eyelet(Equipment):
    """A ring on a post. Its frame is at the bore's centre, x along the threading, z up."""

    KEY: ClassVar[str] = EYELET
    ENTITY: ClassVar[str] = EYELET
    DATUM: ClassVar[bool] = True

    position_m: Vector
    yaw_rad: Number
    bore_m: PositiveRange
    wire_radius_m: Positive
    markers: Markers | None = None
    """Fixed to the eyelet, in its frame. With them, the camera finds where it stands."""

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.position_m, (0.0, 0.0, self.yaw_rad))

    @property
    def nominal_radius_m(self) -> float:
        return sum(self.bore_m) / 4

    @property
    def reach_m(self) -> float:
        """From the bore's centre to the outside of the largest ring."""
        return self.bore_m[1] / 2 + 2 * self.wire_radius_m

    def check(self, cell: "Cell") -> None:
        if self.position_m[2] - self.reach_m < cell.table_height_m:
            raise ValueError("the eyelet's ring reaches below the table; raise its position_m")
        for marker in self.markers or ():
            if self.position_m[2] + marker.position_m[2] < cell.table_height_m - 1e-6:
                raise ValueError(
                    f"marker {marker.id} is below the table; place it in the eyelet's frame"
                )

    def entities(self, cell: "Cell") -> list[Entity]:
        return [self.entity(cell, self.pose, self.nominal_radius_m)]

    def placed(self, poses: Poses) -> dict[str, Any]:
        values = Placement.values_of(poses[EYELET] or self.pose)
        return {"position_m": values["position_m"], "yaw_rad": values["rpy_rad"][2]}

    def entity(self, cell: "Cell", pose: Pose, bore_radius_m: float) -> Entity:
        """Its size is the wire's thickness, and the bore's diameter twice."""
        height_m = pose.position_m[2] - cell.table_height_m
        return replace(
            _steel(EYELET, ring_on_post(bore_radius_m, self.wire_radius_m, height_m), pose),
            markers=tuple(marker.printed for marker in self.markers or ()),
            size_m=2 * np.array([self.wire_radius_m, bore_radius_m, bore_radius_m]),
            top_m=self.reach_m,
        )


class Clips(Equipment):
    """Open clips: two wire cheeks on the table, with the slot between them."""

    KEY: ClassVar[str] = "clips"
    ENTITY: ClassVar[str] = "clip {}"

    count: Annotated[int, Field(ge=1, le=MAX_CLIPS), NOT_A_FLAG] = 3
    """The most that stand on the table at once."""
    slot_m: Positive
    length_m: Positive
    """Of a cheek, along the rope."""
    height_m: Positive
    wire_radius_m: Positive
    places: tuple[Placement, ...] = ()
    """In the order of routing: on the table, x along the rope. Empty while they are put away."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.places) > self.count:
            raise ValueError(f"places has {len(self.places)} entries; raise count to match")
        if min(self.length_m, self.height_m) <= 2 * self.wire_radius_m:
            raise ValueError("length_m and height_m must be more than the wire's thickness")
        return self

    def entities(self, cell: "Cell") -> list[Entity]:
        poses = [place.pose for place in self.places] + [None] * (self.count - len(self.places))
        return [self.entity(number, pose) for number, pose in enumerate(poses, 1)]

    def placed(self, poses: Poses) -> dict[str, Any]:
        own = (poses[self.ENTITY.format(at)] or each.pose for at, each in enumerate(self.places, 1))
        return {"places": [*map(Placement.values_of, own)]}

    def entity(self, number: int, pose: Pose | None) -> Entity:
        """Each cheek is a wire staple."""
        wire_m = self.wire_radius_m
        end_m, top_m = self.length_m / 2 - wire_m, self.height_m - wire_m
        staples_m = (
            [(-end_m, y_m, 0.0), (-end_m, y_m, top_m), (end_m, y_m, top_m), (end_m, y_m, 0.0)]
            for y_m in (self.slot_m / 2 + wire_m, -self.slot_m / 2 - wire_m)
        )
        shape = wires(wire_m, [line for staple in staples_m for line in pairwise(staple)])
        return replace(_steel(self.ENTITY.format(number), shape, pose), top_m=self.height_m)


class ItemClass(Equipment):
    """The loose boxes and cups that may stand on the table, their sizes unknown."""

    KEY: ClassVar[str] = "items"

    box_m: PositiveRange
    """Each side."""
    cup_diameter_m: PositiveRange
    cup_height_m: PositiveRange
    mass_kg: PositiveRange
    pad_friction: PositiveRange

    def entities(self, cell: "Cell") -> list[Entity]:
        """Two boxes, which take the sizes of what is seen. Collision bounds stay as compiled."""
        side_m = _SPARE * max(self.box_m[1], self.cup_diameter_m[1], self.cup_height_m[1])
        mass_kg = float(np.mean(self.mass_kg))
        first = item_entity(ITEM, ItemKind.BOX, np.full(3, side_m), mass_kg)
        return [first, replace(first, name=STRUCK, friction_with={ITEM: CUBE_FRICTION})]

    @classmethod
    def shape(cls, kind: str, size_m: Array) -> Shape | None:
        makers = {ItemKind.BOX.value: box, ItemKind.CUP.value: open_cylinder}
        return makers[kind](size_m) if kind in makers else None


def item_entity(name: str, kind: ItemKind, size_m: Array, mass_kg: float) -> Entity:
    shape = ItemClass.shape(kind, size_m)
    assert shape
    return Entity(
        name=name,
        shape=shape,
        mass_kg=mass_kg,
        rgb=(0.2, 0.42, 0.72),
        told_within=None,
        kind=kind.value,
        size_m=size_m,
        top_m=size_m[2] / 2,
    )


def _steel(name: str, shape: Shape, pose: Pose | None) -> Entity:
    return Entity(
        name=name, shape=shape, pose=pose, fixed=True, friction=0.3, rgb=(0.33, 0.42, 0.5)
    )
