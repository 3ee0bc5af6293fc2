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
from twinloop_runtime.doctor.snapshot import Frames, Snapshot
from twinloop_types.images import MAIN_CAMERA, RgbdFrame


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
    joints_rad, gripper = snapshot.resting_rad(profile.arm.names), profile.maybe_gripper
    depth_mm = snapshot.frames.get(MAIN_CAMERA, Frames()).depth_mm
    if joints_rad is None or depth_mm is None or not profile.camera.is_fixed_rgbd:
        return {}
    fingers = [np.nan, *snapshot.positions(gripper.joint)][-1] if gripper else np.nan
    gap_m = gripper.gap_m(gripper.from_driver(fingers)) if gripper else np.nan
    (arm := ArmShape(profile)).place(joints_rad, gap_m)
    rgb = np.zeros((*depth_mm.shape, 3), np.uint8)
    frame = Optics.declared(profile.camera).corrected(
        RgbdFrame(0.0, rgb, depth_mm, profile.camera.intrinsics)
    )
    registrar = Registrar(profile)
    return registered_drift(
        profile, registrar.updated(registrar.unregistered, [frame], [], arm.links())
    )
