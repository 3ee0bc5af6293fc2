"""A few demonstrations from above, each beside some of its warps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from twinloop_io.figures import BLACK, BLUE, GREY, ORANGE, drawn
from twinloop_learning.demonstrations.demonstration import Demonstration, Glimpse, Track
from twinloop_learning.demonstrations.multiplying import Episode, source_of
from twinloop_tasks.common.equipment import EYELET
from twinloop_types.geometry import Array, Mask, Pose

_ROWS, _WARPS = 3, 3
_RING_M = np.array([[0, -0.018, 0], [0, 0.018, 0]])
_VIEW_M = {"xlim": (-0.42, 0.18), "ylim": (-0.22, 0.22)}


def picture(sources: Sequence[Demonstration], episodes: Sequence[Episode], suffix: str) -> bytes:
    def draw(figure: Figure) -> None:
        grid = figure.subplots(len(shown), _WARPS + 1, sharex=True, sharey=True, squeeze=False)
        for index, (demo, row) in enumerate(zip(shown, grid, strict=True)):
            gripped = int(demo.holding.argmax())
            before = max(demo.glimpses_in(range(gripped)) or demo.glimpses, key=_clearness)
            ropes_m = before.points_m, demo.glimpses[-1].points_m
            _panel(row[0], demo.name, demo.fixture(EYELET), demo.track, demo.holding, ropes_m)
            own = [each for each in episodes if source_of(each.seed, len(sources)) == index]
            for axes, each in zip(row[1:], own, strict=False):
                title, ropes_m = f"warped to seed {each.seed}", (each.ropes_m[0], each.ropes_m[-1])
                _panel(axes, title, each.cell_from_fixture, each.track, each.holding, ropes_m)
            for axes in row[1 + len(own) :]:
                axes.set_visible(False)
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
        figure.supxlabel("along the eyelet's axis (m)", fontsize="medium")
        figure.supylabel("across it (m)", fontsize="medium")

    shown = sources[:_ROWS]
    return drawn(draw, (11, 0.8 + 2.1 * len(shown)), suffix)


def _clearness(glimpse: Glimpse) -> tuple[float, int]:
    return glimpse.seen_share, glimpse.row


def _panel(
    axes: Axes, title: str, eyelet: Pose, track: Track, holding: Mask, ropes_m: tuple[Array, Array]
) -> None:
    first_m, last_m, tool_m = (
        eyelet.inverse().apply(points_m)[:, :2].T for points_m in (*ropes_m, track.positions_m)
    )
    axes.plot(*last_m, color=GREY, lw=4, label="rope at the end")
    axes.plot(*first_m, color=ORANGE, lw=2.5, label="rope at the start")
    axes.plot(*tool_m, ":", color=BLUE, lw=1, label="empty hand")
    axes.plot(*np.where(holding, tool_m, np.nan), color=BLUE, lw=1.5, label="holding")
    axes.plot(*_RING_M[:, :2].T, color=BLACK, lw=2.5, label="eyelet")
    axes.set(title=title, aspect="equal", **_VIEW_M)
