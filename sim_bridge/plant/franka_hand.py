"""A Franka Hand, as franka_gripper's source and its users' reports describe it."""

import math
from collections.abc import Callable

from hardware_profiles.schema import Gripper
from sim_bridge.plant.plant import Plant

_STILL_S, _STILL_M = 0.1, 0.0002
_LEAD_M = 0.006
"""Of a grasp's target over the fingers. A servo sent further would be slow to come back."""


class PlantHand:
    """One command at a time. `watch` is called on every step, and says how it ended."""

    def __init__(self, gripper: Gripper, plant: Callable[[], Plant]) -> None:
        self._gripper, self._plant = gripper, plant
        self._grasped_in: Plant | None = None
        self._accepted_m: tuple[float, float] | None = None
        self._seen_m, self._moved_s, self._grasping = math.nan, 0.0, False

    @property
    def running(self) -> bool:
        return self._accepted_m is not None

    def move(self, width_m: float) -> None:
        width_m += self._gripper.pad_offset_m or 0.0
        self._begin(width_m - _STILL_M, width_m + _STILL_M, grasping=False)
        self._plant().command_gripper(self._gripper.position(width_m))

    def grasp(self, width_m: float, force_n: float, inner_m: float, outer_m: float) -> None:
        """The width only judges the grasp: the fingers close until they meet something."""
        self._grasped_in = self._plant()
        self._grasped_in.grip_with(force_n)
        width_m += self._gripper.pad_offset_m or 0.0
        self._begin(width_m - inner_m, width_m + outer_m, grasping=True)

    def stop(self) -> None:
        """The fingers stay where they are, and no longer squeeze."""
        self._accepted_m, self._grasping, plant = None, False, self._plant()
        plant.command_gripper(plant.world.robot.finger_position)

    def watch(self) -> bool | None:
        """Whether the command succeeded, if it has just ended."""
        world = self._plant().world
        gap_m, now_s = self._gripper.gap_m(world.robot.finger_position), world.data.time
        self._grasping &= self._plant() is self._grasped_in  # A new scene has open fingers.
        if self._grasping:
            self._plant().command_gripper(self._gripper.position(gap_m - _LEAD_M))
        if not abs(gap_m - self._seen_m) <= _STILL_M:
            self._seen_m, self._moved_s = gap_m, now_s
        if self._accepted_m is None or abs(now_s - self._moved_s) < _STILL_S:
            return None
        (least_m, most_m), self._accepted_m = self._accepted_m, None
        if not (succeeded := least_m <= gap_m <= most_m):
            self.stop()
        return succeeded

    def _begin(self, least_m: float, most_m: float, *, grasping: bool) -> None:
        self._accepted_m, self._seen_m, self._grasping = (least_m, most_m), math.nan, grasping
