"""How well `twinloop survey` measures plants with three times a workshop's errors.

    python -m benchmarks.survey [--seeds 0:20] [--times 3] [--profile ur5e_2f85]

Each error is of the written profile alone, against the plant's truth, and is the greatest over a
grid of the whole work area.

table    The height of the profile's plane, in the robot's base frame.
meet     The height of the true fingertips over the true table, when the profile has them on its
         table: upright, on their way down, wherever the arm reaches.
tool     From the last joint but one to the hand, along the tool. The last link lies along the
         tool, so nothing that can be measured tells its length from the tool's.
camera   Where a point is placed, from its true pixel and the depth that the plant's camera reads
         there without noise: on the table, and 0.075 and 0.15 m over it, wherever it is in view.
         The frame is the base's as the first joint's encoder has it, which is where the robot goes
         when it is sent to a point. No cell has another: an error of that zero turns the robot, and
         all that it measures, as one.

Beside these stand the tool's `extension` alone, and the camera's error in the plant's own `world`
frame, with what cannot be measured left in. The time is the robot's, and the processor's for the
survey's own fits, during which a real robot would wait.
"""

import argparse
import json
import os
import time
from dataclasses import replace
from functools import partial
from typing import Any

import mujoco
import numpy as np

from hardware_profiles.entities import cell_entities
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import follow_couplings, mounted_spec
from hardware_profiles.schema import Cell, Profile
from perception_bridge.optics import Optics
from qualification.tasks.task import Given
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.building import per_joint
from sim_bridge.plant.camera_artefacts import depth_warp
from sim_bridge.plant.errors import WORKSHOP
from sim_bridge.plant.scene import Scene
from twinloop_runtime.survey.local import MeasuredCell
from twinloop_runtime.survey.report import report_of
from twinloop_runtime.survey.run import SurveyRun
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.common.staging.task import ShippedTask
from twinloop_types.faults import FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose, yaw_rotation
from twinloop_types.images import RgbdFrame
from twinloop_types.seeds import seed_range
from twinloop_workers.pool import open_pool

TARGETS = {"table_mm": 0.3, "tool_mm": 0.3, "camera_mm": 1.0, "total_s": 180.0, "contact_n": 20.0}


class Idle(ShippedTask):
    """The profile's fixture, a little off its place, and a workshop's undeclared objects."""

    told_within_m: float = 0.005
    told_within_deg: float = 0.0

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        declared = {
            each.name: each.pose for each in cell_entities(profile.cell) if each.name == EYELET
        }
        scene = self.with_eyelet(profile.cell, scene)
        return replace(scene, told={**scene.told, **declared})

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array:
        return np.empty((0, 2))

    def criterion(self, *_: Any) -> Any:
        raise NotImplementedError("no skill is tried in it")


def grid_m(cell: Cell, moved: Pose, over_m: float = 0.0) -> Array:
    spans_m = np.linspace(*cell.work_x_m, 9), np.linspace(*cell.work_y_m, 13)
    return moved.apply(np.reshape(np.meshgrid(*spans_m, [cell.table_height_m + over_m]), (3, -1)).T)


def heights_m(cell: Cell, moved: Pose, points_m: Array) -> Array:
    return moved.inverse().apply(points_m)[..., 2] - cell.table_height_m


def fingertips_m(profile: Profile, model: mujoco.MjModel, joints_rad: Array) -> Array:
    """The tool's site, which is between their ends."""
    data = mujoco.MjData(model)
    data.qpos[[model.joint(name).qposadr[0] for name in profile.arm.names]] = joints_rad
    follow_couplings(model, data)
    mujoco.mj_kinematics(model, data)
    return np.array(data.site(profile.arm.tool_site).xpos)


def meeting_m(declared: Profile, written: Profile, scene: Scene, true: mujoco.MjModel) -> float:
    kinematics, cell = Kinematics(written), written.cell
    home_rad, errors_m = written.arm.per_joint("home_rad"), []
    down, plays_rad = (
        kinematics.forward(home_rad).rotation,
        per_joint(declared, scene.errors, "backlash", 0.0) / 2,
    )
    for point_m in grid_m(cell, cell.tilted(cell.slope)):
        try:
            above_rad = kinematics.inverse(Pose(np.add(point_m, [0, 0, 0.01]), down), home_rad)
            joints_rad = kinematics.inverse(Pose(point_m, down), above_rad)
        except FaultError:
            continue
        true_rad = joints_rad - (joints_rad - above_rad).clip(-plays_rad, plays_rad)
        errors_m.append(
            heights_m(declared.cell, scene.table_moved, fingertips_m(declared, true, true_rad))
        )
    return float(np.abs(errors_m).max())


def tool_m(profile: Profile, model: mujoco.MjModel) -> float:
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    site = data.site(profile.arm.tool_site)
    return float((site.xpos - data.joint(profile.arm.names[-2]).xanchor) @ site.xmat[2::3])


def placed_m(declared: Profile, written: Profile, scene: Scene) -> tuple[Array, Array]:
    """True points, and where the written profile's camera puts them."""
    errors, camera, lens = scene.errors, scene.cell_from_camera, declared.camera.intrinsics
    longer = 1 + errors["focal_length"]
    true_lens = replace(lens, fx_px=lens.fx_px * longer, fy_px=lens.fy_px * longer)
    optics, warp = Optics.declared(written.camera), depth_warp(declared.camera, errors)
    true_m, seen_m = [], []
    for over_m in (0.0, 0.075, 0.15):
        optical_m = camera.inverse().apply(grid_m(declared.cell, scene.table_moved, over_m))
        pixels = np.rint(true_lens.pixels(optical_m)).astype(int)
        seen = ((pixels >= 0) & (pixels < [lens.width_px, lens.height_px])).all(axis=1)
        (columns, rows), depth_m = pixels[seen].T, optical_m[seen, 2]
        read_mm = np.zeros(warp.shape, np.float32)
        read_mm[rows, columns] = (
            1e3 * depth_m * (1 + errors["depth_scale"] + depth_m * warp[rows, columns])
        )
        frame = optics.corrected(RgbdFrame(0.0, np.zeros(0, np.uint8), read_mm, lens))
        true_m.append(camera.apply(true_lens.every_ray[rows, columns] * depth_m[:, None]))
        optical_m = (
            frame.intrinsics.every_ray[rows, columns] * frame.depth_mm[rows, columns, None] / 1e3
        )
        seen_m.append(written.camera.optical_pose.pose.apply(optical_m))
    return np.vstack(true_m), np.vstack(seen_m)


def errors_of(
    declared: Profile, written: Profile, scene: Scene, true: mujoco.MjModel
) -> dict[str, float]:
    """Each `_z` is an error over its stated standard deviation."""
    cell, errors, sigmas = written.cell, scene.errors, written.survey
    assert sigmas
    zero_rad = per_joint(declared, errors, "joint_zeros")[0]
    base = IDENTITY.shifted(declared.cell.base_pose.pose.position_m)
    encoder_from_world = base @ Pose(np.zeros(3), yaw_rotation(-zero_rad)) @ base.inverse()
    plane_m = heights_m(declared.cell, scene.table_moved, grid_m(cell, cell.tilted(cell.slope)))
    found_m = {
        "table": np.abs(plane_m).max(),
        "meet": meeting_m(declared, written, scene, true),
        "tool": tool_m(written, mounted_spec(written).compile()) - tool_m(declared, true),
        "extension": (cell.tool.extension_m or 0) - errors["tool_length"],
    }
    z = {
        "table": plane_m.mean() / sigmas.table_height_sigma_m,
        "meet": found_m["meet"] / sigmas.touch_sigma_m,
        "tool": found_m["tool"] / sigmas.tool_length_sigma_m,
    }
    if sigmas.gap_sigma_m:
        found_m["gap"] = (written.gripper.pad_offset_m or 0) - errors["finger_gap"]
        z["gap"] = found_m["gap"] / sigmas.gap_sigma_m
    if sigmas.camera_sigma_m and sigmas.depth_scale_sigma:
        true_m, seen_m = placed_m(declared, written, scene)
        found_m["camera"] = np.linalg.norm(seen_m - encoder_from_world.apply(true_m), axis=1).max()
        found_m["world"] = np.linalg.norm(seen_m - true_m, axis=1).max()
        z["camera"] = found_m["camera"] / sigmas.camera_sigma_m
        z["depth_scale"] = (
            (written.camera.depth_scale or 1) - 1 - errors["depth_scale"]
        ) / sigmas.depth_scale_sigma
    for each in cell_entities(cell):
        if sigma_m := sigmas.fixture_sigmas_m.get(each.name):
            real = encoder_from_world @ scene.pose(each.name)
            off_m = (cell.tilted(cell.slope) @ each.placed).position_m - real.position_m
            found_m["fixture"], z["fixture"] = np.linalg.norm(off_m), np.abs(off_m).max() / sigma_m
    return {f"{name}_mm": abs(float(each)) * 1e3 for name, each in found_m.items()} | {
        f"{name}_z": abs(float(each)) for name, each in z.items()
    }


def survey(profile: Profile, seed: int, times: float) -> dict[str, Any]:
    cell, fits_s = MeasuredCell(profile, seed, Idle(), WORKSHOP.times(times), SurveyRun), 0.0
    tick = cell.run.tick

    def timed() -> None:
        nonlocal fits_s
        start_s = time.process_time()
        tick()
        fits_s += max(time.process_time() - start_s - profile.control.period_s, 0.0)

    cell.run.tick = timed  # type: ignore[method-assign]
    result = cell.measure()
    row = {
        "seed": seed,
        "contact_n": cell.plant.truth().peak_contact_n,
        "robot_s": result.elapsed_s,
    }
    if result.fault:
        return row | {"fault": str(result.fault)}
    try:
        report = report_of(cell.run.findings)
    except FaultError as error:
        return row | {"fault": str(error.fault)}
    row["total_s"] = result.elapsed_s + fits_s
    if payload := report.errors.get("payload"):
        row["payload_z"] = abs(payload[0] - cell.scene.errors["payload"]) / payload[1]
    return row | errors_of(profile, report.profile, cell.scene, cell.plant.world.model)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seeds", default=range(20), type=seed_range)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--times", type=float, default=3.0)
    parser.add_argument("--profile", default="ur5e_2f85")
    options = parser.parse_args()
    work, rows = partial(survey, load_profile(options.profile), times=options.times), []
    with open_pool(options.workers) as pool:
        for row in pool.map(work, options.seeds):
            rows.append(row)
            shown = {key: round(v, 2) if isinstance(v, float) else v for key, v in row.items()}
            print(json.dumps(shown), flush=True)
    print(f"\n{sum('fault' not in row for row in rows)} of {len(rows)} surveys wrote a profile.")
    for key in dict.fromkeys(key for row in rows for key in row if key not in ("seed", "fault")):
        values = np.array([row[key] for row in rows if key in row])
        most = TARGETS.get(key, 2.0 if key.endswith("_z") else None)
        within = f", {(values <= most).sum()} of {len(rows)} within {most:g}" if most else ""
        print(f"{key:14} median {np.median(values):7.2f}, worst {values.max():7.2f}{within}")


if __name__ == "__main__":
    main()
