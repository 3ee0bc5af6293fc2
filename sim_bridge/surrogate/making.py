"""From a calibration to a surrogate, and from one surrogate and some tosses to another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from hardware_profiles.calibration.contact import ContactCalibration
from hardware_profiles.calibration.document import MAX_RECORDINGS
from sim_bridge.calibration.contact.reading import read_toss
from sim_bridge.calibration.contact.toss import POSITION, Toss, angles_rad, errors
from sim_bridge.calibration.fit import Progress, recordings
from sim_bridge.surrogate.document import Card, Training
from sim_bridge.surrogate.files import Surrogate
from sim_bridge.surrogate.fine_tuning import TABLE_WEIGHTS, fit_tosses
from sim_bridge.surrogate.network import Weights, untrained
from sim_bridge.surrogate.scenes import KINDS, draw_scene, scope_of
from sim_bridge.surrogate.stepping import play
from sim_bridge.surrogate.teacher import teach
from sim_bridge.surrogate.tosses import simulate
from sim_bridge.surrogate.training import WORLDS, learn, make_lessons
from twinloop_types.errors import InputError

_TEACHING_SHARE = 0.03
_CHECKED_SCENES = 4
"""Of each kind."""
_LEAST_TOSSES, _HELD_OUT_EVERY = 3, 5


@dataclass(frozen=True)
class Made:
    surrogate: Surrogate
    errors: dict[str, dict[str, float]]
    """On what it did not learn from."""
    warnings: Sequence[str] = ()


def train(
    calibration: ContactCalibration, asked: Training, device: str, progress: Progress
) -> Made:
    scenes = -(-asked.trajectories // WORLDS)
    weights = _on(device, untrained(asked.seed))
    lessons = make_lessons(
        calibration,
        scenes,
        asked.seed,
        asked.backend,
        lambda done: progress(_TEACHING_SHARE * done),
    )
    weights = learn(
        weights,
        lessons,
        asked.updates,
        asked.seed,
        lambda done: progress(_TEACHING_SHARE + (1 - _TEACHING_SHARE) * done),
    )
    card = Card(
        format=Card.NEWEST_FORMAT,
        kind="surrogate",
        calibration=calibration,
        calibration_digest=calibration.digest(),
        scope=scope_of(calibration),
        training=asked.model_copy(update={"trajectories": scenes * WORLDS}),
    )
    weights = _on("cpu", weights)
    return Made(
        Surrogate(card, weights), _against_teacher(weights, calibration, scenes, asked.seed)
    )


def _against_teacher(
    weights: Weights, calibration: ContactCalibration, first: int, seed: int
) -> dict[str, dict[str, float]]:
    """By kind of scene: the median over bodies, of the mean along each one's trajectory."""
    found: dict[str, list[np.ndarray]] = {kind: [] for kind in KINDS}
    for number in range(first, first + _CHECKED_SCENES * len(KINDS)):
        scene = draw_scene(calibration, number, WORLDS, seed)
        free = [not solid.driven for solid in scene.solids]
        taught, played = teach(calibration, scene)[:, :, free], play(weights, scene)[:, :, free]
        apart_m = np.linalg.norm((played - taught)[..., POSITION], axis=3)
        both = np.stack([apart_m, angles_rad(played, taught)], axis=3).mean(axis=1)
        found[KINDS[number % len(KINDS)]].append(both.reshape(-1, 2))
    medians = {kind: np.nanmedian(np.vstack(rows), axis=0).tolist() for kind, rows in found.items()}
    return {kind: {"position_m": a, "rotation_rad": b} for kind, (a, b) in medians.items()}


def fine_tune(
    earlier: Surrogate,
    paths: Sequence[Path],
    progress: Progress,
    *,
    held_out: Sequence[Path] = (),
    topic: str | None = None,
    updates: int,
    seed: int = 0,
    device: str = "cpu",
) -> Made:
    """With nothing `held_out`, every fifth toss is."""
    if len(paths) + len(held_out) < _LEAST_TOSSES:
        raise InputError(f"{paths[0]}: too few tosses to fit and to score. Give three or more.")
    if not held_out:
        aside = range(1, len(paths), _HELD_OUT_EVERY)
        held_out = [paths[index] for index in aside]
        paths = [path for index, path in enumerate(paths) if index not in aside]
    card, calibration = earlier.card, earlier.card.calibration
    listed, before = recordings(paths, held_out), card.training.fine_tuned_on
    if len(known := {each.sha256: each for each in (*listed, *before)}) > MAX_RECORDINGS:
        raise InputError(f"Over {MAX_RECORDINGS} recordings, with its earlier ones. Give fewer.")
    known |= {each.sha256: each for each in listed if each.use == "fitted"}
    seen = {each.sha256 for each in (*calibration.recordings, *before) if each.use == "fitted"}
    read = [read_toss(path, calibration.rig, topic) for path in (*paths, *held_out)]
    tosses, warnings = [toss for toss, _ in read], [each for _, some in read for each in some]
    warnings += [
        f"{each.name} was fitted before, so its error flatters both surrogates."
        for each in listed[len(paths) :]
        if each.sha256 in seen
    ]
    fitted, scored = tosses[: len(paths)], tosses[len(paths) :]
    start = _on(device, earlier.weights)
    weights = _on(
        "cpu", fit_tosses(start, TABLE_WEIGHTS, calibration, fitted, updates, seed, progress)
    )
    training = card.training.model_copy(update={"fine_tuned_on": tuple(known.values())})
    tuned = replace(earlier, card=card.model_copy(update={"training": training}), weights=weights)
    found = {"before": toss_errors(earlier, scored), "after": toss_errors(tuned, scored)}
    if not found["after"]["position_m"] <= found["before"]["position_m"]:
        warnings.append("it is worse than before on the held-out tosses. Keep the earlier one.")
    return Made(tuned, found, warnings)


def toss_errors(surrogate: Surrogate, tosses: Sequence[Toss]) -> dict[str, float]:
    calibration, starts = surrogate.card.calibration, np.stack([toss.states[0] for toss in tosses])
    predicted = simulate(surrogate.weights, calibration, starts, [toss.times_s for toss in tosses])
    return errors(tosses, predicted, calibration.rig)


def _on(device: str, weights: Weights) -> Weights:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no GPU. Install its CUDA build, or pass --device cpu.")
    return {name: each.to(device) for name, each in weights.items()}
