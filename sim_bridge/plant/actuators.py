"""How the plant's joints follow their commands."""

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.scene import Scene
from sim_bridge.world.cell import TIMESTEP_S
from sim_bridge.world.joint_response import Follower
from sim_bridge.world.robot import SERVO_LAG_S, Robot
from twinloop_types.geometry import Array


def servo_gain(scene: Scene) -> float:
    """The joint servos supply part of the lag, and a first-order filter with this gain the rest."""
    return TIMESTEP_S / (TIMESTEP_S + scene.servo_lag_s - SERVO_LAG_S)


def servo_tape_rad(profile: Profile, scene: Scene, rest_rad: Array, setpoints_rad: Array) -> Array:
    """The servos' target at each step, for an arm that starts at rest."""
    if not scene.actuators:
        from scipy.signal import lfilter  # It takes half a second, and only practice needs it.

        gain = servo_gain(scene)
        return rest_rad + lfilter([gain], [1, gain - 1], setpoints_rad - rest_rad, axis=0)
    follower = _follower(profile, scene)
    follower.reset(rest_rad)
    after_rad = np.array([follower.step(each_rad)[0].copy() for each_rad in setpoints_rad])
    return _leading_rad(np.vstack([rest_rad, after_rad[:-1]]), after_rad)


def _follower(profile: Profile, scene: Scene) -> Follower:
    actuator = profile.calibration.actuator
    chain = actuator.sag_chain if actuator else ()
    return Follower([scene.actuators], profile.arm.names, chain, TIMESTEP_S)


def _leading_rad(before_rad: Array, after_rad: Array) -> Array:
    """The servos' target leads by their own lag, which a calibration includes."""
    return after_rad + (after_rad - before_rad) * (SERVO_LAG_S / TIMESTEP_S)


class PlantActuators:
    """Joints that behave as one plausible set of an actuator calibration says."""

    def __init__(self, profile: Profile, scene: Scene, robot: Robot) -> None:
        """The robot has long been on, so it is put where it would have sagged to."""
        self._follower = _follower(profile, scene)
        sagged_rad = robot.positions_rad + self._follower.sag_rad(robot.positions_rad)[0]
        self._follower.reset(sagged_rad)
        robot.place(sagged_rad, robot.finger_position)

    def step(self, setpoint_rad: Array, *, running: bool) -> Array:
        """The joint servos' target."""
        before_rad: Array = self._follower.positions_rad[0]
        if not running:
            return before_rad
        return _leading_rad(before_rad, self._follower.step(setpoint_rad)[0])
