"""Hand-eye calibration from two streams of poses, each on its own clock and at its own rate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.signal import correlate, find_peaks
from scipy.spatial.transform import Rotation, Slerp

from perception_bridge.hand_eye.delay import AROUND_S, Timed, TimedFit, solve_timed
from perception_bridge.hand_eye.measurements import Poses
from perception_bridge.hand_eye.solver import (
    MAX_DROPPED_SHARE,
    MAX_SCALE_ERROR,
    MIN_SAMPLES,
    require_certainty,
    require_variety,
)
from perception_bridge.hand_eye.transforms import inverted, matrices, motions_between
from perception_bridge.objects.poses import apart
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Mask

MAX_SIGMA_M, MAX_SIGMA_RAD, MAX_SIGMA_S = 0.02, np.radians(1), 0.01
MAX_RESIDUAL_M, MAX_RESIDUAL_RAD = 0.05, np.radians(3)
MAX_APART = (0.03, np.radians(2), 0.02)
"""Of the two halves: in metres, radians and seconds."""
_MOST_FITTED = 3000
_GAP_PERIODS, _LEAST_GAP_S = 4, 0.1
_GRID_S, _MOST_GRID, _TURN_OVER_S = 0.01, 200_000, 0.2
_LEAST_OVERLAP, _PEAKS = 0.4, 4


@dataclass(frozen=True, eq=False)
class Track:
    stamps_s: Array
    """Rising."""
    poses: Array

    @classmethod
    def of(cls, rows: Array) -> "Track":
        """From rows of a time, a position and a quaternion with w last."""
        return cls(rows[:, 0], matrices(rows[:, 1:4], Rotation.from_quat(rows[:, 4:]).as_matrix()))

    def at(self, times_s: Array) -> Array:
        times_s = times_s.clip(self.stamps_s[0], self.stamps_s[-1])
        positions_m = [np.interp(times_s, self.stamps_s, each) for each in self.poses[:, :3, 3].T]
        return matrices(np.transpose(positions_m), self._turns(times_s).as_matrix())

    def covers(self, times_s: Array, around_s: float) -> Mask:
        """Whether there is no gap so near each time."""
        steps_s = np.diff(self.stamps_s)
        is_gap = steps_s > max(_GAP_PERIODS * float(np.median(steps_s)), _LEAST_GAP_S)
        gaps = np.r_[0, 1, 1 + is_gap.cumsum(), 2 + is_gap.sum()]
        first, last = (self.stamps_s.searchsorted(times_s + by_s) for by_s in (-around_s, around_s))
        return gaps[first] == gaps[last + 1]

    @cached_property
    def _turns(self) -> Slerp:
        return Slerp(self.stamps_s, Rotation.from_matrix(self.poses[:, :3, :3]))


@dataclass(frozen=True, eq=False)
class StreamFit:
    whole: TimedFit
    halves_apart: tuple[float, float, float]
    """Between the fits to the first and the second half: in metres, radians and seconds."""

    @property
    def halves_agree(self) -> bool:
        return bool(np.less_equal(self.halves_apart, MAX_APART).all())


def calibrate_streams(hand: Track, camera: Track, *, on_link: bool) -> StreamFit:
    """`hand` is in the robot's base frame, and `camera` is the camera in the target's frame.

    Raises InputError, with the cause, for a poor answer.
    """
    require_variety(hand.poses)
    try:
        timed, whole = _fit(hand, camera, on_link)
    except InputError as error:
        try:
            _fit(hand, camera, not on_link)
        except InputError:
            raise error from None
        raise InputError(
            f"they fit a camera that is {'fixed' if on_link else 'on the hand'}, and not one that "
            f"is {'on the hand' if on_link else 'fixed'}. Say which it is, or invert one file's "
            "poses: they must be the hand's in the base's frame, and the camera's in the target's."
        ) from error
    halves = []
    for name, stamps_s in zip(("first", "second"), np.array_split(timed.stamps_s, 2), strict=True):
        which = np.isin(camera.stamps_s, stamps_s)
        try:
            half = _timed(hand, Track(stamps_s, camera.poses[which]), on_link, whole.delay_s)
            require_variety(hand.at(half.stamps_s - whole.delay_s))
        except InputError as error:
            raise InputError(f"its {name} half cannot check the other: {error}") from error
        halves.append(solve_timed(half, whole.delay_s))
    poses = (each.fit.model.camera for each in halves)
    return StreamFit(whole, (*apart(*poses), abs(halves[0].delay_s - halves[1].delay_s)))


def _fit(hand: Track, camera: Track, on_link: bool) -> tuple[Timed, TimedFit]:
    tries = []
    for delay_s in _likely_delays_s(hand, camera):
        if len((timed := _timed(hand, camera, on_link, delay_s)).stamps_s) >= MIN_SAMPLES:
            guess = (problem := timed.problem(delay_s)).first_guess()
            tries.append((float(np.median(problem.distances(guess))), delay_s, guess.scale, timed))
    if not tries:
        raise InputError(
            f"too few samples: under {MIN_SAMPLES} of the camera's poses can be paired with the "
            "hand's. Record both at once, for longer, while the arm moves."
        )
    _, delay_s, scale, timed = min(tries, key=lambda each: each[0])
    require_variety(hand.at(timed.stamps_s - delay_s))
    if not 0.02 < scale < 50:
        raise _wrong_scale(scale)
    found = solve_timed(timed, delay_s)
    fit, residual = found.fit, found.fit.residual
    if not (residual.m < MAX_RESIDUAL_M and residual.rad < MAX_RESIDUAL_RAD) or (
        fit.kept.mean() < 1 - MAX_DROPPED_SHARE
    ):
        raise InputError(
            f"poor fit: {residual.m * 1e3:.0f} mm and {np.degrees(residual.rad):.1f} degrees are "
            f"left in {fit.kept.mean():.0%} of the poses. Check that both files are of one "
            "motion, that the camera is rigid, and that the quaternions have w last."
        )
    if abs(fit.model.scale - 1) > MAX_SCALE_ERROR:
        raise _wrong_scale(fit.model.scale)
    found.require_certainty(MAX_SIGMA_S)
    require_certainty(fit, MAX_SIGMA_M, MAX_SIGMA_RAD)
    return timed, found


def _wrong_scale(scale: float) -> InputError:
    return InputError(
        f"wrong scale: the hand moves {scale:.3g} times as far as the camera's poses say. Give "
        "both in metres, and check the target's size."
    )


def _timed(hand: Track, camera: Track, on_link: bool, delay_s: float) -> Timed:
    which = np.flatnonzero(hand.covers(camera.stamps_s - delay_s, 2 * AROUND_S))
    which = which[:: len(which) // _MOST_FITTED + 1]
    return Timed(hand.at, camera.stamps_s[which], Poses(inverted(camera.poses[which])), on_link)


def _likely_delays_s(hand: Track, camera: Track) -> list[float]:
    """Two frames on one body turn equally fast, so those speeds are correlated at every lag."""
    step_s = max(_GRID_S, max(float(np.ptp(each.stamps_s)) for each in (hand, camera)) / _MOST_GRID)
    (ours, has_ours), (theirs, has_theirs) = (_turning(each, step_s) for each in (camera, hand))
    count = correlate(has_ours, has_theirs).clip(1)
    means = correlate(ours, has_theirs) / count, correlate(has_ours, theirs) / count
    squares = correlate(ours**2, has_theirs) / count, correlate(has_ours, theirs**2) / count
    spreads = np.sqrt(np.prod((squares - np.square(means)).clip(1e-9), axis=0))
    alike = (correlate(ours, theirs) / count - means[0] * means[1]) / spreads
    alike[count < _LEAST_OVERLAP * count.max()] = 0
    peaks = find_peaks(alike, height=0.3, distance=max(_TURN_OVER_S / step_s, 1))[0]
    lags_s = (peaks[np.argsort(-alike[peaks])[:_PEAKS]] - len(theirs) + 1) * step_s
    return [0.0, *(camera.stamps_s[0] - hand.stamps_s[0] + lags_s).tolist()]


def _turning(track: Track, step_s: float) -> tuple[Array, Array]:
    """On an even grid, with 0 in the gaps; and 1 where there is no gap."""
    times_s = np.arange(track.stamps_s[0], track.stamps_s[-1], step_s)
    ends = (track.at(times_s + by_s / 2) for by_s in (-_TURN_OVER_S, _TURN_OVER_S))
    speeds_rad_s = np.linalg.norm(motions_between(*ends)[:, 3:], axis=1) / _TURN_OVER_S
    known = 1.0 * track.covers(times_s, _TURN_OVER_S / 2)
    # A wrong pose looks like a very fast turn.
    return known * np.minimum(speeds_rad_s, np.quantile(speeds_rad_s, 0.8)), known
