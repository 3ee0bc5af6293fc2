"""Margins in words, from what `Margins.shown` gives. None says more than the trials show."""

import math
from collections.abc import Mapping
from typing import Any

from qualification.reports.wording import number_of
from sim_bridge.plant.errors import ERROR_KINDS

Json = Mapping[str, Any]
_UNITS = {
    "m": (1e3, " mm"),
    "rad": (180 / math.pi, "°"),
    "share": (100, "%"),
    "1": (1, ""),
    "count": (1, ""),
}


def amount(kind: str, value: float) -> str:
    unit = ERROR_KINDS[kind].unit
    scale, symbol = _UNITS.get(unit, (1, f" {unit}"))
    return f"{scale * value:.3g}{symbol}"


def span(margin: Json) -> str:
    return " to ".join(amount(margin["name"], margin[end]) for end in ("low", "high"))


def grounds(margin: Json) -> list[str]:
    """For each end: the seeds that it rests on, and what lies beyond it."""
    kind, lines = margin["name"], []
    bounds = [*filter(None, (margin["below"], margin["above"]))]
    if not any(each["first_failure"] for each in bounds):
        seeds = number_of(min(len(each["seeds"]) for each in bounds), "seed")
        return [f"No failure at the search's limit, on {seeds}."]
    for bound in bounds:
        held = f"{amount(kind, bound['amount'])} held on {number_of(len(bound['seeds']), 'seed')}"
        if failure := bound["first_failure"]:
            beyond = f"At {amount(kind, failure['amount'])}, seed {failure['seed']} failed"
            lines.append(f"{held}. {beyond}: {failure['how']}.")
        else:
            lines.append(f"{held}, and is the limit of the search.")
    return lines


def unmeasured(shown: Json) -> list[str]:
    """The kinds that may bear on the skill, and have no margin."""
    known = {*shown["skipped"], *(each["name"] for each in shown["margins"])}
    return [kind for kind in ERROR_KINDS if kind not in known]


def caveat(shown: Json) -> str:
    return (
        "Each error was tried alone, in simulation, and errors add up. A trial failed if the skill "
        f"or the judge said so, or if it pressed with over {shown['max_contact_n']:g} N. A bound "
        "that rests on few seeds is a guide, and no success rate."
    )
