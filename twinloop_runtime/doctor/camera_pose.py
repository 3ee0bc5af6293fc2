"""Whether the camera's declared pose is its optical frame's, and true."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema import Profile
from twinloop_runtime.doctor.check import Check
from twinloop_types.geometry import Pose

_KEY = "camera.optical_pose"
_MISTAKEN_FROM_OPTICAL = {
    "the camera's body frame (x forward, z up)": Pose.from_rpy(
        (0, 0, 0), (-np.pi / 2, 0, -np.pi / 2)
    ),
    "a MuJoCo or OpenGL camera (-z forward, y up)": Pose.from_rpy((0, 0, 0), (np.pi, 0, 0)),
}
_BODY_NAME = re.compile(r"(link|body|base|screw_frame|(color|depth|rgb)_frame)$")
_ENOUGH_IN_VIEW = 0.5
_ENOUGH_ON_TABLE = 0.5
"""The arm and the parts hide the rest."""
_TABLE_SLACK_M = 0.01
_SCALE_SLACK = 0.25
_STRIDE_PX = 4
_FEWEST_PIXELS = 20


def check_frame_name(frame: str) -> Iterator[Check]:
    """Only a warning: some simulators give an optical frame such a name."""
    if "optical" not in frame and _BODY_NAME.search(frame):
        yield Check(
            "camera.frame",
            None,
            "warning",
            f"{frame} is named like a camera's body frame, not its optical frame.",
            f"Give camera.frame and {_KEY} for the optical frame: z forward, y down the image.",
        )


def check_view(profile: Profile) -> Check:
    declared = profile.camera.optical_pose.pose
    share = _share_in_view(profile, declared)
    text = f"From the declared pose, {share:.0%} of the work area is in the image."
    if share >= _ENOUGH_IN_VIEW:
        return Check(_KEY, None, "ok", text)
    for mistake, cell_from_optical in _corrections(declared):
        if _share_in_view(profile, cell_from_optical) > 2 * share:
            return Check(_KEY, None, "error", text, _turn(mistake, cell_from_optical))
    remedy = f"Correct {_KEY} (z forward, y down the image), or cell.work_x_m and cell.work_y_m."
    return Check(_KEY, None, "warning" if share else "error", text, remedy)


def check_table(profile: Profile, topic: str, depth_mm: NDArray[np.uint16]) -> Iterator[Check]:
    declared, table_m = profile.camera.optical_pose.pose, profile.cell.table_height_m
    if not _share_in_view(profile, declared):
        return  # There is nowhere to look for the table, and check_view says so.
    share, height_m, scale = _table_seen(profile, declared, depth_mm)
    if np.isnan(height_m):
        remedy = "Uncover the camera, and check depth's unit: 16UC1 is millimetres, 32FC1 metres."
        yield Check(_KEY, topic, "error", "There is no depth where the work area is.", remedy)
        return
    text = (
        f"Depth puts the work area at a median height of {height_m:.3f} m, and {share:.0%} of it "
        f"at the table's {table_m:g} m."
    )
    if share >= _ENOUGH_ON_TABLE:
        yield Check(_KEY, topic, "ok", text)
        return
    remedy = f"Clear the table. If this stays, measure {_KEY} and cell.table_height_m again."
    if (
        abs(scale - 1) > _SCALE_SLACK
        and _table_seen(profile, declared, depth_mm / scale)[0] >= _ENOUGH_ON_TABLE
    ):
        remedy = (
            f"The table would fit if depth were divided by {scale:.2g}. Check its scale "
            f"(16UC1 is millimetres, 32FC1 metres), then the height in {_KEY}."
        )
    for mistake, cell_from_optical in _corrections(declared):
        if _table_seen(profile, cell_from_optical, depth_mm)[0] >= _ENOUGH_ON_TABLE:
            remedy = _turn(mistake, cell_from_optical)
    yield Check(_KEY, topic, "error", text, remedy)


def _corrections(declared: Pose) -> list[tuple[str, Pose]]:
    return [(mistake, declared @ turn) for mistake, turn in _MISTAKEN_FROM_OPTICAL.items()]


def _turn(mistake: str, cell_from_optical: Pose) -> str:
    angles = ", ".join(f"{angle:.4f}" for angle in cell_from_optical.rpy_rad)
    return f"This looks like the pose of {mistake}. The optical frame's is `rpy_rad: [{angles}]`."


def _share_in_view(profile: Profile, cell_from_optical: Pose) -> float:
    cell, lens = profile.cell, profile.camera.intrinsics
    grid_m = np.meshgrid(
        np.linspace(*cell.work_x_m, 25), np.linspace(*cell.work_y_m, 25), [cell.table_height_m]
    )
    column, row = lens.pixels(cell_from_optical.inverse().apply(np.reshape(grid_m, (3, -1)).T)).T
    inside = (column >= 0) & (column < lens.width_px) & (row >= 0) & (row < lens.height_px)
    return float(inside.mean())


def _table_seen(
    profile: Profile, cell_from_optical: Pose, depth_mm: np.ndarray
) -> tuple[float, float, float]:
    """Of the pixels that should show the work area: the share on the table, their height, and
    their depth over the table's."""
    cell, camera, origin_m = profile.cell, profile.camera, cell_from_optical.position_m
    rows, columns = np.indices(depth_mm.shape)[:, ::_STRIDE_PX, ::_STRIDE_PX].reshape(2, -1)
    depth_m = depth_mm[rows, columns] / 1e3
    rays = (
        camera.intrinsics.rays(columns.astype(float), rows.astype(float))
        @ cell_from_optical.rotation.T
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        reach_m = (cell.table_height_m - origin_m[2]) / rays[:, 2]
        used = (depth_m > 0) & (reach_m > 0) & cell.in_work_area(origin_m + rays * reach_m[:, None])
    if used.sum() < _FEWEST_PIXELS:
        return 0.0, np.nan, np.nan
    heights_m = origin_m[2] + rays[used, 2] * depth_m[used]
    slack_m = _TABLE_SLACK_M + 3 * camera.depth_noise_at_1m_m * reach_m[used] ** 2
    on_table = np.abs(heights_m - cell.table_height_m) < slack_m
    scale = np.median(depth_m[used] / reach_m[used])
    return float(on_table.mean()), float(np.median(heights_m)), float(scale)
