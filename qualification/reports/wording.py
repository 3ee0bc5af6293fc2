"""A campaign and its trials in words."""

import math
from typing import Any


def percent(rate: float) -> str:
    """Rounded down, so that a lower bound is never overstated."""
    return f"{math.floor(rate * 1000 + 1e-9) / 10:.1f}%"


def headline(status: dict[str, Any]) -> str:
    """Of a status or a summary."""
    imported = ", imported" if status["imported"] else ""
    unfinished = "" if status["state"] == "finished" else f", {status['state']}"
    return (
        f"{status['name']}: {status['verdict'].replace('_', ' ')} "
        f"({status['evidence']}{imported}{unfinished}). {status['skill']} on {status['profile']} "
        f"succeeded in {status['successes']} of {status['counted']}"
    )


def claim(status: dict[str, Any]) -> str:
    protocol = status["protocol"]
    method = "sequential" if protocol["sequential"] else "Clopper-Pearson"
    unsure = status["state"] != "finished" and not protocol["sequential"]
    return (
        f"The success rate is at least {percent(status['lower_bound'])}, with "
        f"{protocol['confidence'] * 100:g}% confidence ({method}"
        f"{', provisional' if unsure else ''}); "
        f"the protocol asks for {protocol['thresholds']['success'] * 100:g}%."
    )


def detail(trial: dict[str, Any]) -> str:
    """Why a trial is no success, and whatever its operator noted."""
    judge = trial["judge_objection"] and f"judge: {trial['judge_objection']}"
    parts = (trial["cause"], trial["message"], judge, trial["note"] and f"note: {trial['note']}")
    return "; ".join(filter(None, parts))


def trial_line(trial: dict[str, Any]) -> str:
    why = detail(trial)
    return f"attempt {trial['number']}, seed {trial['seed']}: {trial['score']}" + (
        f" ({why})" if why else ""
    )


def tally(successes: int, counted: int, planned: int, lower_bound: float) -> str:
    return f"{successes} of {counted} so far, of {planned}; at least {percent(lower_bound)}."


def overview(status: dict[str, Any]) -> str:
    rates = status["rates"]
    lines = [f"{headline(status)}.", claim(status)]
    lines += [f"  Reason: {reason}." for reason in status["reasons"]]
    lines += [f"  Lapsed: {reason}." for reason in status["lapsed"]]
    lines.append(f"The evidence is {status['evidence']}: {status['evidence_reason']}.")
    lines.append(
        f"False successes {rates['false_success']['count']}, aborted {status['aborted']} "
        f"({status['excluded']} excluded), refused starts {rates['refused_start']['count']}, "
        f"trials with a recovery {rates['recovery']['count']}."
    )
    for key, name, unit in (("peak_force_n", "Peak force", "N"), ("completion_s", "Time", "s")):
        if spread := status[key]:
            lines.append(f"{name}: median {spread['median']:.1f}, most {spread['max']:.1f} {unit}.")
    lines += [
        f"  {f'{factor} {label}':24} {each['successes']} of {each['trials']}, "
        f"at least {percent(each['lower'])}"
        for factor, labels in status["slices"].items()
        for label, each in labels.items()
    ]
    for when in ("earlier", "later"):
        lines += [f"{when.title()}: {headline(each)}." for each in status[f"{when}_campaigns"]]
    return "\n".join(lines)
