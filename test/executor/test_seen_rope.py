"""What a step may conclude from a rope that is partly predicted."""

from dataclasses import replace

import numpy as np
import pytest

from skill_executor.steps.rope_checks import find_passage
from twinloop_tasks.common.ropes.geometry import tip_first
from twinloop_types.estimates import RopeEstimate, RopeSize
from twinloop_types.geometry import Pose

EYELET = Pose.from_rpy((0, 0, 0), (0, 0, 0))
X_M = np.linspace(-0.2, 0.2, 100)


def threaded(hidden, sigma_m=0.002):
    points_m = np.outer(X_M, [1, 0, 0])
    return RopeEstimate(
        stamp_s=0, points_m=points_m, visible=~hidden, sigma_m=0.001 + sigma_m * hidden
    )


def test_a_predicted_end_is_not_counted_as_through():
    rope = threaded(X_M > 0.05)
    assert find_passage(rope, EYELET, 0.014).through_m == pytest.approx(0.05, abs=0.004)
    assert find_passage(rope, EYELET, 0.014, predicted=True).through_m == pytest.approx(0.2)
    assert find_passage(threaded(X_M > -0.01), EYELET, 0.014) is None


def test_a_hidden_stretch_passes_the_bore_only_if_it_is_sure_to():
    assert find_passage(threaded(np.abs(X_M) < 0.05), EYELET, 0.014)
    assert find_passage(threaded(np.abs(X_M) < 0.05, sigma_m=0.02), EYELET, 0.014) is None


def test_only_a_tip_that_is_seen_is_offered():
    rope = threaded(X_M > 0.15)
    assert tip_first(rope, np.array([0.3, 0, 0])) is None
    assert tip_first(rope, np.array([-0.3, 0, 0]))[0, 0] == -0.2


@pytest.mark.parametrize(("length_sigma_m", "offered"), [(0.001, True), (0.1, False)])
def test_a_rope_that_runs_into_cover_ends_there_only_if_its_length_says_so(length_sigma_m, offered):
    rope = replace(threaded(X_M > 0.195), size=RopeSize(0.4, length_sigma_m))
    assert (tip_first(rope, np.array([0.3, 0, 0])) is not None) == offered
