"""A recording's motion, open loop from its first row."""

from pathlib import Path

import numpy as np

from hardware_profiles.calibration.contact import ContactCalibration, Rig
from sim_bridge.calibration.contact import checks
from sim_bridge.calibration.contact.model import simulate
from sim_bridge.calibration.contact.reading import sheet_toss
from sim_bridge.calibration.contact.toss import STATE_COLUMNS, Toss, errors
from sim_bridge.calibration.fit import Prediction
from sim_bridge.calibration.sheets import Sheet, read_sheet
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_MOST_S = 60.0


def predict_file(calibration: ContactCalibration, path: Path) -> Prediction:
    sheet, start, times_s = read_start(path, calibration.rig)
    (states,) = simulate(calibration, start[None], times_s)
    if not np.isfinite(states).all():
        raise sheet.refusal(
            0, "the simulation from this state diverged", "Check the row, and the calibration"
        )
    return as_prediction(sheet, states, calibration.rig)


def read_start(path: Path, rig: Rig) -> tuple[Sheet, Array, Array]:
    """The sheet, its first state and its times. No later state is read."""
    sheet = read_sheet(path, ("t", *STATE_COLUMNS), least_rows=1)
    first, times_s = sheet_toss(sheet, rows=slice(1)), sheet.times_s()
    checks.check_rows(first)
    checks.check_start(first, rig)
    if times_s[-1] > _MOST_S:
        raise sheet.refusal(
            -1,
            f"t spans {times_s[-1]:.4g} s, which is over {_MOST_S:g} s",
            "Use seconds as the unit of time, not milliseconds, and one toss a file",
        )
    return sheet, first.states[0], times_s


def as_prediction(sheet: Sheet, states: Array, rig: Rig) -> Prediction:
    measured = _measured(sheet)
    return Prediction(
        sheet.with_columns(dict(zip(STATE_COLUMNS, states.T, strict=True))),
        errors([measured], [states], rig) if measured else {},
    )


def _measured(sheet: Sheet) -> Toss | None:
    """None if the later rows only hold the place of a motion."""
    try:
        toss = sheet_toss(sheet)
        checks.check_rows(toss)
        if len(np.unique(toss.states[1:], axis=0)) < 2:
            return None
        checks.check_rates(toss)
    except InputError:
        return None
    return toss
