"""The plant's time: paced to the wall, or in lockstep with the other nodes."""

import time

from rosgraph_msgs.msg import Clock
from twinloop.msg import TickDone

from sim_bridge.world.cell import TIMESTEP_S
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import to_time
from twinloop_io.ros.node import CellNode
from twinloop_types.errors import CellError

_PEER_S = 60.0
_REPEAT_S = 0.1
_MAX_BEHIND_S = 0.1
"""In real time, a machine that falls further behind than this skips the rest."""


class PlantClock:
    """It only ever rises, through resets and changes of profile."""

    def __init__(self, node: CellNode) -> None:
        self.now_s = 0.0
        self._node = node
        self._peers = set(node.setting("peers", [""], "In lockstep, the roles to wait for.")) - {""}
        self._behind: set[str] = set()
        self._wall_s = 0.0

    def connect(self) -> None:
        node = self._node
        if node.lockstep:
            self._topic = node.create_publisher(Clock, names.CLOCK, qos.reliable(1))
            node.create_subscription(TickDone, names.TICK_DONE, self._on_done, qos.reliable(10))
        elif node.sim_time:
            self._topic = node.create_publisher(Clock, names.SIM_TIME, qos.reliable(1))

    def advance(self) -> None:
        """By one physics step."""
        node = self._node
        self.now_s += TIMESTEP_S
        if node.lockstep:
            return
        self._wall_s += TIMESTEP_S
        early_s = self._wall_s - node.wall_s
        if early_s < -_MAX_BEHIND_S:
            self._wall_s = node.wall_s
        elif early_s > 0:
            time.sleep(early_s)
        if node.sim_time:
            self._topic.publish(Clock(clock=to_time(self.now_s)))
        else:
            self.now_s = self._wall_s

    def wait_for_peers(self) -> None:
        self._behind = set(self._peers)
        started_s = repeat_s = time.monotonic()
        while self._node.lockstep and not self._node.stopping():
            if time.monotonic() >= repeat_s:
                self._topic.publish(Clock(clock=to_time(self.now_s)))
                repeat_s = time.monotonic() + _REPEAT_S
            if not self._behind:
                return
            if time.monotonic() - started_s > _PEER_S:
                late = " and ".join(sorted(self._behind))
                raise CellError(f"Waited {_PEER_S:g} s for {late} to finish a lockstep tick.")
            self._node.spinner.spin_once(timeout_sec=_REPEAT_S)
            if self._topic not in self._node.publishers:  # A swap has just retired this clock.
                return

    def _on_done(self, message: TickDone) -> None:
        if message.stamp == to_time(self.now_s):
            self._behind.discard(message.node)
