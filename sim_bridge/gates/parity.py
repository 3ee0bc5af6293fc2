"""Gates of a batch's back end: it follows native on frozen tapes, and refuses a small buffer."""

import numpy as np

from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.interface import BufferFullError, DivergedError
from sim_bridge.batch.tapes import (
    BORE_RADIUS_M,
    RING,
    TAPES,
    THREADED_M,
    VERSION,
    Tape,
    load_tape,
)
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.world.steppers import UnsoundError
from twinloop_types import polyline
from twinloop_types.geometry import Array

PARITY_MM = 1.0
_THREADED_MM = 10.0
_SMALL_MB = 0.25
_ADVICE = "Review `physics`, or use the native back end"


def batch_gates(backend: str) -> list[Gate]:
    return [*(_parity(backend, name) for name in TAPES), _undersized(backend)]


def through_m(rope_m: Array) -> float:
    """How much of the rope, from its tip, is beyond the ring: 0, unless it passes the bore."""
    local_m = RING.inverse().apply(rope_m)
    beyond = local_m[:, 0] > 0
    crossings = np.flatnonzero(beyond[:-1] != beyond[1:])
    if len(crossings) != 1 or not beyond[0]:
        return 0.0
    last = crossings[0]
    ahead_m, behind_m = local_m[last : last + 2]
    hit_m = ahead_m + (behind_m - ahead_m) * ahead_m[0] / (ahead_m[0] - behind_m[0])
    if np.linalg.norm(hit_m) >= BORE_RADIUS_M:
        return 0.0
    return polyline.length_m(np.vstack([local_m[: last + 1], hit_m]))


def apart_mm(tape: Tape, ones: Array, others: Array) -> list[float]:
    """The greatest distances between two plays: of any point of the rope, and of the tool."""
    rope_m = tool_m = 0.0
    for one, other in zip(map(tape.places_m, ones), map(tape.places_m, others), strict=True):
        rope_m = max(rope_m, float(np.linalg.norm(one[0] - other[0], axis=1).max()))
        tool_m = max(tool_m, float(np.linalg.norm(one[1] - other[1])))
    return [1000 * rope_m, 1000 * tool_m]


def _parity(backend: str, name: str) -> Gate:
    threads = name == "threading"

    def measure(rig: Rig) -> list[float]:
        tape = load_tape(name, rig.profile.physics)
        try:
            plays = [
                tape.play(open_batch(each, tape.world.model, 1)) for each in ("native", backend)
            ]
        except (BufferFullError, DivergedError) as error:
            raise UnsoundError(str(error)) from error
        values = apart_mm(tape, *plays)
        return [*values, 1000 * through_m(tape.places_m(plays[1][-1])[0])] if threads else values

    answers = [Answer("rope", 0, PARITY_MM, "mm"), Answer("tool", 0, PARITY_MM, "mm")]
    if threads:  # Or two back ends could agree on doing nothing.
        answers.append(Answer("through the bore", 1000 * THREADED_M, _THREADED_MM, "mm"))
    return Gate(f"parity, {name} tape {VERSION}", answers, measure, advice=_ADVICE)


def _undersized(backend: str) -> Gate:
    def measure(rig: Rig) -> list[float]:
        tape = load_tape("swing", rig.changed("physics.memory_mb", _SMALL_MB).profile.physics)
        batch = open_batch(backend, tape.world.model, 1)
        try:
            tape.play(batch)
        except BufferFullError:
            return [1]
        except DivergedError as error:
            raise UnsoundError(str(error)) from error
        return [0]

    return Gate("undersized buffer", [Answer("raises", 1, 0, "error")], measure, advice=_ADVICE)
