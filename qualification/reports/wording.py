"""A campaign and its trials in words. None says more than the record shows."""

import math
from typing import Any

from sim_bridge.plant.errors import IDEAL, WORKSHOP

NOT_RECORDED = "not recorded"
_RATES = {
    "false_success": "False successes",
    "refused_start": "Refused starts",
    "recovery": "Trials with a recovery",
}


def percent(rate: float) -> str:
    """Rounded down, so that a lower bound is never overstated."""
    return f"{math.floor(rate * 1000 + 1e-9) / 10:.1f}%"


def number_of(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or f'{noun}s'}"


def headline(status: dict[str, Any]) -> str:
    """Of a status or a summary."""
    marks = {
        status["evidence"]: True,
        f"plant {status['plant']}": status["plant"],
        "imported": status["imported"],
        f"injection of {status['injected_fault']}": status["injected_fault"] != "none",
        status["state"]: status["state"] != "finished",
    }
    return (
        f"{status['name']}: {status['verdict'].replace('_', ' ')} "
        f"({', '.join(mark for mark, holds in marks.items() if holds)}). {status['skill']} on "
        f"{status['profile']} succeeded in {status['successes']} of {status['counted']}"
    )


def claim(status: dict[str, Any]) -> str:
    protocol = status["protocol"]
    method = "sequential" if protocol["sequential"] else "Clopper-Pearson"
    unsure = status["state"] != "finished" and not protocol["sequential"]
    asked = f"{protocol['thresholds']['success'] * 100:g}%"
    if not status["counted"]:
        return f"No trial counts, so nothing is shown; the protocol asks for {asked}."
    bound = (
        f"is at least {percent(status['lower_bound'])}, with {protocol['confidence'] * 100:g}% "
        f"confidence ({method}{', provisional' if unsure else ''})"
    )
    if status["imported"]:
        return (
            "If these are all the trials, and their outcomes did not decide when to stop, the "
            f"success rate {bound}; the import asked for {asked}."
        )
    under = "" if status["injected_fault"] == "none" else " with that injection"
    return f"The success rate{under} {bound}; the protocol asks for {asked}."


def evidence(status: dict[str, Any]) -> str:
    return f"It counts as {status['evidence']} evidence: {status['evidence_reason']}."


def plant(status: dict[str, Any]) -> str:
    """How it differs from the profile."""
    if status["plant"] == IDEAL.name:
        return "its table, kinematics, lens and rope model are exactly as the profile declares"
    if status["plant"] == WORKSHOP.name:
        return "each seed draws its own errors of the table, the arm, the sensors and the rope"
    own = status["plant_fingerprint"]
    return "it is built from a profile of its own" + (
        f", with the fingerprint {own}" if own else ""
    )


def rates(status: dict[str, Any]) -> list[tuple[str, str, str]]:
    """For each: its name, its count, and its bound if it has one."""
    rows = []
    for key, each in status["rates"].items():
        if not (each and each["of"]):
            rows.append((_RATES[key], "no trial yet" if each else NOT_RECORDED, ""))
            continue
        unknown = f", and not recorded in {each['unknown']}" if each["unknown"] else ""
        most = f"at most {math.ceil(each['upper'] * 1000 - 1e-9) / 10:.1f}%"
        rows.append((_RATES[key], f"{each['count']} of {each['of']}{unknown}", most))
    return rows


def measures(status: dict[str, Any]) -> list[tuple[str, str]]:
    ran = sum(each["score"] != "refused" for each in status["trials"])
    rows = []
    for name, spread, unit, trials in (
        ("Peak force", status["peak_force_n"], "N", ran),
        ("Time to succeed", status["completion_s"], "s", status["successes"]),
    ):
        if not spread:
            rows.append((name, NOT_RECORDED if trials else "no such trial"))
            continue
        text = "median {median:.1f}, 95th percentile {p95:.1f}, most {max:.1f} ".format(**spread)
        some = f", in the {spread['of']} of {trials} that record it" * (spread["of"] < trials)
        rows.append((name, f"{text}{unit}{some}"))
    if shield := status["shield"]:
        text = (
            "stepped in during {stepped_in} of {trials} trials. Of {ran_s:.0f} s, it slowed the "
            "policy for {slowed_s:.1f} s and held it for {held_s:.1f} s, and the arm had no action "
            "for {starved_s:.1f} s. It cut {cut_chunks} of {chunks} chunks short"
        )
        rows.append(("The shield", text.format(**shield)))
    for name, known in status["policies"].items():
        weights = f"weights with the SHA-256 {known['weights_sha256']}"
        served = f"a server that says {known['metadata']} of itself. {known['statement']}"
        rows.append((f"Policy {name}", served.rstrip(".") if known["statement"] else weights))
    return rows


def comparison(status: dict[str, Any]) -> str:
    name, best, starts = status["name"], status["best"], number_of(status["starts"], "start")
    if status["state"] != "finished":
        return f"{name}: {starts} of at most {status['most_starts']}, and not yet over."
    lines = [f"{name}: after {starts}, none is shown to be best. That does not show them equal."]
    if best:
        sure = f"with {status['confidence'] * 100:g}% confidence"
        lines = [f"{name}: {best['skill']} ({best['campaign']}) is best, {sure}, after {starts}."]
    row = "  {campaign}: {skill} succeeded in {successes} ({evidence})."
    pair = "  {campaign} won {wins} starts from {against}, and lost {losses} (p = {p_value:.3g})."
    lines += [row.format(**each) for each in status["compared"]]
    lines += [pair.format(**each) for each in status["pairs"] if each["wins"] > each["losses"]]
    return "\n".join(lines)


def aborts(status: dict[str, Any]) -> str:
    if status["aborted"] is None:
        return NOT_RECORDED
    if most := status["protocol"]["max_excluded"]:
        return f"{status['aborted']}, with {status['excluded']} excluded of the {most} allowed"
    return f"{status['aborted']}, counted as failed" if status["aborted"] else "0"


def detail(trial: dict[str, Any]) -> str:
    """Why a trial is no success, and whatever its operator noted."""
    slow = trial["cause"] == "too_slow" and f"it took {trial['completion_s']:g} s"
    judge = trial["judge_objection"] and f"judge: {trial['judge_objection']}"
    note = trial["note"] and f"note: {trial['note']}"
    return "; ".join(filter(None, (trial["cause"], slow, trial["message"], judge, note)))


def trial_line(trial: dict[str, Any]) -> str:
    why = detail(trial)
    return f"attempt {trial['number']}, seed {trial['seed']}: {trial['score']}" + (
        f" ({why})" if why else ""
    )


def tally(successes: int, counted: int, planned: int, lower_bound: float) -> str:
    bound = f"; at least {percent(lower_bound)}" if counted else ""
    return f"{successes} of {counted} so far, of {planned}{bound}."


def overview(status: dict[str, Any]) -> str:
    lines = [f"{headline(status)}.", claim(status)]
    lines += [f"  Reason: {reason}." for reason in status["reasons"]]
    lines += [f"  Lapsed: {reason}." for reason in status["lapsed"]]
    lines.append(evidence(status))
    counts = [(name, count) for name, count, _ in rates(status)] + [("Aborted", aborts(status))]
    lines.append(" ".join(f"{name}: {count}." for name, count in counts))
    lines += [f"{name}: {text}." for name, text in measures(status)]
    for factor, labels in status["slices"].items():
        for label, each in labels.items():
            shown = f"{each['successes']} of {each['trials']}, at least {percent(each['lower'])}"
            lines.append(f"  {f'{factor} {label}':24} {shown if each['trials'] else 'not tested'}")
    for when in ("earlier", "later"):
        lines += [f"{when.title()}: {headline(each)}." for each in status[f"{when}_campaigns"]]
    return "\n".join(lines)
