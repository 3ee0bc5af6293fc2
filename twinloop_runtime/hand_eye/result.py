"""What a hand-eye calibration found, whatever its source, and what it sets in a profile."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hardware_profiles.documents import validated
from hardware_profiles.merging import merged
from hardware_profiles.schema import Camera, Profile
from hardware_profiles.schema.camera import in_camera
from hardware_profiles.schema.values import Placement
from perception_bridge.hand_eye.solver import Residual
from perception_bridge.objects.poses import PoseEstimate
from twinloop_types.geometry import Array, Pose

MOST_DELAY_S = 2.0
_LEAST_SIGMA = 1e-5


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    """What is None was not measured."""

    pose: Pose
    """Of the optical frame: in the frame of the camera's link, or of the cell."""
    covariance: Array | None = None
    delay_s: float | None = None
    delay_sigma_s: float | None = None
    focal_scale: float | None = None
    depth_scale: float | None = None
    link_poses: dict[str, Pose] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    """Further fields for the JSON."""
    notes: list[str] = field(default_factory=list)
    doubt: str = ""
    """Why it failed its own check, and must not be written."""

    @property
    def estimate(self) -> PoseEstimate | None:
        return None if self.covariance is None else PoseEstimate(self.pose, self.covariance)

    def to_json(self) -> dict[str, Any]:
        keys = ("delay_s", "delay_sigma_s", "focal_scale", "depth_scale")
        return {
            **Placement.values_of(self.pose),
            "quat_xyzw": self.pose.quat_xyzw.tolist(),
            **{key: getattr(self, key) for key in keys},
            **self.details,
        }

    def lines(self) -> list[str]:
        """All but the pose."""
        estimate, scales = self.estimate, {"focal": self.focal_scale, "depth": self.depth_scale}
        lines = [f"uncertainty: {both(estimate.sigma_m, estimate.sigma_rad)}"] if estimate else []
        if self.delay_s is not None:
            lines.append(
                f"delay: {self.delay_s * 1e3:.1f} ± {(self.delay_sigma_s or 0) * 1e3:.1f} ms"
            )
        lines += [f"{what} scale: {scale:.4f}" for what, scale in scales.items() if scale]
        if self.link_poses:
            lines.append(f"arm.link_poses: fitted for {', '.join(self.link_poses)}")
        return lines + self.notes

    def changes(self, profile: Profile, name: str) -> dict[str, Any]:
        """To lay over the profile. Raises InputError if no profile could have them."""
        camera = profile.camera_named(name)
        measured = {key: getattr(self, key) for key in ("focal_scale", "depth_scale")}
        if self.delay_s is not None and abs(self.delay_s) <= MOST_DELAY_S:
            sigma_s = max(self.delay_sigma_s or 0, _LEAST_SIGMA)
            measured |= {"delay_s": self.delay_s, "delay_sigma_s": sigma_s}
        changes: dict[str, Any] = {"optical_pose": Placement.values_of(self.pose)}
        for key, axes in (("pose_sigma_m", np.s_[:3]), ("pose_sigma_rad", np.s_[3:])):
            if self.covariance is not None:
                worst = np.sqrt(np.linalg.eigvalsh(self.covariance[axes, axes])[-1])
                changes[key] = round(max(float(worst), _LEAST_SIGMA), 6)
            elif getattr(camera, key):  # It was the old pose's.
                changes[key] = None
        changes |= {key: round(float(new), 6) for key, new in measured.items() if new is not None}
        whole = merged(camera.model_dump(mode="json", exclude_none=True), changes)
        validated(whole, Camera, lambda _: "once calibrated")
        poses = {body: Placement.values_of(pose) for body, pose in self.link_poses.items()}
        return in_camera(name, changes) | ({"arm": {"link_poses": poses}} if poses else {})


def both(distance_m: float, angle_rad: float) -> str:
    return f"{distance_m * 1e3:.2f} mm, {np.degrees(angle_rad):.2f}°"


def residual_fields(name: str, residual: Residual) -> dict[str, float]:
    """Of corners in images."""
    return {f"{name}_px": residual.distance, f"{name}_m": residual.m, f"{name}_rad": residual.rad}


def residual_line(name: str, residual: Residual) -> str:
    return f"{name}: {residual.distance:.2f} px, {both(residual.m, residual.rad)}"
