"""A fit as one picture: prediction against measurement, and each parameter's range."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardware_profiles.calibration.document import Calibration
from sim_bridge.calibration.fit import Fit
from sim_bridge.calibration.spread import Unknown
from twinloop_io.figures import BLACK, BLUE, GREY, ORANGE, drawn

MEASURED, PREDICTED, BASELINE = BLACK, BLUE, ORANGE
_LOG_SPAN = 20


def plot_png(fit: Fit) -> bytes:
    names = fit.calibration.parameters
    widths_in = 8.8, 3.8 + 0.07 * max(map(len, names))

    def draw(figure: Figure) -> None:
        grid = figure.add_gridspec(1, 2, width_ratios=widths_in)
        figure.suptitle("\n".join(fit.summary[:3]))
        fit.draw(figure.add_subfigure(grid[0]))
        _draw_ranges(figure.add_subfigure(grid[1]).subplots(), fit.calibration)

    return drawn(draw, (sum(widths_in), max(6.0, 0.2 * len(names) + 1.5)), ".png")


def _draw_ranges(axes: Axes, calibration: Calibration) -> None:
    labels = []
    for row, (name, parameter) in enumerate(calibration.parameters.items()):
        low, high = parameter.searched
        unknown = Unknown(
            name, low, high, log=0 < _LOG_SPAN * low <= high and parameter.range[0] > 0
        )
        color = PREDICTED if parameter.identified else BASELINE
        axes.plot([0, 1], [row, row], color=GREY, linewidth=6)
        axes.plot(unknown.share(np.array(parameter.range)), [row, row], color=color, linewidth=6)
        axes.plot(unknown.share(np.array([parameter.value])), [row], "|", color=MEASURED, ms=12)
        labels.append(f"{name} = {parameter.value:.3g}")
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xticks([0, 1], ["least searched", "most searched"])
    axes.set_title(f"{calibration.coverage:.0%} ranges; orange is not identified")
