"""The postures of a calibration: small steps while nothing is known, and then a wide tour."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats.qmc import Halton

from hardware_profiles.board import Board
from perception_bridge.hand_eye.problem import Model
from perception_bridge.objects.poses import moved
from skill_executor.context import Context
from twinloop_runtime.hand_eye.clearance import Clearance
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array, Pose, unit, yaw_rotation
from twinloop_types.images import Intrinsics

FITTED, CHECKED = 26, 5
STEP_M, STEP_RAD, MOST_TRAVEL_RAD = 0.025, 0.08, 1.2
"""Along and about each axis; and the furthest that a joint goes from where it began."""
_MOST_STEP_RAD, _RISES_M = 0.5, (0.03, 0.06)
_CUBE = [(1, 1, 1), (1, 1, -1), (1, -1, -1), (1, -1, 1)]
_CUBE += [(-1, y, z) for _, y, z in reversed(_CUBE)]
_TRIED, _ENOUGH = 1000, 150
_TILT_RAD, _ROLL_RAD, _RANGE = np.radians([12, 50]), np.radians(65), (0.5, 1.3)
_LEAST_MARKER_PX, _IMAGE_SHARE, _BEYOND_WORK_M = 22, 0.95, 0.1
_FACING = np.diag([1.0, -1.0, -1.0])


def first_steps(context: Context, start_rad: Array) -> Iterator[Array]:
    """Around where the tool is, and never lower."""
    kinematics = context.kinematics
    tool = kinematics.forward(start_rad)
    for x, y, z in _CUBE:
        shift_m = STEP_M * np.array([y * z, x * z, 1 + x * y / 2])
        motion = np.r_[shift_m, STEP_RAD * np.array([x, y, z])]
        with suppress(FaultError):
            joints_rad = kinematics.inverse(moved(tool, motion), start_rad)
            if np.abs(joints_rad - start_rad).max() < _MOST_STEP_RAD:
                yield joints_rad


def raised_postures(context: Context, start_rad: Array) -> Iterator[Array]:
    """With the tool straight above where it is, the lowest first."""
    tool = context.kinematics.forward(start_rad)
    for rise_m in _RISES_M:
        with suppress(FaultError):
            yield context.kinematics.inverse(tool.shifted(np.array([0, 0, rise_m])), start_rad)


def candidates(
    context: Context,
    start_rad: Array,
    rough: Model,
    tool_from_link: Pose | None,
    lens: Intrinsics,
    board: Board,
    clearance: Clearance,
) -> list[Array]:
    """Clear postures that show the whole board. `tool_from_link` is for a carried camera."""
    kinematics, cell = context.kinematics, context.profile.cell
    start = kinematics.forward(start_rad)
    if tool_from_link:
        seen = (start @ tool_from_link @ rough.camera).inverse() @ rough.target
    else:
        seen = rough.camera.inverse() @ start @ rough.target
    spans_m = np.c_[[cell.work_x_m, cell.work_y_m], start.position_m[:2]]
    low_m, high_m = spans_m.min(axis=1) - _BEYOND_WORK_M, spans_m.max(axis=1) + _BEYOND_WORK_M
    found: list[Array] = []
    for view in _views(seen, lens, board):
        if tool_from_link:
            tool = rough.target @ (tool_from_link @ rough.camera @ view).inverse()
        else:
            tool = rough.camera @ view @ rough.target.inverse()
        if (tool.position_m[:2] < low_m).any() or (tool.position_m[:2] > high_m).any():
            continue
        with suppress(FaultError):
            joints_rad = kinematics.inverse(tool, start_rad)
            near = np.abs(joints_rad - start_rad).max() < MOST_TRAVEL_RAD
            if near and not clearance.hindrance(start_rad, joints_rad):
                found.append(joints_rad)
        if len(found) == _ENOUGH:
            break
    return found


def _views(seen: Pose, lens: Intrinsics, board: Board) -> Iterator[Pose]:
    """Of the board in the optical frame: all over the image, near and far, tilted and rolled."""
    size_px = np.array([lens.width_px, lens.height_px])
    outline_m = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) * [*board.halves_m, 0]
    facing = _towards(seen.position_m).T @ seen.rotation @ _FACING
    roll_rad = np.arctan2(facing[1, 0] - facing[0, 1], facing[0, 0] + facing[1, 1])
    far_m = np.multiply(_RANGE, np.linalg.norm(seen.position_m))
    far_m *= min(lens.fx_px * board.marker_m / _LEAST_MARKER_PX / far_m[1], 1)
    for across, down, far, tilt, way, roll in Halton(6, seed=0).random(_TRIED):
        ray = unit(lens.rays(*(size_px * (0.15 + 0.7 * np.array([across, down])))[:, None])[0])
        axis = yaw_rotation(2 * np.pi * way)[0] * np.interp(tilt, [0, 1], _TILT_RAD)
        turn = Rotation.from_rotvec(axis).as_matrix()
        rolled = yaw_rotation(roll_rad + _ROLL_RAD * (2 * roll - 1))
        view = Pose(ray * np.interp(far, [0, 1], far_m), _towards(ray) @ turn @ rolled @ _FACING)
        if (np.abs(2 * lens.pixels(view.apply(outline_m)) / size_px - 1) < _IMAGE_SHARE).all():
            yield view


def _towards(ray: Array) -> Array:
    """The least turn that takes z to it."""
    return np.asarray(Rotation.align_vectors(unit(ray), [0, 0, 1])[0].as_matrix())


def tour(
    start_rad: Array, postures_rad: list[Array], fitted: list[int]
) -> list[tuple[Array, bool]]:
    """Always on to the nearest. Each says whether it is one of the others, for the check."""
    checked = [each for each in range(len(postures_rad)) if each not in fitted][:CHECKED]
    left, stops = [*fitted, *checked], [(start_rad, False)]
    while left:
        nearest = left.pop(np.abs(np.array(postures_rad)[left] - stops[-1][0]).max(axis=1).argmin())
        stops.append((postures_rad[nearest], nearest in checked))
    return stops[1:]
