"""What every shipped task's scene has: the eyelet, if the profile declares one."""

import numpy as np

from hardware_profiles.schema import Cell
from hardware_profiles.schema.values import NonNegative, Vector
from qualification.tasks.task import Task
from sim_bridge.plant.scene import Scene, told_error
from sim_bridge.plant.streams import Stream, random_stream
from twinloop_tasks.common.equipment import EYELET, Eyelet
from twinloop_tasks.common.layout import work_frame
from twinloop_types.geometry import Array, Pose, yaw_rotation

_CLEAR_M = 0.12
"""From the eyelet: room for an open hand."""
PLACES = 1000


class ShippedTask(Task):
    told_within_m: NonNegative
    told_within_deg: NonNegative
    """How far off a person declares a fixture."""

    def told_error(self, random: np.random.Generator) -> Pose:
        return told_error(random, self.told_within_m, np.radians(self.told_within_deg))

    def with_eyelet(
        self,
        cell: Cell,
        scene: Scene,
        area_m: tuple[float, float] | None = None,
        turn_deg: float = 0,
    ) -> Scene:
        """Where it is declared; or, given an area, anywhere in that about it."""
        if not (eyelet := Eyelet.maybe(cell)):
            return scene
        random = random_stream(scene.seed, Stream.FIXTURE)
        radius_m, declared = random.uniform(*eyelet.bore_m) / 2, eyelet.pose
        offset_m = np.append(random.uniform(-0.5, 0.5, 2) * (area_m or 0), 0.0)
        turn = yaw_rotation(random.uniform(-np.radians(turn_deg), np.radians(turn_deg)))
        error = self.told_error(random)
        pose = (
            Pose(declared.position_m + offset_m, turn @ declared.rotation)
            if area_m
            else declared @ error.inverse()
        )
        return scene.with_entity(eyelet.entity(cell, pose, radius_m), pose @ error)


def is_clear(scene: Scene, points_m: Array) -> bool:
    """Of the eyelet."""
    if EYELET not in scene.entities:
        return True
    apart_m = (points_m - scene.pose(EYELET).position_m)[..., :2]
    return bool(np.linalg.norm(apart_m, axis=-1).min() > _CLEAR_M)


def targets_in(cell: Cell, middle_m: Vector, area_m: Vector) -> dict[str, tuple[float, float]]:
    """The area is in the work frame."""
    corners = np.array([(x, y, 0) for x in (-0.5, 0.5) for y in (-0.5, 0.5)])
    xs_m, ys_m, _ = work_frame(cell).apply(middle_m + corners * area_m).T
    return {
        name: (max(float(along_m.min()), low_m), min(float(along_m.max()), high_m))
        for name, along_m, (low_m, high_m) in (
            ("target_x_m", xs_m, cell.work_x_m),
            ("target_y_m", ys_m, cell.work_y_m),
        )
    }


def span(bounds: tuple[float, float], scale: float, unit: str) -> str:
    return f"{bounds[0] * scale:g} to {bounds[1] * scale:g} {unit}"
