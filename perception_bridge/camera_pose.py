"""Where one camera is believed to be, as the rest of perception asks it."""

import math

import numpy as np
from numpy.typing import NDArray

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from perception_bridge.history import TwinHistory
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.registrar import Registration
from perception_bridge.streams.clock import Exposure
from twinloop_types.entities import Told
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import RgbdFrame

_LEAST_PROBES = 12


class CameraPose:
    registration: Registration
    _SCALES = (0.7, 1.4)
    """Of the table's distance, at which its depth is believed."""

    def __init__(self, profile: Profile, name: str) -> None:
        self.name, self.declared, self._profile = name, profile.cameras[name], profile
        cell = profile.cell
        grid_m = np.meshgrid(
            np.linspace(*cell.work_x_m, 12), np.linspace(*cell.work_y_m, 12), [cell.table_height_m]
        )
        self._table_m = np.reshape(grid_m, (3, -1)).T
        self._probe_from(self.declared.optical_pose.pose)
        self.rearrange(Told(cell_entities(cell)), -math.inf)

    def rearrange(self, told: Told, now_s: float) -> None:
        """The cell has been rearranged, so earlier images and corrections no longer hold."""
        self.entities = told.entities

    def place(self, history: TwinHistory, exposure: Exposure) -> None:
        """Before anything is made of a frame."""

    def correct(
        self, frame: RgbdFrame, rope: NDArray[np.uint8], history: TwinHistory, exposure: Exposure
    ) -> None:
        """By what a frame shows."""

    def refresh(self, from_s: float) -> None:
        """Has it checked against the first frame from then on that will do."""

    @property
    def cell_from_camera(self) -> Pose:
        return self.registration.camera.pose

    @property
    def registered(self) -> bool:
        return not self.registration.problem

    @property
    def on_datum(self) -> bool:
        """Registered, and on the datum if there is one. Something may hide that."""
        return self.registered

    @property
    def rough(self) -> bool:
        """Registered on one noisy frame, and about to be registered again on several."""
        return False

    def towards_datum(self, points_m: Array) -> Array:
        """Near the datum, shifted along the table as if that stood where it is told to be."""
        return points_m

    def sigma_m(self, points_m: Array) -> Array:
        """What the pose's own error adds to that of points in the cell's frame."""
        return worst_sigma(covariance_at(self.registration.camera, points_m)[:, :3, :3])

    def share_in_view(self, points_m: Array) -> float:
        """Of points of the cell, whether or not something hides them."""
        return self.declared.intrinsics.share_in_view(
            self.cell_from_camera.inverse().apply(points_m)
        )

    def probes(self, frame: RgbdFrame) -> tuple[tuple[np.ndarray, np.ndarray], Array]:
        """The rows and columns of a few places all over the work area, and their depths."""
        columns, rows = frame.intrinsics.pixels(self._probes_m).T
        height, width = frame.depth_mm.shape
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        return (rows[inside].astype(int), columns[inside].astype(int)), self._probes_m[inside, 2]

    def check_scale(self, frame: RgbdFrame) -> None:
        """Raises ValueError if the table is seen at a multiple of its distance."""
        at, wanted_m = self.probes(frame)
        scales = (frame.depth_mm[at] / 1e3 / wanted_m)[frame.depth_mm[at] > 0]
        if len(scales) < _LEAST_PROBES:
            return
        # Whatever stands on the table is nearer, so the far readings are the table's.
        middle, far = np.sort(scales)[[len(scales) // 2, -1 - len(scales) // 20]]
        if middle > self._SCALES[1] or far < self._SCALES[0]:
            raise ValueError(
                f"depth puts the table at {middle:.2f} times its distance; check depth's scale "
                f"(16UC1 is millimetres, 32FC1 metres), {camera_key(self.name)}.optical_pose, and "
                "that nothing covers the camera"
            )

    def _probe_from(self, cell_from_camera: Pose) -> None:
        optical_m = cell_from_camera.inverse().apply(self._table_m)
        self._probes_m = optical_m[optical_m[:, 2] > 0]
