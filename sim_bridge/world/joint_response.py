"""How a position-controlled joint follows its command: for the fit, the twin and the plant.

The command, shifted by the sag that its pose causes, arrives after a delay. A setpoint runs after
it, within limits on speed and acceleration and always able to stop on it. The motor obeys
    lag * (rise * acceleration + speed) = setpoint - position - friction * sign(speed)
and drags the joint along through the backlash.
"""

from collections.abc import Sequence

import numpy as np

from hardware_profiles.calibration.actuator import DYNAMICS, QUANTITIES, SAG, Chain
from hardware_profiles.calibration.document import Values
from twinloop_types.geometry import Array

STEP_S = 0.01
"""Of the fit and the twin. A finer step gives the same delay, lag and rise."""
_DELAY, _FRICTION, _LOAD_FRICTION = map(
    QUANTITIES.index, ("delay_s", "friction_rad", "load_friction")
)


def as_table(values: Values, joints: Sequence[str]) -> Array:
    """Shape (quantities, joints). A joint has no sag from links that it does not bear."""
    return np.array([[values.get(f"{j}.{each}", 0.0) for j in joints] for each in QUANTITIES])


def sag_terms(commands_rad: Array, joints: Sequence[str], chain: Chain) -> Array:
    """From shape (..., joints) to (..., sag quantities): what each of those multiplies."""
    terms = np.zeros((*commands_rad.shape[:-1], len(SAG)))
    terms[..., 0], tilt_rad = 1.0, np.zeros(commands_rad.shape[:-1])
    for link, (name, sense) in enumerate(chain):
        if name in joints:
            tilt_rad = tilt_rad + sense * commands_rad[..., joints.index(name)]
        terms[..., 1 + 2 * link], terms[..., 2 + 2 * link] = np.sin(tilt_rad), np.cos(tilt_rad)
    return terms


class Servos:
    """Any number at once: `table` has the quantities on its first axis, and the rest broadcast."""

    def __init__(self, table: Array, start_rad: Array, aim_rad: Array, step_s: float) -> None:
        # Spread out in full, since arithmetic that broadcasts is several times slower.
        nothing = np.zeros(np.broadcast_shapes(table.shape[1:], start_rad.shape))
        _, lag_s, rise_s, _, _, backlash_rad, speed, acceleration = (
            row + nothing for row in table[: len(DYNAMICS)]
        )
        self.positions_rad = self._motor_rad = start_rad + nothing
        self._setpoint_rad = aim_rad + nothing
        self._moved_rad = self._led_rad = nothing
        self._play_rad = backlash_rad / 2
        self._inertia = lag_s * rise_s / step_s**2
        self._gain = 1 / (self._inertia + lag_s / step_s + 0.5)
        self._most_rad, self._change_rad = speed * step_s, acceleration * step_s**2
        # At any step, the setpoint trails a steady command by what it does at STEP_S.
        self._early_rad = acceleration * step_s * (step_s - STEP_S / 2)

    def step(self, aim_rad: Array, friction_rad: Array) -> Array:
        """Implicit, so that it is stable at any lag, and friction holds a joint quite still."""
        ahead_rad, early_rad = aim_rad - self._setpoint_rad, self._early_rad
        stoppable_rad = np.sqrt(2 * self._change_rad * np.abs(ahead_rad) + early_rad**2) - early_rad
        wanted_rad = _within(ahead_rad, np.minimum(self._most_rad, stoppable_rad))
        self._led_rad = self._led_rad + _within(wanted_rad - self._led_rad, self._change_rad)
        self._setpoint_rad = self._setpoint_rad + self._led_rad

        push_rad = self._setpoint_rad - self._motor_rad + self._inertia * self._moved_rad
        self._moved_rad = self._gain * (push_rad - _within(push_rad, friction_rad))
        self._motor_rad = motor_rad = self._motor_rad + self._moved_rad
        self.positions_rad = motor_rad + _within(self.positions_rad - motor_rad, self._play_rad)
        return self.positions_rad


def _friction_rad(table: Array, sag_rad: Array) -> Array:
    """Gears rub harder under load."""
    return np.asarray(table[_FRICTION] + table[_LOAD_FRICTION] * np.abs(sag_rad))


def _delay_steps(table: Array, step_s: float) -> Array:
    """From the end of a step, back to the command that acts in its middle."""
    return np.asarray(table[_DELAY] / step_s + 0.5)


def _within(values: Array, most: Array) -> Array:
    return np.minimum(np.maximum(values, -most), most)  # Several times faster than np.clip.


def respond(table: Array, commands_rad: Array, terms: Array, start_rad: Array, lead: int) -> Array:
    """Open loop, for whole recordings at STEP_S. Returns shape (steps, servos, runs).

    `table` is (quantities, servos), `commands_rad` is (steps, servos or 1, runs) and `terms` is
    (steps, sag quantities, runs). The first `lead` steps are the past, which a delay reaches into.
    """
    sag_rad = table[len(DYNAMICS) :].T @ terms
    aims_rad, delays = commands_rad + sag_rad, _delay_steps(table, STEP_S)[:, None]
    table, wholes = table[..., None], delays[:, 0].astype(int)
    rows = np.maximum(np.arange(lead - 1, len(aims_rad))[:, None] - wholes, 0)
    late_rad, parts = aims_rad[rows, np.arange(len(wholes))], delays % 1 + 0 * aims_rad[0]
    friction_rad = _friction_rad(table, sag_rad[lead:])
    servos = Servos(table, start_rad, late_rad[0], STEP_S)
    positions_rad = np.empty_like(friction_rad)
    positions_rad[0] = start_rad
    for row in range(1, len(positions_rad)):
        aim_rad = late_rad[row + 1] + parts * (late_rad[row] - late_rad[row + 1])
        positions_rad[row] = servos.step(aim_rad, friction_rad[row])
    return positions_rad


class Follower:
    """The same response a step at a time, for several sets of values: shape (sets, joints)."""

    def __init__(
        self, sets: Sequence[Values], joints: Sequence[str], chain: Chain, step_s: float
    ) -> None:
        self._table = np.stack([as_table(each, joints) for each in sets], axis=1)
        self._joints, self._chain, self._step_s = joints, chain, step_s
        self._cells = tuple(np.indices(self._table.shape[1:]))
        self._parts, wholes = np.modf(_delay_steps(self._table, step_s))
        self._wholes = wholes.astype(int)
        self.reset(np.zeros(len(joints)))

    @property
    def positions_rad(self) -> Array:
        return self._servos.positions_rad

    def reset(self, positions_rad: Array) -> None:
        """At rest there, until the first command has come through the delay."""
        self._servos = Servos(self._table, positions_rad, positions_rad, self._step_s)
        self._aims_rad = np.repeat(self.positions_rad[None], self._wholes.max() + 2, axis=0)
        self._steps = 0

    def sag_rad(self, command_rad: Array) -> Array:
        terms = sag_terms(command_rad, self._joints, self._chain)
        return np.asarray(np.einsum("t,tsj->sj", terms, self._table[len(DYNAMICS) :]))

    def step(self, command_rad: Array) -> Array:
        """`command_rad` is the command at the end of the step."""
        aims_rad, sag_rad = self._aims_rad, self.sag_rad(command_rad)
        self._steps += 1
        aims_rad[self._steps % len(aims_rad)] = command_rad + sag_rad
        rows = (self._steps - self._wholes) % len(aims_rad)
        newer_rad, older_rad = aims_rad[rows, *self._cells], aims_rad[rows - 1, *self._cells]
        aim_rad = newer_rad + self._parts * (older_rad - newer_rad)
        return self._servos.step(aim_rad, _friction_rad(self._table, sag_rad))
