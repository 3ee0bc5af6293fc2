"""The twin in a node. It alone takes joint states and commands the robot."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Self

import numpy as np
from geometry_msgs.msg import WrenchStamped
from std_srvs.srv import Trigger
from twinloop import msg

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.ros.told import PoseInbox
from hardware_profiles.schema import Profile
from sim_bridge.ros.display import Display
from sim_bridge.ros.drivers import playable
from sim_bridge.ros.robot_link import RobotLink
from sim_bridge.twin.shadow import make_twin
from sim_bridge.twin.strain_file import StrainFile
from twinloop_io.ros import messages, names, qos, signals
from twinloop_io.ros.node import COMPLAIN_EVERY_S, CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_types import holds
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array
from twinloop_types.motion import TwinMode, TwinState

_WRENCH_QUEUE = 4


class TwinPart(Part):
    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        profile = playable(profile) if node.on_plant else profile
        self._node, self._profile, self._fingerprint = node, profile, fingerprint
        self._twin = make_twin(profile, external=not node.simulated)
        self._twin.compiler = ThreadPoolExecutor(1)
        cell = f"{node.robot}-{node.context.get_domain_id()}{node.get_namespace()}"
        self._strain_file = None if node.simulated else StrainFile(cell)
        self._twin.wrist.strain = self._strain_file.strain if self._strain_file else None
        self._robot = RobotLink(node, profile, self._twin.feedback)
        self._state: TwinState | None = None
        self._stop_requested = False
        """Then only `resume` lets go of the arm, and no campaign can."""
        self._seen_m: Array = np.empty((0, 3))

    def connect(self) -> None:
        node = self._node
        self._twin.expect_silence()
        self._robot.connect()
        self._display = Display(node, self._profile, self._twin.model)
        self._poses = PoseInbox(node, self._profile)
        self._requests = node.inbox(msg.MotionRequest, names.MOTION, qos.reliable(8))
        self._rope = node.inbox(msg.RopeEstimate, names.ROPE, qos.sensor(1))
        self._contact = node.inbox(msg.ContactEstimate, names.CONTACT, qos.sensor(1))
        self._wrenches = None
        if wrist := self._profile.maybe_wrist:
            newest = qos_for(self._profile, wrist.topic, qos.sensor(_WRENCH_QUEUE))
            self._wrenches = node.inbox(WrenchStamped, wrist.topic, newest)
        self._states = node.create_publisher(msg.TwinState, names.TWIN_STATE, qos.reliable(1))
        node.create_service(Trigger, names.STOP, self._stop)
        node.create_service(Trigger, names.RESUME, self._resume)
        node.create_service(Trigger, names.CAMPAIGN_HOLD, self._hold)
        node.create_service(Trigger, names.CAMPAIGN_RELEASE, self._release)

    def disconnect(self) -> None:
        self._robot.disconnect()

    def tick(self, now_s: float) -> None:
        twin = self._twin
        self._robot.read(now_s)
        for contact in self._contact.read(messages.contact_from_msg):
            twin.observe_contact(contact, now_s)
        if self._wrenches and twin.feeling:
            for wrench in self._wrenches.read(signals.wrench_from_msg):
                twin.touch.observe(wrench, now_s)
        for request in self._requests.read(messages.request_from_msg):
            twin.request(request, now_s)
        twin.tick(now_s)
        self._robot.write(twin.commands(self._node.now_s))
        if poses := self._poses.take():
            twin.model.tell(poses)
        for rope in self._rope.read(messages.rope_from_msg):
            twin.observe_rope(rope)
            self._seen_m = rope.points_m
        state, frame = twin.simulate(), self._profile.frame
        if self._stop_requested and state.fault:
            state = replace(state, fault=holds.with_stop(state.fault))
        self._states.publish(messages.twin_state_to_msg(state, frame, self._fingerprint))
        self._display.show(state, self._seen_m)
        self._log_change(state)
        self._keep_strain(state.mode)

    @property
    def busy(self) -> bool:
        return self._state is not None and self._state.mode in (TwinMode.MOVING, TwinMode.BRAKING)

    def wind_down(self) -> bool:
        self._twin.stop(Fault(FaultCode.STOPPED, "the twin was deactivated"))
        return not self.busy

    def take_over(self, previous: Self) -> None:
        self._stop_requested = previous._stop_requested
        self._twin.wrist.strain = previous._twin.wrist.strain
        if fault := previous._twin.fault:
            self._twin.stop(fault)

    def health(self) -> Health:
        state = self._state
        if state is None:
            return Health("WARN", "no tick yet")
        values: dict[str, object] = {
            "mode": state.mode,
            "lag_rad": f"{state.lag_rad:.4f}",
            "rope_error_m": f"{state.rope_error_m:.4f}",
            "speed_scaling": self._twin.feedback.speed_scaling,
        }
        if state.fault:
            level = "WARN" if state.mode is TwinMode.WAITING else "ERROR"
            return Health(level, str(state.fault), values)
        trouble = self._twin.feedback.gripper_trouble or str(state.hindrance or "")
        return Health("WARN" if trouble else "OK", trouble or state.mode, values)

    def _keep_strain(self, mode: TwinMode) -> None:
        """A disk is slow, so it is written only once the arm is held, as it is before any end."""
        strain = self._twin.wrist.strain
        if self._strain_file and (mode is TwinMode.HELD or not (strain or self.busy)):
            try:
                self._strain_file.keep(strain)
            except InputError as error:
                self._node.get_logger().error(str(error), throttle_duration_sec=COMPLAIN_EVERY_S)

    def _log_change(self, state: TwinState) -> None:
        before, self._state, log = self._state, state, self._node.get_logger()
        if state.fault is None and (before is None or before.fault):
            log.info(f"Synchronized with the robot, and {state.mode}.")
        elif state.fault and (before is None or before.fault != state.fault):
            if state.mode is TwinMode.WAITING:
                log.info(f"Waiting for the robot: {state.fault.message}.")
            elif not self._node.stopping():
                log.warning(f"Holding until resumed. {state.fault}.")

    def _stop(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stop_requested = True
        return self._hold(request, response)

    def _hold(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._twin.stop(holds.BY_STOP if self._stop_requested else holds.BY_CAMPAIGN)
        response.success = self._twin.fault is not None
        response.message = "" if response.success else "a shadowing cell cannot stop the robot"
        return response

    def _resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        refusal = self._twin.resume(self._node.now_s)
        self._stop_requested &= refusal is not None
        response.success, response.message = refusal is None, str(refusal or "")
        return response

    def _release(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self._stop_requested:
            return self._resume(request, response)
        response.message = "someone asked for a stop; when it is safe, run `twinloop resume`"
        return response
