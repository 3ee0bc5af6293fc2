"""Layouts and items, to and from messages."""

import numpy as np
from twinloop import msg

from twinloop_io.ros.basic import (
    header,
    points_from_msg,
    points_to_msg,
    pose_from_msg,
    pose_to_msg,
    to_seconds,
)
from twinloop_types.estimates import ItemsEstimate
from twinloop_types.layout import Item, Layout, Shape


def layout_to_msg(layout: Layout, frame: str, now_s: float) -> msg.Layout:
    return msg.Layout(
        header=header(now_s, frame),
        clips=[pose_to_msg(clip) for clip in layout.clips],
        anchor=[] if layout.anchor_m is None else points_to_msg(layout.anchor_m[None]),
    )


def layout_from_msg(message: msg.Layout) -> Layout:
    anchors_m = points_from_msg(message.anchor)
    if not np.isfinite(anchors_m).all():
        raise ValueError("the anchor needs a finite position")
    return Layout(tuple(map(pose_from_msg, message.clips)), next(iter(anchors_m), None))


def item_to_msg(item: Item) -> msg.Item:
    return msg.Item(
        shape=item.shape.value, pose=pose_to_msg(item.pose), size_m=np.array(item.size_m)
    )


def item_from_msg(message: msg.Item) -> Item:
    return Item(Shape(message.shape), pose_from_msg(message.pose), np.array(message.size_m))


def items_to_msg(estimate: ItemsEstimate, frame: str) -> msg.Items:
    return msg.Items(
        header=header(estimate.stamp_s, frame),
        items=[item_to_msg(item) for item in estimate.items],
        registered=estimate.registered,
    )


def items_from_msg(message: msg.Items) -> ItemsEstimate:
    items = tuple(map(item_from_msg, message.items))
    return ItemsEstimate(to_seconds(message.header.stamp), items, message.registered)
