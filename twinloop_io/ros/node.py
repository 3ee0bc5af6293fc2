"""What every node is made of: one thread, one tick a period, inputs polled in the tick."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import rclpy.clock
from rcl_interfaces.msg import ParameterDescriptor, ParameterType
from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node
from rclpy.qos import QoSCompatibility, QoSProfile, qos_check_compatible
from rosgraph_msgs.msg import Clock

from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import to_seconds
from twinloop_types.errors import InputError

COMPLAIN_EVERY_S = 5.0
_SIM_TIME_POLLS = 4
_EPOCH_S = time.time() - time.monotonic()
"""Stamps look like the system clock's, but a step in that clock cannot reach the control loop."""

T = TypeVar("T")


class _NeverCalledBack(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False

    def beginning_execution(self, entity: object) -> bool:
        return False

    def ending_execution(self, entity: object) -> None:
        return


class Inbox:
    """A subscription that is emptied on demand.

    rclpy rebuilds its wait set for every callback, which at 500 Hz would take most of a core.
    """

    def __init__(self, node: Node, message_type: type, topic: str, profile: QoSProfile) -> None:
        self._node, self._qos = node, profile
        self._depth, self._topic, self._logger = profile.depth, topic, node.get_logger()
        self._subscription = node.create_subscription(
            message_type, topic, lambda _: None, profile, callback_group=_NeverCalledBack()
        )

    def drain(self) -> Iterator[Any]:
        """Oldest first, and at most one queue's worth, however fast the sender is."""
        return (message for message, _ in self.drain_with_info())

    def drain_with_info(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Each message with the middleware's times and sender."""
        subscription = self._subscription
        for _ in range(self._depth):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken is None:
                return
            yield taken

    @property
    def matched(self) -> bool:
        """With every publisher that is known of."""
        subscription = self._subscription
        known = self._node.count_publishers(subscription.topic_name)
        return bool(subscription.get_publisher_count() >= known)

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def mismatch(self) -> str | None:
        """A publisher whose QoS keeps its messages from us."""
        for end in self._node.get_publishers_info_by_topic(self._topic):
            verdict, reason = qos_check_compatible(end.qos_profile, self._qos)
            if verdict == QoSCompatibility.ERROR:
                return (
                    f"QoS mismatch with {end.node_name} on {self._topic} ({reason.strip('; ')}); "
                    "set it under `qos` in the profile"
                )
        return None

    def read(self, convert: Callable[[Any], T]) -> Iterator[T]:
        """Drain and convert. A message that cannot be converted is reported and skipped."""
        for message in self.drain():
            try:
                value = convert(message)
            except ValueError as error:
                self._logger.error(
                    f"Skipping a message on {self._topic}: {error}.",
                    throttle_duration_sec=COMPLAIN_EVERY_S,
                )
            else:
                yield value


class CellNode(LifecycleNode):  # type: ignore[misc]
    """Settings and time, as the part that runs in the node sees them."""

    def __init__(self, role: str, stopping: Callable[[], bool]) -> None:
        super().__init__(names.node_name(role))
        self.role, self.stopping = role, stopping
        self.robot = self.choice("robot", "sim", "external", "plant")
        self.simulated = self.robot == "sim"
        """The plant is one of the cell's nodes. Otherwise an external robot's rules apply."""
        self.on_plant = self.robot != "external"
        """The robot is simulated, so no other may be commanded. Once true, it stays so."""
        self.shares_graph = self.setting(
            "share_graph_with_real_robot", False, "Lets a simulation onto a real robot's graph."
        )
        serial = self.setting("serial", "", "The real robot's serial number, in quotes.")
        self.serial: str = "" if self.on_plant else serial.strip()
        self.policy_servers: list[str] = self.setting(
            "policy_servers", "", "NAME=ADDRESS for each served policy, with spaces between."
        ).split()
        self.lockstep = self.choice("clock", "real", "lockstep") == "lockstep"
        self.sim_time = bool(self.get_parameter("use_sim_time").value)
        fixed = ParameterDescriptor(type=ParameterType.PARAMETER_BOOL, read_only=True)
        self.set_descriptor("use_sim_time", fixed)  # Every deadline is on the first clock.
        self.inboxes: list[Inbox] = []
        self.declared: dict[str, tuple[object, Any]] = {}
        """Kept for `PoseInbox`, so that declared poses outlive a change of profile."""
        self.spinner = SingleThreadedExecutor()
        self.spinner.add_node(self)
        self._born_s = time.monotonic()
        self._clock_s = self._ticked_s = -math.inf
        self._rewound_s = 0.0
        self._period_s = 0.02
        self._ticker: Any = None
        if self.sim_time:  # rclpy would take /clock by callback, at whatever rate it comes.
            self._time_source.detach_node()
            self._sim_clock = Inbox(self, Clock, names.SIM_TIME, qos.sensor(1))

    def setting(self, name: str, default: Any, description: str) -> Any:
        if not self.has_parameter(name):
            descriptor = ParameterDescriptor(description=description, read_only=True)
            self.declare_parameter(name, default, descriptor)
        return self.get_parameter(name).value

    def choice(self, name: str, *choices: str) -> str:
        value = str(self.setting(name, choices[0], f"One of: {', '.join(choices)}."))
        if value not in choices:
            raise InputError(f"Parameter {name} is {value!r}. Use one of: {', '.join(choices)}.")
        return value

    def inbox(self, message_type: type, topic: str, profile: QoSProfile) -> Inbox:
        self.inboxes.append(Inbox(self, message_type, topic, profile))
        return self.inboxes[-1]

    def every(self, period_s: float, callback: Callable[[], object]) -> Any:
        """A timer on the steady clock."""
        steady = rclpy.clock.Clock(clock_type=rclpy.clock.ClockType.STEADY_TIME)
        return self.create_timer(period_s, callback, clock=steady)

    @property
    def paused(self) -> bool:
        """While true the part is not ticked, and must take on no work."""
        return False

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._born_s

    @property
    def wall_s(self) -> float:
        return _EPOCH_S + time.monotonic()

    @property
    def now_s(self) -> float:
        if self.sim_time and not self.lockstep:
            for message in self._sim_clock.drain():  # A simulator's reset must not turn time back.
                heard_s = to_seconds(message.clock) + self._rewound_s
                self._rewound_s += max(self._clock_s - heard_s, 0.0)
                self._clock_s = max(self._clock_s, heard_s)
        return max(self._clock_s, 0.0) if self.lockstep or self.sim_time else self.wall_s

    def start_ticking(self, tick: Callable[[float], None]) -> None:
        """In lockstep the plant sets the time, and waits for each tick to be done."""

        def on_timer() -> None:
            now_s = self.now_s
            early_s = self._period_s / _SIM_TIME_POLLS / 2
            if not self.sim_time or now_s - self._ticked_s >= self._period_s - early_s:
                self._ticked_s = now_s
                tick(now_s)

        def on_clock(message: Clock) -> None:
            if to_seconds(message.clock) > self._clock_s:  # The plant repeats it until heard.
                self._clock_s = to_seconds(message.clock)
                tick(self._clock_s)
            done.publish(TickDone(node=self.role, stamp=message.clock))

        if self.lockstep:
            from twinloop.msg import TickDone  # An exported controller has none of our messages.

            done = self.create_publisher(TickDone, names.TICK_DONE, qos.reliable(1))
            self.create_subscription(Clock, names.CLOCK, on_clock, qos.reliable(1))
        else:
            self._ticker = self.every(self._period_s, on_timer)

    def set_period(self, period_s: float) -> None:
        self._period_s = period_s
        if self._ticker:
            polls = _SIM_TIME_POLLS if self.sim_time else 1
            self._ticker.timer_period_ns = round(period_s / polls * 1e9)
