"""Entities' poses, looks for them and sightings of them, to and from messages."""

import numpy as np
from twinloop import msg

from twinloop_io.ros.basic import header, pose_from_msg, pose_to_msg
from twinloop_io.ros.records import from_msg, to_msg
from twinloop_types.entities import Poses, Sighting
from twinloop_types.estimates import Look, Sightings
from twinloop_types.motion import Belief
from twinloop_types.shapes import Solid

MAX_POSES = 256
"""In one message."""


def poses_to_msg(poses: Poses, frame: str = "", now_s: float = 0.0) -> msg.Poses:
    placed = {name: pose_to_msg(pose) for name, pose in poses.items() if pose}
    return msg.Poses(
        header=header(now_s, frame),
        names=[*placed],
        poses=[*placed.values()],
        put_away=[name for name in poses if name not in placed],
    )


def poses_from_msg(message: msg.Poses) -> Poses:
    if len(message.names) != len(message.poses):
        raise ValueError("it needs one pose for each name")
    placed = zip(message.names, map(pose_from_msg, message.poses), strict=True)
    return {**dict.fromkeys(message.put_away), **dict(placed)}


def look_to_msg(look: Look) -> msg.Look:
    hints, believed = map(poses_to_msg, (look.hints, look.believed))
    handled, remembered = map(_seen_to_msg, (look.handled, look.remembered))
    return to_msg(
        look, msg.Look, hints=hints, believed=believed, handled=handled, remembered=remembered
    )


def look_from_msg(message: msg.Look) -> Look:
    hints, believed = map(poses_from_msg, (message.hints, message.believed))
    handled, remembered = map(_seen_from_msg, (message.handled, message.remembered))
    return from_msg(
        message, Look, hints=hints, believed=believed, handled=handled, remembered=remembered
    )


def sightings_to_msg(sightings: Sightings, frame: str) -> msg.Items:
    items = _seen_to_msg(sightings.seen)
    lost = [msg.Parameter(name=name, value=why) for name, why in sightings.lost.items()]
    stamped = header(sightings.stamp_s, frame)
    return to_msg(sightings, msg.Items, header=stamped, items=items, lost=lost)


def sightings_from_msg(message: msg.Items) -> Sightings:
    seen = _seen_from_msg(message.items)
    lost = {each.name: each.value for each in message.lost}
    return from_msg(message, Sightings, seen=seen, lost=lost)


def _seen_to_msg(seen: tuple[Sighting, ...]) -> list[msg.Item]:
    return [to_msg(each, msg.Item, shape=each.name) for each in seen]


def _seen_from_msg(items: list[msg.Item]) -> tuple[Sighting, ...]:
    return tuple(from_msg(each, Sighting, name=each.shape) for each in items)


def belief_to_msg(belief: Belief) -> msg.Belief:
    poses = [pose_to_msg(belief.pose)] if belief.pose else []
    message = msg.Belief(name=belief.name, pose=poses, tumbles=belief.tumbles)
    if belief.solid:
        message.solid, message.size_m = belief.solid.kind, np.array(belief.solid.size_m, float)
    return message


def belief_from_msg(message: msg.Belief) -> Belief:
    if message.solid not in ("", "box", "cylinder"):
        raise ValueError("a solid is a box or a cylinder")
    solid = Solid(kind=message.solid, size_m=np.array(message.size_m)) if message.solid else None
    pose = next(map(pose_from_msg, message.pose), None)
    return Belief(message.name, pose, solid, message.tumbles)
