"""Whether a hand can come to a grasp, and close, without meeting anything."""

from dataclasses import dataclass, field

import numpy as np

from skill_executor.grasping.hand import Hand
from twinloop_types.geometry import Array, Mask, Pose

_MARGIN_M = 0.002
_OVER_FLOOR_M = 0.0008
_CHUNK = 32


@dataclass(frozen=True, eq=False)
class Surroundings:
    floors: Array
    """Planes to stay above: rows of an upward normal and an offset."""
    points_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """On the surfaces of other things."""

    def seen_from(self, pose: Pose) -> "Surroundings":
        """In the frame of something that stands at `pose`."""
        ups, offsets_m = self.floors[:, :3], self.floors[:, 3]
        floors = np.column_stack([ups @ pose.rotation, offsets_m + ups @ pose.position_m])
        return Surroundings(floors, pose.inverse().apply(self.points_m))


def hand_is_clear(
    hand: Hand,
    frames: Array,
    tools_m: Array,
    widths_m: Array,
    openings_m: Array,
    around: Surroundings,
    part_m: Array | None = None,
) -> Mask:
    """For each grasp: it comes along its z, open, and then closes to the part's width."""
    clear = np.ones(len(frames), bool)
    for gaps_m in (openings_m, widths_m):
        tips_m = tools_m + np.einsum("nij,nj->ni", frames, hand.tip_m(gaps_m))
        slices_m = hand.slices_m(gaps_m)
        for floor in around.floors:
            up = (floor[:3] @ frames)[:, None]
            lowest_m = up[..., 2] * slices_m[..., 3]
            lowest_m -= np.vecdot(np.abs(up[..., :2]), slices_m[..., 1:3])
            clear &= tips_m @ floor[:3] + floor[3] + lowest_m.min(axis=1) > _OVER_FLOOR_M
        _rule_out(clear, frames, tips_m, slices_m, around.points_m, _MARGIN_M)
        if part_m is not None:  # Closed, the pads touch it, and so may the fingers behind them.
            inward_m = _MARGIN_M if gaps_m is openings_m else -_MARGIN_M
            _rule_out(clear, frames, tips_m, slices_m, part_m[:: len(part_m) // 1500], inward_m)
    return clear


def _rule_out(
    clear: Mask, frames: Array, tips_m: Array, slices_m: Array, points_m: Array, inward_m: float
) -> None:
    """Each slice sweeps everything behind it as the hand comes in."""
    left = np.flatnonzero(clear)
    for some in np.array_split(left, len(left) // _CHUNK + 1):
        x, y, z = (
            frames[some, :, axis] @ points_m.T
            - np.vecdot(frames[some, :, axis], tips_m[some])[:, None]
            for axis in range(3)
        )
        row, point = np.nonzero((z < _MARGIN_M) & (np.abs(y) < slices_m[..., 2].max(initial=0)))
        x, y, z = (each[row, point, None] for each in (np.abs(x), np.abs(y), z))
        inner_m, outer_m, half_m, front_m = np.moveaxis(slices_m[some[row]], 2, 0)
        across = ((x > inner_m - inward_m) | (inner_m == 0)) & (x < outer_m + _MARGIN_M)
        hits = across & (y < half_m + _MARGIN_M) & (z < front_m + _MARGIN_M)
        clear[some[row[hits.any(axis=1)]]] = False
