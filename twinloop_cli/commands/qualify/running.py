"""`twinloop qualify start`, `resume` and `operate`."""

import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.arguments import (
    Json,
    Namespace,
    Parameters,
    RayAddress,
    Workers,
    chosen_skill,
    parameter_pairs,
    profile_reference,
    require_ros,
    seed_range,
)
from twinloop_cli.commands.qualify.results import Name, conclude
from twinloop_io.output import answer, note
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import CellError, InputError
from twinloop_types.seeds import MAX_TRIALS

if TYPE_CHECKING:
    from qualification.campaigns.campaign import Campaign
    from qualification.campaigns.protocol import Protocol

OnCell = Annotated[bool, typer.Option("--cell", help="On the running cell, not in this process.")]
Attest = Annotated[str | None, typer.Option(help="hil or hardware: the level that you attest.")]
Operator = Annotated[str, typer.Option(help="Your name, for the record.")]
Serial = Annotated[str | None, typer.Option(help="The robot's serial number.")]
Key = Annotated[Path | None, typer.Option(help="Your private key, to sign the attestation.")]


def start(
    name: Annotated[str, typer.Option(help="For the campaign. It is never used again.")],
    skill: Annotated[str | None, typer.Argument(help="A name, or a pack's folder or zip.")] = None,
    profile: Annotated[str | None, typer.Option(help="A shipped name or a YAML file.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, max=MAX_TRIALS, help="How many.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="A:B", help="Else drawn afresh.")] = None,
    threshold: Annotated[float | None, typer.Option(help="To be shown. [default: 0.9]")] = None,
    param: Parameters = None,
    protocol: Annotated[Path | None, typer.Option(help="A YAML file: the full form.")] = None,
    bridge: Annotated[
        str | None,
        typer.Option(metavar="FULL", help="A short campaign that carries over this one's rate."),
    ] = None,
    workers: Workers = 1,
    ray: RayAddress = None,
    cell: OnCell = False,
    attest: Attest = None,
    operator: Operator = "",
    serial: Serial = None,
    key: Key = None,
    namespace: Namespace = "/",
    as_json: Json = False,
) -> None:
    """Freeze a protocol and run its trials. Ctrl-C aborts the trial under way, on the record."""
    from hardware_profiles.loading import load_profile
    from qualification.campaigns import freezing
    from qualification.campaigns.campaign import begin
    from qualification.campaigns.record import named, records
    from qualification.ledger.chain import Ledger

    freezing.checked_name(name)
    flags: dict[tuple[str, ...], Any] = {
        ("skill",): skill and chosen_skill(skill),
        ("profile",): profile and profile_reference(profile),
        ("trials",): trials or (len(seed_range(seeds)) if seeds and not protocol else None),
        ("seeds",): seeds,
        ("bridges",): bridge,
        ("thresholds", "success"): threshold,
        **{("parameters", each): value for each, value in parameter_pairs(param).items()},
    }
    plan = _protocol(protocol, flags)
    if plan.bridges:  # It runs where the full campaign did.
        cell = cell or named(records(Ledger().read()), plan.bridges, Ledger()).frozen.host == "cell"
    _refuse_workers_on_cell(cell, workers, ray)
    claim = _claim(attest, operator, serial, key, cell)
    _warn_if_too_few(plan)
    if cell:
        _run_on_cell(name, plan.model_dump_json(), claim, key, operator, namespace, as_json)
        return
    plan = freezing.settled(plan, "plant")
    plan = plan.model_copy(update={"profile": plan.profile or DEFAULT_PROFILE})
    opening = begin(Ledger(), name, plan, load_profile(str(plan.profile)), "process")
    _run_here(opening, workers, ray, as_json)


def resume(
    name: Name,
    workers: Workers = 1,
    ray: RayAddress = None,
    cell: OnCell = False,
    attest: Attest = None,
    operator: Operator = "",
    serial: Serial = None,
    key: Key = None,
    namespace: Namespace = "/",
    as_json: Json = False,
) -> None:
    """Go on with a campaign from its next start, under the protocol that was frozen."""
    from qualification.campaigns.campaign import reopen
    from qualification.campaigns.record import named, records
    from qualification.ledger.chain import Ledger

    ledger = Ledger()
    cell = cell or named(records(ledger.read()), name, ledger).frozen.host == "cell"
    _refuse_workers_on_cell(cell, workers, ray)
    claim = _claim(attest, operator, serial, key, cell)
    if cell:
        _run_on_cell(name, "", claim, key, operator, namespace, as_json)
    else:
        _run_here(reopen(ledger, name), workers, ray, as_json)


def operate(operator: Operator = "", namespace: Namespace = "/", as_json: Json = False) -> None:
    """Be the operator of a campaign that was started elsewhere, as by the launch file."""
    require_ros()
    from twinloop_cli.ros import campaign_client
    from twinloop_runtime.ros.client import connect

    with stop_requests() as stop, connect(namespace) as cell:
        campaign_client.operate(cell, operator, stop.is_set)
    answer({"operator": operator}, "Left the campaign.", as_json=as_json)


def _protocol(path: Path | None, flags: dict[tuple[str, ...], Any]) -> "Protocol":
    """The file's values and the flags', which may add to it but not contradict it."""
    from hardware_profiles.documents import check_format, read_source, validated
    from qualification.campaigns import bridging
    from qualification.campaigns.protocol import Protocol
    from qualification.ledger.chain import Ledger

    source = read_source(path) if path else None
    values: dict[str, Any] = source.content if source else {"format": 1}
    if path and source:
        check_format(source, Protocol)
        for key, located in (("skill", chosen_skill), ("profile", profile_reference)):
            if isinstance(values.get(key), str):  # A path is from the file's folder.
                beside = path.parent / values[key]
                values[key] = located(str(beside) if beside.exists() else values[key])
    for (*sections, key), flag in flags.items():
        holder = values.setdefault(sections[0], {}) if sections and flag is not None else values
        if flag is None or not isinstance(holder, dict):
            continue
        if source and str(holder.get(key, flag)) != str(flag):
            raise InputError(
                f"{source.place((*sections, key))}: {key} is {holder[key]!r:.80}, and the command "
                f"line says {flag!r:.80}. Keep one."
            )
        holder[key] = flag
    if values.get("bridges"):
        values = bridging.completed(Ledger(), values)
    if "trials" not in values or "skill" not in values:
        raise InputError("Give a skill and --trials, or a --protocol that has them.")
    return validated(values, Protocol, source.place if source else lambda _: "the command line")


def _warn_if_too_few(plan: "Protocol") -> None:
    from qualification.statistics.bounds import least_trials

    least = least_trials(plan.thresholds.success, plan.confidence)
    if plan.trials < least and not plan.bridges:
        note(f"It cannot qualify at {plan.thresholds.success:g} in fewer than {least} trials.")


def _claim(
    level: str | None, operator: str, serial: str | None, key: Path | None, cell: bool
) -> dict[str, Any]:
    if not (level or serial or key):
        return {}
    if not cell:
        raise InputError("Trials in this process are simulation. Attest only with --cell.")
    if not (level and operator and key):
        raise InputError("An attestation needs --attest, --operator and --key. Give all three.")
    return {"level": level, "operator": operator, "serial": serial}


def _refuse_workers_on_cell(cell: bool, workers: int, ray: str | None) -> None:
    if cell and (workers > 1 or ray is not None):
        raise InputError("A cell runs one trial at a time. Leave out --workers and --ray.")


def _run_here(
    opening: AbstractContextManager["Campaign"], workers: int, ray: str | None, as_json: bool
) -> None:
    from qualification.campaigns.pooled import run_on
    from qualification.campaigns.status import status, trial_json
    from qualification.reports.wording import tally, trial_line
    from twinloop_workers.pool import open_pool

    # The pool comes first, so that a cluster which is refused costs no name and no trial.
    with open_pool(workers, ray) as pool, stop_requests() as stop, opening as campaign:
        name, scoring, protocol = campaign.frozen.name, campaign.scoring, campaign.protocol
        note(f"{name} is frozen, on seeds {protocol.seeds}, as {campaign.record.protocol_hash}.")
        try:
            for attempt in run_on(pool, campaign, stop.is_set):
                line = trial_line(trial_json(campaign.ledger, attempt, scoring.scores[-1]))
                counts = (scoring.successes, scoring.counted, protocol.trials, scoring.bounds[0])
                note(f"{line}. {tally(*counts)}")
        except (KeyboardInterrupt, CellError):
            note(f"`twinloop qualify resume {name}` goes on from here.")
            raise
    conclude(status(campaign.ledger, name), as_json)


def _run_on_cell(
    name: str,
    protocol: str,
    claim: dict[str, Any],
    key: Path | None,
    operator: str,
    namespace: str,
    as_json: bool,
) -> None:
    require_ros()
    from hardware_profiles.documents import validated
    from qualification.campaigns.attestation import Attestation
    from skill_executor.packs.keys import read_private_key
    from twinloop_cli.ros.campaign_client import START_S, run_campaign
    from twinloop_runtime.ros.client import connect

    signed = ""
    claim = claim | {"campaign": name, "profile_fingerprint": "0" * 64}
    draft = key and (validated(claim, Attestation, lambda _: "--attest"), read_private_key(key))
    with connect(namespace) as cell:
        if draft:
            found = {"profile_fingerprint": cell.profile_fingerprint(START_S)}
            signed = draft[0].model_copy(update=found).signed(draft[1])
        with stop_requests() as cancel:
            result = run_campaign(cell, name, protocol, signed, operator, cancel.is_set)
    if result.error and result.status_json:
        note(f"The arm was told to hold. `twinloop qualify resume {name}` goes on from here.")
    if result.error and cancel.is_set():
        raise KeyboardInterrupt
    if result.error:
        raise (InputError if result.input_refused else CellError)(result.error)
    conclude(json.loads(result.status_json), as_json)
