"""What a rope does when its held markers move as they did in a track, from the track's start."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hardware_profiles.calibration.document import Values
from sim_bridge.calibration.rope.tracks import Track
from sim_bridge.rods.chain import Chain
from sim_bridge.rods.experiment import Clamp, Engine, Experiment, Motion
from sim_bridge.world.calibrated_rope import ROUND_ROD_TWIST_SHARE, calibrated
from sim_bridge.world.cell import TIMESTEP_S
from sim_bridge.world.rope import RopeMaterial, frames_along
from sim_bridge.world.steppers import UnsoundError
from twinloop_types import polyline
from twinloop_types.geometry import GRAVITY_M_S2, UP, Array, unit

SEGMENTS, STEP_S = 18, 0.005
_MASS_KG_M, _DIAMETER_M = 0.04, 0.006
"""Free motion depends only on stiffnesses over mass, so any rope's will do."""
_GRIP_RAD_S, _WEIGHTS = 110.0, 25
"""The whole rope's rate on a gripper's spring, and the most that it is pulled with."""
_SAME_PIECE, _KINK_SEGMENTS, _FIRM_M = 0.07, 1.5, 0.002


@dataclass(frozen=True, eq=False)
class Replay:
    track: Track
    engine: Engine = Chain()  # noqa: RUF009

    def predicted_m(self, values: Values, down: Array = -UP) -> Array:
        """Every marker in every row. Raises UnsoundError if even a finer step diverges."""
        arcs_m, nodes_m = self._layout_m(values)
        experiment = self._experiment(values, arcs_m, nodes_m, down)
        try:
            motion = self.engine(experiment, STEP_S)
        except UnsoundError:
            motion = self.engine(experiment, STEP_S / 5)
        moved_m = _markers_m(motion, arcs_m - nodes_m[0], experiment.rope.segment_m)
        track, found_m = self.track, self.track.points_m.copy()
        later_m = make_interp_spline(self._times_s, moved_m, k=1)(track.times_s[2:])
        free = np.setdiff1d(range(len(arcs_m)), track.held)
        found_m[2:, free] = later_m[:, free]
        return found_m

    def misses_m(self, values: Values, down: Array = -UP) -> Array:
        """Of each free marker's coordinates, where it was seen."""
        seen_m = self.track.free_m
        try:
            found_m = np.delete(self.predicted_m(values, down)[2:], self.track.held, axis=1)
        except UnsoundError:
            found_m = seen_m + self.length_m
        return np.asarray((found_m - seen_m)[np.isfinite(seen_m)])

    @property
    def length_m(self) -> float:
        """From its first marker to its last, as it seems at the start."""
        return float(self._arcs_m[-1])

    @cached_property
    def _arcs_m(self) -> Array:
        return np.asarray(np.mean([arcs_m(row) for row in self.track.points_m[:2]], axis=0))

    @cached_property
    def _times_s(self) -> Array:
        _, start_s, *_, end_s = self.track.times_s
        return np.asarray(
            start_s + STEP_S * np.arange(1, math.ceil((end_s - start_s) / STEP_S) + 3)
        )

    @cached_property
    def _grips(self) -> list[tuple[int, Array, Rotation | None]]:
        """Each one's marker nearest the rope's middle, that marker's places, and how it turns.

        A turn about the rope's own axis cannot be seen, and is taken to be none.
        """
        track, found = self.track, []
        times_s = np.append(track.times_s[1], self._times_s).clip(max=track.times_s[-1])
        for markers in track.grips:
            inner = min(markers, key=lambda each: abs(self._arcs_m[each] - self.length_m / 2))
            held_m = make_interp_spline(track.times_s, track.points_m[:, markers], k=1)(times_s)
            turns = _transported(held_m[:, -1] - held_m[:, 0]) if len(markers) > 1 else None
            found.append((inner, held_m[:, markers.index(inner)], turns))
        return found

    def _layout_m(self, values: Values) -> tuple[Array, Array]:
        """How far along each marker is, and each segment's end.

        Markers stand off a rope, so its bend changes how long it seems. A rope that seems nearly
        as long as the one that was fitted is taken to be that one. A gripper at an end holds the
        middle of the last segment, as is right for its stiffness.
        """
        ratio = values.get("marked_length_m", self.length_m) / self.length_m
        arcs_m = self._arcs_m * (ratio if abs(ratio - 1) < _SAME_PIECE else 1)
        held, grips = self.track.held, self._grips
        ends = [0 in held, len(arcs_m) - 1 in held]
        first_m, last_m = arcs_m[[grips[0][0] if ends[0] else 0, grips[-1][0] if ends[1] else -1]]
        half_m = (last_m - first_m) / (2 * SEGMENTS - sum(ends))
        return arcs_m, np.linspace(
            first_m - half_m * ends[0], last_m + half_m * ends[1], SEGMENTS + 1
        )

    def _experiment(self, values: Values, arcs_m: Array, nodes_m: Array, down: Array) -> Experiment:
        rope = _material(values, float(np.ptp(nodes_m)))
        (before_m, start_m), steps_s = self.track.points_m[:2], np.diff(self.track.times_s)
        held = [
            min(int((arcs_m[e] - nodes_m[0]) / rope.segment_m), SEGMENTS - 1)
            for e, *_ in self._grips
        ]
        points_m = _evened(_along(arcs_m, start_m, nodes_m), rope.segment_m, held)
        rotations, bends_rad = frames_along(points_m)
        give_m, clamps = values.get("grip_give_m", _FIRM_M), []
        for segment, (marker, places_m, turns) in zip(held, self._grips, strict=True):
            start = Rotation.from_matrix(rotations[segment])
            if turns is None:
                turned = np.tile(rotations[segment], (len(places_m), 1, 1))
            else:
                markers = next(each for each in self.track.grips if marker in each)
                way = start_m[markers[-1]] - start_m[markers[0]]
                aim, _ = Rotation.align_vectors(way, rotations[segment, :, 0])
                turned = (turns * aim * start).as_matrix()
            off_m = nodes_m[segment : segment + 2].mean() - arcs_m[marker]
            clamps.append(
                Clamp(
                    segment,
                    (places_m + off_m * turned[:, :, 0])[1:],
                    turned[1:],
                    rope.mass_kg * _GRIP_RAD_S**2,
                    0 if turns is None else rope.bending_stiffness_nm2 / give_m,
                )
            )
        kinks_rad = bends_rad - gaussian_filter1d(bends_rad, _KINK_SEGMENTS, axis=0, mode="nearest")
        return Experiment(
            rope=rope,
            frame_s=STEP_S,
            frames=len(self._times_s),
            points_m=points_m,
            velocities_m_s=_along(
                arcs_m, (start_m - before_m) / max(steps_s[0], np.median(steps_s)), nodes_m
            ),
            set_rad=values.get("kink_share", 0) * kinks_rad,
            gravity_m_s2=GRAVITY_M_S2 * down,
            clamps=clamps,
            tension_n=_WEIGHTS * rope.mass_kg * GRAVITY_M_S2,
        )


def arcs_m(markers_m: Array) -> Array:
    """Along a smooth curve through them."""
    chords_m = polyline.arc_lengths_m(markers_m)
    fine_m = np.linspace(0, chords_m[-1], 20 * len(markers_m))
    return np.interp(chords_m, fine_m, polyline.arc_lengths_m(_along(chords_m, markers_m, fine_m)))


def _along(arcs_m: Array, values: Array, at_m: Array) -> Array:
    """Smooth between the markers, and straight beyond them."""
    curve, within_m = CubicSpline(arcs_m, values, bc_type="natural"), at_m.clip(0, arcs_m[-1])
    return np.asarray(curve(within_m) + curve(within_m, 1) * (at_m - within_m)[:, None])


def _material(values: Values, length_m: float) -> RopeMaterial:
    stiffness_nm2 = values["sag_length_m"] ** 3 * _MASS_KG_M * GRAVITY_M_S2
    twist_share = values.get("twist_share", ROUND_ROD_TWIST_SHARE)
    if "twist_stiffness_nm2" in values:
        twist_share = values["twist_stiffness_nm2"] / values["bending_stiffness_nm2"]
    size = RopeMaterial(
        length_m=length_m, diameter_m=_DIAMETER_M, modulus_pa=1, density_kg_m3=1, segments=SEGMENTS
    )
    scaled = {
        "mass_kg_m": _MASS_KG_M,
        "bending_stiffness_nm2": stiffness_nm2,
        "twist_stiffness_nm2": twist_share * stiffness_nm2,
        # A step damps as much as it is long, and the twin's is shorter.
        "damping_s": max(values["damping_s"] + TIMESTEP_S - STEP_S, 0),
    }
    return calibrated(size, {**values, **scaled})


def _evened(points_m: Array, segment_m: float, held: list[int]) -> Array:
    """The nearest curve whose edges all have that length. The held segments hardly move."""
    looseness, edges = np.ones(len(points_m)), np.arange(len(points_m) - 1)
    looseness[[*held, *(each + 1 for each in held)]] = 0.01
    for _ in range(5):
        edges_m = np.diff(points_m, axis=0)
        lengths_m = np.linalg.norm(edges_m, axis=1, keepdims=True)
        slopes = np.zeros((len(edges), *points_m.shape))
        slopes[edges, edges], slopes[edges, edges + 1] = -edges_m / lengths_m, edges_m / lengths_m
        moves = slopes * looseness[:, None]
        stiffness = np.einsum("aij,bij->ab", slopes, moves) + 1e-4 * np.eye(len(edges))
        pulls = np.linalg.solve(stiffness, segment_m - lengths_m[:, 0])
        points_m = points_m + np.tensordot(pulls, moves, 1)
    return points_m


def _transported(ways: Array) -> Rotation:
    """What turns the first direction onto each, by way of those between and with no roll."""
    ways = np.array([unit(each) for each in ways])
    before = np.vstack([ways[:1], ways[:-1]])
    halves = np.column_stack([np.cross(before, ways), 1 + 1e-9 + (before * ways).sum(axis=1)])
    turns = Rotation.from_quat(halves).as_matrix()
    for row in range(1, len(turns)):
        turns[row] = turns[row] @ turns[row - 1]
    return Rotation.from_matrix(turns)


def _markers_m(motion: Motion, arcs_m: Array, segment_m: float) -> Array:
    segments = (arcs_m // segment_m).astype(int).clip(0, SEGMENTS - 1)
    beyond_m = (arcs_m - (segments + 0.5) * segment_m)[:, None]
    return np.asarray(
        motion.centres_m[:, segments] + beyond_m * motion.rotations[..., 0][:, segments]
    )
