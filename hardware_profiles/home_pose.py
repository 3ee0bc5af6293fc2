"""A home pose, and a table's height, at which a new robot touches nothing."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.collisions import add_table, overlaps
from twinloop_types.errors import InputError

_HOME_TRIES = 200
_HOME_MARGIN = 0.05
"""Of a joint's range."""


def choose_home(
    spec: mujoco.MjSpec,
    source: Path,
    joints: list[dict[str, Any]],
    preferred: list[list[float]],
    gripper: Any,
) -> float:
    """Set each joint's home_rad clear of collisions, and return a table height that allows it."""
    low, high = np.transpose([joint["range_rad"] for joint in joints])
    low, high = low + _HOME_MARGIN * (high - low), high - _HOME_MARGIN * (high - low)
    drawn = np.random.default_rng(0).uniform(low, high, (_HOME_TRIES, len(joints)))
    drawn = drawn[np.argsort(np.linalg.norm(drawn - preferred[0], axis=1))]
    names = [joint["name"] for joint in joints]
    fingers = {gripper["joint"]: gripper["opening"][0][0]} if gripper else {}
    poses = [
        dict(zip(names, pose.round(4).tolist(), strict=True)) | fingers
        for pose in (*np.clip(preferred, low, high), *drawn)
    ]
    model = spec.compile()
    # Links that overlap in every pose were drawn so, and would only jam their joint.
    excluded = set.intersection(*(overlaps(model, pose) for pose in poses))
    # A hand's parts meet as it closes, which is no collision.
    hand = model.body(spec.joint(names[-1]).parent.name)
    parts = [hand.name, *(body.name for body in spec.body(hand.name).find_all("body"))]
    jointed = [name for name in parts if model.body(name).weldid[0] != hand.weldid[0]]
    excluded |= {(a, b) for a in jointed for b in parts if a != b}
    # MuJoCo spares neighbouring links, but not those next to a base that is fixed.
    fixed = np.flatnonzero(model.body_weldid == 0)
    first = np.flatnonzero(model.body_weldid == model.joint(names[0]).bodyid[0])
    excluded |= {(model.body(a).name, model.body(b).name) for a in fixed[1:] for b in first}
    known = {frozenset((each.bodyname1, each.bodyname2)) for each in spec.excludes}
    for pair in sorted(sorted(each) for each in set(map(frozenset, excluded)) - known):
        spec.add_exclude(bodyname1=pair[0], bodyname2=pair[1])
    for table_m in (0.0, -0.1, -0.5, -3.0):
        scene = spec.copy()
        add_table(scene, table_m)
        model = scene.compile()
        if home := next((pose for pose in poses if not overlaps(model, pose)), None):
            for joint in joints:
                joint["home_rad"] = home[joint["name"]]
            return table_m
    raise InputError(f"{source}: it collides in every pose tried. Check its collision shapes.")
