"""Learning a rope's look, on tables that are drawn apart from the plant's."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from perception_bridge.rope import masker, tracker
from perception_bridge.rope.footage import FootageObserver, main_plane
from perception_bridge.rope.learning import Clues
from perception_bridge.rope.lifting import find_pieces
from perception_bridge.rope.look import RopeLook
from perception_bridge.rope.search import Wanted
from perception_bridge.rope.segmentation import Segmenter
from perception_bridge.rope.view import bare_view
from twinloop_types import polyline

from ropes import CAMERA, DIAMETER_M, errors_m, facing, lying, photograph, wave

WANTED = Wanted((0.4, 0.6), (DIAMETER_M, DIAMETER_M))
TRUE_M = wave(np.random.default_rng(1004))
ASIDE_M = np.array([0, -0.14, 0])
WHITE, BLACK, GREY = (240, 240, 235), (22, 22, 24), (128, 128, 130)


def on_checks(ropes, printed=()):
    """Each rope is a centreline and a colour. Those that are printed have no height."""
    frame = photograph([rope_m for rope_m, _ in ropes])
    rgb = np.where(
        (np.indices((480, 640)) // 23).sum(axis=0)[..., None] % 2, [225] * 3, [60, 70, 120]
    )
    for rope_m, color in (*printed, *ropes):
        rgb[photograph([rope_m]).rgb[..., 2] < 90] = color
    rgb[:, 330:420] = 0.55 * rgb[:, 330:420]  # A shadow.
    noisy = rgb + np.random.default_rng(0).normal(0, 4, rgb.shape)
    return replace(frame, rgb=noisy.clip(0, 255).astype(np.uint8))


def assert_is(seen, true_m):
    assert seen.found, seen.lost
    worst_m, mean_m = errors_m(seen.points_m, facing(seen.points_m, true_m))
    assert worst_m < 0.006
    assert mean_m < 0.0015


@pytest.mark.parametrize("color", [WHITE, BLACK, GREY])
def test_a_rope_is_told_from_a_printed_one_of_its_colour_with_no_help(color):
    frame = on_checks([(TRUE_M, color)], printed=[(TRUE_M * [1.1, -1, 1], color)])
    observer = FootageObserver(Clues(WANTED))
    assert_is(observer.observe(frame), TRUE_M)
    assert observer.masker.look.rgb == pytest.approx(color, abs=12)


@pytest.mark.parametrize("which", [0, 1])
def test_a_click_beside_a_rope_picks_it_from_two(which):
    ropes = [(TRUE_M, BLACK), (TRUE_M + ASIDE_M, GREY)]
    click_px = CAMERA.pixels(ropes[which][0][100]).astype(int) + np.array([0, 3])
    assert_is(FootageObserver(Clues(WANTED), click_px).observe(on_checks(ropes)), ropes[which][0])


def test_a_rope_that_depth_does_not_show_needs_a_click():
    frame = on_checks([], printed=[(TRUE_M, (40, 160, 60))])
    assert not FootageObserver(Clues(WANTED)).observe(frame).found
    seen = FootageObserver(Clues(WANTED), CAMERA.pixels(TRUE_M[100]).astype(int)).observe(frame)
    assert polyline.project(CAMERA.pixels(TRUE_M), CAMERA.pixels(seen.points_m))[1].max() < 2


@pytest.mark.parametrize(("color", "found"), [((232, 88, 28), True), (BLACK, False)])
def test_unasked_a_vivid_hint_finds_that_colour_and_no_dark_edge(color, found):
    clues = Clues(WANTED, RopeLook.guessed((232, 88, 28)), sought=False)
    frame = on_checks([(TRUE_M - [0, 0, 0.03], color)])
    assert FootageObserver(clues).observe(frame).found is found


def test_a_track_that_shrinks_to_nothing_is_dropped_and_the_rope_found_again(monkeypatch):
    frame, observer = on_checks([(TRUE_M, GREY)]), FootageObserver(Clues(WANTED))
    assert observer.observe(frame).found
    with monkeypatch.context() as patch:
        fit = tracker.follow
        patch.setattr(tracker, "follow", lambda *given: replace(fit(*given), length_m=-0.01))
        patch.setattr(tracker, "_is_doubtful", lambda *_: False)
        assert "shrunk" in observer.observe(replace(frame, stamp_s=0.1)).lost
    assert_is(observer.observe(replace(frame, stamp_s=1.2)), TRUE_M)


def test_unasked_neither_a_rim_nor_a_pen_is_a_rope_and_searches_become_rare(monkeypatch):
    pen_m = lying(np.array([-0.07, 0.07]), np.full(2, -0.2))
    frame = on_checks([(TRUE_M - [0, 0, 0.03], GREY), (pen_m, BLACK)])
    assert FootageObserver(Clues(WANTED)).observe(frame).found
    observer = FootageObserver(Clues(WANTED, sought=False))
    assert not observer.observe(frame).found
    searches = []
    monkeypatch.setattr(masker, "find_rope", lambda *_: searches.append(1))
    for index in range(1, 90):
        assert not observer.observe(replace(frame, stamp_s=index / 15)).found
    assert 4 < len(searches) < 10
    observer.tracker.expect(TRUE_M[0])
    count = len(searches)
    observer.observe(replace(frame, stamp_s=6.0))
    assert len(searches) == count + 1


def test_a_known_wire_is_left_out_but_not_a_rope_in_front_of_it():
    wire_m = lying(np.zeros(2), np.array([-0.05, 0.05]), 0.02)
    rope_m = lying(np.array([-0.2, 0.2]), np.zeros(2), 0.04)
    frame = on_checks([(wire_m, GREY), (rope_m, GREY)])
    wires_m = np.vstack(
        [wire_m + np.array([x_m, 0, -0.002]) for x_m in np.linspace(-0.003, 0.003, 7)]
    )
    unaware, aware = (
        Segmenter(frame, WANTED.diameter_m, main_plane(frame), wires_m=each).mask(RopeLook())
        for each in (None, wires_m)
    )
    assert unaware[205:230, 319].all()
    assert not aware[205:230].any()
    assert aware[239, 150:490].all()


def test_a_rope_that_runs_into_a_known_wire_shows_no_tip_there():
    wire_m = lying(np.zeros(2), np.array([-0.05, 0.05]), 0.005)
    frame = on_checks([(wire_m, GREY), (lying(np.array([-0.3, 0]), np.zeros(2), 0.005), GREY)])
    wires_m = np.vstack([wire_m + np.array([x, 0, -0.002]) for x in np.linspace(-0.003, 0.003, 7)])
    observer = FootageObserver(Clues(Wanted((0.25, 0.4), WANTED.diameter_m)))
    view = replace(bare_view(frame), wires_m=wires_m)
    view = observer.masker.view(frame, view, main_plane(frame), 0.0, may_search=True)
    (piece,) = find_pieces(view)
    assert piece.tips == tuple(piece.points_m[[0, -1], 0] < -0.1)


def test_a_near_rope_is_found_in_a_smaller_image_at_its_true_width():
    frame = on_checks([(TRUE_M, WHITE)])
    lens = replace(
        CAMERA, width_px=1280, height_px=960, fx_px=1230, fy_px=1230, cx_px=639.5, cy_px=479.5
    )
    rgb, depth_mm = (
        cv2.resize(e, None, fx=2, fy=2, interpolation=0) for e in (frame.rgb, frame.depth_mm)
    )
    seen = FootageObserver(Clues(WANTED)).observe(
        replace(frame, rgb=rgb, depth_mm=depth_mm, intrinsics=lens)
    )
    assert_is(seen, TRUE_M)
    assert seen.size.diameter_m == pytest.approx(DIAMETER_M, abs=0.001)
