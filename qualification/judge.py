"""Decides from the plant's truth whether a rope is threaded. It shares no code with the skill."""

import numpy as np

from sim_bridge.plant.truth import Truth

EACH_SIDE_M = 0.08
STEADY_S = 0.25


def threading_objection(truth: Truth) -> str | None:
    """Why the rope is not threaded at this instant, or None."""
    from_centre_m = truth.rope_points_m - truth.eyelet_center_m
    beyond_m = from_centre_m @ truth.eyelet_axis
    segments_m = np.linalg.norm(np.diff(from_centre_m, axis=0), axis=1)
    crossing = np.flatnonzero((beyond_m[:-1] > 0) != (beyond_m[1:] > 0))
    shares = beyond_m[crossing] / (beyond_m[crossing] - beyond_m[crossing + 1])
    hits_m = from_centre_m[crossing] + shares[:, None] * np.diff(from_centre_m, axis=0)[crossing]
    inside = np.flatnonzero(np.linalg.norm(hits_m, axis=1) < truth.eyelet_radius_m)
    if len(inside) != 1:
        return f"the rope passes through the bore {len(inside)} times"
    segment, share = crossing[inside[0]], shares[inside[0]]
    first_side_m = segments_m[:segment].sum() + share * segments_m[segment]
    shorter_m = min(first_side_m, segments_m.sum() - first_side_m)
    if not shorter_m >= EACH_SIDE_M:
        return f"one side has only {shorter_m * 1e3:.0f} mm of rope"
    if truth.robot_touches_rope:
        return "the robot still touches the rope"
    return None


class Judge:
    """Watches the rope for STEADY_S once the skill has ended, whatever the skill claims."""

    def __init__(self, start: Truth, max_tension_n: float) -> None:
        self.objection: str | None = None
        self.decided = False
        self._max_tension_n = max_tension_n
        self._watching_since_s: float | None = None
        if threading_objection(start) is None:
            self.objection = "the rope was threaded before the skill began"

    def watch(self, truth: Truth) -> None:
        if self._watching_since_s is None:
            self._watching_since_s = truth.scene_s
        self.objection = self.objection or self._invalid(truth) or threading_objection(truth)
        self.decided = truth.scene_s - self._watching_since_s >= STEADY_S

    @property
    def success(self) -> bool:
        return self.decided and self.objection is None

    def _invalid(self, truth: Truth) -> str | None:
        if not truth.physics_healthy:
            return "the simulation went unstable or overflowed a buffer"
        if truth.peak_tension_n > self._max_tension_n:
            return (
                f"the rope's tension reached {truth.peak_tension_n:.1f} N, and the simulation "
                f"is valid to {self._max_tension_n} N"
            )
        return None
