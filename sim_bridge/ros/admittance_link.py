"""The topics and parameters of ros2_controllers' admittance controller."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter

from hardware_profiles.schema import Profile
from sim_bridge.ros.driver_api import optional_module
from sim_bridge.ros.settings_reader import SettingsReader
from sim_bridge.twin.robot_admittance import RIGID, Gains, RobotAdmittance, Status
from twinloop_io.ros import qos
from twinloop_io.ros.node import CellNode

_AGAIN_S = 0.2
_SMOOTHING = 0.5
"""Its own default would delay the force by twenty cycles."""
_UPRIGHT = 1e-4


class AdmittanceLink:
    def __init__(self, node: CellNode, profile: Profile, controller: RobotAdmittance) -> None:
        self._controller, self._profile = controller, profile
        name = profile.arm.admittance_controller
        kind = optional_module("control_msgs.msg", "arm.admittance_controller")
        self._statuses = node.inbox(kind.AdmittanceControllerState, f"{name}/status", qos.sensor(1))
        self._references = node.create_publisher(
            WrenchStamped, f"{name}/wrench_reference", qos.reliable(1)
        )
        self._sets = node.create_client(
            SetParametersAtomically, f"{name}/set_parameters_atomically"
        )
        self._upstream = SettingsReader(node, profile.arm.command_topic)
        self._upright, self._sent, self._again_s = True, RIGID, 0.0
        self._has_set = False

    def read(self, now_s: float) -> None:
        for status in self._statuses.read(self._status):
            self._controller.observe(status, now_s)
        self._upstream.poll()
        given = self._upstream.settings.parameters or {}
        self._controller.trouble = None
        if not (given.get("interpolate_from_desired_state") or given.get("open_loop_control")):
            self._controller.trouble = (
                "the trajectory controller has not shown that its interpolate_from_desired_state "
                "is true, and would otherwise add the admittance controller's offset twice"
            )
        if not self._upright:
            self._controller.trouble = (
                "the z axis of the admittance controller's control frame is not its base's; set "
                "control.frame.id to kinematics.base"
            )

    def write(self, now_s: float) -> None:
        controller, gains = self._controller, self._controller.gains
        if gains != RIGID:
            x, y, z = controller.reference_n.tolist()
            self._references.publish(WrenchStamped(wrench=Wrench(force=Vector3(x=x, y=y, z=z))))
        overdue = now_s >= self._again_s and not (controller.confirmed and self._has_set)
        if (gains != self._sent or overdue) and self._sets.service_is_ready():
            self._sent, self._again_s, self._has_set = gains, now_s + _AGAIN_S, True
            self._sets.call_async(SetParametersAtomically.Request(parameters=self._values(gains)))

    def _values(self, gains: Gains) -> list[Any]:
        selected = [*gains.selected, False, False, False]
        values = {
            "admittance.selected_axes": selected,
            "admittance.mass": [gains.mass_kg] * 6,
            "admittance.stiffness": [each * gains.stiffness_n_m for each in selected],
            "admittance.damping_ratio": [0.0] * 6,
            "admittance.joint_damping": 1 / self._controller.inertia_s,
            "ft_sensor.filter_coefficient": _SMOOTHING,
            "gravity_compensation.CoG.force": 0.0,  # The tool's weight is in our reference.
        }
        return [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]

    def _status(self, message: Any) -> Status:
        offsets = dict(zip(message.joint_state.name, message.joint_state.position, strict=True))
        if missing := set(self._profile.arm.names) - offsets.keys():
            raise ValueError(f"it has no {min(missing)}")
        turn = message.rot_base_control
        self._upright = turn.x**2 + turn.y**2 < _UPRIGHT
        return Status(
            np.array([offsets[name] for name in self._profile.arm.names]),
            np.array(message.selected_axes.data, bool),
            np.array(message.mass.data),
            np.array(message.stiffness.data),
        )
