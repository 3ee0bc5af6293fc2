"""An actuator calibration in the cell: from a driver's bag, to the twin's bound and the plant."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from benchmarks import plant_actuators
from sim_bridge.calibration.actuator.bag_logs import read_bag_log
from sim_bridge.calibration.actuator.calibrate import fit_logs
from sim_bridge.calibration.actuator.logs import Log
from sim_bridge.calibration.actuator.topics import Topics
from sim_bridge.plant.plant import Plant, Readings
from sim_bridge.world.joint_response import Follower
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import TwinMode

from bags import STORE, write_records
from support import SEED

PAN = np.eye(6)[0]
FREE = {"max_speed_rad_s": 1e3, "max_acceleration_rad_s2": 1e6}


@pytest.fixture(scope="module")
def arm(profile):
    return plant_actuators.bare(profile)


@pytest.fixture(scope="module")
def scene(arm):
    return plant_actuators.scene_of(arm, SEED)


@pytest.fixture(scope="module")
def fitted(arm, scene):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plant_actuators, "MOVES", 3)
        return plant_actuators.calibrated(
            arm, plant_actuators.calibrate_plant(arm, Plant(arm, scene), SEED)
        )


def followed(values, commands_rad, step_s):
    follower = Follower([{f"j.{k}": v for k, v in (FREE | values).items()}], ["j"], (), step_s)
    return np.array([follower.step(np.array([each]))[0, 0] for each in commands_rad])


@pytest.mark.parametrize("step_s", [0.002, 0.01])
def test_a_free_joint_is_a_delayed_second_order_system(step_s):
    times_s = step_s * np.arange(round(2 / step_s))
    wave = lambda t: 0.2 * (1 - np.cos(5 * np.maximum(t, 0)))  # noqa: E731
    _, exact_rad, _ = signal.lsim(([1], [0.06 * 0.01, 0.06, 1]), wave(times_s - 0.033), times_s)
    ours_rad = followed({"delay_s": 0.033, "lag_s": 0.06, "rise_s": 0.01}, wave(times_s), step_s)
    assert ours_rad == pytest.approx(exact_rad, abs=3e-4)


def test_a_limited_joint_takes_a_trapezoids_time_and_stops_short_by_its_slack():
    values = {"lag_s": 0.002, "max_speed_rad_s": 1, "max_acceleration_rad_s2": 4}
    ours_rad = followed(values | {"friction_rad": 0.01, "backlash_rad": 0.01}, [1.0] * 160, 0.01)
    speeds_rad_s = np.diff(ours_rad) / 0.01
    assert speeds_rad_s[40:90] == pytest.approx(1, abs=1e-3)
    assert (speeds_rad_s[22] - speeds_rad_s[16]) / 0.06 == pytest.approx(4, abs=0.1)
    assert ours_rad[-1] == pytest.approx(1 - 0.01 - 0.01 / 2, abs=2e-4)
    assert 0.01 * np.argmax(ours_rad > 0.9849) == pytest.approx(1 + 1 / 4, abs=0.03)


def test_a_bag_of_moves_gives_the_plants_hidden_lag(fitted, scene):
    calibration = fitted.calibration.actuator
    for joint in calibration.joints:
        trail_s = calibration.best[f"{joint}.delay_s"] + calibration.best[f"{joint}.lag_s"]
        assert trail_s == pytest.approx(scene.servo_lag_s, abs=0.002)


def test_joints_that_would_stall_or_hold_up_the_profiles_moves_are_named(arm, tmp_path):
    times_s = np.arange(0, 14, 0.02)
    commands_rad = np.outer(0.15 * np.sign(np.sin(2 * times_s)) + 0.1 * np.sin(1.3 * times_s), PAN)
    measured_rad = commands_rad + 0.01 * np.eye(6)[1]
    for row in range(1, len(times_s)):
        step_rad = np.clip(commands_rad[row - 1, 0] - measured_rad[row - 1, 0], -0.012, 0.012)
        measured_rad[row, 0] = measured_rad[row - 1, 0] + step_rad
    log = Log(tmp_path, arm.arm.names, times_s, commands_rad, measured_rad, str)
    warnings = " ".join(fit_logs([log], [], lambda _: None, profile=arm).warnings)
    assert "shoulder_pan_joint seems limited to 0.6 rad/s" in warnings
    assert "shoulder_lift_joint can stop 0.01" in warnings


def test_the_plant_plays_a_drawn_set_in_place_of_its_lag(arm, scene):
    values = FREE | {"delay_s": 0.05, "lag_s": 0.01, "offset_rad": 0.02}
    drawn = {f"{joint}.{name}": value for joint in arm.arm.names for name, value in values.items()}
    plant, home_rad = Plant(arm, replace(scene, actuators=drawn)), arm.arm.per_joint("home_rad")
    for step in range(1, 251):
        plant.command_positions(command_rad := home_rad + 0.2 * 0.002 * step * PAN)
        plant.step(0.002 * step)
    expected_rad = command_rad + 0.02 - 0.2 * 0.06 * PAN
    assert plant.world.robot.positions_rad == pytest.approx(expected_rad, abs=3e-4)


@pytest.mark.parametrize("how", ["held", "pushed"])
def test_a_calibrated_twin_catches_a_smaller_deviation(arm, fitted, scene, how):
    before_rad, after_rad = (
        plant_actuators.caught(p, Plant(arm, scene), 0, 1, how) for p in (arm, fitted)
    )
    assert after_rad < 0.6 * before_rad


def test_late_ticks_lost_states_scaling_and_halts_are_no_fault(arm, fitted, scene):
    assert plant_actuators.troubled_moves(fitted, Plant(arm, scene), SEED) == []


def test_an_arm_jogged_while_held_is_followed_afresh_and_then_watched(arm, fitted, scene):
    cell, home_rad = (
        plant_actuators.ActuatorRig(fitted, Plant(arm, scene)),
        arm.arm.per_joint("home_rad"),
    )
    cell.move(home_rad + 0.1 * PAN, 1.0)
    cell.twin.stop(Fault(FaultCode.STOPPED, "a test"))
    for _ in range(30):
        cell.tick()
    cell.plant.command_positions(home_rad + 0.14 * PAN)
    for _ in range(30):
        cell.tick()
    assert cell.twin.resume(cell.now_s) is None
    cell.move(home_rad, 1.0)
    assert (cell.state.mode, cell.state.fault) == (TwinMode.READY, None)
    cell.error_rad = 0.015 * np.eye(6)[2]  # Half of max_stray_rad.
    for _ in range(5):
        cell.tick()
    assert cell.state.fault.code is FaultCode.DIVERGED
    assert "elbow_joint is 0.015 rad from where its calibration" in cell.state.fault.message


@pytest.mark.parametrize("stamped", [True, False])
def test_a_driver_that_skips_time_is_forgiven_if_its_stamps_show_it(arm, fitted, scene, stamped):
    """As a plant does that gets a third of the CPU that it needs."""
    cell = plant_actuators.ActuatorRig(fitted, plant := Plant(arm, scene))
    step = plant.step

    def starved(now_s):
        if round(now_s / 0.002) % 3:
            return Readings()
        stamp_s = (100 + now_s - 2 / 3 * (now_s % 0.15)) * stamped
        return Readings([replace(each, stamp_s=stamp_s) for each in step(now_s).joints])

    plant.step = starved
    cell.move(arm.arm.per_joint("home_rad") + 0.5 * PAN, 0.7)
    assert (cell.state.fault is None) == stamped


def test_an_arm_that_never_hears_is_still_called_stalled(arm, fitted, scene):
    cell = plant_actuators.ActuatorRig(fitted, Plant(arm, scene))
    cell.plant.command_arm = lambda *_: None
    cell.move(arm.arm.per_joint("home_rad") + PAN, 1.0)
    assert cell.state.fault.code is FaultCode.ARM_STALLED


def message(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(stamp_s=0):
    return message("std_msgs/Header", message("builtin_interfaces/Time", stamp_s, 0), "")


def states(topic="/joint_states"):
    """Ten a second, in another order than the commands, from a clock that is 100 s ahead."""
    none = np.empty(0)
    for row in range(40):
        stamp = message("builtin_interfaces/Time", 101 + row // 10, row % 10 * 10**8)
        fields = message("std_msgs/Header", stamp, ""), ["b", "a"], np.array([0.2, 0.1]), none, none
        yield 1 + row / 10, topic, message("sensor_msgs/JointState", *fields)


def ramp(stamp_s=0):
    none, time = np.empty(0), message("builtin_interfaces/Duration", 1, 0)
    point = message("trajectory_msgs/JointTrajectoryPoint", np.array([1.1, 0.2]), *[none] * 3, time)
    return message("trajectory_msgs/JointTrajectory", header(stamp_s), ["a", "b"], [point])


def positions(*values):
    layout = message("std_msgs/MultiArrayLayout", [], 0)
    return message("std_msgs/Float64MultiArray", layout, np.array(values))


def test_a_trajectory_is_played_from_the_measured_pose_at_the_scaled_speed(tmp_path):
    scaling = (1.0, "/speed_scaling", message("std_msgs/Float64", 50.0))
    bag = write_records(tmp_path / "bag", [*states(), scaling, (1.55, "/arm", ramp())])
    log = read_bag_log(bag, Topics(), (), None)
    assert log.joints == ("a", "b")
    assert log.measured_rad[0].tolist() == [0.1, 0.2]
    assert log.commands_rad[:, 0] == pytest.approx(0.1 + np.minimum((log.times_s - 0.55) / 2, 1))


def test_a_stamped_trajectory_starts_by_the_drivers_clock(tmp_path):
    bag = write_records(tmp_path / "bag", [*states(), (2.0001, "/arm", ramp(stamp_s=102))])
    log = read_bag_log(bag, Topics(), (), None)
    assert log.commands_rad[:, 0] == pytest.approx(0.1 + np.minimum(log.times_s - 1, 1), abs=1e-3)


def test_bare_positions_need_names_and_several_topics_a_choice(tmp_path):
    commands = [(1.55, "/arm", positions(0.3, 0.4)), (1.55, "/other", ramp())]
    bag = write_records(tmp_path / "bag", [*states(), *commands])
    with pytest.raises(InputError, match="--command-topic one of: /arm, /other"):
        read_bag_log(bag, Topics(), (), None)
    with pytest.raises(InputError, match=r"/arm at 0.55 s: 2 positions with no names"):
        read_bag_log(bag, Topics(command="/arm"), (), None)
    log = read_bag_log(bag, Topics(command="/arm"), ("a", "b"), None)
    assert log.commands_rad[-1].tolist() == [0.3, 0.4]


def test_a_trials_bag_is_refused_with_the_remedy(tmp_path):
    topics = ("/twinloop/trial/joints", "/twinloop/trial/twin_joints")
    bag = write_records(tmp_path / "bag", [each for topic in topics for each in states(topic)])
    with pytest.raises(InputError, match=r"before the command filter.*ros2 bag record"):
        read_bag_log(bag, Topics(), (), None)
