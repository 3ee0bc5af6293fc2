"""Writes what only the camera measures: the camera itself, and the fixtures."""

import math
from typing import Any

import numpy as np

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema.values import Placement
from skill_executor.steps.feeling import UP
from twinloop_runtime.survey import unknowns
from twinloop_runtime.survey.draft import Draft, rounded
from twinloop_runtime.survey.looking import fixtures_seen
from twinloop_runtime.survey.sights import placing_sigma_m
from twinloop_types.entities import ANCHOR, OBSTACLE
from twinloop_types.geometry import Pose, turn_rad

_OVER_M = 0.15


def write_camera(draft: Draft) -> None:
    estimate, camera = draft.estimate, draft.profile.camera
    sigma_m = placing_sigma_m(np.vstack([draft.grid_m(0.0), draft.grid_m(_OVER_M)]), estimate)
    draft.sigmas["camera_sigma_m"], before = rounded(sigma_m), camera.optical_pose.pose
    moved_m = math.dist(before.position_m, estimate.camera.position_m)
    text = (
        f"the camera is {moved_m * 1e3:.1f} mm "
        f"and {math.degrees(turn_rad(before.rotation, estimate.camera.rotation)):.2f}° away, "
        f"and now places things to {sigma_m * 1e3:.2f} mm"
    )
    draft.change("camera.optical_pose", Placement.values_of(estimate.camera), sigma_m, text)
    for key, unknown, kind, what in (
        ("depth_scale", unknowns.DEPTH_SCALE, "depth_scale", "depth reads"),
        ("focal_scale", unknowns.FOCAL_SCALE, "focal_length", "the focal length is"),
    ):
        scale, sigma = 1 + estimate.values[unknown], estimate.sigma(unknown)
        draft.note_error(f"{key}_sigma", kind, scale / (getattr(camera, key) or 1) - 1, sigma)
        draft.change(
            f"camera.{key}",
            scale,
            sigma,
            f"{what} {scale:.4f} ± {sigma:.4f} times what it should",
        )
    most_m = np.abs(estimate.warp_grid_m[2:-2, 2:-2]).max()
    text = f"in the middle of the image, depth at 1 m is warped by up to {most_m * 1e3:.1f} mm"
    draft.change("camera.depth_warp_at_1m_m", estimate.warp_grid_m, None, text)


def write_fixtures(draft: Draft, seen: bool) -> None:
    """One that is not seen stands on the table, and goes up or down with it."""
    cell, findings = draft.profile.cell, draft.findings
    up_m = draft.estimate.values[unknowns.TABLE_HEIGHT] * UP
    own = {each.name: each for each in cell_entities(cell) if each.pose and each.kind != OBSTACLE}
    poses: dict[str, Pose] = {name: each.placed.shifted(up_m) for name, each in own.items()}
    sought = [each for each in findings.fixtures if each.name in own and each.shape.solids]
    sigmas_m: dict[str, float] = {}
    if seen and (frame := findings.readings[-1].frame):
        for name, pose, sigma_m in fixtures_seen(sought, frame, draft.estimate):
            poses[name], sigmas_m[name] = (
                pose.shifted(up_m),
                math.hypot(sigma_m, draft.sigmas["camera_sigma_m"]),
            )
        for each in (each for each in sought if each.name not in sigmas_m):
            draft.report.notes.append(
                f"The camera could not place the {each.name}. It is left where it was declared."
            )
    draft.sigmas["fixture_sigmas_m"] = {name: rounded(each) for name, each in sigmas_m.items()}

    def place(key: str, values: Any, name: str) -> None:
        text = "it goes with the table"
        if name in sigmas_m:
            off_m = math.dist(poses[name].position_m, own[name].placed.position_m + up_m)
            text = f"it stands {off_m * 1e3:.1f} ± {sigmas_m[name] * 1e3:.1f} mm away"
        draft.change(f"cell.{key}", values, sigmas_m.get(name), text)

    for section in cell.equipment:
        if any((values := section.placed(poses)).values()):
            place(section.KEY, values, section.ENTITY)
    if ANCHOR in poses:
        place("anchor.position_m", poses[ANCHOR].position_m, ANCHOR)
    for name, spec in cell.entities.items():
        start: dict[str, Any] = {"z_m": np.add(spec.start.z_m, up_m[2])} if spec.start.z_m else {}
        if name in sigmas_m and not (spec.start.frame or spec.start.varies):
            (x_m, y_m, _), yaw_rad = poses[name].position_m, poses[name].rpy_rad[2]
            start |= {"x_m": x_m, "y_m": y_m, "yaw_rad": yaw_rad}
        if start:
            place(
                f"entities.{name}.start",
                {key: rounded(each) for key, each in start.items()},
                name,
            )
