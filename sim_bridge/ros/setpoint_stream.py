"""Feeds a setpoint driver, from a thread of its own so that the twin's physics cannot delay it."""

import sys
import threading
import time

from hardware_profiles.schema import Profile
from sim_bridge.ros.driver_api import SetpointDriver
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.setpoints import SetpointPlayer
from twinloop_io.ros.node import CellNode
from twinloop_types.signals import Trajectory

_SWITCH_S = 0.0005
"""How long one Python thread may keep another waiting. The default is 5 ms."""
_JOIN_S = 1.0


class SetpointStream:
    """On simulated time there is no thread, since that clock is read by the node's."""

    def __init__(
        self, node: CellNode, profile: Profile, feedback: RobotFeedback, driver: SetpointDriver
    ) -> None:
        self._node, self._driver, self._tick_s = node, driver, profile.control.period_s
        self._period_s = 1 / profile.arm.setpoint_rate_hz
        threaded = not (node.lockstep or node.sim_time)
        self._player = SetpointPlayer(profile, feedback, None if threaded else self._tick_s)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._error: Exception | None = None
        self.muted = False
        if threaded:
            sys.setswitchinterval(_SWITCH_S)
            self._thread.start()
        elif not node.lockstep:
            node.every(self._period_s, lambda: self._send(node.now_s))

    def tick(self, trajectory: Trajectory | None) -> None:
        if self._error:
            raise self._error
        if trajectory:
            with self._lock:
                self._player.start(trajectory, self._node.now_s)
        if self._node.lockstep:  # There the only moments are the ticks.
            self._send(self._node.now_s + self._tick_s)

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_JOIN_S)

    def _run(self) -> None:
        due_s = time.monotonic()
        try:
            while not self._closing.wait(due_s - time.monotonic()):
                self._send(self._node.wall_s)
                due_s = max(due_s + self._period_s, time.monotonic())
        except Exception as error:
            self._error = error

    def _send(self, now_s: float) -> None:
        with self._lock:
            setpoint_rad = self._player.setpoint_rad(now_s)
        if setpoint_rad is not None and not self.muted:
            self._driver.send(setpoint_rad)
