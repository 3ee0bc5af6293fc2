"""The node of an exported controller. It moves the arm only when `twinloop/run` is called."""

import json
import signal
import sys
from pathlib import Path

import rclpy
from geometry_msgs.msg import WrenchStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from sim_bridge.ros.robot_link import RobotLink
from skill_executor.controller import Controller, Limits
from skill_executor.policies.onnx_model import load_onnx
from skill_executor.policies.schema import Policy
from skill_executor.ros.pictures import PictureFeed
from twinloop_io.ros import names, qos, signals
from twinloop_io.ros.node import CellNode
from twinloop_types.errors import InputError

SETTINGS_FILE, FORMAT = "controller.json", 1
_WRENCH_QUEUE = 8


class ControllerNode:
    def __init__(self, folder: Path, node: CellNode) -> None:
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        profile, policy = (
            Profile.model_validate(settings["profile"]),
            Policy.model_validate(settings["policy"]),
        )
        if node.simulated or (node.robot == "external" and not profile.cell.confirmed):
            raise InputError(
                "Give `--ros-args -p robot:=plant` for practice, or robot:=external for a real "
                "one, which needs an export from a profile whose cell.confirmed is true."
            )
        weights = folder / "pack" / str(policy.weights)
        loaded = load_onnx(str(weights), policy, weights.read_bytes())
        self.controller = Controller(profile, loaded, Limits.model_validate(settings["limits"]))
        self._robot = RobotLink(node, profile, self.controller.feedback)
        self._robot.connect()
        self._pictures = PictureFeed(node, profile, self.controller.pictures)
        self._cameras = policy.cameras
        newest = qos_for(profile, profile.wrist.topic, qos.sensor(_WRENCH_QUEUE))
        self._wrenches = node.inbox(WrenchStamped, profile.wrist.topic, newest)
        self._results = node.create_publisher(String, names.RUN_RESULT, qos.reliable(1))
        node.create_service(Trigger, names.RUN, self._run)
        node.create_service(Trigger, names.STOP, self._stop)
        node.set_period(profile.control.period_s)
        node.start_ticking(self._tick)
        self._node = node

    def close(self) -> None:
        self._robot.disconnect()

    def _tick(self, now_s: float) -> None:
        controller, was_running = self.controller, self.controller.running
        self._robot.read(now_s)
        for wrench in self._wrenches.read(signals.wrench_from_msg):
            controller.observe_wrench(wrench, now_s)
        self._robot.write(controller.tick(now_s))
        self._pictures.tick(self._cameras, now_s)
        if was_running and (result := controller.result):
            self._results.publish(String(data=json.dumps(result.to_json())))
            self._node.get_logger().info(f"The run has ended: {result.fault or 'its time is up'}.")

    def _run(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = not (self.controller.running or self._node.stopping())
        response.message = "" if response.success else "it is running already"
        if response.success:
            self.controller.start()
        return response

    def _stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.controller.stop()
        response.success = True
        return response


def main(folder: Path) -> int:
    """A signal stops the arm before it ends the node."""
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signalled.append(number))
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        hosted = ControllerNode(folder, node := CellNode("controller", lambda: bool(signalled)))
        while not signalled or hosted.controller.running:
            if signalled:
                hosted.controller.stop()
            node.spinner.spin_once(timeout_sec=0.1)
        hosted.close()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    finally:
        rclpy.shutdown()
    return 0
