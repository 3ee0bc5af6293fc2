"""Each kind of rope measurement, against what was fitted without it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sim_bridge.calibration.rope.loads import Pull, Twist
from sim_bridge.calibration.rope.replay import Replay
from sim_bridge.calibration.rope.spans import Span
from sim_bridge.calibration.rope.swings import Swing
from sim_bridge.world.steppers import UnsoundError
from twinloop_types.geometry import Array

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

_MOST_SHOWN = 4


def draw_rope_fit(
    shown: Sequence[tuple[Any, Any]],
    best: Mapping[str, float],
    before: Mapping[str, float],
    figure: "SubFigure",
) -> None:
    from sim_bridge.calibration.plot import BASELINE, MEASURED, PREDICTED

    kinds = [
        kind
        for kind in (Replay, Span, Swing, Pull, Twist)
        if any(isinstance(test, kind) for test, _ in shown)
    ]
    columns = min(len(kinds), 2)
    for place, kind in enumerate(kinds, 1):
        axes = figure.add_subplot((len(kinds) + 1) // 2, columns, place)
        tests = [pair for pair in shown if isinstance(pair[0], kind)][:_MOST_SHOWN]
        for index, (test, value) in enumerate(tests):
            if kind is Replay:
                measured, predicted = _liveliest(test, value, index)
                title = "The marker that moves most, in tracks one above another"
                axes.set(title=title, xlabel="time (s)", ylabel="along its liveliest axis (m)")
            elif kind is Span:
                mirror = [-1 if index % 2 and test.rod.end_m is None else 1, 1]
                measured = (test.points_m[test.seen] * mirror).T
                predicted = (test.predicted_m(value) * mirror).T
                uncalibrated = (test.predicted_m(before["sag_length_m"]) * mirror).T
                axes.plot(*uncalibrated, "--", color=BASELINE, label=None if index else "before")
                axes.set(title="Hanging shapes", xlabel="along (m)", ylabel="up (m)")
                axes.set_aspect("equal", "datalim")
            elif kind is Swing:
                shift_m = (
                    index * max(np.ptp(each.offsets_m) for each, _ in tests) - test.offsets_m.mean()
                )
                measured = test.times_s, 1e3 * (test.offsets_m + shift_m)
                predicted = (
                    test.times_s,
                    1e3 * (test.predicted_m(value, best["sag_length_m"]) + shift_m),
                )
                axes.set(title="Swings, one above another", xlabel="time (s)", ylabel="tip (mm)")
            elif kind is Pull:
                near = test.ratios > test.value / 4
                measured = test.grips_n[near], test.pulls_n[near]
                grips_n = np.array([0, 1.1 * test.pulls_n.max() / (2 * value)])
                predicted = grips_n, 2 * value * grips_n
                axes.set(title="Pull to slip", xlabel="grip (N)", ylabel="pull (N)")
            else:
                measured = test.rates_rad_m, test.torques_nm
                predicted = (
                    test.rates_rad_m,
                    test.torques_nm.mean() + value * (test.rates_rad_m - test.rates_rad_m.mean()),
                )
                axes.set(title="Twist", xlabel="twist (rad/m)", ylabel="torque (N m)")
            axes.plot(*measured, ".", color=MEASURED, ms=3, label=None if index else "measured")
            axes.plot(*predicted, color=PREDICTED, label=None if index else "predicted")
        if place == 1:
            axes.legend()


def _liveliest(
    replay: Replay, values: Mapping[str, float], index: int
) -> list[tuple[Array, Array]]:
    """One coordinate against time: as measured, and as predicted."""
    track = replay.track
    spreads_m = np.nan_to_num(np.fmax.reduce(track.points_m) - np.fmin.reduce(track.points_m))
    spreads_m[list(track.held)] = 0
    marker, axis = np.unravel_index(spreads_m.argmax(), spreads_m.shape)
    shift_m = 0.7 * index * replay.length_m - np.nanmean(track.points_m[:, marker, axis])
    try:
        predicted_m = replay.predicted_m(values)
    except UnsoundError:
        predicted_m = np.nan * track.points_m
    return [
        (track.times_s - track.times_s[0], each[:, marker, axis] + shift_m)
        for each in (track.points_m, predicted_m)
    ]
