"""The one evaluation of a trained pack: whole trials, paired by seed with a baseline's."""

from collections.abc import Callable, Mapping, Sequence

from hardware_profiles.schema import Profile
from qualification.batch import run_trials_on
from qualification.statistics.bounds import lower_bound
from qualification.statistics.comparison import compare
from qualification.trial import TrialSpec
from sim_bridge.plant.errors import IDEAL
from skill_executor.packs.bundle import Bundle
from twinloop_io.files import write_atomically
from twinloop_learning.training.run_folder import Json, RunFolder
from twinloop_types.errors import InputError
from twinloop_workers.pool import Pool

_KEPT = ("seed", "outcome", "fault", "judged_success", "judge_objection", "sim_s")


def evaluate(
    profile: Profile,
    packs: Mapping[str, Bundle],
    seeds: range,
    folder: RunFolder,
    pool: Pool,
    report: Callable[[str], None],
) -> dict[str, list[Json]]:
    """On the ideal plant, as practice is. Each trial is kept as it ends, and none is run twice."""
    hashes = {name: bundle.pack_hash for name, bundle in packs.items()}
    kept = folder.read("evaluation") or {"packs": hashes, "trials": {name: [] for name in packs}}
    if kept.get("packs") != hashes:
        raise InputError(
            f"{folder.path}: the steps have changed since its evaluation. Choose another --out."
        )
    trials: dict[str, list[Json]] = kept["trials"]
    for name, bundle in packs.items():
        write_atomically(folder.path / f"{name}.zip", bundle.archive)
    left = [(name, seed) for name in packs for seed in seeds[len(trials[name]) :]]
    specs = [TrialSpec(str((folder.path / f"{name}.zip").absolute()), seed) for name, seed in left]
    for (name, _), trial in zip(left, run_trials_on(pool, profile, specs), strict=True):
        success = trial["outcome"] == "succeeded" and trial["judged_success"]
        told = {key: trial[key] for key in _KEPT}
        trials[name].append(told | {"success": success, "recoveries": len(trial["recoveries"])})
        folder.write("evaluation", {"packs": hashes, "trials": trials})
        verdict = "succeeded" if success else f"failed ({trial['fault'] or 'by the judge'})"
        report(f"Evaluating, {name} [{len(trials[name])}/{len(seeds)}]: {verdict}.")
    return trials


def summary(trained: Sequence[Json], baseline: Sequence[Json]) -> Json:
    ours, theirs = ({each["seed"]: each["success"] for each in run} for run in (trained, baseline))
    paired = compare(ours, theirs)
    return {
        "plant": IDEAL.name,
        "eval_success_rate": sum(ours.values()) / len(ours),
        "eval_lower_bound": lower_bound(sum(ours.values()), len(ours)),
        "baseline_success_rate": sum(theirs.values()) / len(theirs),
        "only_trained": paired.only_a,
        "only_baseline": paired.only_b,
        "p_value": paired.p_value,
        "eval_trials": [*trained],
        "baseline_trials": [*baseline],
    }
