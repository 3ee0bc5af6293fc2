"""What the wrist reads with the arm at rest and nothing on its tool."""

import math
from collections.abc import Iterator
from posixpath import join

import numpy as np

from hardware_profiles.mounting import mounted_spec
from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.snapshot import Force, Snapshot
from twinloop_types.geometry import DOWN_M_S2, Array, Pose, turn_rad
from twinloop_types.signals import JointSample

TCP_POSE = "tcp_pose_broadcaster/pose"
"""UR's driver gives the pendant's TCP here, in `base`."""
_BASE_LINK_FROM_BASE = np.diag([-1.0, -1.0, 1.0])
_MOST_TURN_RAD = 0.05


def check_wrist(profile: Profile, topic: str, snapshot: Snapshot) -> Iterator[Check]:
    sensor = profile.wrist
    forces = [m.content for m in snapshot.messages[topic] if isinstance(m.content, Force)]
    if "franka_robot_state_broadcaster" in topic and sensor.sign == 1:
        text = "A Franka reports the force that it applies, so a pull would read as a push."
        yield Check("wrist.sign", topic, "error", text, "Set wrist.sign to -1.")
    if sensor.noise_n and all(each.blank for each in forces):
        remedy = "Check that the robot has this sensor, and that the driver reads it."
        yield Check("wrist.topic", topic, "error", "Every value is exactly 0.", remedy)
        return
    positions_rad = _positions_rad(profile, snapshot)
    if positions_rad is None or not all(each.finite for each in forces):
        return  # Another check says why.
    cell_from_tool = Kinematics(profile).forward(positions_rad).rotation
    site_from_cell = profile.cell.tool.pose.rotation @ cell_from_tool.T
    force_n = sensor.site_from_message @ np.mean([each.force_n for each in forces], axis=0)
    yield _load(profile, topic, force_n, site_from_cell @ DOWN_M_S2)
    if sensor.frame.endswith("tool0_controller") and not snapshot.has_plant:
        yield _axes(profile, topic, site_from_cell, snapshot)


def _positions_rad(profile: Profile, snapshot: Snapshot) -> Array | None:
    latest: dict[str, float] = {}
    for message in snapshot.messages.get(join(snapshot.namespace, profile.arm.state_topic), ()):
        if isinstance(sample := message.content, JointSample):
            latest.update(zip(sample.names, sample.positions_rad.tolist(), strict=False))
    positions_rad = np.array([latest.get(name, math.nan) for name in profile.arm.names])
    return positions_rad if np.isfinite(positions_rad).all() else None


def _load(profile: Profile, topic: str, force_n: Array, gravity_m_s2: Array) -> Check:
    sensor, payload_kg = profile.wrist, profile.cell.tool.payload_kg

    def load_n(tool_mass_kg: float) -> float:
        supposed = sensor.model_copy(update={"tool_mass_kg": tool_mass_kg})
        return math.dist(force_n, supposed.weighed_kg(payload_kg) * gravity_m_s2)

    model = mounted_spec(profile).compile()
    modelled_kg = float(model.body_subtreemass[model.site(sensor.site).bodyid[0]]) - payload_kg
    declared_n, better_kg = load_n(sensor.tool_mass_kg), min((0.0, modelled_kg), key=load_n)
    text = f"With its declared weight removed, it reads {declared_n:.1f} N"
    # An offset in one pose cannot be told from a weight, so only a plain difference counts.
    if (
        declared_n - load_n(better_kg) > sensor.max_offset_n / 2
        and load_n(better_kg) < declared_n / 2
    ):
        text += f"; with a tool_mass_kg of {better_kg:.3g} it would read {load_n(better_kg):.1f} N."
        remedy = (
            f"Set wrist.tool_mass_kg to {better_kg:.3g}. If the robot is to remove the weight, "
            "set its payload there and leave this 0."
        )
        return Check("wrist.tool_mass_kg", topic, "error", text, remedy)
    if declared_n > sensor.max_offset_n:
        remedy = "Take any load off the tool. If there is none, run `twinloop zero` on the cell."
        text += f", over the {sensor.max_offset_n:g} N that its offset can be."
        return Check("wrist.max_offset_n", topic, "error", text, remedy)
    return Check("wrist.max_offset_n", topic, "ok", f"{text}.")


def _axes(profile: Profile, topic: str, site_from_cell: Array, snapshot: Snapshot) -> Check:
    key = "wrist.rpy_rad"
    if snapshot.base_from_tcp is None:
        text = f"Its axes turn with the pendant's TCP, and without {TCP_POSE} were not verified."
        remedy = "Activate tcp_pose_broadcaster, or check that the TCP has no rotation."
        return Check(key, topic, "warning", text, remedy)
    cell_from_base = profile.cell.base_pose.pose.rotation @ _BASE_LINK_FROM_BASE
    site_from_tcp = site_from_cell @ cell_from_base @ snapshot.base_from_tcp
    declared = Pose.from_rpy((0, 0, 0), profile.wrist.rpy_rad).rotation
    if (off_rad := turn_rad(declared, site_from_tcp)) <= _MOST_TURN_RAD:
        return Check(key, topic, "ok", "The pendant's TCP has the declared axes.")
    rpy_rad = (Pose(np.zeros(3), site_from_tcp).rpy_rad.round(3) + 0.0).tolist()
    text = f"Its axes are the pendant's TCP's, {math.degrees(off_rad):.0f}° from those declared."
    return Check(key, topic, "error", text, f"Set {key} to {rpy_rad}, or unturn the TCP.")
