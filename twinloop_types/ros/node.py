"""The shell around each node's logic: one thread, one tick a period, inputs polled in the tick."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import rclpy.clock
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from twinloop.msg import TickDone

from twinloop_types.errors import InputError
from twinloop_types.ros import names, qos
from twinloop_types.ros.basic import to_seconds

COMPLAIN_EVERY_S = 5.0
_WIND_DOWN_S = 2.0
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
        self._depth, self._topic, self._logger = profile.depth, topic, node.get_logger()
        self._subscription = node.create_subscription(
            message_type, topic, lambda _: None, profile, callback_group=_NeverCalledBack()
        )

    def drain(self) -> Iterator[Any]:
        """Oldest first, and at most one queue's worth, however fast the sender is."""
        subscription = self._subscription
        for _ in range(self._depth):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken is None:
                return
            yield taken[0]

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


class CellNode(Node):  # type: ignore[misc]
    def __init__(self, role: str) -> None:
        super().__init__(names.node_name(role))
        self.role = role
        self.profile_name: str = self.setting("profile", "ur5e_2f85", "A shipped name or a file.")
        self.simulated = self._choice("robot", "sim", "external") == "sim"
        self.lockstep = self._choice("clock", "real", "lockstep") == "lockstep"
        self.stopping: Callable[[], bool] = lambda: False
        self.spinner = SingleThreadedExecutor()
        self.spinner.add_node(self)
        self._lockstep_s = -math.inf

    def setting(self, name: str, default: Any, description: str) -> Any:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        return self.declare_parameter(name, default, descriptor).value

    def inbox(self, message_type: type, topic: str, profile: QoSProfile) -> Inbox:
        return Inbox(self, message_type, topic, profile)

    @property
    def now_s(self) -> float:
        return max(self._lockstep_s, 0.0) if self.lockstep else _EPOCH_S + time.monotonic()

    def tick_every(self, period_s: float, tick: Callable[[float], None]) -> None:
        """In lockstep the plant sets the time, and waits for each tick to be done."""
        if not self.lockstep:
            steady = rclpy.clock.Clock(clock_type=rclpy.clock.ClockType.STEADY_TIME)
            self.create_timer(period_s, lambda: tick(self.now_s), clock=steady)
            return
        done = self.create_publisher(TickDone, names.TICK_DONE, qos.reliable(1))

        def on_clock(message: Clock) -> None:
            if to_seconds(message.clock) > self._lockstep_s:  # The plant repeats it until heard.
                self._lockstep_s = to_seconds(message.clock)
                tick(self._lockstep_s)
            done.publish(TickDone(node=self.role, stamp=message.clock))

        self.create_subscription(Clock, names.CLOCK, on_clock, qos.reliable(1))

    def run(self) -> None:
        while not self.stopping():
            self.spinner.spin_once(timeout_sec=0.1)
        deadline_s = time.monotonic() + _WIND_DOWN_S
        while not self.wind_down() and time.monotonic() < deadline_s:
            self.spinner.spin_once(timeout_sec=0.02)

    def wind_down(self) -> bool:
        """Called over and over once the node is told to stop. True when it may exit."""
        return True

    def _choice(self, name: str, *choices: str) -> str:
        value = str(self.setting(name, choices[0], f"One of: {', '.join(choices)}."))
        if value not in choices:
            raise InputError(f"Parameter {name} is {value!r}. Use one of: {', '.join(choices)}.")
        return value
