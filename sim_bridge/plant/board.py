"""Puts the calibration board where a person would, for one camera to see from the arm's home."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.board import MARKER_M, Board, PlacedBoard
from hardware_profiles.links import LinkPoses
from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose, unit, yaw_rotation

_PRINTED_OFF = 0.005
"""The share by which a workshop's printer may scale it."""
_ASIDE_M, _ASKEW_RAD, _BEFORE_HAND_M = 0.015, 0.15, 0.12
_SHEET_M = 0.0002
_LEAST_DOWN = 0.3


def with_board(declared: Profile, scene: Scene, name: str) -> Scene:
    """On the table for a camera that a link carries, and on the tool for a fixed one."""
    declared.camera_named(name)
    profile, random = scene.plant.profile or declared, random_stream(scene.seed, Stream.BOARD)
    links, home_rad = LinkPoses(profile), profile.arm.per_joint("home_rad")
    camera = links.cell_from_camera(profile.cameras[name], home_rad)
    board = Board(MARKER_M * (1 + random.uniform(-1, 1) * _PRINTED_OFF * bool(scene.errors)))
    aside_m, askew_rad = random.uniform(-1, 1, (2, 3)) * [[_ASIDE_M], [_ASKEW_RAD]]
    if not profile.cameras[name].link:
        tool = links.pose(profile.arm.tool_site, home_rad)
        facing = unit(camera.position_m - tool.position_m)
        turn = Rotation.align_vectors([facing, -camera.rotation[:, 1]], np.eye(3)[[2, 1]], [1e3, 1])
        rotation = (Rotation.from_rotvec(askew_rad) * turn[0]).as_matrix()
        pose = Pose(tool.position_m + _BEFORE_HAND_M * facing + aside_m, rotation)
        return replace(scene, board=PlacedBoard(board, tool.inverse() @ pose, on_tool=True))
    ahead, table_m = camera.rotation[:, 2], profile.cell.table_height_m
    if ahead[2] > -_LEAST_DOWN:
        raise InputError(
            f"At the arm's home, the camera {name} does not look at the table, so the plant "
            "cannot lay a board before it. Change home_rad."
        )
    place_m = camera.position_m + ahead * (table_m - camera.position_m[2]) / ahead[2] + aside_m
    yaw_rad = np.arctan2(*camera.rotation[1::-1, 0]) + askew_rad[2]
    pose = Pose(np.append(place_m[:2], table_m + _SHEET_M), yaw_rotation(yaw_rad))
    return replace(scene, board=PlacedBoard(board, scene.table_moved @ pose, on_tool=False))
