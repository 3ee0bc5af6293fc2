"""A recorded goal's target, and how far from it the thing is that should end there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.criteria import PLACED_M, PUSHED_M, REACHED_M
from qualification.reports.trial_bag import TrialBag
from sim_bridge.world.outlines import listed
from twinloop_types.geometry import Array


def aim(bag: TrialBag, profile: Profile, times_s: Array) -> dict[str, Any]:
    """Only the plant's judge has a known tolerance, and only its truth tells cubes apart."""
    goals = bag.events("goal", "given")
    given = goals[-1][1]["parameters"] if goals else {}
    if (target_m := _target_m(given, profile)) is None:
        return {"target": None, "aim": None}
    true = bag.events("items", "plant/events")
    changes = true or bag.events("items")
    most = max((len(event["items"]) for _, event in changes), default=0)
    if most:
        what, within_m = ("the struck cube", PUSHED_M) if most > 1 else ("the object", PLACED_M)
        what, within_m = (what, within_m) if true else ("the nearest object, as last seen,", 0)
        kept = slice(-1 if true else 0, None)
        each_m = [_nearest_m(event["items"][kept], target_m) for _, event in changes]
        places = np.searchsorted([time_s for time_s, _ in changes], times_s + 1e-6)
        off_m = np.array([np.nan, *each_m])[places]
    elif true and "target_z_m" in given:
        what, within_m = "the rope's nearer end", REACHED_M
        off_m = np.array([_nearer_end_m(bag.points_m("plant/rope", t), target_m) for t in times_s])
    else:
        what, within_m, off_m = "", 0, np.full(len(times_s), np.nan)
    off_mm = listed(1e3 * off_m, 1)
    told = {"what": what, "within_mm": round(1e3 * within_m, 1), "off_mm": off_mm}
    return {"target": listed(target_m), "aim": told}


def _nearest_m(items: Sequence[dict[str, Any]], target_m: Array) -> float:
    places_m = np.array([each["pose"][:2] for each in items], float).reshape(-1, 2)
    return float(np.fmin.reduce(np.linalg.norm(places_m - target_m[:2], axis=1), initial=np.nan))


def _nearer_end_m(rope_m: Array, target_m: Array) -> float:
    return np.linalg.norm(rope_m[[0, -1]] - target_m, axis=1).min() if len(rope_m) else np.nan


def _target_m(given: dict[str, Any], profile: Profile) -> Array | None:
    try:
        height_m = given.get("target_z_m", profile.cell.table_height_m)
        target_m = np.array([given["target_x_m"], given["target_y_m"], height_m], float)
    except (KeyError, ValueError):  # A pack of one's own may mean something else by them.
        return None
    return target_m if np.isfinite(target_m).all() else None
