"""How one trial ended, in words, from its recording and whatever else is known of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qualification.campaigns.status import was_judged
from qualification.reports.wording import number_of

Json = Mapping[str, Any]

_COMPARED = {
    "start_rope_points_m": "the rope's start",
    "rope_points_m": "the rope's last shape",
    "peak_tension_n": "the peak tension",
    "anchor_pull_n": "the pull on the anchor",
}
"""Words for some of a truth's fields. Any other in metres or newtons goes by its key."""


@dataclass(frozen=True)
class Heading:
    title: str
    tone: str
    """success, failure, or nothing."""
    faults: list[str]
    """Why it is no success."""
    facts: list[str]


def heading(trial: Json, profile: str) -> Heading:
    outcome, denied = trial["outcome"], was_judged(trial) and not trial["judged_success"]
    title = f"{trial.get('skill', 'The skill')} " + (
        "claimed a success that was denied"
        if outcome == "succeeded" and denied
        else {"succeeded": outcome, "failed": outcome, "aborted": "was interrupted"}.get(
            outcome, f"was {outcome}"
        )
    )
    if recoveries := len(trial.get("recoveries") or ()):
        title += f", after {number_of(recoveries, 'recovery', 'recoveries')}"
    faults = [*_faults(trial)]
    tone = "success" if outcome == "succeeded" and not faults else "failure"
    if trial.get("score") == "failure" and outcome == "succeeded" and not denied:
        title += ", but counted as a failure"
    elif outcome == "aborted" and trial.get("score") != "failure":
        tone = ""
    if "rerun" in trial:
        title = f"Run again: {title}"
        tone = tone if trial["rerun"]["same_outcome"] else ""
    return Heading(title, tone, faults, [*_setting(trial, profile), *_verdict(trial)])


def _faults(trial: Json) -> Iterator[str]:
    if trial.get("fault"):
        yield f"{trial['fault']}: {trial.get('message')}."
    if was_judged(trial) and not trial["judged_success"]:
        why = trial.get("judge_objection")
        by_operator = trial.get("judge") == "operator"
        yield (
            "The operator failed it."
            if by_operator
            else f"The judge did not pass it{f': {why}' if why else ''}."
        )
    limits = trial.get("thresholds", {})
    for key, unit, what, so in (
        ("completion_s", "s", "It took", "A slower trial is a failure"),
        ("peak_force_n", "N", "The force reached", "One such trial refutes the campaign"),
    ):
        if limits.get(key) and (value := trial.get(key) or 0) > limits[key]:
            yield f"{what} {value:g} {unit}, and the protocol allows {limits[key]:g} {unit}. {so}."
    if gates := trial.get("failed_gates"):
        yield f"It ran with physics that fails its gates. {' '.join(gates)}"


def _setting(trial: Json, profile: str) -> Iterator[str]:
    if "rerun" in trial:
        yield trial["rerun"]["text"]
    if "campaign" in trial:
        counted = {"success": "counted as a success", "failure": "counted as a failure"}
        yield (
            f"Attempt {trial['number']} of the campaign {trial['campaign']}, on "
            f"{trial['evidence']} evidence: it {counted.get(trial['score'], 'did not count')}."
        )
    elif trial["simulated"]:
        yield "In simulation."
    seed = "" if trial.get("seed") is None else f", seed {trial['seed']}"
    plant = f", plant {trial['plant']}" if trial.get("plant") else ""
    yield f"Profile {profile}{plant}{seed}."
    if (fault := trial.get("injected_fault", "none")) != "none":
        if trial["injected_s"] is not None:
            yield f"The fault {fault} was injected at {trial['injected_s']:.1f} s."
        elif trial["injection_recorded"]:
            yield f"The fault {fault} was to be injected, but the trial ended before its moment."
        else:
            yield f"The fault {fault} was to be injected; whether it was is not recorded."


def _verdict(trial: Json) -> Iterator[str]:
    if trial["outcome"] == "aborted":
        cause = f" ({trial['message']})" if trial.get("message") else ""
        cause = "" if cause == " (it was interrupted)" else cause
        if claimed := trial.get("claimed"):
            yield f"The skill had ended as {claimed}."
        yield f"It was interrupted{cause}, and not judged."
    elif not was_judged(trial):
        yield "Nobody judged it, so that is only the skill's own claim."
    elif trial["judged_success"]:
        who = "operator" if trial.get("judge") == "operator" else "judge"
        yield f"The {who} found the goal met."
    if (aim := trial["aim"]) and aim["off_mm"][-1] is not None:
        allowed = f"; the judge allows {aim['within_mm']:g} mm" if aim["within_mm"] else ""
        yield (
            f"When the recording ends, {aim['what']} is {aim['off_mm'][-1]:.1f} mm from the "
            f"target{allowed}."
        )
    if trial.get("note"):
        yield f"The operator noted: “{trial['note']}”"


def rerun(record: Json, again: Json) -> dict[str, Any]:
    """How a trial that was run again compares with its record."""
    then, now = _outcome(record), _outcome(again)
    apart = [*_differences(record, again)]
    truths = [(value, again["truth"].get(key)) for key, value in record["truth"].items()]
    if then != now:
        how = f"it DIFFERS from its record: there it {then}, and here it {now}"
    elif apart or any(a != b for a, b in truths):
        how = "it has the same outcome as its record"
    else:
        how = "it ended exactly as its record says"
    details = f" They differ in {', '.join(apart)}." if apart else ""
    why = "The record has no recording beside it, so it was run again from its seed"
    return {"same_outcome": then == now, "text": f"{why}, and {how}.{details}"}


def _outcome(trial: Json) -> str:
    outcome = trial["outcome"]
    if outcome == "aborted":
        return "was interrupted"
    text = outcome if outcome in ("succeeded", "failed") else f"was {outcome}"
    fault = f" ({trial['fault']})" if trial.get("fault") else ""
    return f"{text}{fault} and the judge {'passed' if trial.get('judged_success') else 'denied'} it"


def _differences(record: Json, again: Json) -> Iterator[str]:
    then, now = (
        ", ".join(each["fault"] for each in trial.get("recoveries", ())) or "none"
        for trial in (record, again)
    )
    if then != now:
        yield f"the recoveries ({then} then, {now} now)"
    if record.get("sim_s", again["sim_s"]) != again["sim_s"]:
        yield f"the time ({record['sim_s']:g} s then, {again['sim_s']:g} s now)"
    then_true, now_true = _measures(record["truth"]), _measures(again["truth"])
    for key in then_true:
        name = _COMPARED.get(key) or "the " + key[:-2].replace("_", " ")
        a, b = (np.array(each.get(key), float) for each in (then_true, now_true))
        if a.shape != b.shape:
            yield name
        elif key.endswith("_n"):
            yield from [f"{name} (by {abs(a - b):.2g} N)"] * bool(abs(a - b) > 0)
        elif a.size > 1 and (most_m := np.linalg.norm(a - b, axis=-1).max()) > 0:
            yield f"{name} (by {'up to ' * (a.ndim > 1)}{_millimetres(most_m)} mm)"


def _measures(truth: Json) -> dict[str, Any]:
    places = {
        f"{name}'s {key}": value
        for name, each in truth.get("entities", {}).items()
        for key, value in each.items()
    }
    return {key: value for key, value in {**truth, **places}.items() if key.endswith(("_m", "_n"))}


def _millimetres(length_m: float) -> str:
    return np.format_float_positional(1e3 * length_m, 2, fractional=False, trim="-")
