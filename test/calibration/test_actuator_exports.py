"""Logs as other tools save them hold the same rows as a plain one."""

import csv
import re

import numpy as np
import pytest

from hardware_profiles.calibration.actuator import ActuatorCalibration
from sim_bridge.calibration.actuator.bag_logs import read_bag_log
from sim_bridge.calibration.actuator.csv_logs import read_csv_log
from sim_bridge.calibration.actuator.prediction import predict_file
from sim_bridge.calibration.actuator.topics import Topics
from twinloop_types.errors import InputError

from bags import STORE, write_records

TIMES_S = np.arange(100) * 0.02
TOLD = np.round(np.sin(np.outer(TIMES_S, [1, 2])), 6)
HEARD = np.round(np.sin(np.outer(TIMES_S - 0.1, [1, 2])), 6)
EPOCH_S = 1_700_000_000


def dense(header, separator=",", start_s=0):
    rows = np.c_[TIMES_S + start_s, TOLD, HEARD]
    return "\n".join([header, *(separator.join(map(repr, row)) for row in rows.tolist())]) + "\n"


def sparse(header, empty=""):
    """A measurement comes before the first command, and another topic's rows between."""
    lines = [f"{header},/other/x", f"{EPOCH_S - 0.019:.6f},{empty},{empty},9,9,"]
    for time_s, told, heard in zip(TIMES_S + EPOCH_S, TOLD, HEARD, strict=True):
        lines.append(f"{time_s:.6f},{told[0]},{told[1]},{empty},{empty},")
        lines.append(f"{time_s + 0.001:.6f},{empty},{empty},{heard[0]},{heard[1]},")
        lines.append(f"{time_s + 0.002:.6f},{empty},{empty},{empty},{empty},5")
    return "\n".join(lines) + "\n"


def read(tmp_path, text, joints="ab", **topics):
    (tmp_path / "log.csv").write_text(text)
    return read_csv_log(tmp_path / "log.csv", joints, Topics(**topics))[0]


OWN = "t,cmd_a,cmd_b,q_a,q_b"
RTDE = "timestamp target_q_0 target_q_1 actual_q_0 actual_q_1"
FORWARD = "__time,/go/commands/data[0],/go/commands/data[1],/joint_states/a/position,\
/joint_states/b/position"
CONTROLLER = "time," + ",".join(
    f"/go/controller_state/{side}/positions[{index}]"
    for side in ("reference", "feedback")
    for index in (0, 1)
)
FORMS = {
    "spaces": dense(OWN.replace(",", " "), " "),
    "aligned": "# By hand\n" + dense("  t   cmd_a  cmd_b  q_a  q_b", "   "),
    "german": dense(OWN.replace(",", ";"), ";").replace(".", ","),
    "rtde": dense(RTDE, " ", 812),
    "rtde on Windows": dense(RTDE, " ", 812).replace("\n", "\r\r\n"),
    "rtde cut short": dense(RTDE, " ", 812) + "814.0 0.5 -",
    "ur_rtde": dense(RTDE.replace(" ", ","), ",", 812),
    "sparse": sparse(OWN),
    "sparse with NaN": sparse(OWN, "NaN"),
    "plotjuggler": sparse(FORWARD),
    "older plotjuggler": sparse(re.sub(r"\[(\d)\]", r".\1", FORWARD)),
    "controller state": dense(CONTROLLER, ",", EPOCH_S),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log_and_the_same_prediction(tmp_path, form):
    log = read(tmp_path, FORMS[form])
    assert log.joints == ("a", "b")
    assert log.times_s == pytest.approx(TIMES_S, abs=1e-6)
    assert np.array_equal(log.commands_rad, TOLD)
    assert np.array_equal(log.measured_rad, HEARD)

    slow = {"delay_s": 0.05, "lag_s": 0.05, "max_speed_rad_s": 9, "max_acceleration_rad_s2": 999}

    class Model(ActuatorCalibration):
        best = property(lambda _: {f"{j}.{key}": slow[key] for j in "ab" for key in slow})

    prediction = predict_file(Model.model_construct(joints=("a", "b"), sag_chain=()), log.path)
    rows = list(csv.reader(prediction.content.decode().splitlines()))[1:]
    predicted_rad = np.array([row[3:5] for row in rows if row[3]], float)
    assert predicted_rad[20:] == pytest.approx(HEARD[20:], abs=0.01)
    assert prediction.errors["rms_rad"] < prediction.errors["baseline_rms_rad"] / 3


def test_a_last_row_that_is_as_long_as_the_others_is_kept(tmp_path):
    assert len(read(tmp_path, dense(f"{OWN},note").rstrip()).times_s) == len(TIMES_S)


def test_urs_joints_keep_their_place_whatever_order_they_are_named_in(tmp_path):
    assert read(tmp_path, FORMS["rtde"], ()).joints == ("shoulder_pan_joint", "shoulder_lift_joint")
    log = read(tmp_path, FORMS["rtde"], ["left_shoulder_lift_joint", "left_shoulder_pan_joint"])
    assert np.array_equal(log.commands_rad, TOLD[:, ::-1])


def test_joint_states_may_be_named_as_the_commands(tmp_path):
    text = sparse(FORWARD.replace("data[0]", "a/position").replace("data[1]", "b/position"))
    assert np.array_equal(read(tmp_path, text, (), command="go/commands").commands_rad, TOLD)


def test_a_joint_whose_publisher_falls_silent_leaves_a_gap(tmp_path):
    lines = FORMS["plotjuggler"].split("\n")
    lines[120:180] = [re.sub(r"(,,,[^,]+),[^,]+,$", r"\1,,", line) for line in lines[120:180]]
    assert np.diff(read(tmp_path, "\n".join(lines)).times_s).max() > 0.3


@pytest.mark.parametrize(
    ("text", "joints", "cause"),
    [
        (FORMS["plotjuggler"], "", "2 positions with no names"),
        (FORMS["plotjuggler"], "ac", "/joint_states has no c"),
        (
            sparse(FORWARD.replace("commands/data", "joint_trajectory/points[0]/positions")),
            "ab",
            "controller_state",
        ),
        (
            sparse(FORWARD.replace("go/commands/data[1]", "on/commands/data[0]")),
            "a",
            "several command",
        ),
        (dense(OWN.replace("_a", "_a_deg")), "", "in deg, by its name"),
        (FORMS["rtde"], "a", "2 positions with no names"),
        (FORMS["rtde"].replace("target", "wanted"), "ab", "no column target_q_0"),
        (FORMS["rtde"].replace("812.02 ", ""), "ab", "csv:3: 4 values under 5"),
        (dense(OWN).replace(",0.019999,", ",,"), "ab", "csv:3: cmd_a is ''"),
        (dense(OWN).replace(",0.019999,", ",inf,"), "ab", "csv:3: cmd_a is 'inf'"),
        (f"{RTDE}\nDOUBLE DOUBLE\n\0\0", "ab", "binary"),
    ],
    ids=range(11),
)
def test_what_cannot_be_told_is_refused(tmp_path, text, joints, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, joints)


def test_two_arms_in_a_bag_are_not_mixed(tmp_path, profile):
    types, names = STORE.types, list(profile.arm.names)
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    layout, none = types["std_msgs/msg/MultiArrayLayout"]([], 0), np.zeros(0)
    recorded = []
    for time_s in TIMES_S[:10] + 1:
        for space, angle_rad in (("/left", 1.0), ("/right", 2.0)):
            pose = np.full(6, angle_rad)
            state = types["sensor_msgs/msg/JointState"](header, names, pose, none, none)
            command = types["std_msgs/msg/Float64MultiArray"](layout, pose)
            recorded += [
                (time_s, f"{space}/joint_states", state),
                (time_s, f"{space}/arm/commands", command),
                (time_s, f"{space}/hand/commands", command),
            ]
        recorded.append((time_s, "/right/speed_scaling", types["std_msgs/msg/Float64"](0.5)))
    bag = write_records(tmp_path / "bag", recorded)
    arm = profile.arm.model_copy(update={"command_topic": "arm/commands"})
    site = profile.model_copy(update={"arm": arm})
    for topics in (Topics(state="left/joint_states"), Topics(command="/left/arm/commands")):
        log = read_bag_log(bag, topics, (), site)
        assert (log.commands_rad == 1).all()
        assert (log.measured_rad == 1).all()
    with pytest.raises(InputError, match="several state topics"):
        read_bag_log(bag, Topics(), (), site)
    with pytest.raises(InputError, match="seems to be a fraction"):
        read_bag_log(bag, Topics(state="right/joint_states"), (), site)
