"""Where two flat, parallel pads would touch a part, for many grasps at once."""

from dataclasses import dataclass

import numpy as np

from skill_executor.grasping.hand import Hand
from skill_executor.grasping.part import PartModel
from twinloop_types.geometry import Array, Mask

_PATCH_M = 0.0003
"""What comes this near to a pad counts as touching it."""
_SETTLING_M = 0.001
PROUD_M = 0.012
"""How far the part may stand out beyond the point at which the first pad is aimed."""


@dataclass(frozen=True, eq=False)
class Pads:
    """A row for each grasp, in its tool's axes and from its fingertips."""

    faced: Mask
    """Each pad meets a surface that faces it."""
    width_m: Array
    middle_m: Array
    """Along x, halfway between the pads."""
    centre_m: Array
    """y and z of the contact."""
    spread_m: Array
    """How far the larger patch of contact extends from its middle."""
    bite_m: Array
    slope: Array
    """The friction that it takes to keep the squeeze from shifting or turning the part."""


def touch_pads(hand: Hand, part: PartModel, frames: Array, tips_m: Array, reach_m: Array) -> Pads:
    """The first pad comes along -x to `tips_m`, and the second from `reach_m` beyond it."""
    count = len(frames)
    x, y, z = (
        frames[:, :, axis] @ part.points_m.T - np.vecdot(frames[:, :, axis], tips_m)[:, None]
        for axis in range(3)
    )
    between = (np.abs(y) < hand.pad_width_m / 2) & (z < 0) & (z > -hand.pad_length_m)
    grasp, point = np.nonzero(between & (x < PROUD_M) & (x > -reach_m[:, None]))
    out_m, places_m = x[grasp, point], np.column_stack([y[grasp, point], z[grasp, point]])
    facing = np.vecdot(part.normals[point], frames[grasp, :, 0])
    inwards = -np.sign(places_m[:, 0]) * np.vecdot(part.normals[point], frames[grasp, :, 1])

    def greatest(values: Array, counted: Mask | slice = slice(None)) -> Array:
        result = np.full((count, *values.shape[1:]), -1.0)
        np.maximum.at(result, grasp[counted], values[counted])
        return result

    sides = []
    for sign in (1, -1):
        pad_m = greatest(sign * out_m)
        below_m = pad_m[grasp] - sign * out_m
        # A pad that bridges a waist slides until both of its edges touch, and is held there.
        edges = (below_m < _SETTLING_M) & (inwards > 0.05)
        bridges = (greatest(places_m[:, 0], edges) > hand.pad_width_m / 4) & (
            greatest(-places_m[:, 0], edges) > hand.pad_width_m / 4
        )
        patch = (below_m < _PATCH_M) | (edges & bridges[grasp])
        low_m, high_m = -greatest(-places_m, patch), greatest(places_m, patch)
        cosines = np.where(bridges[grasp], np.hypot(facing, inwards) * np.sign(facing), facing)
        sides.append((pad_m, low_m, high_m, greatest(sign * cosines, patch)))
    pads_m, lows_m, highs_m, cosines = map(np.array, zip(*sides, strict=True))
    width_m = np.maximum(pads_m.sum(axis=0), 1e-6)
    offset_m = np.linalg.norm(np.maximum(lows_m.max(axis=0) - highs_m.min(axis=0), 0), axis=1)
    cosine = cosines.min(axis=0).clip(0.01, 1)
    return Pads(
        faced=cosine > 0.3,
        width_m=width_m,
        middle_m=(pads_m[0] - pads_m[1]) / 2,
        centre_m=(lows_m + highs_m).mean(axis=0) / 2,
        spread_m=np.linalg.norm(highs_m - lows_m, axis=2).max(axis=0) / 2,
        bite_m=-lows_m[..., 1].max(axis=0),
        slope=np.maximum(np.tan(np.arccos(cosine)), offset_m / width_m),
    )
