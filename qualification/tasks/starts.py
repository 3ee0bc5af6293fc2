"""A start that a person sets up: what to tell them, and whether the camera agrees.

It is the plant's scene of the same seed, so that real and simulated trials can be paired by seed.
"""

import math

import numpy as np
from pydantic import Field

from hardware_profiles.documents import Section
from hardware_profiles.schema.values import Positive
from sim_bridge.plant.scene import Scene
from twinloop_types import polyline
from twinloop_types.entities import OBSTACLE, Entity, Poses, Told
from twinloop_types.estimates import PARTS, Look, RopeEstimate, Sightings
from twinloop_types.geometry import Array, Pose, heading_rad, turn_rad, wrap_rad

_TIP_M = 0.04
"""The length over which a tip's heading is taken."""


class Tolerance(Section):
    """How far from the drawn start an operator may set one up."""

    position_m: Positive = Field(default=0.03, le=0.06)
    heading_rad: Positive = Field(default=0.35, le=1.0)


class Start:
    """`told` has the fixtures that the cell has already. The operator stands the rest."""

    def __init__(self, scene: Scene, told: Told) -> None:
        self.scene, self.told = scene, told
        self.entities = [
            each
            for name, each in scene.entities.items()
            if not (each.fixed and told.pose(name)) and each.kind != OBSTACLE
        ]

    @property
    def rope_m(self) -> Array:
        """Tip first. Empty if there is none."""
        return self.scene.rope_points_m

    @property
    def points_m(self) -> Array:
        """For a console to mark: the rope, or else each entity's origin."""
        origins_m = [each.placed.position_m for each in self.entities]
        return self.rope_m if len(self.rope_m) else np.reshape(origins_m, (-1, 3))

    @property
    def declared(self) -> Poses:
        """What the cell is told, once the operator has stood it there."""
        return {each.name: each.pose if each.told_within else None for each in self.entities}

    @property
    def _vouched(self) -> list[Entity]:
        """Nobody can make a part fall as it did in the plant."""
        return [each for each in self.entities if not (each.told_within or each.heap)]

    @property
    def look(self) -> Look | None:
        """For what the camera is to vouch for, besides the rope."""
        wanted = {each.name: each.pose for each in self._vouched}
        return Look(PARTS, tuple(wanted), wanted) if wanted else None

    def instructions(self, specimen: str | None) -> str:
        said = []
        for each in self.entities:
            name = specimen if specimen and each.name == self.scene.subject else f"the {each.name}"
            within = f", to within {each.told_within[0] * 1e3:g} mm" if each.told_within else ""
            stand = f"Stand {name} {stance(each.placed)}{within}."
            said.append(f"Drop {name} into the middle of the {each.heap}." if each.heap else stand)
        if len(rope_m := self.rope_m):
            rope, turn = specimen or "the rope", math.degrees(tip_heading_rad(rope_m))
            where = f"{'towards' if self.scene.tie else 'at'} {place(rope_m[0])}"
            said.append(f"Lay {rope} slack, with its free tip {where}, heading {turn:.0f}°.")
        return (
            " ".join(said) or f"Set the cell up for a trial{f' of {specimen}' if specimen else ''}."
        )

    def objection(self, seen: RopeEstimate | Sightings, tolerance: Tolerance) -> str | None:
        """Why this is not the start that was asked for."""
        if not seen.registered:
            return "the camera has not found the table and the fixtures"
        if isinstance(seen, Sightings):
            return self.entities_objection(seen, tolerance)
        if not seen.found:
            return f"the rope is not seen ({seen.lost})"
        return self.rope_objection(seen, tolerance)

    def entities_objection(self, seen: Sightings, tolerance: Tolerance) -> str | None:
        poses = {each.name: each.pose for each in seen.seen}
        for each in self._vouched:
            if each.name not in poses:
                return f"the {each.name} is not seen"
            pose = each.shape.symmetry.nearest(poses[each.name], each.placed)
            if (
                not (off_m := math.dist(pose.position_m, each.placed.position_m))
                <= tolerance.position_m
            ):
                return f"the {each.name} is {off_m * 1e3:.0f} mm from its place"
            if (
                not (off_rad := turn_rad(pose.rotation, each.placed.rotation))
                <= tolerance.heading_rad
            ):
                return f"the {each.name} is turned {math.degrees(off_rad):.0f}° from its heading"
        return None

    def rope_objection(self, seen: RopeEstimate, tolerance: Tolerance) -> str | None:
        wanted_m = self.rope_m
        if self.scene.tie:  # A longer rope reaches farther.
            scale = polyline.length_m(seen.points_m) / polyline.length_m(wanted_m)
            wanted_m = wanted_m[-1] + (wanted_m - wanted_m[-1]) * scale
        offs_m = np.linalg.norm((seen.points_m[[0, -1]] - wanted_m[0])[:, :2], axis=1)
        way = -1 if offs_m.argmin() else 1
        if not offs_m.min() <= tolerance.position_m:
            return f"the tip is {offs_m.min() * 1e3:.0f} mm from its place"
        if not seen.visible[::way][:2].any():
            return "the tip is hidden"
        off_rad = abs(wrap_rad(tip_heading_rad(seen.points_m[::way]) - tip_heading_rad(wanted_m)))
        if not off_rad <= tolerance.heading_rad:
            return f"the tip points {math.degrees(off_rad):.0f}° away from its heading"
        return None


def place(point_m: Array) -> str:
    return "x = {:.0f} mm, y = {:.0f} mm".format(*point_m[:2] * 1e3)


def stance(pose: Pose) -> str:
    turn = math.degrees(heading_rad(pose.rotation[:, 0]))
    return f"at {place(pose.position_m)}, turned {turn:.0f}°"


def tip_heading_rad(points_m: Array) -> float:
    return heading_rad(points_m[0] - polyline.point_at(points_m, _TIP_M))
