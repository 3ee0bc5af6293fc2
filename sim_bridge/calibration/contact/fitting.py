"""From recordings of tosses to a calibration, with its error on tosses that were not fitted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.contact import Cone, ContactCalibration, Rig
from hardware_profiles.calibration.document import Values
from sim_bridge.calibration.contact.drawing import draw_tosses
from sim_bridge.calibration.contact.model import box_model, roll_out
from sim_bridge.calibration.contact.posterior import Posterior, prior_from, unknowns, values_at
from sim_bridge.calibration.contact.reading import read_toss
from sim_bridge.calibration.contact.search import Cost, Effort, optimize, sample
from sim_bridge.calibration.contact.toss import Toss, errors
from sim_bridge.calibration.fit import Fit, Progress, recordings
from sim_bridge.calibration.spread import rounded, spread_fields
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_workers.pool import Pool

EFFORT = Effort(generations=20, walkers=40, steps=44)
FOLD_EFFORT = Effort(generations=10, walkers=16, steps=16)
_PLENTY = 8
"""From this many tosses, a quarter is held out."""
_MOST_FITTED = 16
"""Past this many the model's own error is what remains, and more would only cost time."""
_MOST_FOLDS = 3
_DECISIVE_COST = 2.0
"""For each toss: how much better the pyramidal cone must fit, to be preferred to the cell's."""
_POOR_SHARE = 0.4
_NEAR_BOUND = 0.04


@dataclass
class _Meter:
    """Counts rollouts for the progress bar."""

    progress: Progress
    total: int
    done: int = 0

    def cost(self, posterior: Posterior) -> Cost:
        def counted(scores: Array) -> Array:
            self.done += len(scores) * len(posterior.tosses)
            self.progress(self.done / self.total)
            return posterior.cost(scores)

        return counted


def fit_contact(
    paths: Sequence[Path],
    rig: Rig,
    progress: Progress,
    *,
    held_out: Sequence[Path] = (),
    previous: ContactCalibration | None = None,
    topic: str | None = None,
    seed: int = 0,
    pool: Pool | None = None,
) -> Fit:
    """With no pool it uses every core. The fit is the same either way."""
    if len(paths) + len(held_out) < 2:
        raise InputError(
            f"{paths[0]}: one toss leaves none to measure the error on. Give three or more."
        )
    fitted_paths, scored_paths = _split(paths, held_out)
    listed = recordings(fitted_paths, scored_paths)
    read = [read_toss(path, rig, topic) for path in (*fitted_paths, *scored_paths)]
    tosses, warnings = [toss for toss, _ in read], [each for _, some in read for each in some]
    fitted, scored = tosses[: len(fitted_paths)], tosses[len(fitted_paths) :]
    if previous:
        warnings += _doubts_of_previous(previous, rig, {each.sha256 for each in listed})

    folds = 0 if scored else min(len(fitted), _MOST_FOLDS)
    rollouts = len(fitted) * (EFFORT.evaluations + FOLD_EFFORT.to_optimize)
    meter = _Meter(progress, rollouts + max(folds - 1, 0) * len(fitted) * FOLD_EFFORT.evaluations)
    random = np.random.default_rng(seed)
    posterior = Posterior(rig, fitted, prior_from(rig, previous), pool=pool)
    posterior, best, draws = _fit(posterior, meter, random)
    if scored:
        predicted, source = _predicted(rig, best, posterior.cone, scored), "held out"
    else:
        scored, predicted = _cross_validated(posterior, folds, meter, random)
        source = "each left out of a shorter fit"
    source = f"{len(scored)} toss{'es' * (len(scored) > 1)}, {source}"

    if previous:
        label, before = "previous", _predicted(previous.rig, previous.best, previous.cone, scored)
    else:
        (middle,) = values_at(rig, np.zeros((1, len(best))))
        label, before = "unfitted", _predicted(rig, middle, "elliptic", scored)
    error, error_before = errors(scored, predicted, rig), errors(scored, before, rig)
    found = error | {f"{label}_{name}": value for name, value in error_before.items()}
    calibration = ContactCalibration(
        kind="contact",
        rig=rig,
        cone=posterior.cone,
        errors={name: rounded(value) for name, value in found.items()},
        errors_from=source,
        recordings=tuple(listed),
        **spread_fields(unknowns(rig), np.array([*best.values()]), draws),
    )
    summary = [
        f"Fitted {len(fitted)} of {len(tosses)} tosses, with the {posterior.cone} friction cone.",
        f"On {source}: {_in_words(error)}.",
        f"The {label} model, on the same: {_in_words(error_before)}.",
    ]
    draw = partial(draw_tosses, rig, scored, {"fitted": predicted, label: before})
    return Fit(calibration, summary, warnings + _doubts(calibration, len(fitted)), draw)


def _split(paths: Sequence[Path], held_out: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Those to fit, evenly through the list, and those to score."""
    spared = len(paths) // 4 if len(paths) >= _PLENTY and not held_out else 0
    count = min(len(paths) - spared, _MOST_FITTED)
    chosen = np.linspace(0, len(paths) - 1, count).round().astype(int).tolist()
    others = [path for index, path in enumerate(paths) if index not in chosen]
    return [paths[index] for index in chosen], [*others, *held_out]


def _fit(
    posterior: Posterior, meter: _Meter, random: np.random.Generator
) -> tuple[Posterior, Values, Array]:
    """Under the cone that was chosen: the best values, and a row for each draw."""
    points, costs = optimize(meter.cost(posterior), posterior.prior, EFFORT, random)
    other = replace(posterior, cone="pyramidal")
    brief = replace(FOLD_EFFORT, walkers=EFFORT.walkers)
    other_points, other_costs = optimize(meter.cost(other), other.prior, brief, random)
    if other_costs.min() < costs.min() - _DECISIVE_COST * len(posterior.tosses):
        posterior, points, costs = other, other_points, other_costs
    centre, draws = sample(meter.cost(posterior), points, costs, EFFORT.steps, random)
    best, *sets = values_at(posterior.rig, np.vstack([centre, draws]))
    return posterior, best, np.array([[*each.values()] for each in sets])


def _cross_validated(
    posterior: Posterior, folds: int, meter: _Meter, random: np.random.Generator
) -> tuple[list[Toss], list[Array]]:
    """Each fold starts from the prior, since the full fit has seen what the fold leaves out."""
    scored: list[Toss] = []
    predicted: list[Array] = []
    for fold in range(folds):
        left_out = posterior.tosses[fold::folds]
        others = [toss for toss in posterior.tosses if toss not in left_out]
        cost = meter.cost(replace(posterior, tosses=others))
        points, costs = optimize(cost, posterior.prior, FOLD_EFFORT, random)
        centre, _ = sample(cost, points, costs, FOLD_EFFORT.steps, random)
        (values,) = values_at(posterior.rig, centre[None])
        scored += left_out
        predicted += _predicted(posterior.rig, values, posterior.cone, left_out)
    return scored, predicted


def _predicted(rig: Rig, values: Values, cone: Cone, tosses: Sequence[Toss]) -> list[Array]:
    model = box_model(rig, values, cone)
    predicted = [roll_out([model], toss.states[:1], toss.times_s)[0] for toss in tosses]
    for toss, states in zip(tosses, predicted, strict=True):
        if not np.isfinite(states).all():
            raise toss.refusal(0, "the simulation from this state diverged", "Check the row")
    return predicted


def _in_words(error: Values) -> str:
    return (
        f"position error {error['position_m'] * 1e3:.1f} mm "
        f"({error['position_of_edge']:.1%} of the edge), "
        f"rotation error {math.degrees(error['rotation_rad']):.1f}°"
    )


def _doubts_of_previous(previous: ContactCalibration, rig: Rig, digests: set[str]) -> list[str]:
    doubts = []
    if previous.rig != rig:
        doubts.append("--previous is of another box or table height. Check that it is meant.")
    if seen := [r.name for r in previous.recordings if r.use == "fitted" and r.sha256 in digests]:
        doubts.append(
            f"{seen[0]}: --previous was fitted to it ({len(seen)} in all), so it counts twice: "
            "ranges and errors are too small. Give only newer recordings."
        )
    return doubts


def _doubts(calibration: ContactCalibration, fitted: int) -> list[str]:
    doubts, error = [], calibration.errors
    if fitted < 3:
        doubts.append(f"Only {fitted} fitted, so one odd toss can mislead. Give three or more.")
    if calibration.cone != "elliptic":
        doubts.append(
            "The pyramidal cone fits clearly better, and `predict` will use it. "
            "A cell's cone is elliptic, so these values carry over to the twin only roughly."
        )
    if not calibration.parameters["friction"].identified:
        doubts.append("The tosses do not show the friction. Add some in which the box slides.")
    if error["position_of_edge"] > _POOR_SHARE:
        doubts.append(
            f"The error is {error['position_of_edge']:.0%} of the edge. Check in the plot that "
            "all tosses are of one rigid box, on one level table, with nothing in its way."
        )
    if error["position_m"] > error.get("previous_position_m", math.inf):
        doubts.append("The previous calibration predicts these tosses better. Consider keeping it.")
    for unknown in unknowns(calibration.rig):
        value = calibration.parameters[unknown.name].value
        if not _NEAR_BOUND < unknown.share(np.array(value)) < 1 - _NEAR_BOUND:
            doubts.append(
                f"{unknown.name} is at the end of what is searched, so its range may be wrong. "
                "Check --box-edge, --inertia and --table-height."
            )
    return doubts
