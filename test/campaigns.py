"""Campaigns for tests: of made-up trials, or of real ones that are over in a moment."""

from qualification.campaigns.attestation import IN_PROCESS, Standing
from qualification.campaigns.opening import begin
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.status import status
from qualification.ledger.chain import Ledger
from skill_executor.executor import Executor
from skill_executor.runs import Run
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.outcomes import Outcome, Purpose, SkillResult

from support import JOB, edited, write_job, write_pack

SLICES = [{"material": "lighter", "start": "aligned"}, {"material": "heavier", "start": "aligned"}]
ATTESTED = {"level": "hardware", "operator": "a script", "serial": "0", "signature": {"key": "0"}}
HARDWARE = Standing("hardware", "a script attests it", ATTESTED)
DEMANDING = "cell: {confirmed: true, evidence: simulation}\nadmission: {min_success_rate: 0.5}"
PACK = (
    JOB
    + """\
parameters: {word: {type: choice, choices: [a, b], default: a, description: D.}}
procedure: [{step: say, with: {word: $word}}]
policies:
  reach:
    weights: w.safetensors
    rate_hz: 10
    observation: [{name: tip, size: 1, unit: m, frame: tool, mean: 0.5, std: 2}]
    action: [{name: step, size: 1, unit: m, frame: tool, mean: 0, std: 1}]
"""
)


def reasons(profile, skill, external=False, serial="", **parameters):
    """Why a new executor refuses it in service."""
    executor = Executor(profile, external=external)
    executor.admission.serial = serial
    run = executor.start(str(skill), parameters, 0.0, Purpose.SERVICE)
    return "" if isinstance(run, Run) else run.fault.message


def brief_pack(folder, timeout_s=0.3):
    """It times out, in a real trial."""
    return write_job(folder, "[{step: release}, {step: wait, with: {for_s: 3600}}]", "", timeout_s)


def brief_rope_pack(folder, timeout_s=0.3):
    """The same, in a scene of thread_rope."""
    folder.mkdir(exist_ok=True)
    write_pack(folder, "[{step: release}" + ", {step: look}" * 40 + "]")
    path = folder / "pack.yaml"
    path.write_text(edited(path.read_text(), "timeout_s: 60", f"timeout_s: {timeout_s}"))
    return str(folder)


def play(campaign, profile, script, standing=IN_PROCESS, **ending):
    """One letter an attempt: a Success, a Failure, a false claim (L), one met but not claimed (M),
    an Aborted trial, one aborted after a Claim of success, a Refused start;
    or a success that is Tardy, Heavy or Unmeasured."""
    campaign.start_or_resume(standing, profile)
    for letter in script:
        if not (draw := campaign.next_draw()):
            return
        if letter == "R":
            campaign.refuse(draw, "no room")
            continue
        with campaign.attempt(draw, SLICES[len(campaign.record.attempts) % 2], profile) as trial:
            load_n = {"H": 50.0, "U": float("nan")}.get(letter, 5.0)
            trial.recorder.contact(ContactEstimate(0.0, Purchase.HELD, 1.0, 0.0, load_n))
            fault = Fault(FaultCode.SNAGGED, "it caught") if letter in "FM" else None
            outcome = Outcome.FAILED if fault else Outcome.SUCCEEDED
            result = SkillResult(outcome, fault, (), 99.0 if letter == "T" else 9.0)
            if letter == "C":
                campaign.note_claim(result)
            elif letter != "A":
                trial.conclude(result, letter not in "FL", None)
                trial.ending |= ending


def scripted(
    profile,
    skill,
    script,
    /,
    name="one",
    standing=IN_PROCESS,
    ending=(),
    host="process",
    external=False,
    **values,
):
    """Returns its status."""
    values = {"format": 1, "skill": skill, "judge": "plant", "trials": len(script), **values}
    with begin(Ledger(), name, Protocol(**values), profile, host, external=external) as (campaign,):
        play(campaign, profile, script, standing, **dict(ending))
    return status(Ledger(), name)
