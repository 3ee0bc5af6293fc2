"""Whether a camera's declared pose is its optical frame's, and true."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.links import LinkPoses
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from twinloop_runtime.doctor.check import Check
from twinloop_types.geometry import IDENTITY, Array, Pose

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


class PoseCheck:
    """Its poses are as the profile gives them: in the link's frame, for a carried camera."""

    def __init__(self, profile: Profile, name: str, joints_rad: Array | None) -> None:
        """`joints_rad` are the arm's, if it stood still."""
        self._cell, self._camera, self._part = profile.cell, profile.cameras[name], camera_key(name)
        self._key, self._declared = f"{self._part}.optical_pose", self._camera.optical_pose.pose
        self._placed, self._cell_from_link = not self._camera.link, IDENTITY
        if self._camera.link and joints_rad is not None:
            self._cell_from_link = LinkPoses(profile).pose(self._camera.link, joints_rad)
            self._placed = True

    def frame_name(self) -> Iterator[Check]:
        """Only a warning: some simulators give an optical frame such a name."""
        frame, key = self._camera.frame, f"{self._part}.frame"
        if "optical" not in frame and _BODY_NAME.search(frame):
            yield Check(
                key,
                None,
                "warning",
                f"{frame} is named like a camera's body frame, not its optical frame.",
                f"Give {key} and {self._key} for the optical frame: z forward, y down the image.",
            )

    def view(self) -> Iterator[Check]:
        """Only the main camera, if it is fixed, is meant to see the whole work area."""
        key, share = self._key, self._share_in_view(self._declared)
        text = f"From the declared pose, {share:.0%} of the work area is in the image."
        if self._camera.link:
            if not (self._placed and share):
                why = "it sees none of the work area" if self._placed else "the arm was not at rest"
                remedy = f"Stop the arm with the camera over the table. If it is, correct {key}."
                yield Check(key, None, "warning", f"Its pose is not checked, as {why}.", remedy)
            return
        if share >= _ENOUGH_IN_VIEW or (share and self._part != "camera"):
            yield Check(key, None, "ok", text)
            return
        for mistake, corrected in self._corrections():
            if self._share_in_view(corrected) > 2 * share:
                yield Check(key, None, "error", text, _turn(mistake, corrected))
                return
        remedy = f"Correct {key} (z forward, y down the image), or cell.work_x_m and cell.work_y_m."
        yield Check(key, None, "warning" if share else "error", text, remedy)

    def table(self, topic: str, depth_mm: NDArray[np.uint16]) -> Iterator[Check]:
        key, declared, table_m = self._key, self._declared, self._cell.table_height_m
        if not (self._placed and self._share_in_view(declared)):
            return  # There is nowhere to look for the table, and `view` says so.
        share, height_m, scale = self._table_seen(declared, depth_mm)
        if np.isnan(height_m):
            remedy = (
                "Uncover the camera, and check depth's unit: 16UC1 is millimetres, 32FC1 metres."
            )
            yield Check(key, topic, "error", "There is no depth where the work area is.", remedy)
            return
        text = (
            f"Depth puts the work area at a median height of {height_m:.3f} m, and {share:.0%} of "
            f"it at the table's {table_m:g} m."
        )
        if share >= _ENOUGH_ON_TABLE:
            yield Check(key, topic, "ok", text)
            return
        remedy = f"Clear the table. If this stays, measure {key} and cell.table_height_m again."
        if (
            abs(scale - 1) > _SCALE_SLACK
            and self._table_seen(declared, depth_mm / scale)[0] >= _ENOUGH_ON_TABLE
        ):
            remedy = (
                f"The table would fit if depth were divided by {scale:.2g}. Check its scale "
                f"(16UC1 is millimetres, 32FC1 metres), then the height in {key}."
            )
        for mistake, corrected in self._corrections():
            if self._table_seen(corrected, depth_mm)[0] >= _ENOUGH_ON_TABLE:
                remedy = _turn(mistake, corrected)
        yield Check(key, topic, "error", text, remedy)

    def _corrections(self) -> list[tuple[str, Pose]]:
        return [(what, self._declared @ turn) for what, turn in _MISTAKEN_FROM_OPTICAL.items()]

    def _share_in_view(self, optical: Pose) -> float:
        cell = self._cell
        grid_m = np.meshgrid(
            np.linspace(*cell.work_x_m, 25), np.linspace(*cell.work_y_m, 25), [cell.table_height_m]
        )
        optical_m = (self._cell_from_link @ optical).inverse().apply(np.reshape(grid_m, (3, -1)).T)
        return self._camera.intrinsics.share_in_view(optical_m)

    def _table_seen(self, optical: Pose, depth_mm: np.ndarray) -> tuple[float, float, float]:
        """Of the pixels that should show the work area: the share on the table, their height, and
        their depth over the table's."""
        cell, camera, pose = self._cell, self._camera, self._cell_from_link @ optical
        rows, columns = np.indices(depth_mm.shape)[:, ::_STRIDE_PX, ::_STRIDE_PX].reshape(2, -1)
        depth_m, origin_m = depth_mm[rows, columns] / 1e3, pose.position_m
        rays = camera.intrinsics.rays(columns.astype(float), rows.astype(float)) @ pose.rotation.T
        with np.errstate(divide="ignore", invalid="ignore"):
            reach_m = (cell.table_height_m - origin_m[2]) / rays[:, 2]
            used = (depth_m > 0) & (reach_m > 0)
            used &= cell.in_work_area(origin_m + rays * reach_m[:, None])
        if used.sum() < _FEWEST_PIXELS:
            return 0.0, np.nan, np.nan
        heights_m = origin_m[2] + rays[used, 2] * depth_m[used]
        slack_m = _TABLE_SLACK_M + 3 * camera.depth_noise_at_1m_m * reach_m[used] ** 2
        on_table = np.abs(heights_m - cell.table_height_m) < slack_m
        scale = np.median(depth_m[used] / reach_m[used])
        return float(on_table.mean()), float(np.median(heights_m)), float(scale)


def _turn(mistake: str, optical: Pose) -> str:
    angles = ", ".join(f"{angle:.4f}" for angle in optical.rpy_rad)
    return f"This looks like the pose of {mistake}. The optical frame's is `rpy_rad: [{angles}]`."
