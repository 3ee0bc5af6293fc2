"""What a campaign does not show, so that nobody reads more into its verdict."""

from typing import Any

from hardware_profiles.schema import Profile
from sim_bridge.plant.faults import InjectedFault, faults_of
from twinloop_types.tasks import ITEM_TASKS, Task

_BY_LEVEL = {
    "hil": "Any real arm or material: only the driver and its controllers are attested as real.",
    "hardware": "Any other robot, even of the same model; and other wear, light or temperature.",
}


def untested(status: dict[str, Any], profile: Profile | None) -> list[str]:
    protocol, task = status["protocol"], Task(status["task"])
    safety = "Safety. A success rate is no risk assessment."
    if status["imported"]:
        return [
            "Whether the trials ran on a real robot, or with this pack and this profile.",
            "Whether every attempt was imported, and under what conditions they ran.",
            safety,
        ]
    lines = [
        _beyond_its_level(status),
        "Any other version of the pack, its steps or the profile.",
    ]
    if status["state"] != "finished":
        lines.append(f"Its remaining trials: it is {status['state']}.")
    if status["parameters"]:
        lines.append(f"Other values of {', '.join(status['parameters'])}.")
    lines.append(f"Starts unlike the {task} scenes, such as a cluttered table.")
    if specimens := [each["name"] for each in protocol["specimens"]]:
        lines.append(f"Specimens other than {', '.join(specimens)}.")
    elif profile and protocol["judge"] == "plant":
        lines.append(_materials(profile, task))
    lines += [
        f"The slice where {factor} is {label}: it had no trial."
        for factor, labels in status["slices"].items()
        for label, each in labels.items()
        if not each["trials"]
    ]
    controls = InjectedFault.NONE, InjectedFault.JAWS_OPEN, InjectedFault.NO_MOTION
    faults = [each for each in faults_of(task) if each not in (*controls, protocol["fault"])]
    if protocol["fault"] != InjectedFault.NONE:
        lines.append("Trials with no injection.")
    lines.append(f"Recovery from faults that were not injected: {', '.join(faults)}.")
    if not status["peak_force_n"]:
        lines.append("Forces: none was measured.")
    elif not protocol["thresholds"]["peak_force_n"]:
        lines.append("A limit on force: it was measured, and the protocol sets none.")
    return [*lines, safety]


def _beyond_its_level(status: dict[str, Any]) -> str:
    """A real robot's trials are `simulation` too, if nobody attests them or one is in doubt."""
    if status["evidence"] != "simulation":
        return _BY_LEVEL[status["evidence"]]
    attested = any(each["evidence"] != "simulation" for each in status["sittings"])
    if status["protocol"]["judge"] == "plant" and not attested:
        return "Any real robot, driver, sensor or material."
    return "Any real robot, for all that this record can vouch."


def _materials(profile: Profile, task: Task) -> str:
    def span(bounds: tuple[float, float], scale: float, unit: str) -> str:
        return f"{bounds[0] * scale:g} to {bounds[1] * scale:g} {unit}"

    if task in ITEM_TASKS:
        kinds = "cubes" if task is Task.PUSH_OBJECT else "boxes and cups"
        return f"Objects other than {kinds} of {span(profile.cell.items.mass_kg, 1e3, 'g')}."
    rope = profile.cell.rope
    stuff = (
        "the calibrated material"
        if profile.calibration.rope
        else span(rope.modulus_pa, 1e-6, "MPa")
    )
    length, girth = span(rope.length_m, 1, "m"), span(rope.diameter_m, 1e3, "mm")
    return f"Ropes other than {length} long, {girth} thick, and of {stuff}."
