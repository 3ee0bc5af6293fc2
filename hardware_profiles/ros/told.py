"""Hears where entities are declared to be, and which ones a pack has brought."""

from collections.abc import Callable
from typing import Any, NamedTuple

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String
from twinloop import msg

from hardware_profiles.schema import Cell, Profile
from twinloop_io.entities import entities_from_json
from twinloop_io.plug_ins import shipped
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import pose_from_msg, to_seconds
from twinloop_io.ros.entities import poses_from_msg
from twinloop_io.ros.node import CellNode, Inbox
from twinloop_types.entities import Poses, Told

_LATCHED = QoSProfile(depth=16, durability=qos.LATCHED.durability)
"""Deep, since each message may name other entities."""


class Announcement(NamedTuple):
    """A topic on which poses are declared. Its messages have a header."""

    topic: str
    message_type: type
    read: Callable[[Any, Cell], Poses]
    """Raises ValueError for what the cell cannot have."""


def _datum(message: PoseStamped, cell: Cell) -> Poses:
    return {cell.datum: pose_from_msg(message.pose)} if cell.datum else {}


def _announcements(bystander: bool) -> list[Announcement]:
    topics = [names.POSES, names.DECLARED] if bystander else [names.POSES]
    return [
        *(Announcement(each, msg.Poses, lambda heard, _: poses_from_msg(heard)) for each in topics),
        Announcement(names.FIXTURE, PoseStamped, _datum),
        *(each.load() for each in shipped("announcements").values()),
    ]


class PoseInbox:
    """It begins with what its node has heard before, as whoever declared that may be gone.

    A simulated cell begins afresh, since its plant does.
    """

    def __init__(self, node: Node, profile: Profile, *, bystander: bool = False) -> None:
        """A `bystander` may come late, so it also hears the cell repeat what was declared."""
        self._profile = profile
        keeps = isinstance(node, CellNode) and not (node.simulated or bystander)
        self._kept = node.declared if keeps else {}
        self._earlier = {
            name: pose for name, (basis, pose) in self._kept.items() if basis == self._basis(name)
        }
        self._inboxes = {
            each: Inbox(node, each.message_type, each.topic, _LATCHED)
            for each in _announcements(bystander)
        }

    def take(self) -> Poses:
        """What has been declared since the last time. Of two poses, the later stamp wins."""
        heard = [
            each
            for announcement, inbox in self._inboxes.items()
            for each in inbox.read(self._stamped(announcement.read))
        ]
        heard.sort(key=lambda each: each[0])
        taken = self._earlier | {name: pose for _, poses in heard for name, pose in poses.items()}
        self._kept |= {name: (self._basis(name), pose) for name, pose in taken.items()}
        self._earlier = {}
        return taken

    def close(self) -> None:
        for inbox in self._inboxes.values():
            inbox.close()

    def _basis(self, name: str) -> object:
        """What a pose was measured against. A profile that changes any of it has the last word."""
        cell = self._profile.cell
        place = self._profile.frame, cell.base_pose, cell.table_height_m
        return place, cell.equipment, cell.maybe_anchor, cell.entities.get(name)

    def _stamped(self, read: Callable[[Any, Cell], Poses]) -> Callable[[Any], tuple[float, Poses]]:
        def stamped(message: Any) -> tuple[float, Poses]:
            if message.header.frame_id != self._profile.frame:
                raise ValueError(f"its frame_id must be {self._profile.frame}")
            return to_seconds(message.header.stamp), read(message, self._profile.cell)

        return stamped


class ToldInbox:
    """Keeps `told` up to date, with the scene of the latest goal or trial too."""

    def __init__(
        self, node: Node, profile: Profile, told: Told, *, bystander: bool = False
    ) -> None:
        self.told, self._poses = told, PoseInbox(node, profile, bystander=bystander)
        self._scenes = Inbox(node, String, names.SCENE, qos.LATCHED)

    def poll(self) -> bool:
        """Whether anything has been heard."""
        scene = next(self._scenes.read(lambda message: entities_from_json(message.data)), None)
        if scene is not None:
            self.told.load(scene)
        if poses := self._poses.take():
            self.told.tell(poses)
        return bool(poses) or scene is not None

    def close(self) -> None:
        self._poses.close()
        self._scenes.close()
