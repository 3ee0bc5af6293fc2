"""Which gates a profile has, what they depend on, and at which time steps they run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hardware_profiles.model_files import model_digest
from hardware_profiles.schema import Profile
from sim_bridge.gates.contact import contact_gates, wall_m
from sim_bridge.gates.elastic import elastic_gates
from sim_bridge.gates.gate import Gate, Rig
from sim_bridge.gates.grasp import grasp_gates
from sim_bridge.gates.specimens import ropes
from sim_bridge.twin.rehearsal import REHEARSAL_STEP_S

MAX_SUBSTEPS = 8


@dataclass(frozen=True)
class Family:
    name: str
    gates: Callable[[Profile], list[Gate]]
    inputs: Callable[[Profile], object]
    """What its gates depend on, besides the solver's settings and the ropes."""
    lacks: Callable[[Profile], list[str]] = lambda _: []

    def is_alike(self, a: Profile, b: Profile) -> bool:
        return (a.physics, ropes(a), self.inputs(a)) == (b.physics, ropes(b), self.inputs(b))


def _grasp_inputs(profile: Profile) -> object:
    cell, gripper, fit = profile.cell, profile.gripper, profile.calibration.rope
    return (
        model_digest(profile.model),
        (gripper.joint, gripper.pad_geoms, gripper.opening, gripper.force_n, gripper.speed_m_s),
        (profile.arm.tool_site, cell.tool, cell.rope.pad_friction, fit and fit.best),
        (cell.rope.max_tension_n, cell.maybe_anchor and cell.anchor.max_tension_n),
    )


def _grasp_lacks(profile: Profile) -> list[str]:
    parts = {"gripper": profile.maybe_gripper, "camera": profile.maybe_camera}
    absent = [key for key, part in parts.items() if part is None]
    if not absent and profile.gripper.opening[-1][1] >= profile.cell.rope.diameter_m[0]:
        return ["gripper that closes on its thinnest rope"]
    return absent


GRASP = Family("grasp breakaway and valid tension", grasp_gates, _grasp_inputs, _grasp_lacks)
FAMILIES = (
    Family(
        "normal load, coulomb, thin wall impact and buffers",
        contact_gates,
        lambda each: (model_digest(each.model), each.control.tool_speed_m_s, wall_m(each)),
    ),
    Family(
        "cantilever, twist and stretch", elastic_gates, lambda each: each.cell.rope.max_tension_n
    ),
    GRASP,
)


def rigs_in_use(gate: Gate, rig: Rig) -> list[Rig]:
    return [rig, replace(rig, step_s=REHEARSAL_STEP_S)] if gate.rehearsed else [rig]


def finer_rigs(rig: Rig) -> list[Rig]:
    counts = (factor * rig.profile.physics.substeps for factor in (2, 4))
    return [rig.changed("physics.substeps", count) for count in counts if count <= MAX_SUBSTEPS]
