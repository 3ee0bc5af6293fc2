"""A recorded goal's target, and how far from it the thing is that should end there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.reports.trial_bag import TrialBag
from sim_bridge.world.outlines import listed
from twinloop_types.entities import ROPE
from twinloop_types.geometry import Array


def aim(bag: TrialBag, profile: Profile, times_s: Array) -> dict[str, Any]:
    """Only a trial that the plant judged has recorded what is measured, and to what tolerance."""
    aims, goals = bag.events("aim", "task"), bag.events("goal", "given")
    given = goals[-1][1]["parameters"] if goals else {}
    target_m = np.array(aims[-1][1]["target_m"]) if aims else _target_m(given)
    if target_m is None:
        return {"target": None, "aim": None}
    true = bag.events("items", "plant/events")
    changes = true or bag.events("items")
    what, entity, within_m, index = (
        "the nearest object" + ", as last seen," * (not true),
        "",
        0,
        None,
    )
    if aims:
        what, entity, within_m, index = (
            aims[-1][1][key] for key in ("what", "entity", "within_m", "index")
        )
    if entity == ROPE:
        off_m = np.array([_nearer_end_m(bag.points_m("plant/rope", t), target_m) for t in times_s])
    else:
        kept = slice(None) if index is None else slice(index, index + 1)
        each_m = [_nearest_m(event["items"][kept], target_m) for _, event in changes]
        places = np.searchsorted([time_s for time_s, _ in changes], times_s + 1e-6)
        off_m = np.array([np.nan, *each_m])[places]
    told = {
        "what": what,
        "index": index,
        "within_mm": round(1e3 * within_m, 1),
        "off_mm": listed(1e3 * off_m, 1),
    }
    return {"target": listed([*target_m, profile.cell.table_height_m][:3]), "aim": told}


def _nearest_m(items: Sequence[dict[str, Any]], target_m: Array) -> float:
    places_m = np.array([each["pose"][:3] for each in items], float).reshape(-1, 3)[
        :, : len(target_m)
    ]
    return float(np.fmin.reduce(np.linalg.norm(places_m - target_m, axis=1), initial=np.nan))


def _nearer_end_m(rope_m: Array, target_m: Array) -> float:
    return np.linalg.norm(rope_m[[0, -1]] - target_m, axis=1).min() if len(rope_m) else np.nan


def _target_m(given: dict[str, Any]) -> Array | None:
    try:
        height_m = [given["target_z_m"]] if "target_z_m" in given else []
        target_m = np.array([given["target_x_m"], given["target_y_m"], *height_m], float)
    except (KeyError, ValueError):  # A pack of one's own may mean something else by them.
        return None
    return target_m if np.isfinite(target_m).all() else None
