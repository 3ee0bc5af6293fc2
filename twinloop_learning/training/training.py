"""`train`, from its settings to its pack. Whatever has been done is on disk, and is not redone."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from qualification.gating import require_gates
from qualification.ledger.chain import Ledger
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.fit import misfits
from skill_executor.packs.library import open_bundle
from skill_executor.packs.members import PACK_FILE
from skill_executor.policies.layers import weights_in
from twinloop_io.files import write_atomically
from twinloop_learning.demonstrations.cloning import Samples, samples_from, seeds_in
from twinloop_learning.network import Network
from twinloop_learning.practice.episode import SUCCESS
from twinloop_learning.practice.scheduler import Scheduler
from twinloop_learning.recipes import POLICY, Json, Recipe
from twinloop_learning.training.cloning import untrained
from twinloop_learning.training.evaluation import evaluate, summary
from twinloop_learning.training.packing import pack_of, with_evaluation
from twinloop_learning.training.run_folder import RunFolder, run_folder
from twinloop_learning.training.seeds import require_unqualified, reserved_seeds
from twinloop_learning.training.trainer import Trainer, initial_learner
from twinloop_types.errors import InputError
from twinloop_types.seeds import seeds_from, spelled
from twinloop_workers.pool import Pool

_MOST_NAMED = 1000

Report = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Training:
    profile: Profile
    recipe: Recipe
    seeds: range
    """To practise on, in order, as far as they are needed."""
    trials: int
    eval_seeds: range | None = None
    targeted: bool = True
    backend: str = "native"
    earlier: Bundle | None = None
    """To go on from."""
    samples: Sequence[Samples] = ()
    sample_seeds: Sequence[range] = ()

    @property
    def settings(self) -> Json:
        """All that the result depends on."""
        recipe, digest = self.recipe, hashlib.sha256()
        for each in self.samples:
            digest.update(bytes(each.observations) + bytes(each.actions))
        return {
            "task": recipe.task,
            "profile_fingerprint": fingerprint(self.profile),
            "rounds": recipe.rounds,
            "starts": recipe.starts,
            "worlds": recipe.worlds,
            "seeds": spelled(self.seeds),
            "trials": self.trials,
            "eval_seeds": self.eval_seeds and spelled(self.eval_seeds),
            "practice": "targeted" if self.targeted else "uniform",
            "backend": self.backend,
            "from_pack_hash": self.earlier and self.earlier.pack_hash,
            "samples_sha256": digest.hexdigest() if self.samples else None,
        }


def with_recordings(training: Training, paths: Sequence[Path]) -> Training:
    if not (samples := samples_from(paths, training.profile, training.recipe, Ledger())):
        raise InputError(
            f"{paths[0]}: no recording shows a successful {training.recipe.task}. "
            "Give others; `twinloop demos show` says what a bag holds."
        )
    return replace(training, samples=samples, sample_seeds=seeds_in(paths))


def train(training: Training, out: Path, pool: Pool, report: Report) -> Json:
    recipe, seeds, earlier = training.recipe, training.seeds, training.earlier
    outline = yaml.safe_load(earlier.files[PACK_FILE]) if earlier else recipe.outline()
    network = _network_of(earlier, recipe) if earlier else None
    raw = network or untrained(recipe.policy, recipe.hidden, np.random.default_rng(seeds.start))
    draft = pack_of(outline, raw, [seeds, *training.sample_seeds], {})
    if unfit := misfits(draft.pack, training.profile):
        raise InputError(f"{unfit[0].rstrip('.')}. Give a --profile that has what it needs.")
    if out.exists() and not out.with_suffix(".training").is_dir():
        raise InputError(f"{out}: it exists, with no run to resume. Choose another --out.")
    require_gates(training.profile)
    with run_folder(out.with_suffix(".training")) as folder:
        eval_seeds = _begin(training, draft, folder)
        learner = initial_learner(recipe, seeds.start, network, training.samples)
        scheduler = Scheduler(seeds, training.targeted)
        trainer = Trainer(
            training.profile, recipe, learner, scheduler, seeds.start, training.backend
        )
        if done := folder.restore(trainer):
            report(f"Resuming {folder.path} after round {done}.")
        for number in range(done + 1, recipe.rounds + 1):
            folder.keep(played := trainer.practise(number, pool), trainer)
            report(f"Round {number} of {recipe.rounds}: {_progress(played.record)}")
        practised = range(seeds.start, trainer.scheduler.unused.start)
        rounds = [folder.round(number + 1) for number in range(recipe.rounds)]
        if rounds and not _episodes(rounds):
            raise InputError(f"Nothing could be practised. {rounds[0]['starts'][0]['refusal']}")
        practice = _tally(rounds)
        record = training.settings | practice | {"policy": trainer.learner.network.version}
        record["sources"] = [each.source for each in training.samples[:_MOST_NAMED]]
        spent = [practised, eval_seeds, *training.sample_seeds]
        bundle = pack_of(outline, trainer.learner.network, spent, record)
        baseline, rival = ("earlier", earlier) if earlier else ("untrained", draft)
        if recipe.rival and not earlier:
            baseline, rival = "scripted", open_bundle(recipe.rival)
        packs = {"trained": bundle, baseline: rival}
        if folder.read("evaluation"):  # It goes on with its packs, though the recipe's may change.
            packs = {name: folder.pack(name) or each for name, each in packs.items()}
        trials = evaluate(training.profile, packs, eval_seeds, folder, pool, report)
        bundle = with_evaluation(packs["trained"], trials["trained"])
        if out.exists() and not (out.is_file() and out.read_bytes() == bundle.archive):
            raise InputError(
                f"{out}: it exists, and is not this run's pack. Move it away, and run this again: "
                "nothing is trained twice."
            )
        write_atomically(out, bundle.archive)
    return {
        "name": bundle.pack.name,
        "file": str(out),
        "run_folder": str(folder.path),
        "pack_hash": bundle.pack_hash,
        "policy": _network_of(bundle, recipe).version,
        "train_seeds": [*practised],
        "eval_seeds": [*eval_seeds],
        "baseline": baseline,
        **summary(trials["trained"], trials[baseline]),
        **practice,
    }


def _network_of(earlier: Bundle, recipe: Recipe) -> Network:
    policies, ours = earlier.policies, [channel.name for channel in recipe.policy.observation]
    if not (
        POLICY in policies.models
        and (earlier.pack.task, [*earlier.pack.policies]) == (recipe.task, [POLICY])
        and [channel.name for channel in policies.declared[POLICY].observation] == ours
    ):
        raise InputError(
            f"--from {earlier.pack.name}: give a pack that `train {recipe.task}` wrote."
        )
    weights = weights_in(policies.models[POLICY])
    return Network.of(f"--from {earlier.pack.name}", policies.declared[POLICY], weights)


def _begin(training: Training, draft: Bundle, folder: RunFolder) -> range:
    """The seeds of the evaluation are fixed before any practice, and for good."""
    settings = training.settings
    if begun := folder.read("run"):
        before = begun.get("settings", {})
        if differing := [name for name in settings if before.get(name) != settings[name]]:
            raise InputError(
                f"{folder.path} holds a run with other {' and '.join(differing)}. "
                "Give what it had, to resume it; or choose another --out."
            )
        return seeds_from(begun["eval_seeds"])
    recipe = training.recipe
    require_unqualified("--seeds", training.seeds[: recipe.rounds * recipe.starts], Ledger())
    seeds = reserved_seeds(training.profile, draft.pack, training.eval_seeds, training.trials)
    folder.write("run", {"settings": settings, "eval_seeds": spelled(seeds)})
    return seeds


def _episodes(records: Sequence[Json]) -> list[dict[str, Any]]:
    return [each for record in records for start in record["starts"] for each in start["episodes"]]


def _progress(record: Json) -> str:
    episodes = _episodes([record])
    successes = sum(each["ending"] == SUCCESS for each in episodes)
    reward = sum(each["reward"] for each in episodes) / max(len(episodes), 1)
    return f"{successes} of {len(episodes)} practice episodes succeeded; mean reward {reward:.2f}."


def _tally(records: Sequence[Json]) -> Json:
    starts, episodes = [each for record in records for each in record["starts"]], _episodes(records)
    audits = [each["audit_agrees"] for each in starts if each["audit_agrees"] is not None]
    return {
        "episodes": len(episodes),
        "actions": sum(each["actions"] for each in episodes),
        "starts_by_kind": dict(Counter(each["kind"] for each in starts)),
        "audits": len(audits),
        "audits_agreeing": sum(audits),
    }
