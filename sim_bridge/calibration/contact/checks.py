"""Refuses a recording that cannot be a toss of this box, and names the likely mistake."""

import math
from dataclasses import replace

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from hardware_profiles.calibration.contact import Rig
from sim_bridge.calibration.contact.toss import POSITION, QUAT, SPIN, VELOCITY, Toss, angles_rad
from sim_bridge.calibration.sheets import gaps
from twinloop_types.errors import InputError
from twinloop_types.geometry import GRAVITY_M_S2, Array

LEAST_ROWS = 10
_NORM_ERROR = 0.02
_LEAST_RATE_HZ = 20
_MOST = {
    "height above the table": (10.0, "m"),
    "speed": (30.0, "m/s"),
    "spin": (100.0, "rad/s"),
}
_MOST_NUMBER = 1e7
_WINDOW_S = 0.03
"""Rates are compared with poses over this long, which averages out noise and a filter's lag."""
_MOVING_M_S, _TURNING_RAD_S = 0.05, 0.5
_MISMATCH = 0.35
_LENGTH_UNITS = {"millimetres": 1000.0, "centimetres": 100.0, "inches": 39.37}
_STILL_S = 0.08
_FLAT_RAD = math.radians(8)


def rest_tolerance_m(rig: Rig) -> float:
    """The error in resting height that is put down to measuring, and not to a mistake."""
    return max(0.08 * rig.size_m, 0.0048)


def check_rows(toss: Toss) -> None:
    """What must hold before anything is computed from a row."""
    if len(huge := np.flatnonzero(~(np.abs(toss.states) < _MOST_NUMBER).all(axis=1))):
        raise toss.refusal(huge[0], "a value is not a measurement", "Remove the row")
    norms = np.linalg.norm(toss.states[:, QUAT], axis=1)
    if len(odd := np.flatnonzero(np.abs(norms - 1) > _NORM_ERROR)):
        raise toss.refusal(
            odd[0],
            f"not a unit quaternion: its length is {norms[odd[0]]:.3g}",
            "Correct qw, qx, qy and qz, or remove the rows in which tracking was lost",
        )


def check_period(toss: Toss) -> None:
    if (period_s := np.median(np.diff(toss.times_s))) > 1.01 / _LEAST_RATE_HZ:
        hint = ", as if t were in milliseconds or frames" if period_s > 0.2 else ""
        raise toss.refusal(
            1,
            f"rows are {period_s:.3g} s apart{hint}",
            f"Use seconds as the unit of time, and record at {_LEAST_RATE_HZ} Hz or more",
        )


def check_start(toss: Toss, rig: Rig) -> None:
    """Reads the first row alone."""
    state = toss.states[0]
    sizes = state[2] - rig.table_height_m, *np.linalg.norm([state[VELOCITY], state[SPIN]], axis=1)
    for (name, (most, unit)), size in zip(_MOST.items(), sizes, strict=True):
        if size > most:
            raise toss.refusal(
                0,
                f"the {name} is {size:.4g}, which is over {most:g} {unit}",
                f"Convert the units to {unit}: not millimetres, and not degrees",
            )
    _check_above_table(toss.cut(slice(1)), rig)


def check_rates(toss: Toss) -> None:
    """The velocities must be those of the poses."""
    times_s, states, rotations = toss.times_s, toss.states, toss.rotations
    stride = int(np.clip(_WINDOW_S / np.median(np.diff(times_s)), 2, len(times_s) - 1))
    spans_s = times_s[stride:] - times_s[:-stride]
    whole = spans_s <= 2 * np.median(spans_s)

    def mean_rate(totals: Array) -> Array:
        return (totals / spans_s[:, None])[whole]

    def averaged(rates: Array) -> Array:
        sums = cumulative_trapezoid(rates, times_s, axis=0, initial=0)
        return mean_rate(sums[stride:] - sums[:-stride])

    def turning(turned: Rotation) -> Array:
        return mean_rate((turned[:-stride].inv() * turned[stride:]).as_rotvec())

    moving = mean_rate(states[stride:, POSITION] - states[:-stride, POSITION])
    velocity, spin = averaged(states[:, VELOCITY]), averaged(states[:, SPIN])
    if _mismatch(moving, velocity, _MOVING_M_S) > _MISMATCH:
        readings = {
            f"positions are in {unit}. Convert the units to metres": (moving / size, velocity)
            for unit, size in _LENGTH_UNITS.items()
        } | {
            f"they are in {unit} a second. Convert the units to m/s": (moving, velocity / size)
            for unit, size in _LENGTH_UNITS.items()
        }
        turned = averaged(rotations.apply(states[:, VELOCITY]))
        readings["they are in the box's frame. Give them in the world's"] = moving, turned
        raise _disagreement(toss, "vx, vy and vz disagree with the positions", readings)

    turns = turning(rotations)
    if _mismatch(turns, spin, _TURNING_RAD_S) > _MISMATCH:
        xyzw, back = Rotation.from_quat(states[:, QUAT]), rotations.inv()
        unturned = averaged(back.apply(states[:, SPIN]))
        readings = {
            "they are in degrees a second. Convert the units to rad/s": (turns, np.radians(spin)),
            "they are in the world's frame. Give them in the box's": (turns, unturned),
            "the quaternion's order is x, y, z, w. Put w under qw": (turning(xyzw), spin),
            "the quaternion turns world to body. Negate qx, qy and qz": (turning(back), spin),
        }
        raise _disagreement(toss, "the angular velocities disagree with the quaternions", readings)


def _mismatch(a: Array, b: Array, noise: float) -> float:
    """0 if they are equal, and 1 or more if they are unrelated. One bad row counts for little."""
    sizes = np.maximum(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    weights = np.minimum(sizes, np.quantile(sizes, 0.9)) ** 2
    shares = np.linalg.norm(a - b, axis=1) / (sizes + noise)
    return float(weights @ shares / (weights.sum() + len(sizes) * noise**2))


def _disagreement(toss: Toss, cause: str, readings: dict[str, tuple[Array, Array]]) -> InputError:
    mismatches = {name: _mismatch(*pair, 1e-9) for name, pair in readings.items()}
    likeliest = min(mismatches, key=lambda name: mismatches[name])
    if mismatches[likeliest] < _MISMATCH:
        hint, remedy = likeliest.split(". ")
        return toss.refusal(0, f"{cause}, as if {hint}", remedy)
    return toss.refusal(
        0, cause, "Check their units and frame, or remove all six columns to have them derived"
    )


def check_landing(toss: Toss, rig: Rig) -> None:
    """The box must move, and meet a table that is where it was said to be."""
    states = toss.states
    moved_m = np.linalg.norm(states[:, POSITION] - states[0, POSITION], axis=1).max()
    if moved_m < 0.1 * rig.size_m and angles_rad(states, states[0]).max() < 0.2:
        raise toss.refusal(
            0,
            f"too little motion: the box moves {moved_m * 1e3:.1f} mm",
            "Toss it so that it lands and slides",
        )
    _check_length_unit(toss, rig)
    if rest_row(toss, rig) is not None:
        _check_rest(toss, rig)
    _check_quaternion_order(toss, rig)
    _check_above_table(toss, rig)
    if (landing := landing_row(toss, rig)) is None or len(states) - landing <= LEAST_ROWS // 2:
        raise toss.refusal(
            int(np.argmin(toss.clearance_m(rig))),
            "no contact with the table, or none until the last rows",
            "Record until the box is at rest, and check the units, that z is up, "
            "and --table-height",
        )


def landing_row(toss: Toss, rig: Rig) -> int | None:
    """The last row that is surely before the first contact, or 0 if the box starts on the table."""
    falls_m = np.maximum(-toss.states[:, 9], 0) * np.diff(toss.times_s, append=toss.times_s[-1])
    near = toss.clearance_m(rig) < rest_tolerance_m(rig) + 1.5 * falls_m
    return int(np.argmax(near)) if near.any() else None


def rest_row(toss: Toss, rig: Rig) -> int | None:
    """From which the box stays where it ends."""
    states = toss.states
    apart_m = np.linalg.norm(states[:, POSITION] - states[-1, POSITION], axis=1)
    away = (apart_m > rest_tolerance_m(rig) / 2) | (angles_rad(states, states[-1]) > 0.05)
    row = int(np.flatnonzero(away)[-1]) + 1 if away.any() else 0
    return row if toss.times_s[-1] - toss.times_s[row] >= _STILL_S else None


def _check_rest(toss: Toss, rig: Rig) -> None:
    last = toss.states[-1]
    height_m, reach_m = last[2] - rig.table_height_m, toss.reach_m(rig)[-1]
    uprights = np.abs(toss.rotations[-1].as_matrix()).max(axis=1)
    flat = uprights > math.cos(_FLAT_RAD)
    # A box that is tilted, and yet touches the table, is teetering on an edge.
    if abs(height_m - reach_m) <= rest_tolerance_m(rig) / (1 if flat[2] else 1.5):
        return
    for axis in (0, 1):
        off_m = np.abs(abs(last[axis] - rig.table_height_m) - np.array(rig.edges_m) / 2).min()
        if flat[axis] and off_m <= rest_tolerance_m(rig):
            raise toss.refusal(
                -1, f"the box rests as if {'xy'[axis]} were vertical", "Use a frame with z up"
            )
    if not flat[2]:
        raise toss.refusal(
            -1,
            f"the box rests tilted by {math.degrees(math.acos(uprights[2])):.0f}°",
            "Check the quaternion's order, that z is up, and that the tracked frame's axes "
            "lie along the edges",
        )
    raise toss.refusal(
        -1,
        f"the box rests with its centre {height_m:.4g} m above the table, not {reach_m:.4g} m",
        "Check the units, --box-edge and --table-height, and that the tracked point is the centre",
    )


def _check_length_unit(toss: Toss, rig: Rig) -> None:
    last_m, due_m = toss.states[-1, 2], rig.table_height_m + toss.reach_m(rig)[-1]
    for unit, size in _LENGTH_UNITS.items():
        if math.isclose(last_m / size, due_m, rel_tol=0.1):
            cause = f"z ends at {last_m:.4g}, so lengths seem to be in {unit}"
            raise toss.refusal(-1, cause, "Convert the units to metres")


def _check_quaternion_order(toss: Toss, rig: Rig) -> None:
    """Without angular velocities, a wrong order shows only as corners that miss the table."""
    states = toss.states.copy()
    states[:, QUAT] = np.roll(states[:, QUAT], 1, axis=1)
    given_m, other_m = (each.clearance_m(rig) for each in (toss, replace(toss, states=states)))
    depth_m, other_depth_m = given_m[-1] - given_m.min(), other_m[-1] - other_m.min()
    if depth_m > max(rest_tolerance_m(rig), 2 * other_depth_m) and abs(
        other_m[-1]
    ) < rest_tolerance_m(rig):
        raise toss.refusal(
            np.argmin(given_m),
            f"a corner is {depth_m * 1e3:.0f} mm into the table, "
            "as if the quaternion's order is x, y, z, w",
            "Put w under qw",
        )


def _check_above_table(toss: Toss, rig: Rig) -> None:
    depths_m = -toss.clearance_m(rig)
    if len(deep := np.flatnonzero(depths_m > 3 * rest_tolerance_m(rig))):
        raise toss.refusal(
            deep[0],
            f"the box is {depths_m[deep[0]]:.3g} m into the table",
            "Check its edge and the table's height, and that z is up",
        )


def check_free_fall(toss: Toss, rig: Rig) -> None:
    flight = toss.cut(slice((landing_row(toss, rig) or 0) + 1))
    due_m_s = GRAVITY_M_S2 * flight.times_s
    gained_m_s = flight.states[:, VELOCITY] - flight.states[0, VELOCITY]
    off_m_s = np.linalg.norm(gained_m_s + np.outer(due_m_s, [0, 0, 1]), axis=1)
    jitters_m_s = np.linalg.norm(np.diff(toss.states[:, VELOCITY], 2, axis=0), axis=1)
    allowed_m_s = 0.25 + 0.15 * due_m_s + 1.5 * np.median(jitters_m_s)
    if (odd := off_m_s > allowed_m_s).sum() > max(1, 0.2 * len(odd)):
        row = np.flatnonzero(odd)[1]
        raise toss.refusal(
            row,
            f"not in free fall: the box drops at {-gained_m_s[row, 2] / flight.times_s[row]:.3g} "
            f"m/s², where gravity alone gives {GRAVITY_M_S2}",
            "Remove the rows before it left the hand, and check the units of time and length",
        )


def flaws(toss: Toss, rig: Rig) -> list[str]:
    """What the fit can bear, and the user should know."""
    steps_s, states, found = np.diff(toss.times_s), toss.states, []
    if missing := gaps(toss.times_s):
        found.append(
            f"{toss.places[missing[0]]}: a gap of {steps_s[missing[0] - 1]:.3g} s in time "
            f"({len(missing)} in all). The other rows are used; check the tracker's view."
        )
    speeds_m_s = np.linalg.norm(states[:, VELOCITY], axis=1)
    most_m = 2 * np.maximum(speeds_m_s[1:], speeds_m_s[:-1]) * steps_s + 0.2 * rig.size_m
    leaps_m = np.linalg.norm(np.diff(states[:, POSITION], axis=0), axis=1)
    leapt = (leaps_m > most_m) | (angles_rad(states[1:], states[:-1]) > 0.3 + 50 * steps_s)
    if leapt.any():
        found.append(
            f"{toss.places[int(np.argmax(leapt)) + 1]}: the pose jumps. "
            "Remove the rows in which tracking was lost."
        )
    return found
