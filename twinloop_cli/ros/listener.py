"""Takes a snapshot of the graph and of the traffic on a profile's topics. It only listens."""

import importlib
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Float64
from twinloop.msg import Taxels

from twinloop_cli.doctor import links
from twinloop_cli.doctor.links import Link
from twinloop_cli.doctor.snapshot import (
    Calibration,
    Content,
    Endpoint,
    Force,
    ImageFormat,
    Message,
    Snapshot,
    TaxelGrid,
)
from twinloop_cli.doctor.wiring import connected
from twinloop_cli.ros.command_node import command_node
from twinloop_types.images import Intrinsics
from twinloop_types.ros import images, signals
from twinloop_types.ros.basic import to_seconds

DISCOVERY_S = 5.0
_POLL_S = 0.01
_SURVEY_S = 0.25
_QUEUE, _IMAGE_QUEUE = 2000, 16
"""Deep, so that a pause of this process does not look like a pause of the driver."""
_CAMERA_KEYS = ("camera.color_topic", "camera.depth_topic", "camera.info_topic")


def _calibration(info: CameraInfo) -> Calibration:
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    intrinsics = Intrinsics(info.width, info.height, fx, fy, cx, cy)
    return Calibration(intrinsics, info.distortion_model, tuple(info.d))


def _force(message: WrenchStamped) -> Force:
    wrench = signals.wrench_from_msg(message)
    return Force(all(map(math.isfinite, (*wrench.force_n, *wrench.torque_nm))))


_READERS: dict[str, tuple[type, Callable[[Any], Content]]] = {
    links.JOINT_STATE: (JointState, signals.joints_from_msg),
    links.IMAGE: (Image, lambda image: ImageFormat(image.encoding, image.width, image.height)),
    links.CAMERA_INFO: (CameraInfo, _calibration),
    links.WRENCH: (WrenchStamped, _force),
    links.TAXELS: (Taxels, lambda grid: TaxelGrid(grid.rows, grid.columns, len(grid.force_n))),
    links.FLOAT: (Float64, lambda number: float(number.data)),
    links.FLAG: (Bool, lambda flag: bool(flag.data)),
}


class _Tap:
    """A subscription that is polled, which also yields the middleware's times and sender."""

    def __init__(self, node: Node, link: Link, publishers: list[Endpoint]) -> None:
        # twinloop's own QoS, lowered to what is offered, so that a clash hides no other finding.
        reliable = {link.reliability, *(end.reliability for end in publishers)} == {"reliable"}
        latched = {link.durability, *(end.durability for end in publishers)} == {"transient_local"}
        self._depth = _IMAGE_QUEUE if link.type == links.IMAGE else _QUEUE
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        message_type, self._read = _READERS[link.type]
        self._subscription = node.create_subscription(message_type, link.topic, lambda _: None, qos)
        self.messages: list[Message] = []
        self.last: Any = None

    def drain(self) -> None:
        subscription = self._subscription
        for _ in range(self._depth):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken is None:
                return
            self.last, info = taken
            header = getattr(self.last, "header", None)
            self.messages.append(
                Message(
                    self._read(self.last),
                    arrived_s=info["received_timestamp"] * 1e-9 or time.time(),
                    sent_s=info["source_timestamp"] * 1e-9,
                    stamp_s=to_seconds(header.stamp) if header else 0.0,
                    frame=header.frame_id if header else "",
                    sender=str(info.get("publisher_gid") or ""),
                    sequence=info.get("publication_sequence_number") or 0,
                )
            )


def listen(
    wanted: dict[str, Link], namespace: str, listen_s: float, discovery_s: float = DISCOVERY_S
) -> Snapshot:
    """Waits at most `discovery_s` for every link to show, then listens for `listen_s`."""
    with command_node("doctor") as node:
        snapshot = Snapshot(namespace, node.context.get_domain_id())
        taps = _record(node, wanted, snapshot, listen_s, discovery_s)
    snapshot.messages = {topic: tap.messages for topic, tap in taps.items()}
    snapshot.importable_actions = {
        link.type for link in wanted.values() if link.role == "action" and _importable(link.type)
    }
    camera = [wanted[key] for key in _CAMERA_KEYS if key in wanted]
    if camera and all(connected(link, snapshot) and taps[link.topic].last for link in camera):
        try:
            color, depth, info = (taps[link.topic].last for link in camera)
            snapshot.depth_mm = images.frame_from_msgs(color, depth, info).depth_mm
        except ValueError as error:
            snapshot.frame_problem = str(error)
    return snapshot


def _record(
    node: Node, wanted: dict[str, Link], snapshot: Snapshot, listen_s: float, discovery_s: float
) -> dict[str, _Tap]:
    taps: dict[str, _Tap] = {}
    survey_s = time.monotonic()
    deadline_s = survey_s + discovery_s + listen_s
    while True:
        now_s, snapshot.ended_s = time.monotonic(), time.time()
        for tap in taps.values():
            tap.drain()
        if now_s > deadline_s:
            return taps
        if now_s >= survey_s:
            _survey(node, snapshot)
            complete = True
            for link in wanted.values():
                ends = connected(link, snapshot)
                if ends and link.role == "listen" and link.topic not in taps:
                    taps[link.topic] = _Tap(node, link, ends)
                complete &= bool(ends and (link.role != "listen" or taps[link.topic].messages))
            if complete:
                deadline_s = min(deadline_s, now_s + listen_s)
            survey_s = time.monotonic() + _SURVEY_S
        time.sleep(_POLL_S)


def _survey(node: Node, snapshot: Snapshot) -> None:
    """A topic keeps its last ends, so that a driver that dies shows as a stream that stopped."""
    for topic, _ in node.get_topic_names_and_types():
        for found, ask in (
            (snapshot.publishers, node.get_publishers_info_by_topic),
            (snapshot.subscribers, node.get_subscriptions_info_by_topic),
        ):
            if ends := ask(topic):
                found[topic] = [
                    Endpoint(
                        end.node_name,
                        end.topic_type,
                        end.qos_profile.reliability.name.lower(),
                        end.qos_profile.durability.name.lower(),
                    )
                    for end in ends
                ]


def _importable(action_type: str) -> bool:
    package, _, name = action_type.split("/")
    with suppress(ImportError):
        return hasattr(importlib.import_module(f"{package}.action"), name)
    return False
