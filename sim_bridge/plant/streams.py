"""Each concern of a scene has its own random stream.

Reported figures rest on these draws. A new hidden value belongs in a new stream, where it leaves
the existing scenes as they are.
"""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    ROPE = 1
    FIXTURE = 2
    CURVE = 3
    HARDWARE = 4
    IMAGES = 5
    WRIST = 6
    TOUCH = 7
    FAULT = 8
    TASK = 9
    GOAL = 10
    ACTUATORS = 11
    CALIBRATED_ROPE = 12
    CONTACT = 13
    DAMPING = 14
    BOARD = 19
    WRIST_DRIFT = 20
    TOUCH_DRIFT = 21
    WRIST_LINK = 22
    TOUCH_LINK = 23
    GEL = 24
    ENTITIES = 25
    CELL = 26
    PADS = 27
    ERRORS = 28
    LIGHT = 40
    TABLE_PRINT = 41
    CLUTTER = 42
    HEAP = 40


def random_stream(seed: int, stream: Stream) -> np.random.Generator:
    return np.random.default_rng([seed, stream])
