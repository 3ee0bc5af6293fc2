"""Where a demonstration passes the rope's tip through the bore."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_learning.demonstrations.demonstration import Demonstration, Glimpse
from twinloop_learning.demonstrations.phases import Boundary, holds
from twinloop_tasks.common.equipment import EYELET, Eyelet
from twinloop_types import polyline
from twinloop_types.geometry import Array, Pose

INSERT = "insert"
"""The kind of phase."""
_BEFORE_BORE_M = 0.04


def insertion_in(demo: Demonstration, profile: Profile, hold: range) -> list[Boundary]:
    if not (near := _before_bore(demo, hold, profile)):
        return []
    first = next((each for each in near if demo.track.resting[each.row]), near[0])
    return [(first.row, INSERT, "its tip is before the bore")]


def last_insertion(demo: Demonstration, profile: Profile) -> tuple[Pose, list[range]]:
    """Any before it was undone."""
    eyelet = demo.fixture(EYELET)
    for hold in reversed(holds(demo)):
        if near := _before_bore(demo, hold, profile):
            beyond_m = eyelet.inverse().apply(demo.track.positions_m[near[0].row : hold.stop])[:, 0]
            return eyelet, [range(near[0].row, near[0].row + int(beyond_m.argmax()) + 1)]
    return eyelet, []


def through_m(rope_m: Array, eyelet: Pose, radius_m: float) -> float | None:
    """How much of a rope, tip first, has come out of the bore; None if it is not in it."""
    local_m, arcs_m = eyelet.inverse().apply(rope_m), polyline.arc_lengths_m(rope_m)
    for at in np.flatnonzero((local_m[:-1, 0] > 0) & (local_m[1:, 0] <= 0)):
        beyond_m, behind_m = local_m[at : at + 2]
        share = beyond_m[0] / (beyond_m[0] - behind_m[0])
        if math.hypot(*(beyond_m + share * (behind_m - beyond_m))) < radius_m:
            return float(arcs_m[at] + share * (arcs_m[at + 1] - arcs_m[at]))
    return None


def _before_bore(demo: Demonstration, hold: range, profile: Profile) -> list[Glimpse]:
    """Those with the held tip just before the bore, if this hold goes on to pass it through."""
    if not (eyelet := demo.fixtures.get(EYELET)):
        return []
    near, eyelet_from_cell = [], eyelet.inverse()
    for glimpse in demo.glimpses_in(hold):
        rope_m = demo.from_held_tip_m(glimpse)
        tip_m = eyelet_from_cell.apply(rope_m[0])
        if -_BEFORE_BORE_M < tip_m[0] <= 0 and math.hypot(*tip_m[1:]) < _BEFORE_BORE_M:
            near.append(glimpse)
        elif near and through_m(rope_m, eyelet, Eyelet.of(profile.cell).bore_m[1] / 2):
            # A hand beyond the ring is pulling what was already through.
            behind = eyelet_from_cell.apply(demo.track.positions_m[glimpse.row])[0] < 0
            return near if behind else []
    return []
