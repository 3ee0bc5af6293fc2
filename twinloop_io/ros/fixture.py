"""Hears where the fixtures are declared to be, when that is not where the profile puts them."""

from collections.abc import Callable

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from twinloop import msg

from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import pose_from_msg
from twinloop_io.ros.layout import layout_from_msg
from twinloop_io.ros.node import Inbox
from twinloop_types.geometry import Pose
from twinloop_types.layout import Layout


class FixtureInbox:
    def __init__(self, node: Node, base_frame: str) -> None:
        self._inbox = Inbox(node, PoseStamped, names.FIXTURE, qos.LATCHED)
        self._frame = base_frame

    def take(self) -> Pose | None:
        return next(self._inbox.read(self._pose), None)

    def close(self) -> None:
        self._inbox.close()

    def _pose(self, message: PoseStamped) -> Pose:
        if message.header.frame_id != self._frame:
            raise ValueError(f"its frame_id must be {self._frame}")
        return pose_from_msg(message.pose)


class LayoutInbox:
    def __init__(self, node: Node, base_frame: str, check: Callable[[Layout], None]) -> None:
        """`check` raises ValueError for a layout that the cell cannot have."""
        self._inbox = Inbox(node, msg.Layout, names.LAYOUT, qos.LATCHED)
        self._frame, self._check = base_frame, check

    def take(self) -> Layout | None:
        return next(self._inbox.read(self._layout), None)

    def close(self) -> None:
        self._inbox.close()

    def _layout(self, message: msg.Layout) -> Layout:
        if message.header.frame_id != self._frame:
            raise ValueError(f"its frame_id must be {self._frame}")
        layout = layout_from_msg(message)
        self._check(layout)
        return layout
