"""Where a camera is by its mount alone: one that a link carries, or one that has no depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.links import LinkPoses
from hardware_profiles.schema import Cell, Profile
from perception_bridge.camera_pose import CameraPose
from perception_bridge.cell_errors import pose_sigmas
from perception_bridge.history import TwinHistory
from perception_bridge.objects.poses import PoseEstimate, motion_between
from perception_bridge.parts.fitting import lever
from perception_bridge.parts.view import noise_of, view_of
from perception_bridge.registrar import Registration
from perception_bridge.streams.clock import Exposure
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Surface

_PLAY_SIGMAS = np.repeat([0.0001, np.radians(0.02)], 3)
"""Of a link's pose, anew at each posture: the joints' backlash."""
_ARM_SIGMAS = np.repeat([0.00012, np.radians(0.1)], 3)
"""Between what the hand sees, and where it goes from there: the joints' zeros, over 0.1 m."""
_SCALE_SIGMA = 0.01
_TILT_SIGMA_RAD = np.radians(0.4)
"""Of a small thing, even over a level table: errors of depth at its edges lean it one way."""
_OFF_THE_TABLE = [2, 3, 4]
"""The parts of a motion that levelling on the table takes out."""
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Mount:
    """The errors that all views of one camera share, as they bear on one of them."""

    cell_from_camera: Pose
    sigmas: Array
    levelled: bool

    def rows(self, point_m: Array) -> Array:
        """How something that is seen there moves, for one standard deviation of each error."""
        camera, arm_m = self.cell_from_camera, point_m - self.cell_from_camera.position_m
        mounting = lever(arm_m) @ np.kron(np.eye(2), camera.rotation) * self.sigmas
        axis = camera.rotation[:, 2]
        # Depth's scale moves it along the ray, and the focal length's across the axis.
        scales = np.pad([arm_m, arm_m - axis * (axis @ arm_m)], ((0, 0), (0, 3))).T * _SCALE_SIGMA
        rows = np.hstack([mounting, scales])
        if self.levelled:
            rows[_OFF_THE_TABLE] = 0
        tilts = np.pad(camera.rotation[:, :2], ((3, 0), (0, 0))) * _TILT_SIGMA_RAD
        return np.hstack([rows, tilts, np.diag(_ARM_SIGMAS)])


class MountedCamera(CameraPose):
    _SCALES = (0.0, 1.4)  # It may be brought close to anything.

    def __init__(self, profile: Profile, name: str) -> None:
        super().__init__(profile, name)
        self._links, self._sigmas = LinkPoses(profile), pose_sigmas(self.declared)
        self._placed(self.declared.optical_pose.pose, np.zeros(6), IDENTITY)
        if self.declared.link:
            self.registration = replace(self.registration, problem="no frame yet")

    def place(self, history: TwinHistory, exposure: Exposure) -> None:
        twin = history.state_at(exposure.likely_s)
        if not self.declared.link:
            levelling = twin.correction if twin else IDENTITY
            return self._placed(self.declared.optical_pose.pose, np.zeros(6), levelling)
        if not (twin and (joints := history.joints_at(exposure))):
            problem = "the arm's joints are not known for the moment of its frame"
            self.registration = replace(self.registration, problem=problem)
            self._probes_m = np.empty((0, 3))
            return None
        (joints_rad, rad_s), where = joints, self._links.cell_from_camera
        pose = where(self.declared, joints_rad)
        blur = motion_between(pose, where(self.declared, joints_rad + rad_s * exposure.sigma_s))
        return self._placed(pose, blur, twin.correction)

    def _placed(self, robot_from_camera: Pose, blur: Array, levelling: Pose) -> None:
        """`blur` is how far it moves in one standard deviation of the frame's time."""
        covariance = np.diag(self._sigmas**2 + _PLAY_SIGMAS**2) + np.outer(blur, blur)
        camera = PoseEstimate(levelling @ robot_from_camera, covariance)
        self.registration = Registration(camera, "", levelling=levelling)
        self._probe_from(camera.pose)


def levelled(
    registration: Registration,
    frames: Sequence[RgbdFrame],
    cell: Cell,
    standing: Sequence[tuple[Surface, Pose]],
) -> Registration | None:
    """So that the table which these frames show is as declared. None if they show none."""
    camera = registration.camera.pose
    if (view := view_of(frames, camera, cell, standing)) is None:
        return None
    axis = camera.rotation[:, 2]
    pivot_m = camera.position_m - axis * view.heights_m(camera.position_m) / (axis @ view.up)
    turn = Rotation.from_rotvec(np.cross(view.up, _UP)).as_matrix()
    level = Pose(np.append(pivot_m[:2], cell.table_height_m) - turn @ pivot_m, turn)
    return replace(
        registration,
        camera=replace(registration.camera, pose=level @ camera),
        levelling=level @ registration.levelling,
        noise_at_1m_m=noise_of(frames[-1], view),
    )


def without_mount(registration: Registration) -> Registration:
    """With only the error that is this view's own."""
    return replace(
        registration, camera=PoseEstimate(registration.camera.pose, np.diag(_PLAY_SIGMAS**2))
    )
