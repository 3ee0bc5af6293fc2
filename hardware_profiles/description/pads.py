"""Gives the fingers that were found what a grasp needs: pads, a tool site and one driven joint."""

from typing import Any

import mujoco
import numpy as np
from numpy.polynomial import polynomial

from hardware_profiles.description.conversion import FIRM, Converted
from hardware_profiles.description.description import Description
from hardware_profiles.description.fingers import Fingers, Pad, body_pose
from hardware_profiles.description.meshes import add_hull, clipped, geom_points_m
from hardware_profiles.description.mjcf import driven_joints
from hardware_profiles.mounting import local_pose
from twinloop_types.geometry import Pose

_RECESS_M = 0.002
"""The rest of a finger is cut back by this much, so that all that it grips is felt by its pad."""
_FORCE_N, _GUESSED_M_S, _MOST_M_S = 20.0, 0.05, 0.1
_RUBBER = (0.3, 0.32, 0.36, 1)


def unused_name(elements: list[Any], name: str) -> str:
    taken = {element.name for element in elements}
    return next(each for n in range(len(taken) + 1) if (each := name + "_" * n) not in taken)


def add_site(robot: Converted, body: int, name: str, pose: Pose) -> str:
    name = unused_name(robot.spec.sites, name)
    robot.bodies[body].add_site(name=name, pos=pose.position_m, quat=pose.quat_wxyz)
    return name


def fit_gripper(found: Description, robot: Converted, fingers: Fingers) -> dict[str, Any]:
    """Returns the profile's `gripper`."""
    linkage = fingers.linkage
    for joint in (linkage.driven, *linkage.followers):
        element = robot.spec.joint(robot.joint_name(joint))
        # The profile's servo and the couplings do all the work, with no loss.
        element.damping[0] = element.stiffness[0] = element.springref = 0
        element.range = [0, 0]
    for joint, coefficients in linkage.followers.items():
        robot.couple(joint, linkage.driven, coefficients)
    pads = [
        _add_pad(robot, fingers, pad, name)
        for pad, name in zip(fingers.pads, ("left_pad", "right_pad"), strict=True)
    ]
    speed_m_s, force_n = _speed_and_force(found, robot.source, fingers)
    name = robot.joint_name(linkage.driven)
    width_m, length_m = fingers.pad_size_m[1:]
    found.notes.append(
        f"Found a gripper on {name}, which opens to {fingers.opening[0][1] * 1e3:.0f} mm, with "
        f"pads of {width_m * 1e3:.0f} by {length_m * 1e3:.0f} mm. Its {force_n:g} N and "
        f"{speed_m_s:g} m/s are guesses within the file's limits."
    )
    found.note(
        f"No equality couples {{}} to {name}. They are taken to move together, on one command.",
        map(robot.joint_name, linkage.powered[1:]),
    )
    return {
        "joint": name,
        "pad_geoms": pads,
        "pad_width_m": round(float(width_m), 4),
        "opening": fingers.opening,
        "speed_m_s": speed_m_s,
        "force_n": force_n,
        "command_topic": "gripper_controller/commands",
        "state_rate_hz": 100,
    }


def _add_pad(robot: Converted, fingers: Fingers, pad: Pad, name: str) -> str:
    model, spec, half_m = robot.source, robot.spec, fingers.pad_size_m / 2
    data = fingers.linkage.posed(model, fingers.opening[-1][0])
    pad_from_world = (body_pose(data, pad.body) @ pad.body_from_pad).inverse()
    on_finger = model.body_weldid[model.geom_bodyid] == pad.body
    for geom in np.flatnonzero(on_finger & (model.geom_contype > 0)).tolist():
        body = model.geom_bodyid[geom]
        points_m = local_pose(model.geom(geom)).apply(geom_points_m(model, geom))
        out_m, _, along_m = (pad_from_world @ body_pose(data, body)).apply(points_m).T
        behind_m = half_m[0] - _RECESS_M - out_m
        if behind_m.min() < 0 and along_m.max() > -half_m[2]:
            old = spec.geom(robot.name(mujoco.mjtObj.mjOBJ_GEOM, geom))
            own, rgba, mesh = old.name, old.rgba.copy(), old.meshname
            for element in (old, *([spec.mesh(mesh)] if mesh else [])):
                spec.delete(element)
            if behind_m.max() > _RECESS_M / 4:
                cut = add_hull(spec, robot.bodies[body], own, clipped(points_m, behind_m))
                cut.rgba, cut.mass, cut.contype = rgba, 0, 2
    name = unused_name(spec.geoms, name)
    robot.bodies[pad.body].add_geom(
        name=name,
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=half_m,
        pos=pad.body_from_pad.position_m,
        quat=pad.body_from_pad.quat_wxyz,
        rgba=_RUBBER,
        mass=0,
        contype=6,  # Unlike the rest of the hand, the pads meet each other.
        conaffinity=5,
        priority=2,
        **FIRM,
    )
    return name


def _speed_and_force(
    found: Description, model: mujoco.MjModel, fingers: Fingers
) -> tuple[float, float]:
    linkage, (positions, gaps_m) = fingers.linkage, np.transpose(fingers.opening)
    limits = {
        j: found.limits.get(model.joint(j).name, {}) for j in (linkage.driven, *linkage.followers)
    }
    speed = limits[linkage.driven].get("velocity")
    speed_m_s = (
        min(speed * np.ptp(gaps_m) / np.ptp(positions), _MOST_M_S) if speed else _GUESSED_M_S
    )
    # By virtual work, each joint with an actuator of its own adds to the grip.
    actuated = {joint for index in range(model.nu) for joint in driven_joints(model, index)}
    powered = [joint for joint in linkage.followers if joint in {*linkage.powered, *actuated}]
    ratios = {
        joint: abs(np.diff(polynomial.polyval(positions[-2:], linkage.followers[joint]))[0])
        / np.ptp(positions[-2:])
        for joint in powered
    }
    effort = sum(
        ratio * limits[joint].get("effort", np.inf)
        for joint, ratio in (ratios | {linkage.driven: 1.0}).items()
        if ratio
    )
    force_n = min(effort * np.ptp(positions[-2:]) / np.ptp(gaps_m[-2:]), _FORCE_N)
    return _rounded_down(speed_m_s), _rounded_down(force_n)


def _rounded_down(value: float) -> float:
    scale = 10.0 ** (2 - np.floor(np.log10(value)))
    return float(f"{np.floor(value * scale + 1e-6) / scale:.3g}")
