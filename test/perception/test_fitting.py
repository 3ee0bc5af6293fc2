"""The fitter of rigid poses, and the renderer that it is given its matches by."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hardware_profiles.shapes.primitives import box_shape
from perception_bridge.objects.poses import PoseEstimate, motion_between, moved
from perception_bridge.parts.fitting import ON_A_PLANE, Matches, covariance_at, fit_pose
from perception_bridge.parts.render import render
from twinloop_types.geometry import IDENTITY, Pose, units
from twinloop_types.images import Intrinsics

SIGMA_M = 0.001
TRUE = moved(IDENTITY, np.array([0.004, -0.003, 0.002, 0.02, -0.03, 0.05]))


def planes(seed, outliers=0.0):
    """Two hundred points of a body, each measured along a direction of its own."""
    body, random = np.random.default_rng(0), np.random.default_rng(seed)
    points_m, normals = body.uniform(-0.05, 0.05, (200, 3)), units(body.normal(size=(200, 3)))
    seen_m = np.vecdot(TRUE.apply(points_m), normals) + random.normal(0, SIGMA_M, 200)
    seen_m += 0.03 * (random.random(200) < outliers)

    def match(pose, slack_m):
        errors_m = seen_m - np.vecdot(at_m := pose.apply(points_m), normals)
        return Matches(at_m, normals, errors_m, np.full(200, SIGMA_M + slack_m))

    return match


def test_the_covariance_is_the_scatter_of_repeated_fits():
    fits = [fit_pose(IDENTITY, planes(seed), (0.005, 0, 0)) for seed in range(150)]
    scatter = np.std([motion_between(TRUE, fit.pose) for fit in fits], axis=0)
    assert scatter == pytest.approx(np.sqrt(np.diag(fits[0].covariance)), rel=0.2)


def test_a_fifth_of_the_matches_may_be_wrong():
    fit = fit_pose(IDENTITY, planes(1, outliers=0.2), (0.005, 0.002, 0, 0))
    assert np.abs(motion_between(TRUE, fit.pose)[:3]).max() < 0.0004


def test_a_body_on_a_plane_stays_on_it():
    fit = fit_pose(IDENTITY, planes(1), (0.005, 0, 0), ON_A_PLANE)
    assert (fit.pose.position_m[2], fit.pose.rotation[2, 2]) == pytest.approx((0, 1))
    assert fit.pose.rpy_rad[2] == pytest.approx(0.05, abs=0.02)


def test_a_wall_leaves_what_sampling_leaves():
    free = fit_pose(IDENTITY, planes(1), (0.005, 0, 0))
    x_m, sigma_m = free.pose.position_m[0], np.sqrt(free.covariance[0, 0])

    def wall(pose):
        errors_m = np.array([x_m - pose.position_m[0]])
        return Matches(pose.position_m[None], np.eye(3)[:1], errors_m, np.zeros(1))

    held = fit_pose(IDENTITY, planes(1), (0.005, 0, 0), limits=wall)
    kept_m = np.abs(np.random.default_rng(0).normal(0, sigma_m, 10_000))
    assert held.pose.position_m[0] - x_m == pytest.approx(kept_m.mean(), rel=0.25)
    assert np.sqrt(held.covariance[0, 0]) == pytest.approx(kept_m.std(), rel=0.25)


def test_the_doubt_about_a_distant_point_is_that_of_sampled_poses():
    random = np.random.default_rng(0)
    root = random.normal(0, 0.002, (6, 6))
    point_m = np.array([0.3, -0.8, 0.5])
    places_m = [moved(IDENTITY, root @ random.normal(size=6)).apply(point_m) for _ in range(4000)]
    stated = covariance_at(PoseEstimate(IDENTITY, root @ root.T), point_m)[:3, :3]
    assert np.cov(np.transpose(places_m)) == pytest.approx(stated, abs=0.06 * stated.max())


@pytest.mark.parametrize("distortion", [(), (-0.1, 0.02)])
@pytest.mark.parametrize("x_m", [0.0, 0.26])
def test_a_rendered_box_is_where_rays_meet_its_slabs(distortion, x_m):
    lens, halves_m = (
        Intrinsics(160, 120, 150, 150, 80, 60, distortion=distortion),
        [0.03, 0.05, 0.02],
    )
    pose = Pose(np.array([x_m, 0.05, 0.5]), Rotation.random(random_state=3).as_matrix())
    rendering, depth_m = (
        render(box_shape(np.multiply(halves_m, 2)).surface, pose, lens),
        np.full((120, 160), np.inf),
    )
    depth_m[rendering.window] = rendering.depth_m
    rays, eye_m = lens.every_ray @ pose.rotation, pose.inverse().position_m
    ends_m = np.sort([(np.multiply(halves_m, side) - eye_m) / rays for side in (-1, 1)], axis=0)
    enters_m = ends_m[0].max(axis=2)
    hit, drawn = enters_m < ends_m[1].min(axis=2), np.isfinite(depth_m)
    assert hit.sum() > 100
    assert (hit != drawn).sum() <= (4 if distortion else 0)
    assert depth_m[hit & drawn] == pytest.approx(enters_m[hit & drawn], abs=2e-4)
