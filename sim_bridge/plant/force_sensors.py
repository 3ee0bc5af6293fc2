"""The plant's wrist sensor and fingertip taxels. Both report forces and nothing else."""

import math

import mujoco
import numpy as np

from hardware_profiles.mounting import mounted_spec
from hardware_profiles.schema import Profile, TouchSensor, WristSensor
from sim_bridge.plant.errors import Errors
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.cell import World
from twinloop_types.geometry import Array, unit
from twinloop_types.signals import Touch, Wrench

_WRIST_OFFSET_N = 2.0
_TORQUE_PER_FORCE_M = 0.03
"""Scales the force's offset and noise to the torque's."""
_SKIN_SPREAD_M = 0.003
_TAXEL_GAIN_ERROR = 0.02
_DRIFT_PERIOD_S = 600.0


def _drifted_s(world: World) -> float:
    """Times a rate, the drift so far. It starts at that rate, and swings back as warmth does."""
    return _DRIFT_PERIOD_S / math.tau * math.sin(math.tau * world.data.time / _DRIFT_PERIOD_S)


def pad_contacts(world: World, finger: int) -> tuple[Array, Array]:
    """Each contact's place from the pad's centre (across, along), and its force as a taxel's."""
    model, data, pad = world.model, world.data, world.robot.pads[finger]
    contact = data.contact
    indices, orders = np.nonzero(contact.geom == pad)
    if not len(indices):
        return np.empty((0, 2)), np.empty((0, 3))
    cell_from_pad = data.geom_xmat[pad].reshape(3, 3)
    places_m = (contact.pos[indices] - data.geom_xpos[pad]) @ cell_from_pad
    wrenches = np.zeros((len(indices), 6))
    for index, wrench in zip(indices.tolist(), wrenches, strict=True):
        mujoco.mj_contactForce(model, data, index, wrench)
    on_second_n = (wrenches[:, None, :3] @ contact.frame[indices].reshape(-1, 3, 3))[:, 0]
    forces_n = (2 * orders - 1)[:, None] * on_second_n @ cell_from_pad * [-1, 1, 1]
    on_skin = places_m[:, 0] >= 0  # The back of the finger has none.
    return places_m[on_skin, 1:], forces_n[on_skin]


class PlantWrist:
    def __init__(self, sensor: WristSensor, seed: int, world: World) -> None:
        self._world, self._noise_n = world, sensor.noise_n
        self._axes = world.data.site(sensor.site).xmat
        # A driver that knows the tool takes its weight out of the readings.
        tool = world.model.body(world.model.site(sensor.site).bodyid[0])
        self._known_weight_n = (
            world.model.opt.gravity * tool.subtreemass[0] * (not sensor.tool_mass_kg)
        )
        self._force = world.data.sensor("wrist_force").data
        self._torque = world.data.sensor("wrist_torque").data
        self._random = random_stream(seed, Stream.WRIST)
        self._offset_n = self._random.uniform(-_WRIST_OFFSET_N, _WRIST_OFFSET_N, 6)
        self._offset_n[:3] += sensor.offset_n or 0.0
        random = random_stream(seed, Stream.WRIST_DRIFT)
        directions = random.normal(size=(2, 3))
        self._drift_n_s = sensor.drift_n_s * np.concatenate([unit(each) for each in directions])
        # Something fixed in the cell that the sensor feels, as it does a payload that is set wrong.
        self._posture_n = sensor.posture_error_n_rad * unit(random.normal(size=3))
        self._unturned_n = self._posture_n @ self._axes.reshape(3, 3)
        self._site_from_message = sensor.site_from_message
        self._zeroes = sensor.zeroed_at_program_start
        self._undeclared: tuple[float, Array, Array] | None = None

    def misjudge(self, declared: Profile, errors: Errors) -> None:
        """The driver takes out only the declared tool's weight, and errs with the joints too."""
        if self._known_weight_n.any() and declared.maybe_wrist:
            model = mounted_spec(declared).compile()
            known_kg = model.body_subtreemass[model.site(declared.wrist.site).bodyid[0]]
            self._known_weight_n = self._world.model.opt.gravity * known_kg
        random = errors.pattern("wrench")
        turns = random.choice([-1, 0, 1], (3, len(declared.arm.joints)))
        self._undeclared = errors["wrench"] / math.sqrt(3), turns, random.uniform(0, math.tau, 3)

    def start_program(self) -> None:
        if self._zeroes:
            self._offset_n -= self._noiseless_n()

    def read(self, now_s: float = 0.0) -> Wrench:
        values_n = self._noiseless_n() + self._random.normal(0, self._noise_n, 6)
        force_n, torque_n = values_n.reshape(2, 3) @ self._site_from_message
        return Wrench(force_n, torque_n * _TORQUE_PER_FORCE_M, now_s)

    def _noiseless_n(self) -> Array:
        """The force, and then the torque scaled to a force."""
        values_n = self._offset_n + self._drift_n_s * _drifted_s(self._world)
        turning_n = (self._posture_n - self._known_weight_n) @ self._axes.reshape(3, 3)
        # MuJoCo reports what the arm applies to the tool; a driver reports the opposite.
        values_n[:3] += turning_n - self._unturned_n - self._force
        if self._undeclared:
            most_n, turns, phases_rad = self._undeclared
            values_n[:3] += most_n * np.sin(turns @ self._world.robot.positions_rad + phases_rad)
        values_n[3:] -= self._torque / _TORQUE_PER_FORCE_M
        return values_n


class PlantTouch:
    """A grid of three-axis taxels on each pad, under a skin that spreads each contact."""

    def __init__(self, sensor: TouchSensor, seed: int, world: World) -> None:
        self._world, self._noise_n = world, sensor.noise_n
        self._random = random_stream(seed, Stream.TOUCH)
        grid = (2, sensor.rows, sensor.columns)
        self._gains = self._random.normal(1, _TAXEL_GAIN_ERROR, (*grid, 1))
        # Half of the drift is the pad's, whose taxels warm together, and half each taxel's own.
        random = random_stream(seed, Stream.TOUCH_DRIFT)
        shares = random.uniform(-0.5, 0.5, (2, 1, 1, 3)) + random.uniform(-0.5, 0.5, (*grid, 3))
        self._drift_n_s = sensor.drift_n_s * shares
        rows, columns = np.indices(grid[1:]).reshape(2, -1, 1)
        self._across_m = (columns - (sensor.columns - 1) / 2) * sensor.pitch_m
        self._along_m = (rows - (sensor.rows - 1) / 2) * sensor.pitch_m

    def read(self, now_s: float = 0.0) -> Touch:
        force_n = np.zeros(self._drift_n_s.shape)
        for finger in range(2):
            places_m, on_pad_n = pad_contacts(self._world, finger)
            if len(places_m):
                y_m, z_m = places_m.T
                squares = (self._across_m - y_m) ** 2 + (self._along_m - z_m) ** 2
                weights = np.exp((squares.min(axis=0) - squares) / (2 * _SKIN_SPREAD_M**2))
                force_n[finger].flat = (weights / weights.sum(axis=0)) @ on_pad_n
        error_n = self._random.normal(0, self._noise_n, force_n.shape)
        error_n += self._drift_n_s * _drifted_s(self._world)
        return Touch(force_n * self._gains + error_n, now_s)
