"""`twinloop qualify start`, `resume` and `operate`."""

import json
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
)
from twinloop_cli.commands.qualify.results import Name, conclude
from twinloop_io.output import answer, note
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_types.errors import CellError, InputError
from twinloop_types.seeds import MAX_TRIALS

if TYPE_CHECKING:
    from qualification.campaigns.options import Attester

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
    from qualification.campaigns.freezing import checked_name
    from qualification.campaigns.options import protocol_from, too_few_trials
    from twinloop_runtime.campaigns import run_protocol

    checked_name(name)
    plan = protocol_from(
        protocol,
        "the command line",
        skill=skill,
        profile=profile,
        trials=trials,
        seeds=seeds,
        threshold=threshold,
        parameters=parameter_pairs(param),
        bridges=bridge,
        find_skill=chosen_skill,
    )
    cell = cell or bool(plan.bridges and _ran_on_cell(plan.bridges))
    attester = _attester(cell, workers, ray, attest, operator, serial, key)
    if warning := too_few_trials(plan):
        note(warning)
    if cell:
        conclude(_run_on_cell(name, plan.model_dump_json(), attester, namespace), as_json)
    else:
        conclude(run_protocol(name, plan, workers, ray, note), as_json)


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
    from twinloop_runtime.campaigns import resume_campaign

    cell = cell or _ran_on_cell(name)
    attester = _attester(cell, workers, ray, attest, operator, serial, key)
    if cell:
        conclude(_run_on_cell(name, "", attester, namespace), as_json)
    else:
        conclude(resume_campaign(name, workers=workers, ray=ray, log=note), as_json)


def operate(operator: Operator = "", namespace: Namespace = "/", as_json: Json = False) -> None:
    """Be the operator of a campaign that was started elsewhere, as by the launch file."""
    require_ros()
    from twinloop_cli.ros import campaign_client
    from twinloop_runtime.ros.client import connect

    with stop_requests() as stop, connect(namespace) as cell:
        campaign_client.operate(cell, operator, stop.is_set)
    answer({"operator": operator}, "Left the campaign.", as_json=as_json)


def _ran_on_cell(name: str) -> bool:
    from qualification.campaigns.record import record_of
    from qualification.ledger.chain import Ledger

    return record_of(Ledger(), name).frozen.host == "cell"


def _attester(
    cell: bool,
    workers: int,
    ray: str | None,
    level: str | None,
    operator: str,
    serial: str | None,
    key: Path | None,
) -> "Attester":
    """Refuses the flags that do not suit where the campaign runs."""
    from qualification.campaigns.options import Attester

    if cell and (workers > 1 or ray is not None):
        raise InputError("A cell runs one trial at a time. Leave out --workers and --ray.")
    if not cell and (level or serial or key):
        raise InputError("Trials in this process are simulation. Attest only with --cell.")
    return Attester(level, operator, serial, key)


def _run_on_cell(name: str, protocol: str, attester: "Attester", namespace: str) -> dict[str, Any]:
    require_ros()
    from twinloop_cli.ros.campaign_client import START_S, run_campaign
    from twinloop_runtime.ros.client import connect

    with connect(namespace) as cell:
        signed = attester.signed(name, cell.profile_fingerprint(START_S)) if attester.claim else ""
        with stop_requests() as cancel:
            result = run_campaign(cell, name, protocol, signed, attester.operator, cancel.is_set)
    if result.error and result.status_json:
        note(f"The arm was told to hold. `twinloop qualify resume {name}` goes on from here.")
    if result.error and cancel.is_set():
        raise KeyboardInterrupt
    if result.error:
        raise (InputError if result.input_refused else CellError)(result.error)
    return json.loads(result.status_json)
