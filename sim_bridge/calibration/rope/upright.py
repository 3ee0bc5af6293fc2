"""Whether tracks have z up, which only the way that their rope falls can show.

A rope under the wrong gravity may pass for a stiffer one, so several are tried.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardware_profiles.calibration.document import Values
from sim_bridge.calibration.rope.replay import Replay
from twinloop_types.errors import InputError

_UPS = {"x": (1, 0, 0), "-x": (-1, 0, 0), "y": (0, 1, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}
_WATCHED_S, _SUSPECT = 1.5, 0.01


def check_upright(replay: Replay, values: Values) -> None:
    """Of one track, whose rope is known."""
    stiffer = {**values, "sag_length_m": 1.25 * values["sag_length_m"]}
    check_all_upright([replay], [values, stiffer], [values], 0.45)


def check_all_upright(
    replays: Sequence[Replay], upright: Sequence[Values], turned: Sequence[Values], share: float
) -> None:
    """Raises if, under another gravity, one of the `turned` ropes misses their starts by less than
    this share of what the best `upright` one does."""
    if not (
        starts := [each for each in map(_start, replays) if np.isfinite(each.track.free_m).any()]
    ):
        return

    def miss_m(up: tuple[int, ...], ropes: Sequence[Values]) -> float:
        return min(
            float(np.mean([np.abs(each.misses_m(rope, -np.array(up))).mean() for each in starts]))
            for rope in ropes
        )

    if (upright_m := miss_m((0, 0, 1), upright)) > _SUSPECT * starts[0].length_m:
        least_m, axis = min((miss_m(up, turned), name) for name, up in _UPS.items())
        if least_m < share * upright_m:
            raise InputError(
                f"{starts[0].track.name}: the rope falls as if {axis} were up. Turn the tracks so "
                "that z is, or check --held."
            )


def _start(replay: Replay) -> Replay:
    track = replay.track
    rows = slice(max(np.searchsorted(track.times_s, track.times_s[0] + _WATCHED_S), 4))
    start = replace(track, times_s=track.times_s[rows], points_m=track.points_m[rows])
    return Replay(start, replay.engine)
