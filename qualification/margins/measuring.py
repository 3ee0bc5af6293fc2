"""Runs the trials that a skill's margins need. Each is kept as it ends, and none is run twice."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from qualification.batch import TrialJob, jobs_for
from qualification.campaigns.freezing import held_parameters
from qualification.gating import require_gates
from qualification.margins.bearing import irrelevant, room_for_objects
from qualification.margins.search import Search, limits, origin
from qualification.margins.stored import (
    NO_ERROR,
    Margin,
    Margins,
    Probe,
    fingerprints,
    read_margins,
)
from qualification.portable import PortablePlant
from qualification.tasks.loading import load_for_plant
from qualification.trial import TrialSpec
from sim_bridge.plant.errors import ERROR_KINDS, IDEAL
from sim_bridge.plant.scene import NoRoomError
from skill_executor.packs.library import open_bundle
from skill_executor.packs.suspensions import timestamp
from skill_executor.software.stamp import Installed, Setting
from twinloop_types.errors import InputError
from twinloop_workers.pool import Pool

MOST_SEEDS = 100
_CANDIDATES = range(5)
_Ask = tuple[str, float, int]
"""A kind of error, its amount, and a seed."""
OnProbe = Callable[[Probe, int, int], None]
"""Also given how many bounds have been found, and how many there are to find."""


@dataclass(frozen=True)
class Question:
    kinds: Sequence[str] = ()
    """By default, all that bear on the skill."""
    seeds: range | None = None
    """By default, the first that succeeds on the ideal plant."""
    limit: float = 4.0
    """How far to search, in multiples of a workshop's errors."""
    resolution: float = 0.25
    max_contact_n: float = 20.0
    parameters: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for kind in set(self.kinds) - ERROR_KINDS.keys():
            raise InputError(
                f"No kind of error {kind!r:.80}. Use some of: {', '.join(ERROR_KINDS)}."
            )
        for name, value, low, high in (
            ("limit", self.limit, 1, 20),
            ("resolution", self.resolution, 0.01, 0.5),
            ("max_contact_n", self.max_contact_n, 0.1, 10_000),
            (
                "the number of seeds",
                len(_CANDIDATES if self.seeds is None else self.seeds),
                1,
                MOST_SEEDS,
            ),
        ):
            if not low <= value <= high:
                raise InputError(f"{name} is {value:g}. Give {low:g} to {high:g}.")


class Measuring:
    """Making it checks the question, and takes up whatever was kept of an earlier search."""

    def __init__(self, skill: str, profile: Profile, question: Question) -> None:
        self._profile, self._question = profile, question
        self._skill, bundle = load_for_plant(skill, profile), open_bundle(skill)
        held = held_parameters(question.parameters, bundle.pack, self._skill.task)
        require_gates(profile)
        for name in bundle.policies.served:
            raise InputError(
                f"{skill}: its policy {name} is served, and margins are kept by the pack's hash, "
                "which does not name that. Use `twinloop sweep`, or put the weights in the pack."
            )
        (self._job,) = jobs_for(profile, [TrialSpec(skill, 0, parameters=question.parameters)])
        setting = Setting.of(profile, on_cell=False, with_plant=True)
        self.kept = Margins(
            skill=bundle.pack.name,
            source=skill,
            pack_hash=bundle.pack_hash,
            profile=profile.name,
            profile_fingerprint=fingerprint(profile),
            applies_to=fingerprints(profile),
            software=Installed(bundle).on_disk(setting),
            parameters=held,
            max_contact_n=question.max_contact_n,
        )
        if self.kept.path.exists():
            earlier = read_margins(self.kept.path)
            alike = earlier.max_contact_n == question.max_contact_n
            self._keep(probes=earlier.probes, margins=earlier.margins if alike else ())
        self.seeds: list[int] = []
        """Those asked for that succeed on the ideal plant."""
        self.set_aside: dict[int, str] = {}
        """The others say nothing of margins. With how each failed."""

    def run(self, pool: Pool, on_probe: OnProbe) -> Margins:
        """With no margins if no seed succeeds on the ideal plant."""
        self._choose_seeds(pool, on_probe)
        if not self.seeds:
            return self.kept.model_copy(update={"margins": ()})
        searches = self._searches()
        while asks := [*self._asks(searches)]:
            for probe in self._probed(pool, asks):
                self._conclude(searches)
                on_probe(probe, len(searches) - len([*self._asks(searches)]), len(searches))
        self._conclude(searches)
        return self.kept

    def _choose_seeds(self, pool: Pool, on_probe: OnProbe) -> None:
        given = self._question.seeds
        for seeds in [given] if given else [[seed] for seed in _CANDIDATES]:
            asks = [(NO_ERROR, 0.0, seed) for seed in seeds if seed not in self._on_ideal()]
            for probe in self._probed(pool, asks):
                on_probe(probe, 0, 0)
            faults = self._on_ideal()
            self.set_aside |= {seed: fault for seed in seeds if (fault := faults[seed])}
            if succeeded := [seed for seed in seeds if not faults[seed]]:
                self.seeds = succeeded
                return

    def _on_ideal(self) -> dict[int, str | None]:
        probes = (each for each in self.kept.probes if each.kind == NO_ERROR)
        return {each.seed: each.fault(self.kept.max_contact_n) for each in probes}

    def _telling(self) -> list[Probe]:
        faults = self._on_ideal()
        return [each for each in self.kept.probes if not faults.get(each.seed, "untried")]

    def _searches(self) -> list[Search]:
        asked, (_, pack, _, task) = self._question, self._skill
        crowded = IDEAL.with_error("objects", *limits("objects", asked.limit))
        scenes = [task.stage(self._profile, seed, asked.parameters, crowded) for seed in self.seeds]
        self._keep(skipped=irrelevant(pack, self._profile, scenes))
        ends = {kind: limits(kind, asked.limit) for kind in asked.kinds or ERROR_KINDS}
        if "objects" in ends:
            ends["objects"] = [float(room_for_objects(scenes))]
        return [
            Search(kind, limit, self.seeds, asked.resolution, asked.max_contact_n)
            for kind in ends
            if kind not in self.kept.skipped
            for limit in ends[kind]
        ]

    def _asks(self, searches: Sequence[Search]) -> Iterator[_Ask]:
        """One for each open search, so that the answer does not depend on the workers."""
        probes = self._telling()
        return ((each.kind, *ask) for each in searches if (ask := each.next_probe(probes)))

    def _probed(self, pool: Pool, asks: Sequence[_Ask]) -> Iterator[Probe]:
        with closing(pool.map(_probe, [(self._job, ask) for ask in asks])) as probes:
            for probe in probes:
                self._keep(probes=(*self.kept.probes, probe))
                self.kept.save()
                yield probe

    def _conclude(self, searches: Sequence[Search]) -> None:
        """A kind has no margin while its search is open, since a failure may have voided it."""
        probes, found = self._telling(), {each.name: each for each in self.kept.margins}
        for kind in {each.kind for each in searches}:
            own, none = [each for each in searches if each.kind == kind], origin(kind)
            if any(each.next_probe(probes) for each in own):
                found.pop(kind, None)
                continue
            bounds = {each.limit > none: each.bound(probes) for each in own}
            below, above = bounds.get(False), bounds.get(True)
            found[kind] = Margin(
                name=kind,
                unit=ERROR_KINDS[kind].unit,
                low=below.amount if below else none,
                high=above.amount if above else none,
                below=below,
                above=above,
            )
        margins = tuple(found[kind] for kind in ERROR_KINDS if kind in found)
        self._keep(margins=margins, measured=timestamp(time.time()))
        self.kept.save()

    def _keep(self, **values: object) -> None:
        self.kept = self.kept.model_copy(update=values)


def _probe(asked: tuple[TrialJob, _Ask]) -> Probe:
    like, (kind, amount, seed) = asked
    plant = IDEAL if kind == NO_ERROR else IDEAL.with_error(kind, amount)
    spec = replace(like.spec, seed=seed, plant=plant)
    try:
        trial = replace(like, spec=spec, plant=PortablePlant.of(plant)).run(None, None)
    except NoRoomError as error:
        failure, peak_n = f"it had no start: {error}".rstrip("."), 0.0
    else:
        failure, peak_n = _failure(trial), trial["truth"]["peak_contact_n"] or 0.0
    return Probe(
        kind=kind, amount=amount, seed=seed, failure=failure or None, peak_contact_n=peak_n
    )


def _failure(trial: Mapping[str, Any]) -> str:
    if trial["outcome"] != "succeeded":
        return f"{trial['fault'] or trial['outcome']}: {trial['message']}"
    denied = f"it claimed a success that the judge denied: {trial['judge_objection']}"
    return "" if trial["judged_success"] else denied
