"""What is kept of a demonstration, to be played on other scenes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.packs.fit import require_devices
from skill_executor.packs.library import load_pack
from twinloop_learning.demonstrations.demonstration import Demonstration, Track, from_end_near
from twinloop_learning.demonstrations.phases import Kind, Phase, phases_of
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.thread_rope.demonstrations.insertion import INSERT, insertion_in
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose

_KNOT_S = 0.06
_HASTE = 2.5
"""Motions are played up to this much faster, since physics is paid for by the second."""
_PAUSE_S = 0.16
"""The longest that is kept. In the rest the demonstrator was only looking."""
_STILL_GAP_M = 0.0002
_ALOFT_M = 0.12
"""Above the eyelet. Up there the way does not matter, and a straight line takes its place."""


@dataclass(frozen=True, eq=False)
class Passage:
    """One phase."""

    kind: str
    knots: Track
    rope_m: Array
    """Tip first, at the phase's start. Empty for closing and opening."""


@dataclass(frozen=True, eq=False)
class Script:
    eyelet: Pose
    held_gap_m: float
    passages: list[Passage]


def script_of(demo: Demonstration, profile: Profile) -> Script:
    """From the reach before its last insertion, so that failed tries are not repeated."""
    require_devices(load_pack("thread_rope"), profile)
    if demo.failure:
        raise InputError(f"{demo.name}: {demo.failure}. Leave it out.")
    eyelet = demo.fixture(EYELET)
    phases = [
        each
        for each in phases_of(demo, partial(insertion_in, demo, profile))
        if each.kind != Kind.LEAVE
    ]
    kinds = [each.kind for each in phases]
    inserted = max((at for at, kind in enumerate(kinds) if kind == INSERT), default=0)
    first = max((at for at, kind in enumerate(kinds[:inserted]) if kind == Kind.REACH), default=-1)
    if first < 0 or kinds[-1] != Kind.OPEN:
        raise InputError(
            f"{demo.name}: it does not show a hand that takes the rope, passes its tip through the "
            "eyelet, and lets go. See its phases with `twinloop demos show`, and record it again."
        )
    top_m = eyelet.position_m[2] + _ALOFT_M
    passages = [
        Passage(each.kind, _knots(demo.track, each, top_m), _rope_m(demo, each))
        for each in phases[first:]
    ]
    return Script(eyelet, float(demo.track.gaps_m[phases[inserted].rows.start]), passages)


def _knots(whole: Track, phase: Phase, top_m: float) -> Track:
    track = whole.rows(slice(phase.rows.start, phase.rows.stop + 1))
    moving = ~track.resting | (abs(np.diff(track.gaps_m, prepend=track.gaps_m[0])) > _STILL_GAP_M)
    moved_s = np.maximum.accumulate(np.where(moving, track.times_s, track.times_s[0]))
    counts = track.times_s - moved_s < _PAUSE_S
    if phase.kind == Kind.REACH:
        counts &= track.positions_m[:, 2] < top_m
    haste = np.where(track.resting | (phase.kind == Kind.CLOSE), 1.0, _HASTE)
    clock_s = np.cumsum(np.diff(track.times_s, prepend=track.times_s[0]) * counts / haste)
    kept = np.diff(np.floor(clock_s / _KNOT_S + 1e-6), prepend=-1) > 0
    kept[-1] = True
    return Track(clock_s, track.positions_m, track.rotations, track.gaps_m).rows(kept)


def _rope_m(demo: Demonstration, phase: Phase) -> Array:
    if phase.kind in (Kind.CLOSE, Kind.OPEN):
        return np.empty((0, 3))
    if phase.kind == Kind.REACH and (during := demo.glimpses_in(phase.rows)):
        # It lies still throughout, and the hand may hide it at first.
        clearest = max(reversed(during), key=lambda each: each.seen_share)
        return from_end_near(clearest.points_m, demo.track.positions_m[phase.rows[-1]])
    nearest = min(demo.glimpses, key=lambda each: abs(each.row - phase.rows.start))
    return demo.from_held_tip_m(nearest)
