"""A pose with its uncertainty. A small motion is a shift, then a turn about the pose's origin."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from twinloop_types.geometry import Array, Pose


@dataclass(frozen=True, eq=False)
class PoseEstimate:
    pose: Pose
    covariance: Array
    """Of the position and then of a rotation about the outer frame's axes, as in ROS; (6, 6)."""

    @property
    def sigma_m(self) -> float:
        """The root-mean-square distance from the true position that is to be expected."""
        return float(np.sqrt(np.trace(self.covariance[:3, :3])))

    @property
    def sigma_rad(self) -> float:
        return float(np.sqrt(np.trace(self.covariance[3:, 3:])))

    def seen_from(self, new_from_old: Pose) -> Self:
        turn = np.kron(np.eye(2), new_from_old.rotation)
        return replace(
            self, pose=new_from_old @ self.pose, covariance=turn @ self.covariance @ turn.T
        )


def moved(pose: Pose, motion: Array) -> Pose:
    turn = cv2.Rodrigues(np.array(motion[3:6], float))[0]
    return Pose(pose.position_m + motion[:3], turn @ pose.rotation)


def motion_between(start: Pose, end: Pose) -> Array:
    turn = Pose(np.zeros(3), end.rotation @ start.rotation.T).quat_xyzw
    turn = turn if turn[3] >= 0 else -turn
    angle_rad = 2 * np.arctan2(np.linalg.norm(turn[:3]), turn[3])
    return np.append(
        end.position_m - start.position_m, 2 * turn[:3] / np.sinc(angle_rad / 2 / np.pi)
    )


def apart(a: Pose, b: Pose) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    motion = motion_between(a, b)
    return float(np.linalg.norm(motion[:3])), float(np.linalg.norm(motion[3:]))
