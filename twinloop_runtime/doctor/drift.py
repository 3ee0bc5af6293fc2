"""The cell against its profile's survey: as a running cell finds it, or from one frame."""

from collections.abc import Iterator

import numpy as np

from hardware_profiles.drift import Drift
from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.drift import registered_drift
from perception_bridge.optics import Optics
from perception_bridge.registrar import Registrar
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.snapshot import Snapshot
from twinloop_types.images import RgbdFrame
from twinloop_types.signals import JointSample

_STILL_RAD = 0.001


def check_drift(profile: Profile, snapshot: Snapshot) -> Iterator[Check]:
    if not profile.survey:
        return
    drift = snapshot.drift or _from_one_frame(profile, snapshot)
    for key, text in drift.items():
        if text:
            cause, _, remedy = (each[:1].upper() + each[1:] for each in text.rpartition("; "))
            yield Check(key, None, "warning", f"{cause}.", f"{remedy}.")
    if drift and not any(drift.values()):
        yield Check("survey", None, "ok", "No drift from the survey has been found.")


def _from_one_frame(profile: Profile, snapshot: Snapshot) -> Drift:
    """Empty unless the arm stood still."""
    heard: dict[str, list[float]] = {}
    for message in (each for messages in snapshot.messages.values() for each in messages):
        if isinstance(sample := message.content, JointSample):
            for name, position in zip(sample.names, sample.positions_rad, strict=False):
                heard.setdefault(name, []).append(position)
    names, gripper = profile.arm.names, profile.maybe_gripper
    still = all(name in heard and np.ptp(heard[name]) < _STILL_RAD for name in names)
    if not still or (depth_mm := snapshot.depth_mm) is None:
        return {}
    fingers = heard.get(gripper.joint, [np.nan])[-1] if gripper else np.nan
    gap_m = gripper.gap_m(gripper.from_driver(fingers)) if gripper else np.nan
    (arm := ArmShape(profile)).place(np.array([heard[name][-1] for name in names]), gap_m)
    rgb = np.zeros((*depth_mm.shape, 3), np.uint8)
    frame = Optics.declared(profile.camera).corrected(
        RgbdFrame(0.0, rgb, depth_mm, profile.camera.intrinsics)
    )
    registrar = Registrar(profile)
    return registered_drift(
        profile, registrar.updated(registrar.unregistered, [frame], [], arm.links())
    )
