"""One pose from several sightings of one rigid thing, by generalized least squares.

The views of a carried camera share the error of its mount. That turns with the hand, so two views
from different headings tell it apart from the thing's place, and it drops out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from perception_bridge.mounted_camera import Mount
from perception_bridge.objects.poses import apart, motion_between, moved
from perception_bridge.parts.fitting import worst_sigma
from twinloop_types.entities import Sighting
from twinloop_types.geometry import Array, Pose
from twinloop_types.shapes import Shape

_DISAGREES_CHI2 = 28.0
"""One in 10,000, for six numbers."""
_AMBIGUOUS_RAD = 0.1
"""A doubt this large is between poses that look alike, whose mean is no pose at all."""


@dataclass(frozen=True, eq=False)
class PoseView:
    camera: str
    sighting: Sighting
    """Its sigmas leave out what the mount adds, if there is one."""
    mount: Mount | None = None


def fused_pose(views: Sequence[PoseView], shape: Shape, reach_m: float) -> Sighting:
    """A view that contradicts the surest is left out, and the doubt then covers it. But one that is
    over `reach_m` away is taken to show another thing of the same shape."""
    alone = [_solved([each], [each.sighting.pose])[0] for each in views]
    order = sorted(range(len(views)), key=lambda at: (_is_ambiguous(alone[at]), alone[at].sigma_m))
    best, used, against = alone[order[0]], [views[order[0]]], []
    poses, chi2 = [best.pose], 0.0
    for at in order[1:]:
        if _is_ambiguous(alone[at]):
            break
        pose = shape.exact.nearest(alone[at].pose, poses[0])
        tried, tried_chi2 = _solved([*used, views[at]], [*poses, pose])
        if tried_chi2 - chi2 < _DISAGREES_CHI2:
            best, chi2, used, poses = tried, tried_chi2, [*used, views[at]], [*poses, pose]
        else:
            against.append(pose)
    for pose in against:
        if (gap_m := apart(pose, best.pose)[0]) < reach_m:
            gap_rad = apart(shape.symmetry.nearest(pose, best.pose), best.pose)[1]
            sigma_m, sigma_rad = np.hypot([best.sigma_m, best.sigma_rad], [gap_m / 2, gap_rad / 2])
            best = replace(best, sigma_m=float(sigma_m), sigma_rad=float(sigma_rad))
    return best


def _is_ambiguous(sighting: Sighting) -> bool:
    return sighting.sigma_rad > _AMBIGUOUS_RAD


def _solved(views: Sequence[PoseView], poses: Sequence[Pose]) -> tuple[Sighting, float]:
    """With how much the views contradict each other."""
    first = views[0].sighting
    if len(views) == 1 and not views[0].mount:
        return first, 0.0
    gaps = np.concatenate([motion_between(poses[0], each) for each in poses])
    weights = np.linalg.inv(_covariance(views, poses[0].position_m))
    same = np.tile(np.eye(6), (len(views), 1))
    covariance = np.linalg.inv(same.T @ weights @ same)
    motion = covariance @ same.T @ weights @ gaps
    left = gaps - same @ motion
    fused = replace(
        first,
        pose=moved(poses[0], motion),
        sigma_m=float(worst_sigma(covariance[:3, :3])),
        sigma_rad=float(worst_sigma(covariance[3:, 3:])),
    )
    return fused, float(left @ weights @ left)


def _covariance(views: Sequence[PoseView], point_m: Array) -> Array:
    own = (np.repeat([each.sighting.sigma_m, each.sighting.sigma_rad], 3) for each in views)
    covariance = block_diag(*(np.diag(each**2) for each in own))
    shared = [
        (at, each.camera, each.mount.rows(point_m)) for at, each in enumerate(views) if each.mount
    ]
    for row, camera, rows in shared:
        for column, other, columns in shared:
            if camera == other:
                covariance[6 * row :, 6 * column :][:6, :6] += rows @ columns.T
    return np.asarray(covariance)
