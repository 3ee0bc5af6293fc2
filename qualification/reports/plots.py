"""Plots of success rates. Each is returned as a file of the kind that `suffix` names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from qualification.statistics.bounds import Estimate
from qualification.statistics.comparison import Comparison
from twinloop_io.figures import BLACK, BLUE, GREY, ORANGE, drawn
from twinloop_types.geometry import Array

_LABEL = 40


def running_bounds(rows: Array, failures: Sequence[int], threshold: float, suffix: str) -> bytes:
    """Each row has a count of trials, the successes among them, and the two bounds."""

    def draw(figure: Figure) -> None:
        axes, (counts, successes, lower, upper) = figure.subplots(), rows.T
        axes.fill_between(counts, lower, upper, color=BLUE, alpha=0.12, linewidth=0)
        axes.plot(counts, successes / counts, color=BLACK, linewidth=1, label="rate so far")
        axes.plot(counts, lower, ".-" if len(rows) < 60 else "-", color=BLUE, label="lower bound")
        axes.axhline(threshold, color=ORANGE, linestyle="--", label="asked for")
        if failures:
            axes.plot(
                failures, np.full(len(failures), 0.03), "|", color=ORANGE, ms=9, label="failure"
            )
        axes.set(xlabel="trials counted", ylim=(0, 1.02), xlim=(0, counts[-1] * 1.01))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper right", ncols=4)

    return drawn(draw, (9, 2.9), suffix)


def rates(
    labelled: Mapping[str, Mapping[str, Any]],
    title: str,
    suffix: str,
    threshold: float | None = None,
) -> bytes:
    """Each value has `successes`, `trials`, `lower` and `upper`."""
    size_in = 9, 0.9 + 0.3 * len(labelled)
    return drawn(
        lambda figure: _rates(figure.subplots(), [*labelled.items()], title, threshold),
        size_in,
        suffix,
    )


def sweep(document: Mapping[str, Any], factor: str, suffix: str) -> bytes:
    labelled = {}
    for each in document["values"]:
        test = each["against_first"]
        remark = (
            f"lost {test['lost']}, gained {test['gained']}, Holm p = {test['holm_p_value']:.2g}"
            if test
            else "baseline"
        )
        labelled[each["value"]] = each | {"remark": remark}
    title = f"Success by {factor:.60}, with one-sided {document['confidence']:.0%} bounds"
    return rates(labelled, title, suffix)


def comparison(result: Comparison, a: str, b: str, suffix: str) -> bytes:
    def draw(figure: Figure) -> None:
        top, bottom = figure.subplots(2, height_ratios=[2, 4])
        shared = [
            (f"{letter}: {name}", vars(Estimate.of(result.both + only, result.pairs, 0.95)))
            for letter, name, only in (("A", a, result.only_a), ("B", b, result.only_b))
        ]
        _rates(top, shared, "Success on the shared seeds, with one-sided 95% bounds", None)
        counts = result.both, result.only_a, result.only_b, result.neither
        bars = bottom.barh(
            ["both", "only A", "only B", "neither"], counts, color=[GREY, BLUE, ORANGE, GREY]
        )
        bottom.bar_label(bars, padding=3)
        bottom.invert_yaxis()
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
        bottom.set(
            xlabel="seeds", title=f"Which succeeded. Exact sign test: p = {result.p_value:.3g}"
        )

    return drawn(draw, (9, 4), suffix)


def agreement(tasks: Mapping[str, Mapping[str, Sequence[float]]], suffix: str) -> bytes:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color=GREY)
        for name, each in tasks.items():
            axes.plot(
                each["real"], each["sim"], "o", alpha=0.8, label=f" {name or 'policies':.{_LABEL}}"
            )
        axes.set(xlabel="real success rate", ylabel="simulated success rate", aspect=1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside right upper")

    return drawn(draw, (8, 5), suffix)


def _shortened(label: str) -> str:
    """In the middle, since either end may be what tells it from the others."""
    half = _LABEL // 2
    return label if len(label) <= _LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _rates(
    axes: Axes, rows: Sequence[tuple[str, Mapping[str, Any]]], title: str, threshold: float | None
) -> None:
    remarks = []
    for place, (_, each) in enumerate(rows):
        counted = f"{each['successes']} of {each['trials']}" if each["trials"] else "not tested"
        remarks.append("; ".join(filter(None, (counted, each.get("remark")))))
        if each["trials"]:
            axes.plot(
                [each["lower"], each["upper"]],
                [place] * 2,
                color=BLUE,
                linewidth=5,
                alpha=0.45,
                solid_capstyle="butt",
            )
            axes.plot(each["successes"] / each["trials"], place, "o", color=BLACK, clip_on=False)
    if threshold:
        axes.axvline(threshold, color=ORANGE, linestyle="--")
    axes.set_yticks(range(len(rows)), [_shortened(label) for label, _ in rows])
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), title=title)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(rows)), remarks)
    right.tick_params(length=0, pad=8)
    right.spines["right"].set_visible(False)
