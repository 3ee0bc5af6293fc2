"""`twinloop qualify start`, `compare`, `resume` and `operate`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skill_executor.policies.addresses import servers_from
from twinloop_cli.answers import Answer
from twinloop_cli.arguments import (
    PLANT_OPTION,
    Namespace,
    Parameters,
    PolicyServers,
    RayAddress,
    Workers,
    chosen_skill,
    parameter_pairs,
)
from twinloop_cli.commands.qualify.results import Name, conclude
from twinloop_io.output import note
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_types.errors import CellError, InputError
from twinloop_types.seeds import MAX_TRIALS

if TYPE_CHECKING:
    from qualification.campaigns.options import Attester

_MOST_STARTS = 100

Operator = Annotated[str, typer.Option(help="Your name, for the record.")]


@dataclass(frozen=True)
class Attesting:
    attest: Annotated[
        str | None, typer.Option(help="hil or hardware: the level that you attest.")
    ] = None
    operator: Operator = ""
    serial: Annotated[str | None, typer.Option(help="The robot's serial number.")] = None
    key: Annotated[Path | None, typer.Option(help="Your private key, to sign the attestation.")] = (
        None
    )

    def attester(self) -> "Attester":
        from qualification.campaigns.options import Attester

        return Attester(self.attest, self.operator, self.serial, self.key)


@dataclass(frozen=True)
class Where(Attesting):
    """Where a campaign's trials run."""

    workers: Workers = 1
    ray: RayAddress = None
    policy_server: PolicyServers = None
    cell: Annotated[
        bool, typer.Option("--cell", help="On the running cell, not in this process.")
    ] = False
    namespace: Namespace = "/"

    def on_cell(self, follows: str | None) -> bool:
        """It goes on where the campaign that it `follows` ran. Refuses flags that do not suit."""
        from qualification.campaigns.comparing import arms_of
        from qualification.campaigns.record import named, records
        from qualification.ledger.chain import Ledger

        cell = self.cell
        if follows:
            known = records((ledger := Ledger()).read())
            first, *_ = arms_of(known, follows) or [named(known, follows, ledger)]
            cell |= first.frozen.host == "cell"
        if cell and self.policy_server:
            raise InputError("A cell has its own policy servers. Give --policy-server to `up`.")
        if cell and (self.workers > 1 or self.ray is not None):
            raise InputError("A cell runs one trial at a time. Leave out --workers and --ray.")
        if not cell and (self.attest or self.serial or self.key):
            raise InputError("Trials in this process are simulation. Attest only with --cell.")
        return cell

    @property
    def servers(self) -> dict[str, str]:
        return servers_from(self.policy_server or ())


def start(
    name: Annotated[str, typer.Option(help="For the campaign. It is never used again.")],
    where: Where,
    skill: Annotated[str | None, typer.Argument(help="A name, or a pack's folder or zip.")] = None,
    profile: Annotated[str | None, typer.Option(help="A shipped name or a YAML file.")] = None,
    plant: Annotated[
        str | None,
        typer.Option(
            help="What is simulated. [default: workshop, or what the cell was started with]",
            **PLANT_OPTION,
        ),
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, max=MAX_TRIALS, help="How many.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="A:B", help="Else drawn afresh.")] = None,
    threshold: Annotated[float | None, typer.Option(help="To be shown. [default: 0.9]")] = None,
    param: Parameters = None,
    protocol: Annotated[Path | None, typer.Option(help="A YAML file: the full form.")] = None,
    bridge: Annotated[
        str | None,
        typer.Option(metavar="FULL", help="A short campaign that carries over this one's rate."),
    ] = None,
) -> Answer:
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
        plant=plant,
        trials=trials,
        seeds=seeds,
        threshold=threshold,
        parameters=parameter_pairs(param),
        bridges=bridge,
        find_skill=chosen_skill,
    )
    on_cell = where.on_cell(plan.bridges)
    if warning := too_few_trials(plan):
        note(warning)
    if on_cell:
        return conclude(_run_on_cell(name, plan.model_dump_json(), where))
    return conclude(run_protocol(name, plan, where.workers, where.ray, note, where.servers))


def compare(
    skills: Annotated[list[str], typer.Argument(metavar="SKILL...", help="Two or more.")],
    name: Annotated[str, typer.Option(help="For the comparison. It is never used again.")],
    where: Where,
    profile: Annotated[str | None, typer.Option(help="A shipped name or a YAML file.")] = None,
    plant: Annotated[str | None, typer.Option(help="What is simulated.", **PLANT_OPTION)] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, max=MAX_TRIALS, help="The most starts. [default: 100]")
    ] = None,
    seeds: Annotated[str | None, typer.Option(metavar="A:B", help="Else drawn afresh.")] = None,
    param: Parameters = None,
    protocol: Annotated[Path | None, typer.Option(help="A YAML file: the full form.")] = None,
) -> Answer:
    """Try skills on the same starts, in a hidden order, until one is shown to be best."""
    from qualification.campaigns.options import protocol_from
    from twinloop_runtime.campaigns import run_protocol

    if len(skills) < 2 or where.workers > 1 or where.ray is not None:
        raise InputError("Give two skills or more, and no --workers or --ray: they take turns.")
    plan = protocol_from(
        protocol,
        "the command line",
        skill=skills[0],
        profile=profile,
        plant=plant,
        trials=trials or (None if seeds or protocol else _MOST_STARTS),
        seeds=seeds,
        parameters=parameter_pairs(param),
        find_skill=chosen_skill,
    )
    rivals = [*map(chosen_skill, skills[1:])]
    if where.on_cell(None):
        return conclude(_run_on_cell(name, plan.model_dump_json(), where, rivals))
    return conclude(run_protocol(name, plan, 1, None, note, where.servers, rivals))


def resume(name: Name, where: Where) -> Answer:
    """Go on with a campaign from its next start, under the protocol that was frozen."""
    from twinloop_runtime.campaigns import resume_campaign

    if where.on_cell(name):
        return conclude(_run_on_cell(name, "", where))
    return conclude(
        resume_campaign(
            name, workers=where.workers, ray=where.ray, policy_servers=where.servers, log=note
        )
    )


def operate(operator: Operator = "", namespace: Namespace = "/") -> Answer:
    """Be the operator of a campaign that was started elsewhere, as by the launch file."""
    require_ros()
    from twinloop_cli.ros import campaign_client
    from twinloop_runtime.ros.client import connect

    with stop_requests() as stop, connect(namespace) as cell:
        campaign_client.operate(cell, operator, stop.is_set)
    return Answer({"operator": operator}, "Left the campaign.")


def _run_on_cell(
    name: str, protocol: str, where: Where, rivals: Sequence[str] = ()
) -> dict[str, Any]:
    attester = where.attester()
    require_ros()
    from twinloop_cli.ros.campaign_client import START_S, run_campaign
    from twinloop_runtime.ros.client import connect

    with connect(where.namespace) as cell:
        signed = attester.signed(name, cell.profile_fingerprint(START_S)) if attester.claim else ""
        with stop_requests() as cancel:
            result = run_campaign(
                cell, name, protocol, signed, attester.operator, cancel.is_set, rivals
            )
    if result.error and result.status_json:
        note(f"The arm was told to hold. `twinloop qualify resume {name}` goes on from here.")
    if result.error and cancel.is_set():
        raise KeyboardInterrupt
    if result.error:
        raise (InputError if result.input_refused else CellError)(result.error)
    return json.loads(result.status_json)
