"""Finds a change to the profile that makes a failed gate pass, by trying changes."""

from collections.abc import Iterator
from operator import attrgetter

from hardware_profiles.schema.physics import Physics
from sim_bridge.gates.catalogue import MAX_SUBSTEPS, Family, rigs_in_use
from sim_bridge.gates.gate import Gate, Rig
from sim_bridge.gates.readings import read

Change = dict[str, object]
_LIMITS_TRIED = 8


def remedy(family: Family, gate: Gate, rig: Rig) -> str:
    def passes(change: Change) -> bool:
        other = rig
        for key, value in change.items():
            other = other.changed(key, value)
        again = next(each for each in family.gates(other.profile) if each.name == gate.name)
        return all(row.passed for each in rigs_in_use(again, other) for row in read(again, each))

    found = [next(filter(passes, tried), None) for tried in (_settings(rig), _limits(gate, rig))]
    texts = [
        " and ".join(f"{key}: {'null' if to is None else to}" for key, to in change.items())
        for change in found
        if change
    ]
    return f"It passes with {', or with '.join(texts)}." if texts else f"{gate.advice}."


def _settings(rig: Rig) -> Iterator[Change]:
    """The cheapest first: a default put back, then all of them, then finer steps."""
    physics = rig.profile.physics
    defaults: Change = {
        f"physics.{key}": default
        for key, default in Physics()
        if key != "substeps" and getattr(physics, key) != default
    }
    yield from ({key: default} for key, default in defaults.items())
    if len(defaults) > 1:
        yield defaults
    for count in (2, 4, MAX_SUBSTEPS):
        if count > physics.substeps:
            yield defaults | {"physics.substeps": count}
    yield defaults | {"physics.substeps": MAX_SUBSTEPS, "physics.contact_time_s": 0.001}


def _limits(gate: Gate, rig: Rig) -> Iterator[Change]:
    if gate.limit:
        declared = attrgetter(gate.limit)(rig.profile)
        for halvings in range(1, _LIMITS_TRIED + 1):
            yield {gate.limit: float(f"{declared / 2**halvings:.2g}")}
