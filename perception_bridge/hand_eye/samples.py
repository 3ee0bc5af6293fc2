"""A table of hand-eye samples: an image and the joints' positions in each row."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinloop_io.tables import Row, heading_key, read_table
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_SAMPLES = 200
IMAGE = "image"
_RANGE_MARGIN_RAD = 0.05


@dataclass(frozen=True, eq=False)
class Sample:
    line: int
    name: str
    image: Path
    positions_rad: Array


def read_samples(path: Path, ranges_rad: Mapping[str, tuple[float, float]]) -> list[Sample]:
    """`ranges_rad` has each joint, in the order that is wanted. Other columns are ignored."""
    rows = read_table(path, [IMAGE, *ranges_rad], key=_key)
    if len(rows) > MAX_SAMPLES:
        raise InputError(f"{path}: {len(rows)} samples. Give at most {MAX_SAMPLES}.")
    samples: dict[Path, Sample] = {}
    for row in rows:
        name = row.text(IMAGE)
        image = path.parent / name.replace("\\", "/")
        if image in samples:
            raise InputError(
                f"{row.place}: {name} is also on line {samples[image].line}. Keep one."
            )
        positions_rad = [_position(row, *joint) for joint in ranges_rad.items()]
        samples[image] = Sample(row.line, name, image, np.array(positions_rad))
    return list(samples.values())


def _key(heading: str) -> str:
    """Without a unit in radians."""
    return heading_key(re.sub(r"[\W_]rad(ians)?\W*$", "", heading.casefold()))


def _position(row: Row, joint: str, range_rad: tuple[float, float]) -> float:
    value = row.number(joint, thousands=False)
    low, high = range_rad[0] - _RANGE_MARGIN_RAD, range_rad[1] + _RANGE_MARGIN_RAD
    if not low <= value <= high:
        remedy = (
            "That looks like degrees; give radians"
            if low <= math.radians(value) <= high
            else "Correct it"
        )
        raise row.refusal(
            joint, f"Its range is {range_rad[0]:.4g} to {range_rad[1]:.4g} rad. {remedy}"
        )
    return value
