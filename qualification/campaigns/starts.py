"""A start that a person sets up: what to tell them, and whether the camera agrees.

It is the plant's scene of the same seed, moved onto the cell's own fixtures, so that real and
simulated trials can be paired by seed.
"""

import math
from dataclasses import dataclass

import numpy as np

from qualification.campaigns.protocol import Tolerance
from qualification.judge import MET_AT_START
from sim_bridge.plant.scene import Scene
from twinloop_types import polyline
from twinloop_types.errors import InputError
from twinloop_types.estimates import ItemsEstimate, RopeEstimate
from twinloop_types.geometry import Array, Pose, heading_rad, wrap_rad, yaw_rotation
from twinloop_types.layout import Item, Layout
from twinloop_types.tasks import TIEABLE, Task

_TIP_M = 0.04
"""The length over which a tip's heading is taken."""
_CLEAR_M = 0.025
"""A rope nearer than this to the eyelet or a clip may be in it. No drawn start is within 40 mm."""
_ON_TARGET_M, _PUSHED_ON_TARGET_M = 0.05, 0.03


@dataclass(frozen=True, eq=False)
class Start:
    scene: Scene
    task: Task
    eyelet: Pose
    layout: Layout
    """With `eyelet`, as the cell has them."""

    def __post_init__(self) -> None:
        drawn, real = self.scene.layout, self.layout
        if len(real.clips) < len(drawn.clips):
            raise InputError(
                f"The task needs {len(drawn.clips)} clips, and the cell has {len(real.clips)}. "
                "Declare them in the profile's cell.clips.places."
            )
        if self.task in TIEABLE and (drawn.anchor_m is None) != (real.anchor_m is None):
            raise InputError(
                "mode=tension needs cell.anchor.position_m in the profile, and mode=distance "
                "needs it left out. Make them agree."
            )

    @property
    def points_m(self) -> Array:
        """The rope, tip first; or the object's middle, and the struck cube's."""
        if self.scene.item:
            return np.array([item.pose.position_m for item in self._items])
        drawn = self._frame(self.scene.cell_from_eyelet, self.scene.layout)
        moved = self._frame(self.eyelet, self.layout) @ drawn.inverse()
        return moved.apply(self.scene.rope_points_m)

    def instructions(self, specimen: str | None) -> str:
        points_m = self.points_m
        place = _place(points_m[0])
        if self.scene.struck:
            first, struck = map(_stance, self._items)
            return f"Stand one cube {first}, and {specimen or 'the one to be struck'} {struck}."
        if self.scene.item:
            return f"Stand {specimen or 'the object'} {_stance(self.scene.item)}."
        rope, turn = specimen or "the rope", math.degrees(_heading_rad(points_m))
        if self.task in (*TIEABLE, Task.CABLE_REACH):
            where = "towards" if self.scene.layout.anchor_m is not None else "at"
            return f"Lay {rope} slack, with its free tip {where} {place}, heading {turn:.0f}°."
        fixture = "the eyelet" if self.task is Task.THREAD_ROPE else "the first clip"
        local_m = self._frame(self.eyelet, self.layout).inverse().apply(points_m)
        return (
            f"Lay all of {rope} before {fixture}. Looking the way that it is to go, put its tip "
            f"{-local_m[0, 0] * 1e3:.0f} mm short of {fixture} and "
            f"{_sideways(local_m[0, 1] * 1e3, ' mm')}, pointing "
            f"{_sideways(math.degrees(_heading_rad(local_m)), '°')}. That is {place}."
        )

    def objection(self, seen: RopeEstimate | ItemsEstimate, tolerance: Tolerance) -> str | None:
        """Why this is not the start that was asked for."""
        if not seen.registered:
            return "the camera has not found the table and the eyelet"
        if isinstance(seen, ItemsEstimate):
            return self._item_objection(seen, tolerance)
        if not seen.found:
            return f"the rope is not seen ({seen.lost})"
        for fixture_m in self._fixtures_m():
            flat_m = seen.points_m * [1, 1, 0]
            if polyline.project(flat_m, fixture_m[None] * [1, 1, 0])[1][0] < _CLEAR_M:
                return f"the rope is at the fixture, so it may be that {MET_AT_START}"
        wanted_m = self.points_m
        if self.scene.layout.anchor_m is not None:  # A longer rope reaches farther.
            scale = polyline.length_m(seen.points_m) / polyline.length_m(wanted_m)
            wanted_m = wanted_m[-1] + (wanted_m - wanted_m[-1]) * scale
        offs_m = np.linalg.norm((seen.points_m[[0, -1]] - wanted_m[0])[:, :2], axis=1)
        way = -1 if offs_m.argmin() else 1
        if not offs_m.min() <= tolerance.position_m:
            return f"the tip is {offs_m.min() * 1e3:.0f} mm from its place"
        if not seen.visible[::way][:2].any():
            return "the tip is hidden"
        off_rad = abs(wrap_rad(_heading_rad(seen.points_m[::way]) - _heading_rad(wanted_m)))
        if not off_rad <= tolerance.heading_rad:
            return f"the tip points {math.degrees(off_rad):.0f}° away from its heading"
        return None

    def _item_objection(self, seen: ItemsEstimate, tolerance: Tolerance) -> str | None:
        places_m = [item.pose.position_m[:2] for item in seen.items]
        target_m = [float(self.scene.goal[name]) for name in ("target_x_m", "target_y_m")]
        if not places_m:
            return "no object is seen"
        if self.scene.struck and len(places_m) < 2:
            return "only one cube is seen"
        on_target_m = _PUSHED_ON_TARGET_M if self.scene.struck else _ON_TARGET_M
        if min(math.dist(each_m, target_m) for each_m in places_m) < on_target_m:
            return f"an object is at the target, so it may be that {MET_AT_START}"
        names = ["first cube", "struck cube"] if self.scene.struck else ["object"]
        for name, wanted_m in zip(names, self.points_m, strict=True):
            off_m = min(math.dist(each_m, wanted_m[:2]) for each_m in places_m)
            if not off_m <= tolerance.position_m:
                return f"the {name} is {off_m * 1e3:.0f} mm from its place"
        return None

    @property
    def _items(self) -> list[Item]:
        return [item for item in (self.scene.item, self.scene.struck) if item]

    def _fixtures_m(self) -> list[Array]:
        if self.task is Task.THREAD_ROPE:
            return [self.eyelet.position_m]
        return [clip.position_m for clip in self.layout.clips if self.task is Task.ROUTE_ROPE]

    def _frame(self, eyelet: Pose, layout: Layout) -> Pose:
        """What the start is placed by: level, and with x the way that the rope is to go."""
        origin_m: Array = np.zeros(3)
        ahead = np.array([1.0, 0.0, 0.0])
        if self.task is Task.THREAD_ROPE:
            origin_m, ahead = eyelet.position_m, eyelet.rotation[:, 0]
        elif self.task is Task.ROUTE_ROPE:
            first, last = layout.clips[0], layout.clips[-1]
            origin_m = first.position_m
            ahead = first.rotation[:, 0] if first is last else last.position_m - origin_m
        elif layout.anchor_m is not None:
            origin_m = layout.anchor_m
        return Pose(origin_m * [1, 1, 0], yaw_rotation(heading_rad(ahead)))


def _place(point_m: Array) -> str:
    return "x = {:.0f} mm, y = {:.0f} mm".format(*point_m[:2] * 1e3)


def _stance(item: Item) -> str:
    turn = math.degrees(heading_rad(item.pose.rotation[:, 0]))
    return f"at {_place(item.pose.position_m)}, turned {turn:.0f}°"


def _heading_rad(points_m: Array) -> float:
    return heading_rad(points_m[0] - polyline.point_at(points_m, _TIP_M))


def _sideways(leftwards: float, unit: str) -> str:
    return f"{abs(leftwards):.0f}{unit} to the {'left' if leftwards > 0 else 'right'}"
