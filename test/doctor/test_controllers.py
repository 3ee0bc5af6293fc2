"""`doctor` on controllers' settings. Names and stock values are those of the vendors' drivers."""

from posixpath import dirname

import pytest

from hardware_profiles.examples import examples
from hardware_profiles.loading import load_profile
from sim_bridge.twin.driver_settings import Settings
from twinloop_runtime.doctor.controllers import check_controller, check_managers
from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.doctor.links import links
from twinloop_runtime.doctor.snapshot import Endpoint, Snapshot

from support import changed, write_profile

KNUCKLE = "robotiq_85_left_knuckle_joint"
UR, FR3, GEN3 = map(load_profile, ("ur5e_2f85", "fr3_hand", "gen3_2f85"))
WITH_EFFORT = {"max_effort_interface": f"{KNUCKLE}/set_gripper_max_effort"}
NO_EFFORT = {"max_effort_interface": ""}
FRANKA_NODE = {"default_grasp_epsilon.outer": 0.005}


def described(plugin, **parameters):
    given = "".join(f'<param name="{name}">{value}</param>' for name, value in parameters.items())
    hardware = f'<hardware><plugin>{plugin}</plugin>{given}</hardware><joint name="{KNUCKLE}"/>'
    return f"<robot><ros2_control>{hardware}</ros2_control></robot>"


def robotiq(multiplier=0.5):
    return described(
        "robotiq_driver/RobotiqGripperHardwareInterface",
        gripper_closed_position=0.7929,
        gripper_force_multiplier=multiplier,
        gripper_max_force=235.0,
    )


def kortex(percent=100.0):
    return described("kortex_driver/KortexMultiInterfaceHardware", gripper_max_force=percent)


def problems(profile, part, parameters, description="", **graph):
    link = links(profile, "/")[f"{part}.command_topic"]
    snapshot = Snapshot(settings={part: Settings(parameters, (description,))}, **graph)
    snapshot.subscribers[link.topic] = [Endpoint("controller", link.type)]
    checks = list(check_controller(profile, link, snapshot))
    assert checks
    return " ".join(f"{c.status} {c.key} {c.message} {c.remedy}" for c in checks if c.remedy)


@pytest.mark.parametrize(
    ("profile", "parameters", "description", "words"),
    [
        (UR, WITH_EFFORT, robotiq(), []),
        (UR, NO_EFFORT, robotiq(0.0), []),
        (UR, NO_EFFORT, robotiq(), ["error", "128 N", "gripper_force_multiplier:=0.0"]),
        (
            changed(UR, maybe_gripper={"driver": "forward_position"}),
            {},
            robotiq(),
            ["error", "128 N"],
        ),
        (UR, {"max_effort_interface": f"{KNUCKLE}/effort"}, robotiq(), ["set_gripper_max_effort"]),
        (
            changed(UR, maybe_gripper={"effort_scale": None}),
            WITH_EFFORT,
            robotiq(),
            ["38 N", "full: 235"],
        ),
        (
            changed(UR, maybe_gripper={"force_n": 5.0}),
            WITH_EFFORT,
            robotiq(),
            ["error", "20 to 235 N"],
        ),
        (GEN3, NO_EFFORT, kortex(0.0), []),
        (GEN3, NO_EFFORT, kortex(), ["error", "235 N", "gripper_max_force:=0.0"]),
        (changed(GEN3, maybe_gripper={"force_n": 63.0}), NO_EFFORT, kortex(), ["max_force:=20.0"]),
        (UR, WITH_EFFORT, kortex(), ["error", "reported_closed to 0.81"]),
        (UR, None, robotiq(0.0), ["warning", "could not be verified"]),
        (UR, WITH_EFFORT, "<robot", ["warning", "could not be verified"]),
        (UR, WITH_EFFORT, robotiq("half"), ["warning", "could not be verified"]),
        (UR, WITH_EFFORT, described("mock_components/GenericSystem"), ["warning", "force gauge"]),
        (FR3, FRANKA_NODE, "", []),
        (changed(FR3, maybe_gripper={"force_n": 10.0}), FRANKA_NODE, "", ["error", "30 to 70 N"]),
        (
            changed(FR3, maybe_gripper={"driver": "gripper_command"}),
            FRANKA_NODE,
            "",
            ["franka_hand"],
        ),
    ],
    ids=lambda value: "" if not isinstance(value, list) else " ".join(value),
)
def test_the_grip_is_the_declared_one(profile, parameters, description, words):
    text = problems(profile, "gripper", parameters, description)
    assert bool(text) == bool(words)
    assert all(word in text for word in words), text


def arm(profile, **more):
    return {"joints": list(profile.arm.names), "command_interfaces": ["position"]} | more


def test_a_first_point_beyond_one_cycle():
    assert not problems(GEN3, "arm", arm(GEN3, update_rate=1000))
    late = changed(GEN3, control={"first_point_s": 0.002})
    assert "first_point_s to 0.001" in problems(late, "arm", arm(GEN3, update_rate=1000))


@pytest.mark.parametrize("name", ["speed_scaling_interface_name", "speed_scaling.state_interface"])
def test_a_urs_controller_must_follow_its_speed_slider(name):
    assert not problems(UR, "arm", arm(UR, **{name: "speed_scaling/speed_scaling_factor"}))
    assert "ignores the robot's speed scaling" in problems(UR, "arm", arm(UR, **{name: ""}))


def test_the_fr3s_torque_controller():
    names = FR3.arm.names
    gains = {f"gains.{n}.p": p for n, p in zip(names, [600] * 4 + [250, 150, 50], strict=True)}
    joints = "".join(f'<joint name="{name}"><dynamics friction="0.2"/></joint>' for name in names)
    stock, urdf = arm(FR3, command_interfaces=["effort"], **gains), f"<robot>{joints}</robot>"
    assert "interpolate_from_desired_state" in problems(FR3, "arm", stock, urdf)
    overlay = stock | {"interpolate_from_desired_state": True}
    assert not problems(FR3, "arm", overlay, urdf)
    assert problems(FR3, "arm", overlay).startswith("warning")
    stiff = changed(FR3, arm={"joints": [changed(j, deadband_rad=0) for j in FR3.arm.joints]})
    assert "fr3_joint7: 0.004" in problems(stiff, "arm", overlay, urdf)


def test_a_forward_controllers_joints_must_be_in_order():
    backwards = arm(GEN3, joints=GEN3.arm.names[::-1])
    assert not problems(GEN3, "arm", backwards)
    forward = changed(GEN3, arm={"driver": "forward_position"})
    assert "error arm.joints" in problems(forward, "arm", backwards)


def test_an_inactive_controller_and_a_second_manager():
    name, manager = f"/{dirname(GEN3.arm.command_topic)}", ["/controller_manager"]
    states = {name: "inactive", "/twist_controller": "active"}
    assert "Active: /twist_controller" in problems(GEN3, "arm", arm(GEN3), controller_states=states)
    assert problems(GEN3, "arm", arm(GEN3), nodes=manager).startswith("warning")
    assert [check.status for check in check_managers(Snapshot(nodes=2 * manager))] == ["error"]
    assert not list(check_managers(Snapshot(nodes=[*manager, "/hand/controller_manager"])))


def test_made_up_sensors_are_named_until_they_are_replaced(tmp_path):
    assert list(examples(GEN3)) == ["wrist", "touch", "camera.calibration", "camera.optical_pose"]
    own = "touch: null\ncamera: {calibration: {fx_px: 606.2}}"
    site = load_profile(write_profile(tmp_path, own))
    (check,) = (each for each in examine(site, Snapshot()) if "example" in each.message)
    assert (check.status, "calibrate hand-eye" in check.remedy) == ("error", True)
    own = "touch: {revisions: {hardware: uSkin}}\ncamera: {optical_pose: {position_m: [1, 0, 1]}}"
    assert list(examples(load_profile(write_profile(tmp_path, own)))) == ["camera.calibration"]
