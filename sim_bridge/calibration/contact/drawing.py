"""Predicted tosses against measured ones."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hardware_profiles.calibration.contact import Rig
from sim_bridge.calibration.contact.toss import Toss, angles_rad, errors
from twinloop_types.geometry import Array

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

_LABELS = ("travel (mm)", "height (mm)", "turn from the start (°)")


def draw_tosses(
    rig: Rig,
    tosses: Sequence[Toss],
    predictions: Mapping[str, Sequence[Array]],
    figure: "SubFigure",
) -> None:
    """The best, the median and the worst toss under the first of two models."""
    from sim_bridge.calibration.plot import BASELINE, MEASURED, PREDICTED

    (name, new), (rival, old) = predictions.items()
    apart_m = [errors([a], [b], rig)["position_m"] for a, b in zip(tosses, new, strict=True)]
    order = np.argsort(apart_m)
    ranks = {order[len(order) // 2]: "median", order[-1]: "worst", order[0]: "best"}
    shown = [index for index in order if index in ranks]
    grid = figure.subplots(len(_LABELS), len(shown), sharex="col", squeeze=False)
    for column, index in zip(grid.T, shown, strict=True):
        toss = tosses[index]
        for label, states, color, style in (
            ("measured", toss.states, MEASURED, "-"),
            (rival, old[index], BASELINE, ":"),
            (name, new[index], PREDICTED, "--"),
        ):
            curves = (
                1e3 * np.linalg.norm(states[:, :2] - states[0, :2], axis=1),
                1e3 * (states[:, 2] - rig.table_height_m),
                np.degrees(angles_rad(states, states[0])),
            )
            for axes, curve in zip(column, curves, strict=True):
                axes.plot(toss.times_s, curve, style, color=color, label=label)
        column[0].set_title(f"{ranks[index]}: {toss.path.name:.28}")
        column[-1].set_xlabel("time (s)")
    for axes, label in zip(grid[:, 0], _LABELS, strict=True):
        axes.set_ylabel(label)
    grid[0, 0].legend()
