"""A recording's motion by a surrogate, open loop from its first row."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sim_bridge.calibration.contact.prediction import as_prediction, read_start
from sim_bridge.calibration.fit import Prediction
from sim_bridge.surrogate.files import Surrogate
from sim_bridge.surrogate.scenes import recorded_box
from sim_bridge.surrogate.scope import beyond_scope
from sim_bridge.surrogate.tosses import simulate, untracked

_AT_ONCE = 64


def predict_files(
    surrogate: Surrogate, paths: Sequence[Path]
) -> tuple[list[Prediction], list[str]]:
    """And a warning for each that starts outside what the surrogate learned from."""
    calibration, scope = surrogate.card.calibration, surrogate.card.scope
    read = [read_start(path, calibration.rig) for path in paths]
    predictions = []
    for first in range(0, len(read), _AT_ONCE):
        sheets, starts, times_s = zip(*read[first : first + _AT_ONCE], strict=True)
        motions = simulate(surrogate.weights, calibration, np.stack(starts), times_s)
        for sheet, states in zip(sheets, motions, strict=True):
            if not np.isfinite(states).all():
                remedy = "Check the row, or predict with the calibration itself"
                raise sheet.refusal(0, "the surrogate diverged from this state", remedy)
            predictions.append(as_prediction(sheet, states, calibration.rig))
    warnings = [
        f"{path}: {why}."
        for path, (_, start, _) in zip(paths, read, strict=True)
        for why in beyond_scope(
            scope, [recorded_box(calibration)], untracked(calibration, start[None])
        )
    ]
    return predictions, warnings
