"""Margins as a plot, in multiples of a workshop's errors."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qualification.margins.search import origin
from qualification.margins.wording import span
from sim_bridge.plant.errors import ERROR_KINDS
from twinloop_io.figures import BLACK, BLUE, GREY, ORANGE, drawn


def margins_plot(shown: Mapping[str, Any], suffix: str) -> bytes:
    """`shown` is from `Margins.shown`."""
    margins = shown["margins"]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for row, margin in enumerate(margins):
            _row(axes, row, margin)
        axes.axvline(0, color=BLACK, linewidth=0.6)
        axes.set_yticks(range(len(margins)), [each["name"] for each in margins])
        axes.set(ylim=(len(margins) - 0.5, -0.5), xlabel="error, in multiples of a workshop's")
        axes.set_title(f"Margins of {shown['skill']} on {shown['profile']}, in simulation")
        right = axes.secondary_yaxis("right")
        right.set_yticks(range(len(margins)), [span(each) for each in margins])
        right.tick_params(length=0, pad=8)
        right.spines["right"].set_visible(False)
        handles, labels = axes.get_legend_handles_labels()
        once = dict(zip(labels, handles, strict=True))
        figure.legend(once.values(), once, loc="outside lower center", ncols=len(once))

    return drawn(draw, (9, 1.4 + 0.3 * len(margins)), suffix)


def _row(axes: Axes, row: int, margin: Mapping[str, Any]) -> None:
    none = origin(margin["name"])
    workshop = [each - none for each in ERROR_KINDS[margin["name"]].workshop]
    scale = max(map(abs, workshop))

    def place(amount: float) -> float:
        return (amount - none) / scale

    def bar(low: float, high: float, **style: Any) -> None:
        axes.plot([low, high], [row] * 2, solid_capstyle="butt", **style)

    least, most = min(0, *workshop) / scale, max(0, *workshop) / scale
    bar(least, most, color=GREY, linewidth=15, label="workshop")
    bar(place(margin["low"]), place(margin["high"]), color=BLUE, linewidth=5, label="margin")
    for bound, arrow in ((margin["below"], "<"), (margin["above"], ">")):
        if not bound:
            continue
        held = [*map(place, bound["held_at"])]
        if held:
            axes.plot(held, [row] * len(held), ".", color=BLACK, label="succeeded", zorder=3)
        if failure := bound["first_failure"]:
            axes.plot(
                place(failure["amount"]), row, "x", color=ORANGE, mew=2, label="first failure"
            )
        else:
            axes.plot(place(bound["amount"]), row, arrow, color=BLUE, ms=11, label="search's limit")
