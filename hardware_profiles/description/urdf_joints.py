"""A URDF's joints, each with the tightest of the limits that the file sets on it."""

import math
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from hardware_profiles.description.description import Description
from hardware_profiles.description.urdf_values import numbers, within
from twinloop_types.errors import InputError

_KINDS = {
    "revolute": mujoco.mjtJoint.mjJNT_HINGE,
    "continuous": mujoco.mjtJoint.mjJNT_HINGE,
    "prismatic": mujoco.mjtJoint.mjJNT_SLIDE,
}
_RATES = {
    "velocity": "velocity",
    "effort": "effort",
    "acceleration": "acceleration",
    "deceleration": "acceleration",
    "jerk": "jerk",
}
_READ = (
    "origin",
    "parent",
    "child",
    "axis",
    "limit",
    "safety_controller",
    "mimic",
    "dynamics",
    "calibration",
)
_LEAST_SHARE = 0.1
"""Of its leader's range. A mimic joint that allows less has its limits' signs mixed up."""

Span = tuple[float, float]


def add_joints(
    found: Description, robot: Element, joints: dict[str, Element], bodies: dict[str, Any]
) -> None:
    moving = {name: joint for name, joint in joints.items() if joint.get("type") != "fixed"}
    spans: dict[str, Span] = {}
    for name, joint in moving.items():
        with within(found.path, joint):
            if joint.get("type") not in _KINDS:
                raise InputError(
                    f"its type is {joint.get('type')}. Make it fixed, {', '.join(_KINDS)}"
                )
            spans[name] = _span(found, joint)
    unread = [
        f"<{each.tag}>" for joint in moving.values() for each in joint if each.tag not in _READ
    ]
    found.note(
        "A joint's {} is no part of URDF, and was not used. Put any limit in the profile.",
        unread,
    )
    found.endless = {name for name, joint in moving.items() if joint.get("type") == "continuous"}
    for control in robot.findall("ros2_control/joint"):
        if (name := control.get("name", "")) in moving:
            with within(found.path, control):
                spans[name] = _controlled(found, control, spans[name])
    declared = dict(spans)
    for name, joint in moving.items():
        if joint.find("mimic") is not None:
            with within(found.path, joint):
                _couple(found, name, moving, spans, declared)
    for name, joint in moving.items():
        with within(found.path, joint):
            _add(joint, bodies[joint.findall("child")[0].get("link", "")], spans[name])


def _span(found: Description, joint: Element) -> Span:
    limit, soft = joint.find("limit"), joint.find("safety_controller")
    if len({tuple(sorted(each.items())) for each in joint.findall("limit")}) > 1:
        raise InputError("it has two <limit>s that differ. Keep one")
    if unknown := set(() if limit is None else limit.attrib) - {"lower", "upper", *_RATES}:
        found.notes.append(
            f"The <limit> of {joint.get('name')} has {min(unknown)}, which is no part of URDF, "
            "and was not used."
        )
    for key, quantity in _RATES.items():
        (most,) = numbers(limit, key, default=0, endless=True)
        found.limit(joint.get("name", ""), quantity, most if math.isfinite(most) else 0)
    low, high = -math.inf, math.inf
    if joint.get("type") != "continuous":
        low, high = (numbers(limit, key, 1, 0, endless=True)[0] for key in ("lower", "upper"))
        if low >= high and joint.find("mimic") is None:
            raise InputError(
                f"its lower limit, {low:g}, is not below its upper one, {high:g}, so it cannot "
                "move. Give its <limit>, or make it fixed or continuous"
            )
    least = numbers(soft, "soft_lower_limit", default=-math.inf)[0]
    most = numbers(soft, "soft_upper_limit", default=math.inf)[0]
    return _narrowed((low, high), (least, most)) if least or most else (low, high)


def _controlled(found: Description, control: Element, span: Span) -> Span:
    """Within the `min` and `max` of its ros2_control command interfaces."""
    name = control.get("name", "")
    for interface in control.findall("command_interface"):
        quantity, bounds = interface.get("name", ""), {"min": -math.inf, "max": math.inf}
        for each in interface.findall("param"):
            if (key := each.get("name", "")) in bounds:
                try:
                    bounds[key] = float(each.text or "")
                except ValueError:
                    found.notes.append(
                        f"The ros2_control {key} of {name}, {each.text!r:.40}, is no number, "
                        "and was not used."
                    )
        low, high = bounds.values()
        if quantity == "position":
            narrowed = _narrowed(span, (low, high))
            if np.ptp(np.clip([narrowed, span], -math.tau, math.tau), axis=0).max() > 0.01:
                found.notes.append(
                    f"ros2_control keeps {name} within {narrowed[0]:g} and {narrowed[1]:g}."
                )
            span = narrowed
        elif quantity in _RATES and math.isfinite(most := min(abs(low) or high, high)):
            found.limit(name, _RATES[quantity], most)
    return span


def _narrowed(span: Span, other: Span) -> Span:
    low, high = max(span[0], other[0]), min(span[1], other[1])
    if low >= high and span[0] < span[1]:
        raise InputError(
            f"one limit allows {span[0]:g} to {span[1]:g}, and another {other[0]:g} to "
            f"{other[1]:g}. Make them overlap"
        )
    return low, high


def _couple(
    found: Description,
    name: str,
    moving: dict[str, Element],
    spans: dict[str, Span],
    declared: dict[str, Span],
) -> None:
    """To the joint that leads it in the end, which takes over its limits."""
    leader, offset, factor, passed = name, 0.0, 1.0, {name}
    while (mimic := moving[leader].find("mimic")) is not None:
        leader = mimic.get("joint", "")
        if leader not in moving or leader in passed:
            cause = "follows it in turn" if leader in passed else "is not a moving joint"
            raise InputError(f"it mimics {leader!r}, which {cause}. Name the driven joint")
        passed.add(leader)
        offset += factor * numbers(mimic, "offset", default=0)[0]
        factor *= numbers(mimic, "multiplier", default=1)[0]
    coupling = found.spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=name, name2=leader
    )
    coupling.data[:5] = [offset, factor, 0, 0, 0]
    own, spans[name] = spans[name], (-math.inf, math.inf)
    if not factor:
        return
    for quantity, most in found.limits.get(name, {}).items():
        if quantity != "effort":
            found.limit(leader, quantity, most / abs(factor))
    (low, high), (least, most) = spans[leader], sorted((end - offset) / factor for end in own)
    least, most = max(low, least), min(high, most)
    if np.allclose((least, most), (low, high), atol=1e-3):
        spans[leader] = least, most
    elif factor < 0 and own == declared[leader]:
        found.notes.append(
            f"{name} runs against {leader}, and its limits are a copy of that one's. "
            "They are taken to have the wrong sign."
        )
    elif most - least > (_LEAST_SHARE * (high - low) if math.isfinite(high - low) else 0):
        spans[leader] = least, most
        found.notes.append(f"The limits of {name} keep {leader} within {least:g} and {most:g}.")
    else:
        found.notes.append(
            f"The limits of {name} would keep {leader}, which it mimics, from moving. "
            f"Only those of {leader} are used."
        )


def _add(joint: Element, body: Any, span: Span) -> None:
    axis = numbers(joint.find("axis"), "xyz", 3) if joint.findall("axis[@xyz]") else [1, 0, 0]
    if not np.any(axis):
        raise InputError("its axis is 0 0 0. Give a direction")
    added = body.add_joint(name=joint.get("name"), type=_KINDS[joint.get("type", "")], axis=axis)
    if np.isfinite(span).any():
        low, high = span  # An end that is open lies two turns from the other.
        added.range = np.nan_to_num(span, neginf=high - 2 * math.tau, posinf=low + 2 * math.tau)
    added.damping[0] = max(numbers(joint.find("dynamics"), "damping", default=0)[0], 0)
    added.frictionloss = max(numbers(joint.find("dynamics"), "friction", default=0)[0], 0)
