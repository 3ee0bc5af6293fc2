"""Several views into one estimate, against errors that the test makes itself."""

import numpy as np
import pytest

from hardware_profiles.shapes.primitives import box_shape
from perception_bridge.fusion.poses import PoseView, fused_pose
from perception_bridge.fusion.ropes import fused_rope, rope_view
from perception_bridge.mounted_camera import Mount
from perception_bridge.objects.poses import apart, moved
from perception_bridge.streams.clock import CameraClock
from twinloop_types.entities import Sighting
from twinloop_types.estimates import POSITION_95_SIGMAS, RopeEstimate
from twinloop_types.geometry import Pose

BRICK, REACH_M = box_shape([0.05, 0.03, 0.02]), 0.06
TRUE = Pose.from_rpy((0.5, -0.1, 0.01), (0, 0, 0.3))
MOUNT_SIGMAS = np.repeat([0.005, 0.009], 3)


def view(camera, pose, sigma_m, sigma_rad=0.01, mount=None):
    seen = Sighting(name="brick", pose=pose, sigma_m=sigma_m, sigma_rad=sigma_rad)
    return PoseView(camera, seen, mount)


def along_x(by_m):
    return TRUE.shifted(np.array([by_m, 0, 0]))


def test_two_cameras_are_weighted_by_their_variances():
    turned = along_x(0.001) @ Pose.from_rpy((0, 0, 0), (0, 0, np.pi))  # It looks the same.
    seen = fused_pose([view("a", TRUE, 0.001), view("b", turned, 0.002)], BRICK, REACH_M)
    assert apart(seen.pose, along_x(0.0002)) == pytest.approx((0, 0), abs=1e-9)
    assert seen.sigma_m == pytest.approx(0.002 / 5**0.5)


def test_a_view_that_disagrees_is_left_out_and_widens_the_doubt():
    seen = fused_pose([view("a", along_x(0.02), 0.002), view("b", TRUE, 0.001)], BRICK, REACH_M)
    assert apart(seen.pose, TRUE)[0] == 0
    assert POSITION_95_SIGMAS * seen.sigma_m > 0.02


def test_two_views_from_a_wrist_that_differ_in_tilt_alone_are_both_used():
    views = []
    for turn_rad in (0, 2.1):
        turned = TRUE @ Pose.from_rpy((0, 0, 0), (0, 0, turn_rad))
        camera = turned @ Pose.from_rpy((0, 0.07, 0.2), (np.pi - 0.35, 0, 0))
        leaning = moved(TRUE, np.r_[0, 0, 0, 0.01 * turned.rotation[:, 0]])
        views.append(view("wrist", leaning, 1e-4, 0.002, Mount(camera, MOUNT_SIGMAS, True)))
    assert fused_pose(views, BRICK, REACH_M).sigma_m < 0.0004


def test_a_view_of_another_such_thing_changes_nothing():
    seen = fused_pose([view("a", TRUE, 0.001), view("b", along_x(0.2), 0.002)], BRICK, REACH_M)
    assert (apart(seen.pose, TRUE)[0], seen.sigma_m) == (0, 0.001)


def test_views_that_cannot_tell_its_way_round_are_not_averaged():
    other = TRUE @ Pose.from_rpy((0, 0, 0), (0, 0, 1.5))
    seen = fused_pose([view("a", TRUE, 0.002, 0.8), view("b", other, 0.003, 0.8)], BRICK, REACH_M)
    assert (apart(seen.pose, TRUE)[1], seen.sigma_rad) == (0, 0.8)


def from_the_wrist(random, headings_rad):
    """The camera is truly off its declared mount, and reports through the declared one."""
    declared = Pose.from_rpy((0, 0.07, -0.1), (-0.35, 0, np.pi))
    true = declared @ moved(Pose(np.zeros(3), np.eye(3)), random.normal(0, MOUNT_SIGMAS))
    views = []
    for heading_rad in headings_rad:
        tool = Pose.from_rpy(TRUE.position_m + np.array([0, 0, 0.1]), (np.pi, 0, heading_rad))
        seen = tool @ declared @ (tool @ true).inverse() @ TRUE
        mount = Mount(tool @ declared, MOUNT_SIGMAS, levelled=False)
        noisy = moved(seen, random.normal(0, np.repeat([0.0001, 0.002], 3)))
        views.append(view("wrist", noisy, 0.0001, 0.002, mount))
    seen = fused_pose(views, BRICK, REACH_M)
    return np.linalg.norm((seen.pose.position_m - TRUE.position_m)[:2]), seen.sigma_m


def test_a_second_heading_cancels_the_mounts_error_and_a_repeat_does_not():
    random = np.random.default_rng(0)
    turned, repeated = (
        np.array([from_the_wrist(random, headings_rad) for _ in range(60)])
        for headings_rad in ((0, 2.1), (0, 0))
    )
    assert np.quantile(turned[:, 0], 0.95) < 0.0005
    assert np.median(repeated[:, 0]) > 0.004
    assert (repeated[:, 0] < POSITION_95_SIGMAS * repeated[:, 1]).mean() > 0.9


LINE_M = np.linspace([0.3, 0, 0.003], [0.8, 0, 0.003], 100)


def rope(off_m, sigma_m, taken_s=0.0, visible=True, before=None, eye_m=None):
    estimate = RopeEstimate(
        stamp_s=taken_s,
        points_m=LINE_M + off_m,
        sigma_m=np.broadcast_to(sigma_m, 100),
        visible=np.broadcast_to(visible, 100),
    )
    return rope_view(estimate, taken_s, before, eye_m)


def test_a_stretch_that_one_camera_cannot_see_comes_from_the_other():
    seen = np.arange(100) < 50
    guessed = rope(np.outer(~seen, [0, 0.01, 0]), np.where(seen, 0.001, 0.01), visible=seen)
    fused = fused_rope(guessed, [rope([0, 0.001, 0], 0.001).reversed()])
    assert fused.points_m[:35, 1] == pytest.approx(0.0005, abs=1e-5)
    assert fused.points_m[65:, 1] == pytest.approx(0.0011, abs=5e-5)
    assert fused.points_m[0, 0] == pytest.approx(0.3)
    assert fused.visible.all()
    assert np.delete(fused.sigma_m, np.s_[35:65]) == pytest.approx(0.001, rel=0.02)


def test_an_older_view_of_a_moving_rope_counts_for_little():
    moving = rope([0, 0.012, 0], 0.001, 0.066, before=rope(0, 0.001))
    fused = fused_rope(moving, [rope([0, 0.003, 0], 0.001, 0.016)])
    assert fused.points_m[:, 1] == pytest.approx(0.012, abs=2e-4)


def test_another_rope_is_not_mixed_in():
    assert (fused_rope(rope(0, 0.001), [rope([0, 0.05, 0], 0.001)]).points_m == LINE_M).all()


def test_a_camera_without_depth_corrects_only_across_its_rays():
    overhead = rope([0, 0.002, 0.05], 0.001, eye_m=np.array([0.55, 0.002, 100.0]))
    fused = fused_rope(rope(0, 0.001), [overhead])
    assert fused.points_m[50, 1:] == pytest.approx([0.001, 0.003], abs=1e-5)


def test_a_calibrated_stamp_is_believed_only_while_its_arrival_bears_it_out():
    synchronized = CameraClock(0.12, 0.02, 0.001).exposure(10.02, 10.06)
    assert (synchronized.likely_s, synchronized.sigma_s) == pytest.approx((10.0, 0.001))
    adrift = CameraClock(0.12, 0.02, 0.001).exposure(9.5, 10.06)
    assert (adrift.likely_s, adrift.sigma_s) == pytest.approx((10.03, 0.03))
