"""Compares the collision model of each mesh in a cell with the mesh itself."""

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.fidelity import EXCESS_NOTED_M
from sim_bridge.gates.gate import Answer, Gate
from twinloop_types.entities import Entity


def mesh_gates(profile: Profile) -> list[Gate]:
    return [_gate(each) for each in cell_entities(profile.cell) if any(each.shape.fidelity)]


def _gate(entity: Entity) -> Gate:
    return Gate(
        f"collision model of {entity.name}",
        [Answer(name, 0.0, EXCESS_NOTED_M, "m") for name in ("excess", "shortfall")],
        lambda _: entity.shape.fidelity,
        rehearsed=False,
        advice="Take the details that do not matter out of its mesh, or split it into several",
    )
