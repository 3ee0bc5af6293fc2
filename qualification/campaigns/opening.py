"""Begins a campaign, or opens one again, under its lock."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from hardware_profiles.schema import Profile
from qualification.campaigns import freezing
from qualification.campaigns.campaign import Campaign
from qualification.campaigns.locks import locked
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.record import (
    Frozen,
    Host,
    Record,
    record_of,
)
from qualification.ledger.chain import Ledger
from qualification.plants import load_plant
from sim_bridge.plant.errors import IDEAL, PlantSpec
from skill_executor.packs.library import open_bundle, require_used
from skill_executor.policies.addresses import Servers
from twinloop_types.errors import InputError


@contextmanager
def begin(
    ledger: Ledger,
    name: str,
    protocol: Protocol,
    profile: Profile,
    host: Host,
    *,
    external: bool = False,
    running_plant: str | None = None,
    servers: Servers | None = None,
    rivals: Sequence[str] = (),
) -> Iterator[list[Campaign]]:
    """Freezes the protocol, which is settled. An operator's trials are on the `running_plant`.

    With `rivals` it is a comparison, of one campaign for each skill. All are frozen, or none.
    """
    if not protocol.skill:
        raise InputError("The protocol names no skill. Give one.")
    skills = [protocol.skill, *rivals]
    names = [f"{name}.{n + 1}" for n in range(len(skills))] if rivals else [name]
    if rivals:
        freezing.require_unused(freezing.checked_name(name), ledger.read())
        freezing.require_comparable(skills, protocol)
    if protocol.judge == "plant":
        plant: PlantSpec | None = load_plant(protocol.plant or IDEAL.name, profile)
    else:
        plant = PlantSpec(running_plant) if running_plant else None
    with ExitStack() as stack:
        bundles, plans = [*map(open_bundle, skills)], list[Frozen]()
        if host != "cell":  # Whose servers may be for other packs.
            require_used(servers or {}, [each.pack for each in bundles])
        for own, skill, bundle in zip(names, skills, bundles, strict=True):
            stack.enter_context(locked(ledger, freezing.checked_name(own)))
            its = (plans[0].protocol if plans else protocol).model_copy(update={"skill": skill})
            plans.append(
                freezing.frozen(
                    own,
                    its,
                    bundle,
                    profile,
                    host,
                    ledger,
                    external=external,
                    plant=plant,
                    servers=servers,
                )
            )
        shared = {"seeds_drawn": plans[0].seeds_drawn, "comparison": name if rivals else None}
        plans = [
            freezing.with_copies(plan.model_copy(update=shared), bundle, profile, ledger, plant)
            for plan, bundle in zip(plans, bundles, strict=True)
        ]
        entries = [
            ledger.append(plan.name, [("campaign", plan.model_dump(mode="json"))])[0]
            for plan in plans
        ]
        yield [Campaign(ledger, Record.begun(entry), servers) for entry in entries]


@contextmanager
def reopen(ledger: Ledger, name: str, servers: Servers | None = None) -> Iterator[Campaign]:
    """A trial that a kill left open is closed as aborted."""
    with locked(ledger, freezing.checked_name(name)):
        yield Campaign(ledger, record_of(ledger, name), servers)
