"""Sorts starts into slices. The labels are frozen with the protocol."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from qualification.campaigns.protocol import Protocol, Specimen
from sim_bridge.plant.scene import Scene
from twinloop_types.geometry import heading_rad, wrap_rad
from twinloop_types.layout import Shape
from twinloop_types.tasks import ITEM_TASKS, Task

TURNED_RAD = np.radians(30)
FAR_M, FAR_PUSH_M = 0.25, 0.125


def slice_labels(protocol: Protocol, task: Task, profile: Profile) -> dict[str, tuple[str, ...]]:
    softest_pa, stiffest_pa = profile.cell.rope.modulus_pa
    materials = ["soft", "stiff"] if softest_pa < stiffest_pa else ["stiff"]
    if task is Task.PLACE_OBJECT:
        materials = [shape.value for shape in Shape]
    elif task is Task.PUSH_OBJECT:
        materials = ["lighter", "heavier"]
    if protocol.judge == "operator":
        materials = [each.material for each in protocol.specimens] or ["unspecified"]
    labels = {
        "material": materials,
        "start": ["near", "far"] if task in ITEM_TASKS else ["aligned", "turned"],
        "specimen": [each.name for each in protocol.specimens],
    }
    return {factor: tuple(dict.fromkeys(labels[factor])) for factor in protocol.slices}


def slices_of(
    protocol: Protocol, profile: Profile, scene: Scene, specimen: Specimen | None
) -> dict[str, str]:
    if scene.item:
        target_m = [float(scene.goal[name]) for name in ("target_x_m", "target_y_m")]
        moved, far_m, material = scene.item, FAR_M, scene.item.shape.value
        if scene.struck:
            moved, far_m = scene.struck, FAR_PUSH_M
            material = "lighter" if scene.struck_mass_kg < scene.item_mass_kg else "heavier"
        start = "far" if math.dist(moved.pose.position_m[:2], target_m) > far_m else "near"
    else:
        tip = scene.rope_points_m[0] - scene.rope_points_m[1]
        turn_rad = wrap_rad(heading_rad(tip) - heading_rad(scene.cell_from_eyelet.rotation[:, 0]))
        middle_pa = math.sqrt(math.prod(profile.cell.rope.modulus_pa))
        material = "soft" if scene.rope.modulus_pa < middle_pa * (1 - 1e-9) else "stiff"
        start = "turned" if abs(turn_rad) > TURNED_RAD else "aligned"
    if protocol.judge == "operator":
        material = specimen.material if specimen else "unspecified"
    labels = {"material": material, "start": start, "specimen": specimen.name if specimen else ""}
    return {factor: labels[factor] for factor in protocol.slices}
