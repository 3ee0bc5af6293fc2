"""Sorts starts into slices. The labels are frozen with the protocol."""

from hardware_profiles.schema import Profile
from qualification.campaigns.protocol import Protocol, Specimen
from qualification.tasks.task import Task
from sim_bridge.plant.scene import Scene


def slice_labels(protocol: Protocol, task: Task, profile: Profile) -> dict[str, tuple[str, ...]]:
    labels = task.slice_labels(profile.cell) | {
        "specimen": [each.name for each in protocol.specimens]
    }
    if protocol.judge == "operator":
        labels["material"] = [each.material for each in protocol.specimens] or ["unspecified"]
    return {factor: tuple(dict.fromkeys(labels[factor])) for factor in protocol.slices}


def slices_of(
    protocol: Protocol, task: Task, profile: Profile, scene: Scene, specimen: Specimen | None = None
) -> dict[str, str]:
    labels = task.slices(profile.cell, scene) | {"specimen": specimen.name if specimen else ""}
    if protocol.judge == "operator":
        labels["material"] = specimen.material if specimen else "unspecified"
    return {factor: labels[factor] for factor in protocol.slices}
