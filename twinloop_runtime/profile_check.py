"""Whether a profile can be used: its model, its home pose, its physics, and what skills lack."""

from typing import Any

from hardware_profiles.collisions import home_overlaps
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.importers.kinematics import misplaced_links
from hardware_profiles.loading import load_profile
from qualification.readiness import lacks
from sim_bridge.gates.check import failed_gates
from sim_bridge.world.robot import robot_spec
from twinloop_types.errors import InputError


def check_profile(name: str) -> tuple[dict[str, Any], list[str]]:
    """What was found, and a sentence for each fault."""
    profile = load_profile(name)
    digest = fingerprint(profile)
    try:
        pairs = home_overlaps(profile, robot_spec(profile))
    except ValueError as error:
        raise InputError(
            f"{profile.model}: MuJoCo cannot compile it for {name}: {error}. "
            "`twinloop profile new` converts a model."
        ) from error
    failed = failed_gates(profile)
    faults = [*misplaced_links(profile), *failed]
    if touching := "; ".join(" and ".join(pair) for pair in pairs):
        faults.insert(0, f"the home pose collides: {touching}. Change home_rad or `cell`.")
    found = {
        "name": profile.name,
        "passed": not faults,
        "fingerprint": digest,
        "joints": profile.arm.names,
        "collisions": pairs,
        "failed_gates": failed,
        "lacks": lacks(profile),
    }
    return found, [f"{name}: {each}" for each in faults]
