"""Each joint on a log that was not fitted: its motion, and what is left unexplained."""

from typing import TYPE_CHECKING

from sim_bridge.calibration.actuator.logs import Log
from twinloop_types.geometry import Array

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

_SHOWN_S = 20.0


def draw_log(log: Log, predicted_rad: Array, figure: "SubFigure") -> None:
    from sim_bridge.calibration.plot import BASELINE, MEASURED, PREDICTED

    shown = log.times_s <= log.times_s[0] + _SHOWN_S
    grid = figure.subplots(len(log.joints), 2, sharex=True, squeeze=False)
    for joint, (motion, error) in enumerate(grid):
        times_s, measured_rad = log.times_s[shown], log.measured_rad[shown, joint]
        motion.plot(times_s, measured_rad, color=MEASURED, linewidth=1.8, label="measured")
        error.axhline(0, color=MEASURED, linewidth=0.5)
        for label, color, angles_rad in (
            ("commanded", BASELINE, log.commands_rad[shown, joint]),
            ("predicted", PREDICTED, predicted_rad[shown, joint]),
        ):
            motion.plot(times_s, angles_rad, color=color, linewidth=0.9, label=label)
            error.plot(times_s, 1e3 * (angles_rad - measured_rad), color=color, linewidth=0.9)
        motion.set_ylabel(log.joints[joint])
    grid[0, 0].set_title(f"{log.path.absolute().name}, not fitted (rad)")
    grid[0, 1].set_title("less the measurement (mrad)")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    for axes in grid[-1]:
        axes.set_xlabel("s")
