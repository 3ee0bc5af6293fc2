"""Runs a profile's gates."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from hardware_profiles.loading import load_profile, shipped_profiles
from hardware_profiles.schema import Profile
from sim_bridge.gates.catalogue import FAMILIES, Family, finer_rigs, rigs_in_use
from sim_bridge.gates.coarse import COARSE, REFERENCE_PROFILE, Coarse
from sim_bridge.gates.fits import fit_gates
from sim_bridge.gates.gate import Gate, Rig
from sim_bridge.gates.meshes import mesh_gates
from sim_bridge.gates.parity import batch_gates
from sim_bridge.gates.readings import Reading, read
from sim_bridge.gates.remedies import remedy
from sim_bridge.gates.rods import RANGE, rod_gates
from sim_bridge.rods.experiment import Engine
from sim_bridge.world.steppers import Backend

Job = Callable[[], list[Reading]]


def profile_jobs(profile: Profile, backend: Backend, *, finer: bool = True) -> list[Job]:
    rig = Rig(profile, backend)
    jobs: list[Job] = [
        partial(_across_steps, family, gate, rig, finer=finer)
        for family in FAMILIES
        if not family.lacks(profile)
        for gate in family.gates(profile)
    ]
    jobs += [
        partial(_once, gate, each) for gate in fit_gates() for each in (rig, *finer_rigs(rig)[:1])
    ]
    jobs += [partial(_once, gate, rig) for gate in mesh_gates(profile)]
    return jobs


def rod_jobs(profile: Profile, engine: Engine | None = None) -> list[Job]:
    """Over the whole range of ropes, at two time steps and at two resolutions."""
    rig = Rig(profile, engine=engine)
    rigs = rig, replace(rig, step_s=rig.step_s / 2)
    jobs: list[Job] = []
    for gate in (gate for name, rope in RANGE.items() for gate in rod_gates(name, rope)):
        finer = replace(gate, name=f"{gate.name}, twice the segments")
        jobs += [partial(_once, gate, each) for each in rigs]
        jobs.append(partial(_once, finer, replace(rig, resolution=2)))
    return jobs


def coarse_jobs(backend: Backend) -> list[Job]:
    rig = Rig(_shipped(REFERENCE_PROFILE), backend)
    gates = {gate.name: gate for family in FAMILIES for gate in family.gates(rig.profile)}

    def job(coarse: Coarse) -> list[Reading]:
        return [coarse.read(gates[coarse.gate], rig)]

    return [partial(job, coarse) for coarse in COARSE]


def batch_jobs(profile: Profile, backend: str) -> list[Job]:
    """Against native, on the shipped cell with the profile's `physics`."""
    return [partial(_once, gate, Rig(profile)) for gate in batch_gates(backend)]


def skipped(profile: Profile) -> dict[str, str]:
    """The gates that a profile cannot have, and why."""
    return {
        family.name: f"the profile has no {' or '.join(absent)}, so no skill grasps a rope"
        for family in FAMILIES
        if (absent := family.lacks(profile))
    }


def failed_gates(profile: Profile) -> list[str]:
    """A sentence, with its remedy, for each gate that fails at a time step in use.

    The shipped profiles pass, as a test holds, so gates that are the same as theirs are not run.
    """
    rig, failed = Rig(profile), []
    for family in FAMILIES:
        if family.lacks(profile):
            continue
        if any(family.is_alike(profile, _shipped(name)) for name in shipped_profiles()):
            continue
        for gate in family.gates(profile):
            misses = [
                row for row in _across_steps(family, gate, rig, finer=False) if not row.passed
            ]
            if misses:
                failed.append(f"a physics gate fails: {misses[0]}. {misses[0].remedy}")
    return failed


def _once(gate: Gate, rig: Rig) -> list[Reading]:
    return [
        row if row.passed else replace(row, remedy=f"{gate.advice}.") for row in read(gate, rig)
    ]


def _across_steps(family: Family, gate: Gate, rig: Rig, *, finer: bool) -> list[Reading]:
    rows = [row for each in rigs_in_use(gate, rig) for row in read(gate, each)]
    advice = f"{gate.advice}." if all(row.passed for row in rows) else remedy(family, gate, rig)
    if finer:
        rows += [row for each in finer_rigs(rig) for row in read(gate, each)]
    return [row if row.passed else replace(row, remedy=advice) for row in rows]


@cache
def _shipped(name: str) -> Profile:
    return load_profile(
        str(shipped_profiles()[name])
    )  # A local file may have a shipped one's name.
