"""Seeded trials of a skill in simulation, and of two versions of it side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import run_trials_on
from qualification.gating import waived_gates
from qualification.plants import load_plant
from qualification.statistics.regression import RegressionTest, check_rule, regression_test
from qualification.tasks.loading import load_for_plant
from qualification.tasks.pairing import require_same_trials
from qualification.trial import TrialSpec
from skill_executor.packs.library import load_pack, require_policies, require_used, resolve
from skill_executor.policies.addresses import servers_from, spelled
from twinloop_io.files import writable_folder
from twinloop_runtime.table import DEFAULT_PLANT, DEFAULT_PROFILE
from twinloop_types.outcomes import Outcome
from twinloop_types.seeds import checked_seeds
from twinloop_workers.pool import open_pool


@dataclass(frozen=True)
class TrialResult:
    """What the skill claimed in one simulated trial, and what the judge saw."""

    skill: str
    seed: int
    outcome: Outcome
    fault: str | None
    judged_success: bool
    judge_objection: str | None
    summary: dict[str, Any] = field(repr=False)
    """Every field of the trial, as `twinloop trials --json` prints it."""

    @classmethod
    def of(cls, summary: dict[str, Any]) -> Self:
        names = ("skill", "seed", "fault", "judged_success", "judge_objection")
        shown = {name: summary[name] for name in names}
        return cls(outcome=Outcome(summary["outcome"]), summary=summary, **shown)

    @property
    def success(self) -> bool:
        """The skill claimed it, and the judge agrees."""
        return self.outcome is Outcome.SUCCEEDED and self.judged_success

    @property
    def false_success(self) -> bool:
        return self.outcome is Outcome.SUCCEEDED and not self.judged_success


@dataclass(frozen=True)
class Comparison(RegressionTest):
    """Two versions of a skill on the same seeds."""

    old: list[TrialResult] = field(repr=False)
    new: list[TrialResult] = field(repr=False)


OnTrial = Callable[[TrialResult], None]


def run_trials(
    skill: str | Path,
    seeds: range = range(10),
    *,
    profile: Profile | str | Path = DEFAULT_PROFILE,
    plant: Profile | str | Path = DEFAULT_PLANT,
    parameters: Mapping[str, object] | None = None,
    fault: str = "none",
    workers: int = 1,
    ray: str | None = None,
    out: str | Path | None = None,
    record: str | Path | None = None,
    every_image: bool = False,
    ignore_gates: bool = False,
    policy_servers: Mapping[str, str] | None = None,
    on_trial: OnTrial = lambda _: None,
) -> list[TrialResult]:
    """Runs a trial for each seed, in order. `out` keeps their records, and `record` their bags."""
    loaded, specs = _planned(
        [skill], seeds, profile, plant, parameters, fault, ignore_gates, policy_servers
    )
    specs = [replace(each, every_image=every_image) for each in specs]
    folder = writable_folder(Path(out)) if out else None
    return _run(loaded, specs, workers, ray, on_trial, folder, Path(record) if record else None)


def compare(
    old: str | Path,
    new: str | Path,
    seeds: range = range(30),
    *,
    profile: Profile | str | Path = DEFAULT_PROFILE,
    plant: Profile | str | Path = DEFAULT_PLANT,
    parameters: Mapping[str, object] | None = None,
    fault: str = "none",
    confidence: float = 0.95,
    max_lost: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    ignore_gates: bool = False,
    policy_servers: Mapping[str, str] | None = None,
    on_trial: OnTrial = lambda _: None,
) -> Comparison:
    """Runs both versions on each seed, and tests whether the new one is a regression."""
    check_rule(confidence, max_lost)
    require_same_trials(str(old), str(new))
    loaded, specs = _planned(
        [old, new], seeds, profile, plant, parameters, fault, ignore_gates, policy_servers
    )
    trials = _run(loaded, specs, workers, ray, on_trial)
    olds, news = trials[::2], trials[1::2]
    test = regression_test(
        {each.seed: each.success for each in olds},
        {each.seed: each.success for each in news},
        [b.seed for a, b in zip(olds, news, strict=True) if b.false_success > a.false_success],
        confidence,
        max_lost,
    )
    return Comparison(**vars(test), old=olds, new=news)


def _planned(
    skills: Sequence[str | Path],
    seeds: range,
    profile: Profile | str | Path,
    plant: Profile | str | Path,
    parameters: Mapping[str, object] | None,
    fault: str,
    ignore_gates: bool,
    policy_servers: Mapping[str, str] | None,
) -> tuple[Profile, list[TrialSpec]]:
    seeds, found = checked_seeds(seeds), [resolve(str(each)) for each in skills]
    given = {name: str(value) for name, value in (parameters or {}).items()}
    loaded = profile if isinstance(profile, Profile) else load_profile(profile)
    servers = servers_from(spelled(policy_servers or {}))
    require_used(servers, [*map(load_pack, found)])
    for skill in found:
        _, pack, _, task = load_for_plant(skill, loaded)
        pack.bind(given, partly=True)
        fault = task.fault(fault)
        require_policies(skill, pack, loaded, servers)
    place = loaded.name if loaded is profile else str(profile)
    built = load_plant(plant, loaded)
    failed = waived_gates(loaded, place, built, ignore=ignore_gates)
    return loaded, [
        TrialSpec(skill, seed, fault, given, failed, built, servers)
        for seed in seeds
        for skill in found
    ]


def _run(
    profile: Profile,
    specs: Sequence[TrialSpec],
    workers: int,
    ray: str | None,
    on_trial: OnTrial,
    folder: Path | None = None,
    bags: Path | None = None,
) -> list[TrialResult]:
    done = []
    with open_pool(min(workers, len(specs)), ray) as pool:
        for summary in run_trials_on(pool, profile, specs, folder, bags=bags):
            done.append(TrialResult.of(summary))
            on_trial(done[-1])
    return done
