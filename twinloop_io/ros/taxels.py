"""The fingertips' message, to and from its plain value."""

import array
import math

import numpy as np
from twinloop.msg import Taxels

from twinloop_io.ros.basic import header, to_seconds
from twinloop_types.signals import Touch


def touch_to_msg(touch: Touch, now_s: float, frame: str) -> Taxels:
    _, rows, columns, _ = touch.force_n.shape
    force_n = array.array("f", touch.force_n.astype(np.float32).tobytes())
    return Taxels(header=header(now_s, frame), rows=rows, columns=columns, force_n=force_n)


def touch_from_msg(message: Taxels) -> Touch:
    """Raises ValueError if the forces do not fill the grid."""
    shape = (2, message.rows, message.columns, 3)
    if len(message.force_n) != math.prod(shape):
        raise ValueError(f"force_n has {len(message.force_n)} values for a grid of {shape}")
    return Touch(np.array(message.force_n, float).reshape(shape), to_seconds(message.header.stamp))
