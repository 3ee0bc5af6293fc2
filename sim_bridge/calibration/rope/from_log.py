"""Finds measurements in a run's bag: wherever an end hung free from fingers at rest, and wherever
the grip was eased until the rope slipped."""

from itertools import groupby

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.calibration.rope.loads import Pull
from sim_bridge.calibration.rope.measurements import Measurements
from sim_bridge.calibration.rope.spans import Span, span_from
from sim_bridge.calibration.rope.swings import Swing
from sim_bridge.calibration.rope.trial_log import Sighting, TrialLog
from sim_bridge.calibration.sheets import gaps
from twinloop_types import polyline
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose

_STILL_M, _STILL_RAD = 0.0003, 0.002
_LEAST_IMAGES, _LEAST_SWING_S = 4, 1.0
_LEAST_FREE_M, _CLEAR_M, _IN_HAND_M = 0.04, 0.01, 0.025
_LEAST_SEEN = 0.6
_MOST_OFF_PLANE = 0.1
_LEAST_SWING_M = 0.002
"""A smaller one is lost in the tracker's noise, which would pass for heavy damping."""
_DRIFT_SHARE = 0.45
"""Of the declared drift, which is a bound."""
_EASING_STEP = "ease_to_slip"


def measurements_in(log: TrialLog, profile: Profile) -> Measurements:
    found = Measurements(seeds=[] if log.seed is None else [log.seed])
    if len(log.times_s) > 2 and (missing := gaps(log.times_s)):
        found.warnings.append(f"{log.path}: {len(missing)} gaps in the arm's state")
    for first, last in _rests(log, profile):
        start_s, end_s = log.times_s[first], log.times_s[last] - profile.camera.max_latency_s
        film = [each for each in log.sightings if start_s <= each.time_s <= end_s]
        if len(film) >= _LEAST_IMAGES:
            name = f"{log.path.name} at {start_s - log.times_s[0]:.1f} s"
            _add_ends(found, name, film, log.tools[last], profile)
    for step, group in groupby(range(len(log.steps)), log.steps.__getitem__):
        rows = [row for row in group if np.isfinite(log.normals_n[row] + log.shears_n[row])]
        if step == _EASING_STEP and len(rows) > 2:
            name = f"{log.path.name} at {log.times_s[rows[0]] - log.times_s[0]:.1f} s"
            pull = Pull(
                name=name,
                times_s=log.times_s[rows],
                pulls_n=log.shears_n[rows],
                grips_n=log.normals_n[rows],
                offset_n=_drift_n(log, rows[-1], profile),
            )
            found.pulls += [pull] * pull.has_slipped
    if not found:
        raise InputError(
            f"{log.path}: too little motion: no end of the rope was seen hanging free from fingers "
            "at rest, and it never slipped. Record `twinloop run probe_rope`."
        )
    if sizes_m := [each.diameter_m for each in log.sightings if each.diameter_m > 0]:
        found.diameters_m.append(float(np.median(sizes_m)))
    return found


def _drift_n(log: TrialLog, row: int, profile: Profile) -> float:
    """Of a pad's sum, since the fingers were last open and it was zeroed."""
    if not (touch := profile.maybe_touch):
        return 0.0
    opened = np.flatnonzero(log.gaps_m[:row] > 2 * profile.cell.rope.diameter_m[1])
    since_s = log.times_s[row] - log.times_s[opened[-1] if len(opened) else 0]
    return float(_DRIFT_SHARE * touch.drift_n_s * touch.rows * touch.columns * since_s)


def _rests(log: TrialLog, profile: Profile) -> list[tuple[int, int]]:
    """The first and last row of each time that closed fingers stood still. Found backwards, since
    a motion tapers off."""
    closed = log.gaps_m <= profile.cell.rope.diameter_m[1] + _STILL_M
    rests, last = [], len(log.tools) - 1
    for row in reversed(range(-1, last)):
        now, rest = log.tools[row], log.tools[last]
        moved = np.abs(now.position_m - rest.position_m).max() > _STILL_M
        turned = np.abs(now.rotation - rest.rotation).max() > _STILL_RAD
        if row < 0 or moved or turned or not (closed[row] and closed[last]):
            rests += [(row + 1, last)] * bool(closed[last] and last - row > _LEAST_IMAGES)
            last = row
    return rests[::-1]


def _add_ends(
    found: Measurements, name: str, film: list[Sighting], tool: Pose, profile: Profile
) -> None:
    ropes_m = np.array([each.points_m for each in film])
    if np.ptp(ropes_m, axis=0).max() > polyline.length_m(ropes_m[0]) / 3:
        return  # It was lost and found again, or fell.
    rope_m = ropes_m.mean(axis=0)
    seen = np.mean([each.visible for each in film], axis=0) > 0.5
    (held_m,), (apart_m,) = polyline.project(rope_m, tool.position_m[None])
    if apart_m > _IN_HAND_M:
        return
    arcs_m, edge_m = polyline.arc_lengths_m(rope_m), profile.gripper.pad_width_m / 2
    for way, end in ((-1, "first"), (1, "last")):
        free = np.flatnonzero(way * (arcs_m - held_m) > 1.2 * edge_m)[::way]
        if len(free) < 2 or np.ptp(arcs_m[free]) < _LEAST_FREE_M:
            continue
        hangs = rope_m[free, 2].min() > profile.cell.table_height_m + _CLEAR_M
        if not (hangs and seen[free[-1]] and seen[free].mean() > _LEAST_SEEN):
            continue
        # Pads pinch from the sides, so the rope bends on between them: its root is their middle.
        root_m = polyline.point_at(rope_m, held_m)
        outwards = way * polyline.direction_at(rope_m, held_m, 4 * edge_m)
        clamp_m = np.array([root_m - edge_m * outwards, root_m])
        span = span_from(f"{name}, {end} end", clamp_m, rope_m[free], seen[free])
        if span.off_plane_m < _MOST_OFF_PLANE * span.rod.length_m:
            found.spans.append(span)
            times_s = np.array([each.time_s for each in film]) - film[0].time_s
            swing = _swing(span, times_s, ropes_m[:, free])
            if times_s[-1] >= _LEAST_SWING_S and np.ptp(swing.offsets_m) > _LEAST_SWING_M:
                found.swings.append(swing)


def _swing(span: Span, times_s: Array, film_m: Array) -> Swing:
    """Every point moves with the first mode, so they are averaged by how far each one goes."""
    along_m, up_m = np.gradient(span.points_m, axis=0).T
    normals = np.column_stack([-up_m, along_m]) / np.hypot(along_m, up_m)[:, None] @ span.axes
    across_m = np.einsum("tij,ij->ti", film_m - film_m.mean(axis=0), normals)
    mode = (span.arcs_m / span.rod.length_m) ** 1.5 * span.seen
    offsets_m = across_m @ mode / (mode @ mode)
    return Swing(
        name=span.name, rod=span.rod, times_s=times_s, offsets_m=offsets_m, in_fingers=True
    )
