"""Finds a change to the profile that makes a failed gate pass, by trying changes."""

from collections.abc import Iterator
from operator import attrgetter

from hardware_profiles.schema import Profile
from hardware_profiles.schema.physics import Physics
from sim_bridge.gates.catalogue import GRASP, MAX_SUBSTEPS, Family, finer_rigs, rigs_in_use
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
        return _passes(again, other)

    found = [next(filter(passes, tried), None) for tried in (_settings(rig), _limits(gate, rig))]
    texts = [
        " and ".join(f"{key}: {'null' if to is None else to}" for key, to in change.items())
        for change in found
        if change
    ]
    return f"It passes with {', or with '.join(texts)}." if texts else f"{gate.advice}."


def with_steady_grasp(profile: Profile) -> Profile:
    """With the fewest substeps at which its gripper passes the gates. As it is, if none do."""
    rig = Rig(profile)
    gates = [] if GRASP.lacks(profile) else GRASP.gates(profile)
    for each in (rig, *finer_rigs(rig)):
        if all(_passes(gate, each) for gate in gates):
            return each.profile
    return profile


def _passes(gate: Gate, rig: Rig) -> bool:
    return all(row.passed for each in rigs_in_use(gate, rig) for row in read(gate, each))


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
