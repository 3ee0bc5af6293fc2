"""The plant under ros2_controllers' own admittance controller."""

import json
import os
import shutil
import signal
from pathlib import Path

import mujoco
import numpy as np
import pytest
from geometry_msgs.msg import WrenchStamped
from scipy.spatial.transform import Rotation
from std_msgs.msg import Float64MultiArray, String

from hardware_profiles.loading import load_profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.world.robot import robot_spec
from twinloop_io.ros import qos
from twinloop_io.ros.basic import to_seconds

from ros_support import node_command
from support import COMMAND, write_job, write_profile

pytestmark = pytest.mark.skipif(
    not shutil.which("ros2_control_node") or not os.environ.get("AMENT_PREFIX_PATH"),
    reason="ros2_control comes with ROS 2, not PyPI; put its controller_manager's folder on PATH",
)
OVERLAY = Path(__file__).parents[2] / "overlays" / "admittance.yaml"
RATE_HZ = 250
BARE = "camera: null\ntouch: null\ngripper: null\ncell: {confirmed: true, table_within_m: 0.001}\n"
SHARED = f"speed_scaling_topic: null, program_running_topic: null, state_rate_hz: {RATE_HZ}"
AXES = [f"{kind}.{axis}" for kind in ("force", "torque") for axis in "xyz"]
CONTROLLERS = {
    "joint_state_broadcaster": "JointStateBroadcaster",
    "forward_command_controller": "MultiInterfaceForwardCommandController",
    "admittance_controller": "AdmittanceController",
    "joint_trajectory_controller": "JointTrajectoryController",
}


def description(profile):
    """The arm's chain, with the plant as its joints, and a sensor that reads what it is told."""
    model = robot_spec(profile).compile()
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    bodies = [data.body(model.joint(name).bodyid[0]) for name in profile.arm.names]
    frames = [(each.xpos, each.xmat.reshape(3, 3)) for each in (*bodies, data.site("tool0"))]
    links, text, (last_m, last) = [*profile.arm.names, "tool0"], "", (np.zeros(3), np.eye(3))
    for parent, link, (place_m, turn) in zip(["base_link", *links], links, frames, strict=False):
        xyz, rpy = (place_m - last_m) @ last, Rotation.from_matrix(last.T @ turn).as_euler("xyz")
        kind, last_m, last = "fixed" if link == "tool0" else "revolute", place_m, turn
        text += f"""<link name="{link}"/><joint name="{link}" type="{kind}"><axis xyz="0 0 1"/>
            <limit lower="-7" upper="7" effort="150" velocity="3"/>
            <parent link="{parent}"/><child link="{link}"/>
            <origin xyz="{" ".join(map(str, xyz))}" rpy="{" ".join(map(str, rpy))}"/></joint>"""

    def state(name, value):
        initial = f'<param name="initial_value">{value}</param>'
        return f'<state_interface name="{name}">{initial}</state_interface>'

    joints = "".join(
        f'<joint name="{each.name}"><command_interface name="position"/>'
        f"{state('position', each.home_rad)}{state('velocity', 0)}</joint>"
        for each in profile.arm.joints
    )
    return f"""<robot name="arm"><link name="base_link"/>{text}
        <ros2_control name="plant" type="system"><hardware>
        <plugin>joint_state_topic_hardware_interface/JointStateTopicSystem</plugin>
        <param name="trigger_joint_command_threshold">-1</param></hardware>{joints}</ros2_control>
        <ros2_control name="wrist" type="system"><hardware>
        <plugin>mock_components/GenericSystem</plugin>
        <param name="mock_sensor_commands">true</param></hardware>
        <sensor name="tcp_fts_sensor">{"".join(state(each, 0) for each in AXES)}</sensor>
        </ros2_control></robot>"""


@pytest.fixture
def rig(probe, background, tmp_path):
    from control_msgs.msg import AdmittanceControllerState
    from controller_manager_msgs import srv

    topics = (
        "driver: joint_state, command_topic: /robot_joint_commands, "
        "state_topic: /robot_joint_states"
    )
    plant = write_profile(tmp_path, f"{BARE}arm: {{{SHARED}, {topics}}}", "plant.yaml")
    background(*node_command("plant", profile=plant, use_sim_time=True))
    chain = (
        "command_topic: /joint_trajectory_controller/joint_trajectory, "
        "admittance_controller: admittance_controller"
    )
    patient = "control: {state_timeout_s: 2, stall_timeout_s: 3, first_point_s: 0.004}"
    cell = write_profile(tmp_path, f"{BARE}arm: {{{SHARED}, {chain}}}\n{patient}")
    probe.profile = profile = load_profile(cell)
    relay = probe.create_publisher(Float64MultiArray, "/forward_command_controller/commands", 1)
    probe.forces = []

    def feel(message):
        force = message.wrench.force
        relay.publish(Float64MultiArray(data=[force.x, force.y, force.z, 0.0, 0.0, 0.0]))
        probe.forces.append([to_seconds(message.header.stamp), force.x, force.y, force.z])

    probe.create_subscription(WrenchStamped, profile.wrist.topic, feel, qos.sensor(1))
    probe.until(lambda: probe.forces, "the plant")
    manager = {name: {"type": f"{name}/{kind}"} for name, kind in CONTROLLERS.items()}
    manager |= {"update_rate": RATE_HZ, "thread_priority": 0, "enforce_command_limits": False}
    sensor = {"joint": "tcp_fts_sensor", "interface_names": AXES}
    nodes = {"controller_manager": manager, "forward_command_controller": sensor}
    (ours := tmp_path / "ours.yaml").write_text(
        json.dumps({k: {"ros__parameters": v} for k, v in nodes.items()})
    )
    files = ("--params-file", ours, "--params-file", OVERLAY, "-p", "use_sim_time:=true")
    background("ros2_control_node", "--ros-args", *files)
    probe.create_publisher(String, "/robot_description", qos.LATCHED).publish(
        String(data=description(profile))
    )
    for name in CONTROLLERS:
        assert probe.call(srv.LoadController, "/controller_manager/load_controller", name=name).ok
        assert probe.call(
            srv.ConfigureController, "/controller_manager/configure_controller", name=name
        ).ok
        switch = {"activate_controllers": [name], "strictness": 2}
        assert probe.call(
            srv.SwitchController, "/controller_manager/switch_controller", **switch
        ).ok
    options = {"profile": cell, "robot": "plant", "use_sim_time": True}
    probe.nodes = {
        role: background(*node_command(role, **options))
        for role in ("twin", "perception", "executor")
    }
    probe.states = probe.twin()
    probe.status = lambda: probe.once(AdmittanceControllerState, "/admittance_controller/status")
    return probe


def run(rig, background, folder, steps):
    job = write_job(folder / "job", f"[{', '.join(steps)}]", timeout_s=200)
    return background(*COMMAND, "run", job, "--commission", "--json")


def test_it_presses_with_the_force_asked_for_and_is_left_rigid(rig, background, tmp_path):
    steps = [
        "{step: move_to, with: {position_m: [0.55, -0.1, 0.003]}}",
        "{step: move_until_contact, with: {within_m: 0.03}}",
        "{step: press, with: {force_n: 5, for_s: 3}}",
        "{step: slide, with: {force_n: 5, by_m: [0.003, 0, 0], speed_m_s: 0.002}}",
        "{step: move_to, with: {position_m: [0.45, 0.0, 0.25]}}",
    ]
    command = run(rig, background, tmp_path, steps)
    rig.until(lambda: len(rig.states[-1].wrench) and rig.states[-1].wrench[2] < -4.5, "5 N", 200)
    rig.until(lambda: rig.status().selected_axes.data[2], "the controller to yield")
    count = len(rig.states)
    rig.until(lambda: len(rig.states) > count + 100 or command.poll() is not None, "two seconds")
    assert np.mean([each.wrench[2] for each in rig.states[-50:]]) == pytest.approx(-5, abs=0.7)
    rig.until(lambda: command.poll() is not None, "the job", 200)
    assert json.loads(command.output)["fault"] in (None, "not_verified"), command.output
    assert not any(rig.status().selected_axes.data)
    tool_m = Kinematics(rig.profile).forward(np.array(rig.states[-1].measured_rad)).position_m
    assert tool_m == pytest.approx([0.45, 0.0, 0.25], abs=0.001)


def test_the_tool_stops_soon_when_the_twin_is_killed_in_mid_air(rig, background, tmp_path):
    from sensor_msgs.msg import JointState

    def tool_m():
        state = rig.once(JointState, "/robot_joint_states")
        return Kinematics(rig.profile).forward(np.array(state.position[:6])).position_m

    def wait(for_s):
        until_s = rig.forces[-1][0] + for_s
        rig.until(lambda: rig.forces[-1][0] > until_s, f"{for_s} s", 120)

    run(rig, background, tmp_path, ["{step: press, with: {force_n: 8, max_travel_m: 0.05}}"])
    rig.until(lambda: rig.status().selected_axes.data[2], "the controller to yield")
    wait(1)
    rig.nodes["twin"].send_signal(signal.SIGKILL)
    killed_m = tool_m()
    wait(5)
    stopped_m = tool_m()
    wait(3)
    assert rig.status().selected_axes.data[2]
    assert np.linalg.norm(stopped_m - killed_m) < 0.003
    assert tool_m() == pytest.approx(stopped_m, abs=5e-5)
