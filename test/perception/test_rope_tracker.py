from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perception_bridge.rope.footage import FootageObserver, noise_at_1m_m
from perception_bridge.rope.learning import Clues
from perception_bridge.rope.look import RopeLook
from perception_bridge.rope.search import Wanted
from twinloop_types import polyline
from twinloop_types.estimates import REGION_95_SIGMAS
from twinloop_types.geometry import yaw_rotation

from ropes import CAMERA, DIAMETER_M, ORANGE, errors_m, facing, loop, lying, photograph, wave

GREY = (90, 90, 95)
SEEDS = st.integers(1000, 1999)
STRAIGHT = lying(np.array([-0.2, 0.2]), np.zeros(2))


def observer(length_m=(0.0, np.inf)):
    return FootageObserver(
        Clues(Wanted(length_m, (DIAMETER_M, DIAMETER_M)), RopeLook.guessed(ORANGE), only_hint=True)
    )


def box(point_m, half_px, height_m=0.05, color=GREY):
    column, row = CAMERA.pixels(point_m).astype(int)
    return column - half_px, row - half_px, column + half_px, row + half_px, height_m, color


def assert_is(seen, true_m, worst_m=0.005):
    assert seen.found, seen.lost
    worst, mean = errors_m(seen.points_m, facing(seen.points_m, true_m))
    assert worst < worst_m
    assert mean < 0.0015


def film(tracker, scenes):
    """`scenes` are each the arguments of a photograph."""
    return [
        tracker.observe(photograph(*scene, seed=index, stamp_s=index / 15))
        for index, scene in enumerate(scenes)
    ]


@settings(max_examples=8)
@given(seed=SEEDS, holes=st.sampled_from([0.0, 0.5]))
def test_a_rope_is_found_whole_with_its_size(seed, holes):
    true_m = wave(np.random.default_rng(seed))
    seen = observer().observe(photograph([true_m], seed=seed, holes=holes))
    assert_is(seen, true_m)
    assert seen.visible[2:-2].all()
    assert abs(seen.size.length_m - 0.45) < 3 * seen.size.length_sigma_m < 0.02
    assert abs(seen.size.diameter_m - DIAMETER_M) < 3 * seen.size.diameter_sigma_m < 0.001


@settings(max_examples=6)
@given(size_m=st.floats(0.03, 0.07), yaw_rad=st.floats(0, 6))
def test_a_rope_is_followed_through_its_own_crossing(size_m, yaw_rad):
    true_m = loop(size_m) @ yaw_rotation(yaw_rad)
    assert_is(observer().observe(photograph([true_m])), true_m)


def test_a_distorting_lens_is_undone():
    true_m = wave(np.random.default_rng(1000)) + np.array([0.05, 0.12, 0])
    frame = photograph([true_m], camera=replace(CAMERA, distortion=(-0.36, 0.12)))
    assert_is(observer().observe(frame), true_m)
    unaware = observer().observe(replace(frame, intrinsics=CAMERA))
    assert errors_m(unaware.points_m, facing(unaware.points_m, true_m))[0] > 0.01


@settings(max_examples=6)
@given(seed=SEEDS, place=st.integers(150, 350))
def test_what_is_hidden_is_flagged_and_less_certain(seed, place):
    true_m = wave(np.random.default_rng(seed))
    left, top, right, bottom, *_ = cover = box(true_m[place], 30)
    seen = observer().observe(photograph([true_m], [cover], seed=seed))
    assert_is(seen, true_m, worst_m=0.01)
    depth_px = np.abs(CAMERA.pixels(seen.points_m) - [(left + right) / 2, (top + bottom) / 2]).max(
        1
    )
    assert not seen.visible[depth_px < 22].any()
    assert seen.visible[depth_px > 40].all()
    assert seen.sigma_m[depth_px.argmin()] > 3 * np.median(seen.sigma_m)


def test_the_stated_region_holds_most_of_the_truth_and_no_more():
    inside = []
    for seed in range(1000, 1008):
        true_m = wave(np.random.default_rng(seed))
        seen = observer().observe(photograph([true_m], seed=seed))
        inside += [polyline.project(true_m, seen.points_m)[1] < REGION_95_SIGMAS * seen.sigma_m]
    assert 0.9 < np.mean(inside) < 0.99


def test_a_hidden_end_makes_the_length_uncertain_until_it_is_shown():
    cover = (450, 0, 640, 480, 0.05, GREY)
    first, *_, last = film(observer((0.3, 0.5)), [([STRAIGHT], [cover])] + 4 * [([STRAIGHT],)])
    assert first.size.length_sigma_m > 0.03
    assert first.sigma_m[first.visible].max() < 0.002
    assert last.size.length_m == pytest.approx(0.4, abs=0.005)
    assert last.size.length_sigma_m < 0.003


def test_blobs_and_another_rope_of_its_colour_are_passed_over():
    across_m = lying(np.array([0.0, 0.05]), np.array([-0.2, 0.2]), DIAMETER_M)
    other_m = np.vstack([across_m, lying(np.array([0.05, 0.3]), np.array([0.2, 0.25]))])
    blobs = [(20, 20, 120, 90, 0.02, ORANGE), box(STRAIGHT[100], 25, 0.002, ORANGE)]
    assert_is(observer((0.4, 0.4)).observe(photograph([STRAIGHT, other_m], blobs)), STRAIGHT)


@pytest.mark.parametrize("near_y_m", [-0.12, 0.1, 0.9])
def test_a_search_starts_where_the_rope_is_expected_and_widens(near_y_m):
    ropes_m = [STRAIGHT + np.array([0, y_m, 0]) for y_m in (-0.12, 0.12)]
    tracker = observer()
    tracker.tracker.expect(np.array([0, near_y_m, 0.7]))
    assert_is(tracker.observe(photograph(ropes_m)), ropes_m[near_y_m > 0])


def test_the_ends_keep_their_order_through_half_a_turn():
    start_m = wave(np.random.default_rng(1001))
    ropes_m = [start_m @ yaw_rotation(yaw_rad) for yaw_rad in np.linspace(0, np.pi, 14)]
    seen = film(observer(), [([rope_m],) for rope_m in ropes_m])
    order = 1 if facing(seen[0].points_m, start_m) is start_m else -1
    for each, rope_m in zip(seen, ropes_m, strict=True):
        assert errors_m(each.points_m, rope_m[::order])[0] < 0.006


def test_a_track_stays_on_its_rope_as_it_slides_over_an_equal_one():
    other_m = STRAIGHT @ yaw_rotation(1.1)
    ropes_m = [STRAIGHT + np.array([0, y_m, -DIAMETER_M]) for y_m in np.linspace(-0.22, -0.05, 16)]
    tracker = observer((0.4, 0.4))
    tracker.tracker.expect(ropes_m[0][250])
    for seen, rope_m in zip(
        film(tracker, [([m, other_m],) for m in ropes_m]), ropes_m, strict=True
    ):
        assert_is(seen, rope_m)


def test_a_covered_rope_is_lost_and_another_is_not_taken_for_it():
    other_m, cover = STRAIGHT + np.array([0, 0.2, 0]), (0, 200, 640, 280, 0.05, GREY)
    scenes = [([STRAIGHT],), *2 * [([STRAIGHT, other_m], [cover])], ([STRAIGHT, other_m],)]
    before, _, covered, after = film(observer(), scenes)
    assert (covered.found, covered.lost) == (False, "the rope is not where it was")
    assert np.abs(after.points_m - before.points_m).max() < 0.004


def test_the_users_mask_replaces_the_colour():
    frame = photograph([STRAIGHT])
    grey = replace(frame, rgb=np.full_like(frame.rgb, 128))
    assert not observer().observe(grey).found
    assert_is(
        observer().observe(replace(grey, mask=(frame.rgb[..., 2] < 90).view(np.uint8))), STRAIGHT
    )


@pytest.mark.parametrize("spoil", ["dark", "no_depth", "all_rope", "speckle"])
def test_a_useless_frame_shows_no_rope(spoil):
    frame = photograph([STRAIGHT])
    speckle = np.random.default_rng(0).integers(0, 256, frame.rgb.shape, np.uint8)
    changes = {
        "dark": {"rgb": frame.rgb // 20},
        "no_depth": {"depth_mm": 0 * frame.depth_mm},
        "all_rope": {"rgb": np.full_like(frame.rgb, ORANGE), "depth_mm": photograph([]).depth_mm},
        "speckle": {"rgb": speckle, "depth_mm": photograph([]).depth_mm},
    }[spoil]
    seen = observer().observe(replace(frame, **changes))
    assert not seen.found
    assert seen.lost


def test_depth_noise_is_measured_from_the_frame():
    assert noise_at_1m_m(photograph([STRAIGHT]).depth_mm) == pytest.approx(0.001 / 0.49, rel=0.1)


@pytest.mark.parametrize("background", ["no_depth", "level_with_the_rope"])
def test_tips_are_seen_against_any_even_background(background):
    frame = photograph([STRAIGHT])
    on_rope = frame.rgb[..., 2] < 90
    depth_mm = np.where(on_rope, frame.depth_mm, 0 if background == "no_depth" else 693)
    seen = observer().observe(replace(frame, depth_mm=depth_mm.astype(np.uint16)))
    assert seen.visible.all()
    assert seen.size.length_sigma_m < 0.003


def test_a_highlight_does_not_split_a_rope():
    frame = photograph([STRAIGHT])
    frame.rgb[239:241, 150:490] = 255
    assert_is(observer().observe(frame), STRAIGHT)


def test_a_long_straight_gap_is_bridged():
    long_m = lying(np.array([-0.34, 0.34]), np.zeros(2))
    assert_is(
        observer().observe(photograph([long_m], [(130, 0, 510, 480, 0.05, GREY)])), long_m, 0.015
    )


def test_a_hidden_end_that_lies_still_keeps_its_curve():
    true_m = wave(np.random.default_rng(1003))
    tracker, cover = observer(), (330, 0, 640, 480, 0.05, GREY)
    tracker.observe(photograph([true_m]))
    frames = [photograph([true_m], [cover], seed=seed) for seed in range(5)]
    for index in range(1, 100):
        seen = tracker.observe(replace(frames[index % 5], stamp_s=index / 15))
    assert errors_m(seen.points_m, facing(seen.points_m, true_m))[0] < 0.005
    assert 0.003 < seen.sigma_m.max() < 0.01
