"""What a driver's own settings say that it will do, against what the profile declares."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from hardware_profiles.schema import Gripper
from hardware_profiles.schema.robot import EffortScale

PARAMETERS = (
    r"joints|command_interfaces|update_rate|interpolate_from_desired_state|open_loop_control"
    r"|gains\..+\.[pi]|speed_scaling_interface_name|speed_scaling\.state_interface"
    r"|max_effort_interface|default_grasp_epsilon\.outer"
)
"""Those that are read."""
_FORCE_SHARE = 0.15
"""Robotiq's own figure for how well a force repeats is 10%."""
_2F85_N, _FRANKA_N = (20.0, 235.0), (30.0, 70.0)
_MOST_DESCRIPTION = 8_000_000


@dataclass(frozen=True)
class Settings:
    parameters: dict[str, Any] | None = None
    """Of the node that takes the commands. None if it did not answer."""
    descriptions: tuple[str, ...] = ()
    """URDFs from `robot_description`, the latest first."""

    def elements(self, path: str) -> Iterator[ElementTree.Element]:
        for text in self.descriptions:
            with suppress(ElementTree.ParseError):
                yield from ElementTree.fromstring(text[:_MOST_DESCRIPTION]).iterfind(path)


@dataclass(frozen=True)
class Finding:
    key: str
    message: str
    remedy: str | None = None
    """None if all is well."""
    wrong: bool = False
    """False with a remedy: it could not be verified."""

    def __str__(self) -> str:
        return f"{self.key}: {self.message} {self.remedy}".removesuffix(".")


@dataclass(frozen=True)
class _Hardware:
    full_effort: float
    idle_effort: float
    """What it grips with while no controller sets an effort."""
    closed_position: float
    idle_setting: str
    idle_unit: float
    """The effort for which that setting is 1."""


def gripper_findings(gripper: Gripper, settings: Settings) -> list[Finding]:
    if "default_grasp_epsilon.outer" in (settings.parameters or {}):
        return [_franka(gripper)]
    if hardware := _hardware(gripper.joint, settings):
        return [_force(gripper, hardware, settings.parameters), _stroke(gripper, hardware)]
    return [_unknown_force(gripper, "robot_description has no Robotiq or Kortex hardware for it")]


def _hardware(joint: str, settings: Settings) -> _Hardware | None:
    for block in settings.elements("ros2_control"):
        if joint not in (each.get("name") for each in block.iterfind("joint")):
            continue
        plugin = block.findtext("hardware/plugin", "").strip().partition("/")[0]
        given = {each.get("name"): each.text or "" for each in block.iterfind("hardware/param")}
        with suppress(KeyError, ValueError):
            if plugin == "robotiq_driver" and (full := float(given.get("gripper_max_force", 235))):
                idle = 235 * float(given.get("gripper_force_multiplier", 1))
                closed = float(given["gripper_closed_position"])
                return _Hardware(full, idle, closed, "gripper_force_multiplier", 235)
            if plugin == "kortex_driver":
                return _Hardware(
                    100, float(given["gripper_max_force"]), 0.81, "gripper_max_force", 1
                )
        break
    return None


def _force(gripper: Gripper, hardware: _Hardware, parameters: dict[str, Any] | None) -> Finding:
    key, declared_n, full = "gripper.force_n", gripper.force_n, hardware.full_effort
    carries_effort = gripper.driver == "parallel_gripper_command"
    if carries_effort and parameters is None:
        return _unknown_force(gripper, "its controller's parameters could not be read")
    interface = carries_effort and parameters and parameters.get("max_effort_interface")
    if interface and interface != (exported := f"{gripper.joint}/set_gripper_max_effort"):
        text = f"The controller's max_effort_interface is {interface}, which the hardware lacks."
        return Finding(key, text, f"Set it to {exported}.", wrong=True)
    if not (gripper.effort_scale or "_85_" in gripper.joint):
        return _unknown_force(gripper, "the profile has no gripper.effort_scale")
    least_n, most_n = span_n = gripper.effort_scale.force_n if gripper.effort_scale else _2F85_N
    effort = gripper.effort if interface else hardware.idle_effort
    force_n = EffortScale(full=full, force_n=span_n).force_at_n(effort)
    text = f"The driver will grip with about {force_n:.0f} N"
    if abs(force_n - declared_n) <= _FORCE_SHARE * declared_n:
        return Finding(key, f"{text}.")
    if not least_n <= declared_n <= most_n:
        remedy = f"Declare {least_n:g} to {most_n:g} N, which is what this gripper can do."
    elif interface:
        remedy = f"Set `effort_scale: {{full: {full:g}, force_n: [{least_n:g}, {most_n:g}]}}`."
    else:
        value = (declared_n - least_n) / (most_n - least_n) * full / hardware.idle_unit
        remedy = (
            "No effort of twinloop's reaches the hardware, so start the driver with "
            f"{hardware.idle_setting}:={round(value, 3)}."
        )
    return Finding(key, f"{text}; the profile says {declared_n:g}.", remedy, wrong=True)


def _stroke(gripper: Gripper, hardware: _Hardware) -> Finding:
    key, closed = "gripper.reported_closed", hardware.closed_position
    ours, text = gripper.to_driver(gripper.opening[-1][0]), f"Closed fingers read {closed:g}"
    if abs(ours - closed) <= 3 * gripper.stroke / gripper.steps:
        return Finding(key, f"{text}.")
    text += f"; the profile expects {ours:g}."
    return Finding(key, text, f"Set {key} to {closed:g}.", wrong=True)


def _franka(gripper: Gripper) -> Finding:
    key, (least_n, most_n) = "gripper.force_n", _FRANKA_N
    if gripper.driver != "franka_hand":
        text = "This is a Franka Hand, whose gripper_action closes fully on any narrowing."
        remedy = "Set gripper.driver to franka_hand, and command_topic to the hand's `grasp`."
        return Finding("gripper.driver", text, remedy, wrong=True)
    if least_n <= gripper.force_n == gripper.effort <= most_n:
        return Finding(key, f"Each grasp asks for {gripper.force_n:g} N.")
    text = f"A Franka Hand holds with {least_n:g} to {most_n:g} N, and takes newtons."
    return Finding(key, text, f"Set {key} in that range, with no effort_scale.", wrong=True)


def _unknown_force(gripper: Gripper, cause: str) -> Finding:
    return Finding(
        "gripper.force_n",
        f"The grip could not be verified, as {cause}.",
        f"Measure it with a force gauge. The twin assumes {gripper.force_n:g} N.",
    )
