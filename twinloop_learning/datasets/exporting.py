"""From bags to a data set. Nothing is written unless all of it can be."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.schema import Profile
from qualification.campaigns.held_out import reserve
from qualification.ledger.chain import Ledger
from skill_executor.packs.tuning import TunedOn
from skill_executor.policies import channels
from skill_executor.policies.schema import Policy
from twinloop_io.files import writable_folder
from twinloop_learning.datasets.episodes import episode_of, why_not_exported
from twinloop_learning.datasets.lerobot import write_dataset
from twinloop_learning.demonstrations.qualified import QualificationTrials
from twinloop_learning.demonstrations.reading import bags_in, seed_of, why_no_example
from twinloop_types.errors import InputError
from twinloop_types.seeds import merged, spelled

FOR_PACK = "meta/for_pack.yaml"
_PURPOSE = "a data set for training"


def export_dataset(
    paths: Sequence[Path],
    out: Path,
    policy: Policy,
    profile: Profile,
    ledger: Ledger,
    log: Callable[[str], None],
    *,
    failures: bool = False,
    pauses: bool = False,
) -> dict[str, Any]:
    """The seeds of simulated ones are reserved, so that no campaign can use them."""
    for why in channels.mistakes(policy):
        raise InputError(f"The policy {why}.")
    for why in (*channels.misfits(policy, profile), *why_not_exported(policy)):
        raise InputError(f"The policy {why}. Give another with --like, or leave that out.")
    if os.path.lexists(out):
        raise InputError(f"{out}: it exists. Choose another --out.")
    trials = QualificationTrials(ledger)
    why_not = {bag: why_no_example(bag, trials) for bag in bags_in(paths)}
    bags = [bag for bag, why in why_not.items() if failures or not why]
    for bag in (bag for bag in why_not if bag not in bags):
        log(f"{bag}: left out, as {why_not[bag]}.")
    if not bags:
        raise InputError(f"{paths[0]}: no recording is of a success. Give others, or --failures.")
    seeds = [seed for seed in map(seed_of, bags) if seed is not None]
    tuned_on = {"seeds": [*map(spelled, merged([range(each, each + 1) for each in seeds]))]}
    with tempfile.TemporaryDirectory(dir=writable_folder(out.parent)) as scratch:
        episodes = (episode_of(bag, policy, profile, pauses=pauses) for bag in bags)
        try:
            info = write_dataset(
                folder := Path(scratch, "data"), episodes, policy, profile.arm.names, profile.name
            )
            served = policy.model_copy(update={"weights": None, "protocol": "openpi"})
            for_pack = {
                "policies": {"learned": served.model_dump(mode="json", exclude_defaults=True)}
            }
            text = yaml.safe_dump(
                for_pack | {"tuned_on": tuned_on}, sort_keys=False, default_flow_style=None
            )
            (folder / FOR_PACK).write_text(text)
            if seeds:
                reserve(ledger, TunedOn.model_validate(tuned_on), _PURPOSE)
            folder.rename(out)
        except OSError as error:
            raise InputError(
                f"{out}: cannot write it ({error.strerror}). Free some space."
            ) from error
    return {
        "dataset": str(out),
        "episodes": info["total_episodes"],
        "frames": info["total_frames"],
        "left_out": len(why_not) - len(bags),
        "features": info["features"],
    }
