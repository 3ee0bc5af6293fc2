"""Checks a protocol against its pack, its profile and the ledger, and freezes it."""

import re
from collections.abc import Sequence

from hardware_profiles.documents import validated
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml
from qualification.campaigns import bridging, held_out
from qualification.campaigns.protocol import JudgeKind, Protocol
from qualification.campaigns.record import Frozen, Host, records
from qualification.campaigns.slices import slice_labels
from qualification.gating import failed_gates
from qualification.ledger.chain import Entry, Ledger
from qualification.ledger.files import PACK_FILE, PLANT_FILE, PROFILE_FILE, campaign_folder, sealed
from qualification.statistics.ranking import MAX_RIVALS
from qualification.tasks.loading import task_for
from qualification.tasks.pairing import require_same_trials
from qualification.tasks.task import Given, Task
from sim_bridge.plant.errors import IDEAL, WORKSHOP, PlantSpec
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.fit import misfits, require_devices, unguarded
from skill_executor.packs.parameters import Value
from skill_executor.packs.schema import Pack
from skill_executor.policies.addresses import Servers
from skill_executor.software.stamp import Installed, Setting, Software
from skill_executor.steps.run_policy import controller_step
from twinloop_io.files import writable_folder, write_atomically
from twinloop_types.errors import InputError
from twinloop_types.seeds import seeds_from, spelled

_SPARE_SEEDS = 5
"""And a tenth more, for starts that are refused."""


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,59}", name, re.ASCII):
        raise InputError(
            f"The campaign's name is {name!r:.80}. Use up to 60 ASCII letters, digits, _ . and -."
        )
    return name


def settled(protocol: Protocol, judge: JudgeKind) -> Protocol:
    """With its judge, who is this one unless it names another."""
    values = protocol.model_dump() | {"judge": protocol.judge or judge}
    return validated(values, Protocol, lambda _: "the protocol")


def with_plant(protocol: Protocol, plant: str = "") -> Protocol:
    """Its own; or else this one; or else the workshop."""
    return protocol.model_copy(update={"plant": protocol.plant or plant or WORKSHOP.name})


def require_unused(name: str, entries: Sequence[Entry]) -> None:
    if any(
        name in (each.frozen.name, each.frozen.comparison) for each in records(entries).values()
    ):
        raise InputError(
            f"There is a campaign {name} already. Choose another name, or `qualify resume` it."
        )


def require_comparable(skills: Sequence[str], protocol: Protocol) -> None:
    if len(skills) > MAX_RIVALS:
        raise InputError(f"That is {len(skills)} skills. Compare at most {MAX_RIVALS}.")
    if protocol.sequential or protocol.bridges or protocol.max_excluded:
        raise InputError(
            "A comparison has its own rule for stopping, and excludes no trial. Remove "
            "`sequential`, `bridges` and `max_excluded`."
        )
    for rival in skills[1:]:
        require_same_trials(skills[0], rival)


def frozen(
    name: str,
    protocol: Protocol,
    bundle: Bundle,
    profile: Profile,
    host: Host,
    ledger: Ledger,
    *,
    external: bool = False,
    plant: PlantSpec | None = None,
    servers: Servers | None = None,
) -> Frozen:
    """Nothing is written yet. The refusal gives every cause. A real robot has no `plant`."""
    require_unused(name, entries := ledger.read())
    pack, used = bundle.pack, held_out.uses(bundle.pack, entries)
    require_devices(pack, profile)
    task = task_for(pack, bundle.entities)
    if protocol.judge == "plant" and host != "imported" and (why := task.unjudged()):
        raise InputError(why)
    task.fault(protocol.fault)
    causes = [*misfits(pack, profile), *_unworkable(protocol, task, profile, host)]
    causes = causes or [*bundle.policies.misfits(profile)]
    if host == "cell" and controller_step(next(pack.extreme_plans()).procedure):
        causes.append("a controller runs in its own node, and not on a cell; leave out --cell")
    if external:  # Or the executor's refusal would cost the campaign a trial.
        causes += unguarded(pack, profile)
    if protocol.bridges and protocol.seeds:
        causes.append("a bridge draws its own seeds, which nobody can have tried; remove seeds")
    simulated = protocol.judge == "plant" or not (external or host == "imported")
    if simulated and not causes:  # Its verdict would rest on false physics.
        causes = [failure.rstrip(".") for failure in failed_gates(profile, plant or IDEAL)]
    spent = [held_out.spent_specimen(each.name, used) for each in protocol.specimens]
    spent.append(protocol.seeds and held_out.spent_seeds(seeds_from(protocol.seeds), used))
    causes += [f"{cause}; choose others" for cause in spent if cause]
    if causes:
        raise InputError(f"The protocol of {name} is refused: {'. And '.join(causes)}.")
    drawn = not protocol.seeds and host != "imported"
    if drawn:
        count = protocol.trials + protocol.trials // 10 + protocol.max_excluded + _SPARE_SEEDS
        protocol = protocol.model_copy(update={"seeds": spelled(held_out.fresh_seeds(count, used))})
    plan = Frozen(
        name=name,
        host=host,
        protocol=protocol,
        seeds_drawn=drawn,
        skill=pack.name,
        task=task.name,
        pack_hash=bundle.pack_hash,
        steps=bundle.dependencies,
        profile=profile.name,
        profile_fingerprint=fingerprint(profile),
        plant=plant.name if plant else None,
        plant_fingerprint=fingerprint(plant.profile) if plant and plant.profile else None,
        parameters=held_parameters(protocol.given, pack, task),
        slices=slice_labels(protocol, task, profile),
        files={},
        policies={} if host == "imported" else bundle.policies.identities(servers or {}, profile),
        software=None if host == "imported" else _software(protocol, bundle, profile, host),
    )
    if protocol.bridges:
        bridge = bridging.bridge_for(ledger, plan, profile, records(entries))
        plan = plan.model_copy(update={"bridge": bridge})
        for policy, known in records(entries)[bridge.campaign].frozen.policies.items():
            if policy in plan.policies and (how := known.difference(plan.policies[policy])):
                raise InputError(f"The server of {policy} has changed: {how}. Run a full campaign.")
    earlier = held_out.already_run(plan, entries)
    if protocol.seeds and (cause := held_out.spent_seeds(seeds_from(protocol.seeds), earlier)):
        raise InputError(f"The protocol of {name} is refused: {cause}. Choose others.")
    return plan


def with_copies(
    plan: Frozen, bundle: Bundle, profile: Profile, ledger: Ledger, plant: PlantSpec | None = None
) -> Frozen:
    """Trials run from these copies, so that no later edit can reach the campaign."""
    folder = writable_folder(campaign_folder(ledger, plan.name))
    copies = {folder / PACK_FILE: bundle.archive}
    copies[folder / PROFILE_FILE] = profile_yaml(profile).encode()
    if plant and plant.profile:
        copies[folder / PLANT_FILE] = profile_yaml(plant.profile).encode()
    for path, content in copies.items():
        write_atomically(path, content)
    return plan.model_copy(update={"files": sealed(ledger, [*copies])})


def _software(protocol: Protocol, bundle: Bundle, profile: Profile, host: Host) -> Software:
    setting = Setting.of(profile, on_cell=host == "cell", with_plant=protocol.judge == "plant")
    installed = Installed(bundle)
    if stale := installed.staleness(setting):
        raise InputError(f"No campaign can say what would act: {stale}.")
    return installed.on_disk(setting)


def held_parameters(given: Given, pack: Pack, task: Task) -> dict[str, Value]:
    """Those that no start varies, whether given or by default."""
    values = pack.bind(given, partly=True)
    varied = task.drawn_parameters() - given.keys()
    if missing := pack.parameters.keys() - values.keys() - varied:
        raise InputError(f"{min(missing)} has no default. Give it under `parameters`.")
    return {name: value for name, value in values.items() if name not in varied}


def _unworkable(protocol: Protocol, task: Task, profile: Profile, host: Host) -> list[str]:
    by_operator = protocol.judge == "operator"
    causes = {
        "an operator needs a running cell; pass --cell": by_operator and host == "process",
        "thresholds.peak_force_n needs a wrist sensor, and the profile has none; remove it": (
            protocol.thresholds.peak_force_n and not profile.maybe_wrist and host != "imported"
        ),
    }
    needs = task.operator_needs(protocol.parameters) if by_operator and host == "cell" else []
    return [*(cause for cause, present in causes.items() if present), *needs]
