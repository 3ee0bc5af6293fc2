"""Keeps training, its evaluation and campaigns on seeds of their own."""

from hardware_profiles.schema import Profile
from qualification.campaigns import held_out
from qualification.campaigns.record import records
from qualification.ledger.chain import Ledger
from qualification.tasks.loading import task_for
from sim_bridge.plant.scene import NoRoomError
from skill_executor.packs.schema import Pack
from skill_executor.packs.tuning import TunedOn
from twinloop_types.errors import InputError
from twinloop_types.seeds import spelled

_DRAWS = 5


def require_unqualified(option: str, seeds: range, ledger: Ledger) -> None:
    for name, seed, _ in held_out.staged(records(ledger.read())):
        if seed in seeds:
            raise InputError(f"{option}: the campaign {name} ran {seed}. Give others.")


def reserved_seeds(profile: Profile, pack: Pack, given: range | None, count: int) -> range:
    """For an evaluation. They go on the ledger, so that no other one, or campaign, reuses them."""
    ledger = Ledger()
    used = held_out.uses(pack, ledger.read())
    if given and (cause := held_out.spent_seeds(given, used)):
        raise InputError(f"--eval-seeds: {cause}. Give others, or none to have them drawn.")
    for _ in range(1 if given else _DRAWS):
        seeds = given or held_out.fresh_seeds(count, used)
        require_unqualified("--eval-seeds", seeds, ledger)
        try:
            for seed in seeds:  # Now, and not once the training has been paid for.
                task_for(pack, {}).stage(profile, seed, {})
        except NoRoomError as error:
            refusal = error
        else:
            held_out.reserve(ledger, TunedOn(seeds=(spelled(seeds),)), f"evaluating {pack.name}")
            return seeds
    raise refusal
