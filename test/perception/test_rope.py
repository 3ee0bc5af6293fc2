from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perception_bridge.rope.centreline import fit_centreline
from perception_bridge.rope.observer import RopeObserver
from perception_bridge.rope.segmentation import color_mask
from twinloop_types import polyline

from support import Rig


def hairpin(turn):
    return np.stack([0.12 * np.cos(turn), 0.1 * np.sin(turn), 0.01 * turn], axis=1)


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), hidden_from=st.floats(0.5, 3.0))
def test_a_shuffled_cloud_with_a_gap_gives_the_curve_in_order(seed, hidden_from):
    random = np.random.default_rng(seed)
    turn = random.uniform(0, 4, 1500)
    turn = turn[(turn < hidden_from) | (turn > hidden_from + 0.4)]
    cloud_m = hairpin(turn) + random.normal(0, 0.0012, (len(turn), 3))
    line = fit_centreline(np.vstack([cloud_m, random.uniform(-0.3, 0.3, (20, 3))]))
    truth_m = hairpin(np.linspace(0, 4, 400))
    arcs_m, misses_m = polyline.project(truth_m, line.points_m)
    assert len(set(np.sign(np.diff(arcs_m)))) == 1
    assert np.ptp(arcs_m) == pytest.approx(polyline.length_m(truth_m), abs=0.005)
    assert misses_m.mean() < 0.0007
    assert 5 <= (~line.visible).sum() <= 12


@pytest.mark.parametrize("count", [0, 1, 50])
def test_specks_are_no_rope(count):
    assert fit_centreline(np.random.default_rng(0).normal(0, 0.002, (count, 3))) is None


def test_red_is_found_on_both_sides_of_the_hue_circle():
    pixels = np.array([[[250, 20, 5], [120, 5, 15], [200, 190, 190], [10, 200, 10]]], np.uint8)
    assert color_mask(pixels, (255, 0, 0)).tolist() == [[255, 255, 0, 0]]


class Filmed(Rig):
    def deliver(self, readings):
        self.frame = readings.frame or getattr(self, "frame", None)
        super().deliver(readings)


@pytest.mark.parametrize("seed", range(1000, 1008))
def test_the_plants_rope_is_found_despite_the_cameras_error(profile, seed):
    rig = Rig(profile, seed)
    rig.run_for(0.4)
    seen, truth = rig.executor.context.latest_rope, rig.plant.truth()
    # Registration adopts the declared eyelet's frame, and with it that pose's own error.
    told_error_m = (rig.executor.context.cell_from_eyelet.position_m - truth.eyelet_center_m) * [
        1,
        1,
        0,
    ]
    points_m = seen.points_m - told_error_m
    assert seen.registered
    assert polyline.project(truth.rope_points_m, points_m)[1].mean() < 0.002
    assert np.linalg.norm(points_m[[0, -1]] - truth.rope_points_m[0], axis=1).min() < 0.006
    assert seen.diameter_m == pytest.approx(rig.plant._scene.rope.diameter_m, abs=7e-4)


@pytest.fixture(scope="module")
def filmed(profile):
    rig = Filmed(profile)
    rig.run_for(0.2)
    return rig


def test_a_fixture_that_is_not_where_declared_is_not_registered(profile, filmed):
    observer = RopeObserver(profile)
    observer.set_fixture(
        filmed.executor.context.cell_from_eyelet.shifted(np.array([0.06, 0, 0])), 0
    )
    seen = observer.observe(filmed.frame, filmed.state, 1.0)
    assert seen.found
    assert not seen.registered


@pytest.mark.parametrize("spoil", ["dark", "no_depth", "all_rope", "depth_scaled"])
def test_a_useless_frame_shows_no_rope(profile, filmed, spoil):
    frame = filmed.frame
    changes = {
        "dark": {"rgb": frame.rgb // 20},
        "no_depth": {"depth_mm": 0 * frame.depth_mm},
        "all_rope": {"rgb": np.full_like(frame.rgb, profile.cell.rope.rgb)},
        "depth_scaled": {"depth_mm": 4 * frame.depth_mm},
    }[spoil]
    assert not RopeObserver(profile).observe(replace(frame, **changes), filmed.state, 1.0).found


def test_of_two_distant_pieces_the_one_in_focus_is_fitted():
    long_m, short_m = (
        np.linspace([0, 0, 0], [0.2, 0, 0], 400),
        np.linspace([0, 0.3, 0], [0.06, 0.3, 0], 120),
    )
    cloud_m = np.vstack([long_m, short_m])
    assert fit_centreline(cloud_m).points_m[:, 1] == pytest.approx(0, abs=1e-6)
    assert fit_centreline(cloud_m, short_m[0]).points_m[:, 1] == pytest.approx(0.3)
