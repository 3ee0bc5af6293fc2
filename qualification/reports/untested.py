"""What a campaign does not show, so that nobody reads more into its verdict."""

from typing import Any

from hardware_profiles.schema import Profile
from qualification.tasks.task import Task
from sim_bridge.plant.errors import IDEAL, WORKSHOP
from sim_bridge.plant.faults import CONTROLS, NO_FAULT

_BY_LEVEL = {
    "hil": "Any real arm or material: only the driver and its controllers are attested as real.",
    "hardware": "Any other robot, even of the same model; and other wear, light or temperature.",
}


def untested(status: dict[str, Any], profile: Profile | None, task: Task | None) -> list[str]:
    protocol = status["protocol"]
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
    lines += _beyond_its_plant(status["plant"])
    strays = status["plant"] == WORKSHOP.name
    clutter = "undeclared objects close to the work" if strays else "a cluttered table"
    lines.append(f"Starts unlike the {status['task']} scenes, such as {clutter}.")
    if specimens := [each["name"] for each in protocol["specimens"]]:
        lines.append(f"Specimens other than {', '.join(specimens)}.")
    elif profile and task and protocol["judge"] == "plant":
        lines += filter(None, [task.untested(profile)])
    lines += [
        f"The slice where {factor} is {label}: it had no trial."
        for factor, labels in status["slices"].items()
        for label, each in labels.items()
        if not each["trials"]
    ]
    faults = [
        each
        for each in (task.faults() if task else ())
        if each not in (*CONTROLS, protocol["fault"])
    ]
    if protocol["fault"] != NO_FAULT:
        lines.append("Trials with no injection.")
    lines.append(f"Recovery from faults that were not injected: {', '.join(faults) or 'any'}.")
    if not status["peak_force_n"]:
        lines.append("Forces: none was measured.")
    elif not protocol["thresholds"]["peak_force_n"]:
        lines.append("A limit on force: it was measured, and the protocol sets none.")
    return [*lines, safety]


def _beyond_its_plant(plant: str | None) -> list[str]:
    if plant == IDEAL.name:
        return [
            "A cell that is not as declared: this plant has the twin's own table, kinematics, "
            "lens and rope model, and no real cell does."
        ]
    if plant == WORKSHOP.name:
        return ["A cell whose errors are larger than the workshop's, or of other kinds."]
    return [f"A cell that differs from the profile otherwise than {plant} does."] if plant else []


def _beyond_its_level(status: dict[str, Any]) -> str:
    """A real robot's trials are `simulation` too, if nobody attests them or one is in doubt."""
    if status["evidence"] != "simulation":
        return _BY_LEVEL[status["evidence"]]
    attested = any(each["evidence"] != "simulation" for each in status["sittings"])
    if status["protocol"]["judge"] == "plant" and not attested:
        return "Any real robot, driver, sensor or material."
    return "Any real robot, for all that this record can vouch."
