"""Films of the plant's rope being dragged about by the arm, with the truth of every frame."""

from dataclasses import dataclass, replace

import numpy as np

from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from qualification.tasks.loading import task_named
from sim_bridge.plant.plant import Readings
from skill_executor.context import Context, Wait
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.layout import cell_from_eyelet
from twinloop_tasks.common.ropes.steps import LookAtRope
from twinloop_tasks.thread_rope.steps import GraspNearTip
from twinloop_types import polyline
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, yaw_rotation
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import MoveTool, TwinState

MOVES = 4
_STRIDE_M = (0.08, 0.16)
_HEIGHT_M = (0.02, 0.08)
_TURN_RAD = 0.6
_SPEED = 0.6
"""As the skill carries a rope."""
_BOARD_RGB = (120, 120, 125)
_BOARD_BEFORE_M = 0.1
_IN_FRONT_M = 0.015


@dataclass(frozen=True, eq=False)
class Shot:
    frame: RgbdFrame
    arrived_s: float
    twin: list[TwinState]
    """Since the last shot."""
    true_m: Array
    """The rope when the frame was taken."""
    moving: bool


@dataclass(frozen=True, eq=False)
class Film:
    shots: list[Shot]
    told_cell_from_eyelet: Pose
    cell_from_camera: Pose
    """The true one."""


class _FilmedCell(LocalCell):
    def __init__(self, profile: Profile, seed: int) -> None:
        super().__init__(profile, seed)
        self.shots: list[Shot] = []
        self.states: list[TwinState] = []
        self.moving = False
        self._ropes_m: dict[int, Array] = {}

    def deliver(self, readings: Readings) -> None:
        self._ropes_m[round(self.now_s * 1e3)] = self.plant.world.rope.points_m()
        for frame in readings.frames:
            true_m = self._ropes_m[round(frame.stamp_s * 1e3)]
            self.shots.append(Shot(frame, self.now_s, self.states, true_m, self.moving))
            self.states = []
        # The twin must learn nothing from frames that the tracker under test sees only half of.
        super().deliver(replace(readings, frames=[]) if self.moving else readings)


def film(profile: Profile, seed: int, moves: int = MOVES) -> Film:
    """The arm grips the rope as the skill does, then carries that end to random places."""
    cell = _FilmedCell(profile, seed)
    for _ in _script(cell, cell.executor.context, np.random.default_rng(seed), moves):
        state = cell.tick()
        cell.states.append(state)
    scene = task_named("thread_rope").stage(profile, seed, {})
    return Film(cell.shots, scene.told_pose(EYELET), scene.cell_from_camera)


def _script(
    cell: _FilmedCell, context: Context, random: np.random.Generator, moves: int
) -> Wait[None]:
    yield from context.pause(0.1)
    yield from LookAtRope(from_home=False).run(context)
    yield from GraspNearTip(from_tip_m=0.07).run(context)
    cell.moving, eyelet_from_cell = True, cell_from_eyelet(context).inverse()
    while moves:
        tool = context.twin.cell_from_tool
        stride_m = yaw_rotation(random.uniform(0, 2 * np.pi))[0] * random.uniform(*_STRIDE_M)
        goal_m = np.append((tool.position_m + stride_m)[:2], random.uniform(*_HEIGHT_M))
        turn = yaw_rotation(random.uniform(-_TURN_RAD, _TURN_RAD))
        if (
            context.profile.cell.in_work_area(goal_m[None])[0]
            and eyelet_from_cell.apply(goal_m)[0] < -0.1
        ):
            try:
                yield from context.do(MoveTool(Pose(goal_m, turn @ tool.rotation), _SPEED))
                moves -= 1
            except FaultError as error:
                if error.fault.code not in (FaultCode.UNREACHABLE, FaultCode.WOULD_COLLIDE):
                    raise


def behind_board(shot: Shot, cell_from_camera: Pose, place: float) -> RgbdFrame:
    """The frame with a board right across it, as wide as leaves half of the rope to be seen.

    The board lies square to the line between the rope's ends, at `place` from 0 to 1 along it.
    """
    frame = shot.frame
    optical_m = cell_from_camera.inverse().apply(polyline.resample(shot.true_m, 200))
    pixels_px = frame.intrinsics.pixels(optical_m)
    heading = pixels_px[-1] - pixels_px[0]
    along = pixels_px @ heading
    middle = np.quantile(along, place)
    column, row = np.rint(pixels_px).astype(int).clip(0, np.array(frame.depth_mm.shape[::-1]) - 1).T
    nearest_mm = frame.depth_mm[row, column]
    behind_arm = (nearest_mm > 0) & (nearest_mm / 1e3 < optical_m[:, 2] - _IN_FRONT_M)
    half_width = np.median(np.where(behind_arm, 0.0, np.abs(along - middle)))
    rows, columns = np.ogrid[: frame.depth_mm.shape[0], : frame.depth_mm.shape[1]]
    board = np.abs(columns * heading[0] + rows * heading[1] - middle) < half_width
    rgb, depth_mm = frame.rgb.copy(), frame.depth_mm.copy()
    rgb[board], depth_mm[board] = _BOARD_RGB, 1e3 * (optical_m[:, 2].min() - _BOARD_BEFORE_M)
    return replace(frame, rgb=rgb, depth_mm=depth_mm)
