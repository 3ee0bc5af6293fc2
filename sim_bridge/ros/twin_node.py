"""The twin as a process. It is the only node that takes joint states or commands the robot."""

from std_srvs.srv import Trigger
from twinloop import msg

from hardware_profiles.loading import load_profile
from sim_bridge.ros.driver import Driver
from sim_bridge.twin.twin import Twin
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import TwinMode, TwinState
from twinloop_types.ros import messages, names, qos
from twinloop_types.ros.fixture import FixtureInbox
from twinloop_types.ros.node import CellNode


class TwinNode(CellNode):
    def __init__(self) -> None:
        super().__init__("twin")
        profile = load_profile(self.profile_name)
        self._frame = profile.frame
        self._twin = Twin(profile)
        self._driver = Driver(self, profile)
        self._state: TwinState | None = None
        self._fixture = FixtureInbox(self, self._frame)
        self._requests = self.inbox(msg.MotionRequest, names.MOTION, qos.reliable(8))
        self._rope = self.inbox(msg.RopeEstimate, names.ROPE, qos.sensor(1))
        self._contact = self.inbox(msg.ContactEstimate, names.CONTACT, qos.sensor(1))
        self._states = self.create_publisher(msg.TwinState, names.TWIN_STATE, qos.reliable(1))
        self.create_service(Trigger, names.STOP, self._stop)
        self.create_service(Trigger, names.RESUME, self._resume)
        self.tick_every(profile.control.period_s, self._tick)

    def wind_down(self) -> bool:
        self._twin.stop(Fault(FaultCode.STOPPED, "the twin is shutting down"))
        return self._state is None or self._state.mode not in (TwinMode.MOVING, TwinMode.BRAKING)

    def _tick(self, now_s: float) -> None:
        twin = self._twin
        self._driver.read(twin.feedback, now_s)
        if fixture := self._fixture.take():
            twin.model.set_eyelet(fixture)
        for rope in self._rope.read(messages.rope_from_msg):
            twin.observe_rope(rope)
        for contact in self._contact.read(messages.contact_from_msg):
            twin.feedback.observe_load(contact.wrist_load_n, now_s)
        for request in self._requests.read(messages.request_from_msg):
            twin.request(request, now_s)
        state = twin.tick(now_s)
        self._driver.write(twin.commands(self.now_s))
        self._states.publish(messages.twin_state_to_msg(state, self._frame))
        self._log_change(state)

    def _log_change(self, state: TwinState) -> None:
        before, self._state = self._state, state
        if state.mode is TwinMode.READY and (before is None or before.fault):
            self.get_logger().info("Synchronized with the robot, and ready.")
        elif state.fault and (before is None or before.fault != state.fault):
            if state.mode is TwinMode.WAITING:
                self.get_logger().info(f"Waiting for the robot: {state.fault.message}.")
            elif not self.stopping():
                self.get_logger().warning(f"Holding until resumed. {state.fault}.")

    def _stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._twin.stop(Fault(FaultCode.STOPPED, "a stop was requested"))
        response.success = True
        return response

    def _resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        refusal = self._twin.resume(self.now_s)
        response.success, response.message = refusal is None, str(refusal or "")
        return response
