"""Gates of what a rope does beyond sag, twist and stretch, over the whole range of ropes.

They hold the model to its own laws, so each gives the rope just the property that it tests.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import curve_fit

from sim_bridge.gates.elastic import sag_gate, stretch_gate, twist_gate
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.gates.grasp import QUIET_M_S
from sim_bridge.rods.experiment import WRIST_N_M, Clamp, Experiment, Motion, Pinch
from sim_bridge.world.calibrated_rope import with_twist
from sim_bridge.world.rope import RopeMaterial, frames_along
from sim_bridge.world.steppers import UnsoundError
from twinloop_types.geometry import GRAVITY_M_S2, UP, Array

TENSION_N = 20.0
RANGE = {
    f"{length_m:g} m by {1000 * diameter_m:g} mm": RopeMaterial(
        length_m=length_m, diameter_m=diameter_m, modulus_pa=modulus_pa, density_kg_m3=1000
    )
    for length_m in (0.3, 2.0)
    for diameter_m, modulus_pa in ((0.003, 50e6), (0.012, 5e6))
}
_FRAME_S, _LEAST_SEGMENTS, _BRISK_RAD_S = 0.02, 8, 6.0
_FIRST_MODE = 1.8751
_SLIPPED_M = 0.0005


def rod_gates(name: str, rope: RopeMaterial) -> list[Gate]:
    return [
        sag_gate(name, rope),
        twist_gate(name, rope),
        stretch_gate(name, rope, TENSION_N),
        *(
            gate(f"{title}, {name}", rope)
            for title, gate in (
                ("set curve", _set_curve),
                ("ringing", _ringing),
                ("internal friction", _internal_friction),
                ("air", _air),
                ("crossing", _crossing),
                ("tension", _tension),
                ("pinch", _pinch),
            )
        ),
    ]


def _slowest_rad_s(rope: RopeMaterial, length_m: float) -> float:
    return _FIRST_MODE**2 * math.sqrt(rope.bending_stiffness_nm2 / rope.mass_kg_m) / length_m**2


class _Cantilever:
    """As much of a rope as settles briskly, from the first segment's centre to the tip."""

    def __init__(self, rope: RopeMaterial) -> None:
        brisk_m = math.sqrt(_slowest_rad_s(rope, 1.0) / _BRISK_RAD_S)
        self._count = int(np.clip(brisk_m / rope.segment_m, _LEAST_SEGMENTS, rope.segments))
        self._rope, self.length_m = rope, (self._count - 0.5) * rope.segment_m
        self.rate_rad_s = _slowest_rad_s(rope, self.length_m)

    def piece(self, rig: Rig, damping_ratio: float = 1.0) -> RopeMaterial:
        segments = rig.segments(self._count)
        length_m = self.length_m * segments / (segments - 0.5)
        damping_s = 2 * damping_ratio / self.rate_rad_s
        return replace(self._rope, length_m=length_m, segments=segments, damping_s=damping_s)

    def frames(self, radians: float) -> int:
        return math.ceil(radians / self.rate_rad_s / _FRAME_S)


def _tips_m(motion: Motion, rope: RopeMaterial) -> Array:
    return motion.centres_m[:, -1] + motion.rotations[:, -1, :, 0] * rope.segment_m / 2


def _set_curve(name: str, rope: RopeMaterial) -> Gate:
    """Let go from straight, it takes a helix."""
    beam = _Cantilever(rope)
    curve_rad_m, twist_rad_m = 2 / beam.length_m, 1.5 / beam.length_m
    turn_rad_m = math.hypot(curve_rad_m, twist_rad_m)
    across_m = 2 * curve_rad_m / turn_rad_m**2 * math.sin(turn_rad_m * beam.length_m / 2)
    chord_m = math.hypot(across_m, twist_rad_m / turn_rad_m * beam.length_m)

    def measure(rig: Rig) -> list[float]:
        piece = replace(
            beam.piece(rig),
            set_curve_rad_m=curve_rad_m,
            set_twist_rad_m=twist_rad_m,
            twist_stiffness_nm2=rope.bending_stiffness_nm2,
        )
        still = Experiment(rope=piece, frame_s=_FRAME_S, frames=beam.frames(12), fixed=True)
        return [1000 * (beam.length_m - np.linalg.norm(_tips_m(rig.run(still), piece)[-1]))]

    return Gate(
        name, [Answer.within(0.05, "shortening", 1000 * (beam.length_m - chord_m), "mm")], measure
    )


def _ringing(name: str, rope: RopeMaterial) -> Gate:
    """Euler and Bernoulli's first mode, with viscous damping."""
    beam, ratio = _Cantilever(rope), 0.15
    rate_rad_s, decay_1_s = beam.rate_rad_s * math.sqrt(1 - ratio**2), ratio * beam.rate_rad_s

    def wave(times_s: Array, size: float, rate: float, decay: float, phase: float) -> Array:
        return np.asarray(size * np.exp(-decay * times_s) * np.sin(rate * times_s + phase))

    def measure(rig: Rig) -> list[float]:
        piece, frames = beam.piece(rig, ratio), beam.frames(12)
        flicked_m_s = np.outer(np.linspace(0, 1, piece.segments + 1) ** 1.5, UP)
        flicked_m_s[:2] = 0
        size_m = 0.02 * beam.length_m
        swing = Experiment(
            rope=piece,
            frame_s=_FRAME_S,
            frames=frames,
            fixed=True,
            velocities_m_s=flicked_m_s * size_m * rate_rad_s,
        )
        heights_m, times_s = _tips_m(rig.run(swing), piece)[:, 2], _FRAME_S * np.arange(frames)
        late = slice(frames // 8, None)
        guess = size_m, rate_rad_s, decay_1_s, 0
        try:
            return list(
                curve_fit(wave, times_s[late], heights_m[late], guess, method="trf")[0][1:3]
            )
        except RuntimeError as error:
            raise UnsoundError("its motion is no damped wave") from error

    answers = [
        Answer.within(0.03, "frequency", rate_rad_s, "rad/s"),
        Answer.within(0.1, "decay", decay_1_s, "1/s"),
    ]
    return Gate(name, answers, measure)


def _internal_friction(name: str, rope: RopeMaterial) -> Gate:
    """Bent slowly by a moment and let go, it keeps the bend that its friction can hold."""
    beam = _Cantilever(rope)
    kept_rad_m = 0.2 / beam.length_m

    def measure(rig: Rig) -> list[float]:
        piece, frames = replace(beam.piece(rig, 1.5), friction_rad_m=kept_rad_m), beam.frames(36)
        loads = np.interp(np.linspace(0, 1, frames), [0, 0.1, 0.3, 0.5], [0, 4, 4, 0])
        wrenches = np.outer(loads, np.eye(6)[5]) * kept_rad_m * rope.bending_stiffness_nm2
        bend = Experiment(
            rope=piece, frame_s=_FRAME_S, frames=frames, fixed=True, wrenches=wrenches
        )
        x, y, _ = rig.run(bend).rotations[-1, -1, :, 0]
        return [math.atan2(y, x) / (piece.length_m - piece.segment_m)]

    return Gate(name, [Answer.within(0.05, "kept bend", kept_rad_m, "rad/m")], measure)


def _air(name: str, rope: RopeMaterial) -> Gate:
    """It falls broadside, with a drag that grows as the square of its speed."""
    drag_1_m, frames = 0.5, 50
    rate_1_s = math.sqrt(GRAVITY_M_S2 * drag_1_m)
    fallen_m = math.log(math.cosh(rate_1_s * frames * _FRAME_S)) / drag_1_m

    def measure(rig: Rig) -> list[float]:
        piece = replace(_Cantilever(rope).piece(rig), drag_1_m=drag_1_m)
        fall = Experiment(
            rope=piece, frame_s=_FRAME_S, frames=frames, gravity_m_s2=-GRAVITY_M_S2 * UP
        )
        return [-rig.run(fall).centres_m[-1, :, 2].mean()]

    return Gate(name, [Answer.within(0.01, "fall", fallen_m, "m")], measure)


def _rising(most: float, frames: int) -> Array:
    """From rest, and ever more slowly, so that inertia adds little to the reading."""
    return most * np.sqrt(np.clip(np.linspace(-0.25, 1, frames), 0, None))


def _breakaway_n(slid_m: Array, pulls_n: Array) -> float:
    return float(pulls_n[np.append(slid_m[:-1] > _SLIPPED_M, True).argmax()])


def _crossing(name: str, rope: RopeMaterial) -> Gate:
    """Its last segment is pressed across its first, and pulled along until it slides."""
    press_n, friction, frames = 2.0, 0.5, 120

    def measure(rig: Rig) -> list[float]:
        # Three quarters of a turn, between straight ends that cross squarely.
        bends, segment_m = rig.segments(12), rope.segment_m * 12 / rig.segments(12)
        radius_m = segment_m / 2 / math.tan(0.75 * math.pi / bends)
        straight = round(radius_m / segment_m) + 1
        headings_rad = np.clip(np.arange(bends + 2 * straight) - straight + 0.5, 0, bends)
        points_m = _closed(1.5 * math.pi * headings_rad / bends, segment_m, 0.999 * rope.diameter_m)
        piece = replace(
            with_twist(rope), segments=len(points_m) - 1, length_m=segment_m * (len(points_m) - 1)
        )
        rotations, bends_rad = frames_along(points_m)
        pulls_n, way = _rising(1.3 * friction * press_n, frames), rotations[-1, :, 0]
        presses_n = press_n * np.linspace(0, 10, frames).clip(0, 1) ** 2
        places_m, guided = np.zeros((frames, 3)), np.tile(rotations[-1], (frames, 1, 1))
        cross = Experiment(
            rope=piece,
            frame_s=_FRAME_S / 2,
            frames=frames,
            points_m=points_m,
            set_rad=bends_rad,
            fixed=True,
            clamps=[Clamp(piece.segments - 1, places_m, guided, 0, 2.0)],
            wrenches=np.pad(np.outer(pulls_n, way) - np.outer(presses_n, UP), ((0, 0), (0, 3))),
            self_friction=friction,
            until_m=4 * _SLIPPED_M,
        )
        centres_m = rig.run(cross).centres_m[:, -1]
        slid_m = centres_m @ way
        return [1000 * centres_m[: frames // 5][-1, 2], _breakaway_n(slid_m, pulls_n)]

    answers = [
        Answer.within(0.1, "height", 1000 * rope.diameter_m, "mm"),
        Answer.within(0.05, "breakaway", friction * press_n, "N"),
    ]
    return Gate(name, answers, measure)


def _closed(headings_rad: Array, segment_m: float, rise_m: float) -> Array:
    """A loop that rises, with level ends, and whose last centre is right over its first."""
    climbs = np.sin(np.linspace(0, math.pi, len(headings_rad))) ** 2
    climbs *= rise_m / segment_m / climbs.sum()
    weights = np.append(np.append(0.5, np.ones(len(climbs) - 2)), 0.5) * np.sqrt(1 - climbs**2)
    for _ in range(10):
        slopes = weights * [-np.sin(headings_rad), np.cos(headings_rad)]
        slopes[:, [0, -1]] = 0
        miss = [np.cos(headings_rad) @ weights, np.sin(headings_rad) @ weights]
        headings_rad = headings_rad - np.linalg.pinv(slopes) @ miss
    level = np.sqrt(1 - climbs**2)
    edges = np.column_stack([level * np.cos(headings_rad), level * np.sin(headings_rad), climbs])
    return segment_m * np.cumsum([[-0.5, 0, 0], *edges], axis=0)


def _tension(name: str, rope: RopeMaterial) -> Gate:
    """Pulled taut and a little aside, it comes to rest along the pull. A light chain would buzz."""
    duration_s, slope = 1.2, 0.02

    def measure(rig: Rig) -> list[float]:
        piece = replace(rope, segments=rig.segments(rope.segments))
        frames = round(duration_s / rig.timestep_s)
        loads = TENSION_N * np.sin(np.linspace(0, 1.25, frames).clip(0, 1) * math.pi / 2) ** 2
        pull = Experiment(
            rope=piece,
            frame_s=rig.timestep_s,
            frames=frames,
            fixed=True,
            wrenches=np.outer(loads, [1, slope, 0, 0, 0, 0]),
        )
        centres_m = rig.run(pull).centres_m[-frames // 5 :]
        zigzags_m_s = np.diff(centres_m, 7, axis=0) / 64 / rig.timestep_s
        x_m, y_m, _ = (centres_m[:, -1] - centres_m[:, piece.segments // 2]).mean(axis=0)
        return [1000 * np.abs(zigzags_m_s).max(), y_m / x_m]

    answers = [Answer("buzz", 0, 1000 * QUIET_M_S, "mm/s"), Answer.within(0.1, "slope", slope, "")]
    return Gate(name, answers, measure)


def _pinch(name: str, rope: RopeMaterial) -> Gate:
    """Two pads feel the pull on its far end, and lose it at Coulomb's limit."""
    pinch, frames = Pinch(force_n=10.0, friction=1.0), 120
    limit_n = 2 * pinch.friction * pinch.force_n
    pulls_n = _rising(1.3 * limit_n, frames)
    held = int(np.searchsorted(pulls_n, 0.7 * limit_n))

    def measure(rig: Rig) -> list[float]:
        piece = replace(
            rope,
            length_m=_LEAST_SEGMENTS * rope.segment_m,
            segments=rig.segments(_LEAST_SEGMENTS),
        )
        wrenches = np.outer(pulls_n, np.eye(6)[0])
        motion = rig.run(
            Experiment(
                rope=piece,
                frame_s=_FRAME_S / 2,
                frames=frames,
                pinch=pinch,
                wrenches=wrenches,
                until_m=4 * _SLIPPED_M,
            )
        )
        slid_m = motion.centres_m[:, 0, 0] - motion.pulls_n.clip(0, limit_n) / (2 * WRIST_N_M)
        return [motion.pulls_n[: held + 1][-1], _breakaway_n(slid_m, pulls_n)]

    answers = [
        Answer.within(0.02, "felt pull", pulls_n[held], "N"),
        Answer.within(0.05, "breakaway", limit_n, "N"),
    ]
    return Gate(name, answers, measure)
