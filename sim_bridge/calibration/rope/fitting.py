"""Fits a rope's material to its measurements, and scores it on those that were left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hardware_profiles.calibration.document import Recording, Values
from hardware_profiles.calibration.rope import FROM_TRACKS, RopeCalibration
from hardware_profiles.schema.cell import RopeClass
from sim_bridge.calibration.fit import Fit, Progress
from sim_bridge.calibration.rope import beliefs, loads
from sim_bridge.calibration.rope.beliefs import DAMPING, FRICTION, MASS, SAG, TWIST, Belief
from sim_bridge.calibration.rope.drawing import draw_rope_fit
from sim_bridge.calibration.rope.measurements import Measurements
from sim_bridge.calibration.rope.posterior import Evidence, grid
from sim_bridge.calibration.rope.replay import Replay
from sim_bridge.calibration.rope.spans import Span
from sim_bridge.calibration.rope.swings import FINGERS_OFFSETS_S, Swing
from sim_bridge.calibration.rope.track_fit import fit_tracks
from sim_bridge.calibration.rope.upright import check_upright
from sim_bridge.calibration.spread import Unknown, rounded, spread_fields
from sim_bridge.world.steppers import UnsoundError
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_workers.pool import IN_PROCESS, Pool

T = TypeVar("T")

_SHARED_DOUBT = {SAG: 0.01, DAMPING: 0.17, FRICTION: 0.03, TWIST: 0.03}
"""What a sensor's gain and the rod model miss. The first three were set on the plant."""
_UNWEIGHED = (
    "shapes and tracks give only stiffness over weight, which is all that free motion depends on; "
    "for the stiffness itself, weigh the rope and give --mass-per-metre"
)


@dataclass
class _Scores:
    """Of each measurement that was left out, by the error's name."""

    errors: dict[str, list[float]] = field(default_factory=dict)
    shown: list[tuple[Any, Any]] = field(default_factory=list)
    """Each measurement, with the value that was fitted without it."""

    def add(
        self,
        name: str,
        evidence: Evidence,
        fitted: Sequence[T],
        held_out: Sequence[T],
        error: Callable[[T, float], float],
        before: float | None,
    ) -> None:
        if not evidence.curves and before is None:
            return
        pairs = [(each, evidence.best if evidence.curves else before or 0.0) for each in held_out]
        if not pairs and len(fitted) > 1:
            pairs = [(each, evidence.without(index).best) for index, each in enumerate(fitted)]
        self.shown += pairs or [(each, evidence.best) for each in fitted]
        for each, value in pairs:
            self.errors.setdefault(name, []).append(error(each, value))
            if before is not None:
                self.errors.setdefault(f"before_{name}", []).append(error(each, before))

    def add_replays(self, replays: Sequence[tuple[Replay, Values]], before: Values) -> list[str]:
        """Returns warnings."""
        warnings = []
        for replay, values in replays:
            try:
                replay.predicted_m(values)
            except UnsoundError as error:
                warnings.append(f"{replay.track.name}: it is not scored, as {error}")
                continue
            check_upright(replay, values)
            self.shown.append((replay, values))
            for name, each in (("track_m", values), ("before_track_m", before)):
                if len(misses_m := replay.misses_m(each)):
                    self.errors.setdefault(name, []).append(float(np.abs(misses_m).mean()))
        return warnings

    def rescore(self, held_out: Measurements, best: Values) -> None:
        """Tracks are fitted last, and change the values by which these were scored."""
        sag_m, damping_s = best[SAG.name], best[DAMPING.name]
        for name, tests, value, errors in (
            ("shape_share", held_out.spans, sag_m, [e.error_share(sag_m) for e in held_out.spans]),
            (
                "swing_m",
                held_out.swings,
                damping_s,
                [e.error_m(damping_s, sag_m) for e in held_out.swings],
            ),
        ):
            self.errors |= {name: errors} if tests else {}
            self.shown = [(e, value if any(e is t for t in tests) else v) for e, v in self.shown]


def fit_rope(
    fitted: Measurements,
    held_out: Measurements,
    rope_class: RopeClass,
    *,
    mass_kg_m: float | None = None,
    previous: RopeCalibration | None = None,
    recordings: Sequence[Recording] = (),
    progress: Progress = lambda _: None,
    pool: Pool = IN_PROCESS,
) -> Fit:
    """What is not measured keeps its `previous` fit, or else the whole range of the class."""
    random = np.random.default_rng(0)
    known = {
        each.unknown.name: each
        for each in beliefs.from_class(rope_class, fitted.diameters_m, random)
    }
    if previous:
        known |= {
            name: beliefs.from_previous(previous, name, random) for name in previous.parameters
        }
    before = {name: each.best for name, each in known.items()}
    evidence, scores = _weigh(fitted, held_out, before, progress, pool)
    warnings = [*fitted.warnings, *held_out.warnings]
    for weighed in filter(lambda each: each.curves, evidence.values()):
        name, new = weighed.unknown.name, beliefs.from_evidence(weighed, random)
        if new.is_vague and name in known and new.allows(known[name].best):
            warnings.append(f"the recordings say little of {name}, so it stays as it was")
        else:
            known[name] = new
    if mass_kg_m:
        known[MASS.name] = beliefs.from_scales(mass_kg_m, random)
    left_out: list[tuple[Replay, dict[str, float]]] = []
    if fitted.tracks:
        measured = {each.name: known[each.name] for each in (SAG, DAMPING) if evidence[each].curves}
        moving = fit_tracks(fitted.tracks, measured, pool=pool, progress=progress)
        known = {name: each for name, each in known.items() if name not in FROM_TRACKS}
        known |= {each.unknown.name: each for each in moving.beliefs}
        left_out, warnings = moving.left_out, [*warnings, *moving.warnings]
    stiffness = beliefs.bending_stiffness(known[SAG.name], known[MASS.name])
    known[stiffness.unknown.name] = stiffness
    best = {name: each.best for name, each in known.items()}
    replays = [(Replay(track), best) for track in held_out.tracks] or left_out
    warnings += scores.add_replays(replays, before)
    if fitted.tracks:
        scores.rescore(held_out, best)
    if fitted.tracks and not replays:
        scores.shown.append((Replay(fitted.tracks[0]), best))

    errors = {
        name: rounded(float(np.mean(values)))
        for name, values in scores.errors.items()
        if np.isfinite(values).all()
    }
    source = (
        "the held-out recordings, or else " * bool(held_out) + "each measurement, left out in turn"
    )
    calibration = RopeCalibration.model_validate(
        {
            "kind": "rope",
            **_fields(known),
            "errors": errors,
            "errors_from": source if errors else "",
            "recordings": recordings,
        }
    )
    unweighed = bool(fitted.spans or fitted.tracks) and not known[MASS.name].measured
    return Fit(
        calibration,
        _summary(errors, "previously" if previous else "uncalibrated"),
        [*warnings, *[_UNWEIGHED] * unweighed],
        partial(draw_rope_fit, scores.shown, calibration.best, before),
    )


def _fields(known: dict[str, Belief]) -> dict[str, Any]:
    unknowns, best, draws = zip(
        *((each.unknown, each.best, each.draws) for each in known.values()), strict=True
    )
    fields = spread_fields(unknowns, np.array(best), np.transpose(draws))
    for name, parameter in fields["parameters"].items():
        identified = parameter.identified and known[name].measured
        fields["parameters"][name] = parameter.model_copy(update={"identified": identified})
    return fields


def _weigh(
    fitted: Measurements,
    held_out: Measurements,
    before: dict[str, float],
    progress: Progress,
    pool: Pool,
) -> tuple[dict[Unknown, Evidence], _Scores]:
    done, scores, evidence = iter(range(1, len(fitted) + 1)), _Scores(), {}

    def weigh(
        unknown: Unknown,
        name: str,
        tests: tuple[Sequence[Any], Sequence[Any]],
        likelihood: Callable[[Any, Array], Array],
        error: Callable[[Any, float], float],
        offsets: Sequence[float] = (0.0,),
    ) -> None:
        curves = []
        weighed = pool.map(partial(_curve, likelihood, unknown), tests[0])
        for test, curve in zip(tests[0], weighed, strict=True):
            curves.append(curve)
            at_edge = unknown in (FRICTION, TWIST) and curve.argmax() in (0, len(curve) - 1)
            if at_edge or not np.isfinite(curve).all():
                raise InputError(
                    f"{test.name}: no {unknown.name} from {unknown.low:g} to {unknown.high:g} "
                    "explains it. Check its units, and the order of its rows."
                )
            progress(next(done) / len(fitted))
        evidence[unknown] = Evidence(unknown, curves, _SHARED_DOUBT[unknown], offsets)
        scores.add(name, evidence[unknown], *tests, error, before.get(unknown.name))

    weigh(
        SAG,
        "shape_share",
        (fitted.spans, held_out.spans),
        Span.log_likelihood,
        lambda span, value: span.error_share(value),
    )
    sag_m = evidence[SAG].best if fitted.spans else before[SAG.name]
    weigh(
        DAMPING,
        "swing_m",
        (fitted.swings, held_out.swings),
        partial(Swing.log_likelihood, sag_length_m=sag_m),
        lambda swing, value: swing.error_m(value, sag_m),
        FINGERS_OFFSETS_S if any(each.in_fingers for each in fitted.swings) else (0.0,),
    )
    for unknown, name, tests in (
        (FRICTION, "slip_share", (fitted.pulls, held_out.pulls)),
        (TWIST, "torque_share", (fitted.twists, held_out.twists)),
    ):
        weigh(
            unknown,
            name,
            tests,
            loads.log_likelihood,
            lambda test, value: abs(value / test.value - 1),
        )
    return evidence, scores


def _curve(likelihood: Callable[[T, Array], Array], unknown: Unknown, test: T) -> Array:
    return likelihood(test, grid(unknown))


def _summary(errors: dict[str, float], then: str) -> list[str]:
    forms = {
        "shape_share": ("shapes", "{:.2%} of the length"),
        "swing_m": ("swings", "{:.2g} m"),
        "track_m": ("a free marker's coordinate", "{:.2g} m"),
        "slip_share": ("the pull that slips", "{:.1%}"),
        "torque_share": ("torque", "{:.1%}"),
    }
    lines = [
        f"Error in {what}, not fitted: {form.format(errors[name])}"
        + (f" ({then} {form.format(errors[old])})" if (old := f"before_{name}") in errors else "")
        for name, (what, form) in forms.items()
        if name in errors
    ]
    return lines or ["No error is reported: give two measurements of a kind, or --held-out."]
