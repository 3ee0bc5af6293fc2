"""The plant's wrist sensor and fingertip taxels. Both report forces and nothing else."""

import mujoco
import numpy as np

from hardware_profiles.schema import TouchSensor, WristSensor
from sim_bridge.plant.scene import Stream, random_stream
from sim_bridge.world.cell import World
from twinloop_types.signals import Touch, Wrench

_WRIST_OFFSET_N = 2.0
_TORQUE_PER_FORCE_M = 0.03
"""Scales the force's offset and noise to the torque's."""
_SKIN_SPREAD_M = 0.003
_TAXEL_GAIN_ERROR = 0.02


class PlantWrist:
    def __init__(self, sensor: WristSensor, seed: int, world: World) -> None:
        self._noise_n = sensor.noise_n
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

    def read(self) -> Wrench:
        error_n = self._random.normal(0, self._noise_n, 6) + self._offset_n
        error_n[:3] -= self._known_weight_n @ self._axes.reshape(3, 3)
        # MuJoCo reports what the arm applies to the tool; a driver reports the opposite.
        return Wrench(error_n[:3] - self._force, error_n[3:] * _TORQUE_PER_FORCE_M - self._torque)


class PlantTouch:
    """A grid of three-axis taxels on each pad, under a skin that spreads each contact."""

    def __init__(self, sensor: TouchSensor, seed: int, world: World) -> None:
        self._world, self._noise_n = world, sensor.noise_n
        self._random = random_stream(seed, Stream.TOUCH)
        self._gains = self._random.normal(1, _TAXEL_GAIN_ERROR, (2, sensor.rows, sensor.columns, 1))
        rows, columns = np.indices((sensor.rows, sensor.columns))
        self._across_m = (columns - (sensor.columns - 1) / 2) * sensor.pitch_m
        self._along_m = (rows - (sensor.rows - 1) / 2) * sensor.pitch_m

    def read(self) -> Touch:
        model, data = self._world.model, self._world.data
        force_n = np.zeros((*self._gains.shape[:3], 3))
        in_contact_frame = np.zeros(6)
        for side, pad in enumerate(self._world.robot.pads):
            cell_from_pad = data.geom_xmat[pad].reshape(3, 3)
            for index, order in np.argwhere(data.contact.geom == pad):
                mujoco.mj_contactForce(model, data, index, in_contact_frame)
                on_second_n = in_contact_frame[:3] @ data.contact.frame[index].reshape(3, 3)
                on_pad_n = (on_second_n if order else -on_second_n) @ cell_from_pad
                x_m, y_m, z_m = (data.contact.pos[index] - data.geom_xpos[pad]) @ cell_from_pad
                if x_m < 0:  # The back of the finger has no skin.
                    continue
                squares = (self._across_m - y_m) ** 2 + (self._along_m - z_m) ** 2
                weights = np.exp((squares.min() - squares) / (2 * _SKIN_SPREAD_M**2))
                force_n[side] += (weights / weights.sum())[..., None] * (on_pad_n * [-1, 1, 1])
        return Touch(force_n * self._gains + self._random.normal(0, self._noise_n, force_n.shape))
