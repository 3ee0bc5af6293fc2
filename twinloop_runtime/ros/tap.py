"""One of `doctor`'s subscriptions, which notes each message as a plain value."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState, PointCloud2
from std_msgs.msg import Bool, Float64
from twinloop.msg import Taxels

from hardware_profiles.ros.qos import qos_for
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE
from twinloop_io.camera_info import decode_info
from twinloop_io.ros import qos, signals
from twinloop_io.ros.basic import to_seconds
from twinloop_io.ros.node import Inbox
from twinloop_runtime.doctor import links
from twinloop_runtime.doctor.links import Link
from twinloop_runtime.doctor.snapshot import (
    Content,
    Endpoint,
    Force,
    ImageFormat,
    Message,
    Packed,
    TaxelGrid,
)

_QUEUE, _IMAGE_QUEUE = 2000, 16
"""Deep, so that a pause of this process does not look like a pause of the driver."""


def _force(message: WrenchStamped) -> Force:
    force, torque = message.wrench.force, message.wrench.torque
    values = [(each.x, each.y, each.z) for each in (force, torque)]
    return Force(bool(np.isfinite(values).all()), values[0], blank=not np.any(values))


def _taxels(grid: Taxels) -> TaxelGrid:
    finite = bool(np.isfinite(grid.force_n).all())
    return TaxelGrid(grid.rows, grid.columns, len(grid.force_n), finite)


def _reader(profile: Profile, link: Link) -> tuple[type, Callable[[Any], Content]]:
    rectified = bool(link.camera) and profile.cameras[link.camera].rectified
    readers: dict[str, tuple[type, Callable[[Any], Content]]] = {
        links.JOINT_STATE: (JointState, signals.joints_from_msg),
        IMAGE: (Image, lambda image: ImageFormat(image.encoding, image.width, image.height)),
        COMPRESSED_IMAGE: (CompressedImage, lambda _: Packed()),
        CLOUD: (PointCloud2, lambda _: Packed()),
        CAMERA_INFO: (CameraInfo, partial(decode_info, rectified=rectified)),
        links.WRENCH: (WrenchStamped, _force),
        links.TAXELS: (Taxels, _taxels),
        links.FLOAT: (Float64, lambda number: float(number.data)),
        links.FLAG: (Bool, lambda flag: bool(flag.data)),
    }
    return readers[link.type]


def own_qos(profile: Profile, link: Link) -> QoSProfile:
    heard = qos.LATCHED if link.type == links.FLAG else qos.sensor(1)
    return qos_for(profile, link.name, heard if link.role == "listen" else qos.reliable(1))


class Tap:
    """A subscription that is polled, which also yields the middleware's times and sender."""

    def __init__(self, node: Node, profile: Profile, link: Link, offered: list[Endpoint]) -> None:
        # twinloop's own QoS, lowered to what is offered, so that a clash hides no other finding.
        own, heavy = own_qos(profile, link), link.type in (IMAGE, COMPRESSED_IMAGE, CLOUD)
        lossy = any(end.reliability != "reliable" for end in offered)
        fleeting = any(end.durability != "transient_local" for end in offered)
        quality = QoSProfile(
            depth=_IMAGE_QUEUE if heavy else _QUEUE,
            reliability=ReliabilityPolicy.BEST_EFFORT if lossy else own.reliability,
            durability=DurabilityPolicy.VOLATILE if fleeting else own.durability,
        )
        message_type, self._read = _reader(profile, link)
        self._inbox = Inbox(node, message_type, link.topic, quality)
        self.messages: list[Message] = []

    def drain(self) -> list[Any]:
        """Notes what has arrived, and returns it."""
        taken = list(self._inbox.drain_with_info())
        for message, info in taken:
            header = getattr(message, "header", None)
            self.messages.append(
                Message(
                    self._read(message),
                    arrived_s=info["received_timestamp"] * 1e-9 or time.time(),
                    sent_s=info["source_timestamp"] * 1e-9,
                    stamp_s=to_seconds(header.stamp) if header else 0.0,
                    frame=header.frame_id if header else "",
                    sender=str(info.get("publisher_gid") or ""),
                    sequence=info.get("publication_sequence_number") or 0,
                )
            )
        return [message for message, _ in taken]
