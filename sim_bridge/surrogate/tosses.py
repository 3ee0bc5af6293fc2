"""The recorded box in the surrogate, and back in its tracker's frame and lengths."""

from collections.abc import Sequence

import numpy as np

from hardware_profiles.calibration.contact import ContactCalibration
from sim_bridge.calibration.contact.toss import POSITION, QUAT, VELOCITY
from sim_bridge.surrogate.motion import STEP_S
from sim_bridge.surrogate.network import Weights
from sim_bridge.surrogate.scenes import recorded_box, undriven
from sim_bridge.surrogate.stepping import play
from twinloop_types.geometry import Array


def untracked(calibration: ContactCalibration, states: Array) -> Array:
    """In true metres, over a table at z = 0."""
    states = states - _table(calibration)
    for part in (POSITION, VELOCITY):
        states[..., part] /= calibration.best["length_scale"]
    return states


def tracked(calibration: ContactCalibration, states: Array) -> Array:
    states = states.copy()
    for part in (POSITION, VELOCITY):
        states[..., part] *= calibration.best["length_scale"]
    return states + _table(calibration)


def _table(calibration: ContactCalibration) -> Array:
    rig, values = calibration.rig, calibration.best
    rest_m = rig.table_height_m + min(rig.edges_m) / 2 + values["rest_offset_m"]
    half_m = recorded_box(calibration).edges_m.min() / 2 * values["length_scale"]
    return (rest_m - half_m) * np.eye(13)[2]


def resampled(times_s: Array, states: Array, wanted_s: Array) -> Array:
    """Linearly, with each quaternion on the side of the one before."""
    states = states.copy()
    agrees = (states[1:, QUAT] * states[:-1, QUAT]).sum(axis=1) >= 0
    states[1:, QUAT] *= np.cumprod(np.where(agrees, 1, -1))[:, None]
    states = np.column_stack([np.interp(wanted_s, times_s, column) for column in states.T])
    states[:, QUAT] /= np.linalg.norm(states[:, QUAT], axis=1, keepdims=True)
    return states


def simulate(
    weights: Weights, calibration: ContactCalibration, starts: Array, times_s: Sequence[Array]
) -> list[Array]:
    """Open loop from each start, at its own times, which rise from 0. In the tracker's frame."""
    steps = int(max(each[-1] for each in times_s) / STEP_S) + 1
    scene = undriven([recorded_box(calibration)], untracked(calibration, starts)[:, None], steps)
    states = tracked(calibration, play(weights, scene))
    states[:, 0, 0] = starts
    stepped_s = STEP_S * np.arange(steps + 1)
    return [resampled(stepped_s, *each) for each in zip(states[:, :, 0], times_s, strict=True)]
