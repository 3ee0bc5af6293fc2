"""How the controllers behind the command topics are set up."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from posixpath import basename, dirname, join
from typing import Any

from hardware_profiles.schema import Profile
from sim_bridge.twin.driver_settings import Finding, Settings, gripper_findings
from twinloop_runtime.doctor.check import Check, Status
from twinloop_runtime.doctor.links import Link
from twinloop_runtime.doctor.snapshot import Snapshot
from twinloop_runtime.doctor.wiring import connected
from twinloop_types.text import listed


def check_managers(snapshot: Snapshot) -> Iterator[Check]:
    for name, count in Counter(snapshot.nodes).items():
        if count > 1 and basename(name) == "controller_manager":
            yield Check(
                "gripper.command_topic",
                None,
                "error",
                f"{count} nodes are named {name}, and a request to one may reach another.",
                "Load the gripper's hardware and controller in the arm's controller manager. "
                "Robotiq's own launch file starts a second.",
            )


def check_controller(profile: Profile, link: Link, snapshot: Snapshot) -> Iterator[Check]:
    takers = {end.node for end in connected(link, snapshot)}
    if takers == {"twinloop_plant"} or not (takers or link.role == "plug_in"):
        return
    settings = snapshot.settings.get(link.part, Settings())
    findings = [*_active(link, snapshot)]
    if link.part == "gripper":
        findings += gripper_findings(profile.gripper, settings)
    elif link.role != "plug_in" and profile.arm.driver != "joint_state":
        findings += _arm(profile, settings)
    for each in findings:
        status: Status = "error" if each.wrong else "warning" if each.remedy else "ok"
        yield Check(each.key, link.topic, status, each.message, each.remedy)


def _active(link: Link, snapshot: Snapshot) -> Iterator[Finding]:
    """An inactive controller still has its topics, and ignores them."""
    name, states = dirname(link.topic), snapshot.controller_states
    if (state := states.get(name)) == "active":
        yield Finding(link.key, f"{name} is active.")
    elif state:
        active = listed([each for each in states if states[each] == "active"]) or "none"
        remedy = f"Activate it, or correct {link.key}. Active: {active}."
        yield Finding(link.key, f"{name} is {state}.", remedy, wrong=True)
    elif not states and join(dirname(name), "controller_manager") in snapshot.nodes:
        text = f"Whether {name} is active could not be verified."
        yield Finding(link.key, text, "Source a ROS 2 that has controller_manager_msgs.")


def _arm(profile: Profile, settings: Settings) -> Iterator[Finding]:
    arm, given = profile.arm, settings.parameters or {}
    if "joints" not in given:
        text = "The controller's joints, rate and gains could not be verified: it gave none."
        yield Finding("arm.driver", text, "Compare its configuration with the profile by hand.")
        return
    ordered = tuple if arm.driver == "forward_position" else sorted
    if ordered(joints := given["joints"] or ()) != ordered(arm.names):
        text = f"The controller takes {', '.join(joints)}."
        yield Finding("arm.joints", text, "List just those, in that order.", wrong=True)
    if arm.driver == "forward_position":
        return
    yield _first_point(profile, given.get("update_rate") or arm.state_rate_hz)
    scaled = given.get("speed_scaling_interface_name") or given.get("speed_scaling.state_interface")
    if bool(scaled) != bool(arm.speed_scaling_topic):
        verb = "follows" if scaled else "ignores"
        text = f"The controller {verb} the robot's speed scaling, and the twin would not."
        remedy = "Give the topic exactly when the controller scales. On a UR, use one that does."
        yield Finding("arm.speed_scaling_topic", text, remedy, wrong=True)
    interfaces = given.get("command_interfaces") or ["position"]
    if "position" in interfaces:
        return
    if not (given.get("interpolate_from_desired_state") or given.get("open_loop_control")):
        text = (
            "The controller closes the loop itself and starts each message from the measured "
            f"state, so its output would collapse {profile.control.rate_hz:g} times a second."
        )
        remedy = "Set its interpolate_from_desired_state to true."
        yield Finding("arm.driver", text, remedy, wrong=True)
    if "effort" in interfaces:
        yield _deadbands(profile, given, settings)


def _first_point(profile: Profile, rate_hz: float) -> Finding:
    key, text = "control.first_point_s", f"The controller runs at {rate_hz:g} Hz"
    if profile.control.first_point_s * rate_hz <= 1.01:
        return Finding(key, f"{text}.")
    text += ", so its setpoint would dip towards the measured pose at each message."
    return Finding(key, text, f"Set {key} to {1 / rate_hz:.3g} or less.", wrong=True)


def _deadbands(profile: Profile, given: dict[str, Any], settings: Settings) -> Finding:
    frictions_nm: dict[str | None, float] = {}
    for element in settings.elements("joint"):
        for dynamics in element.iterfind("dynamics"):
            with suppress(ValueError):
                frictions_nm.setdefault(element.get("name"), float(dynamics.get("friction", "")))
    needed, unknown = [], []
    for joint in profile.arm.joints:
        p, i = (given.get(f"gains.{joint.name}.{term}") for term in "pi")
        if i or not (p and joint.name in frictions_nm):
            unknown.append(joint.name)
        elif (short_rad := frictions_nm[joint.name] / p) > (
            joint.deadband_rad + profile.control.settled_rad
        ):
            needed.append(f"{joint.name}: {short_rad:.2g}")
    if needed:
        text = "With these gains, the described friction stops joints short: moves would stall."
        remedy = f"Raise the gains, or set deadband_rad of {', '.join(needed)}."
        return Finding("arm.joints", text, remedy, wrong=True)
    if unknown:
        text = f"How near its goal {listed(unknown)} will come could not be verified."
        return Finding("arm.joints", text, "If moves end in arm_stalled, set their deadband_rad.")
    return Finding("arm.joints", "The gains overcome the described friction.")
