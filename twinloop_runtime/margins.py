"""A skill's margins, measured from this process."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.margins import wording
from qualification.margins.measuring import Measuring, Question
from qualification.margins.stored import NO_ERROR, Probe
from skill_executor.packs.library import resolve
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.seeds import checked_seeds
from twinloop_workers.pool import open_pool


def find_margins(
    skill: str | Path,
    *,
    profile: Profile | str | Path = DEFAULT_PROFILE,
    kinds: Sequence[str] = (),
    seeds: range | None = None,
    limit: float = Question.limit,
    resolution: float = Question.resolution,
    max_contact_n: float = Question.max_contact_n,
    parameters: Mapping[str, object] | None = None,
    workers: int = 1,
    ray: str | None = None,
    log: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """How wrong the cell may be, in one way at a time. Calling it again resumes, or adds to it."""
    given = {name: str(value) for name, value in (parameters or {}).items()}
    chosen = None if seeds is None else checked_seeds(seeds)
    question = Question(kinds, chosen, limit, resolution, max_contact_n, given)
    loaded = profile if isinstance(profile, Profile) else load_profile(profile)
    measuring = Measuring(resolve(str(skill)), loaded, question)
    if earlier := len(measuring.kept.probes):
        log(f"{earlier} trials are kept from before, and will not be run again.")

    def show(probe: Probe, found: int, wanted: int) -> None:
        what = "On the ideal plant"
        if probe.kind != NO_ERROR:
            what = (
                f"[{found}/{wanted} bounds] {probe.kind} {wording.amount(probe.kind, probe.amount)}"
            )
        log(f"{what}, seed {probe.seed}: {probe.fault(max_contact_n) or 'it held'}.")

    try:
        with open_pool(workers, ray) as pool:
            margins = measuring.run(pool, show)
    except KeyboardInterrupt:
        log("The same command goes on from here.")
        raise
    shown = margins.shown()
    shown["margins"] = [each for each in shown["margins"] if not kinds or each["name"] in kinds]
    return shown | {
        "seeds": measuring.seeds,
        "failed_on_ideal": [
            {"seed": seed, "how": how} for seed, how in measuring.set_aside.items()
        ],
        "trials": len(margins.probes),
        "file": str(margins.path),
    }
