"""Declares entities' poses to a running cell, and stays until every node has heard."""

import re

import numpy as np
from rclpy.duration import Duration
from twinloop import msg

from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import to_seconds
from twinloop_io.ros.entities import MAX_POSES, poses_to_msg
from twinloop_runtime.ros.client import CELL_S, CellClient
from twinloop_types.entities import Poses
from twinloop_types.errors import CellError, InputError
from twinloop_types.motion import TwinMode

FARTHEST_M = 10.0
_LISTENERS = ("twin", "perception", "executor", "qualification")
_READ_WITHIN_S = 0.3
"""A node reads in its next tick. What it has not read is dropped when its sender goes."""


def declare(cell: CellClient, poses: Poses) -> None:
    _check(poses)
    node = cell.node
    cell.twin_state()
    cell.insist_on_one_cell()
    publisher = node.create_publisher(msg.Poses, names.POSES, qos.LATCHED)

    def all_listen() -> bool:
        ends = node.get_subscriptions_info_by_topic(node.resolve_topic_name(names.POSES))
        ours = [end for end in ends if end.node_name in map(names.node_name, _LISTENERS)]
        return min(len(ours), publisher.get_subscription_count()) >= len(_LISTENERS)

    def now_s() -> float:
        return to_seconds(states[-1].header.stamp)

    try:
        with cell.twin_states() as states:
            cell.until(
                lambda: bool(states) and all_listen(), CELL_S, "each node to listen for poses"
            )
            if states[-1].mode in (TwinMode.MOVING, TwinMode.BRAKING):
                raise CellError("Not declared: the arm is moving. Wait for it, or stop it.")
            publisher.publish(poses_to_msg(poses, states[-1].header.frame_id, sent_s := now_s()))
            if not publisher.wait_for_all_acked(Duration(seconds=CELL_S)):
                raise CellError(
                    f"Waited {CELL_S:g} s for each node to take the poses. Declare again."
                )
            cell.until(
                lambda: now_s() > sent_s + _READ_WITHIN_S, CELL_S, "the cell's clock to go on"
            )
    finally:
        node.destroy_publisher(publisher)


def _check(poses: Poses) -> None:
    if not 0 < len(poses) <= MAX_POSES:
        raise InputError(f"That is {len(poses)} poses. Declare 1 to {MAX_POSES} at once.")
    for name, pose in poses.items():
        if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
            raise InputError(f"{name!r:.60} is not an entity's name. Use letters, digits and _.")
        if pose and not (np.abs(pose.position_m) < FARTHEST_M).all():
            raise InputError(
                f"{name} is at {pose.position_m.tolist()}, which is not within {FARTHEST_M:g} m. "
                "Give metres."
            )
