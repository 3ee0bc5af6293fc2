"""How well `twinloop calibrate hand-eye` does, in workshop plants and on a real recording.

    python -m benchmarks.hand_eye plants --camera wrist|main [--seeds 0:10]
    python -m benchmarks.hand_eye eth FOLDER

FOLDER holds datasets/robot_arm_w_color_camera_real.zip of ethz-asl/hand_eye_calibration, unpacked.

In a plant, each error is of the written profile against the plant's truth. No choice of frame
depends on the result.

pose    A wrist camera: its pose in the frame of the last link but one, at the same reading of the
        last joint. No image tells that joint's zero, or the last link's and the tool's length,
        from the camera's pose on the link.
        A fixed camera: its pose in the base's frame as the first joint's encoder has it, and in
        the arm's own metre. No image shows the first joint's zero. Nor does any show that arm,
        board and cell are all larger by one share, since the printer may have scaled the board.
        That share is the least-squares one of the true links over the declared, without the last,
        and about the first joint.
metre   A fixed camera: as `pose`, but in true metres.
cell    A wrist camera: its pose in that base's frame, in true metres, by the written arm. It is
        the median over the postures that were not fitted, and has their backlash left out.
raw     `optical_pose` against the plant's own, with all that cannot be measured left in.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from benchmarks.survey import Idle
from hardware_profiles.board import Board
from hardware_profiles.camera_pose import with_changes
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import body_pose, link_of, mounted_spec
from hardware_profiles.schema import Cell, Profile
from perception_bridge.objects.poses import apart
from qualification.tasks.task import Given
from sim_bridge.plant.board import with_board
from sim_bridge.plant.building import per_joint
from sim_bridge.plant.errors import IDEAL, WORKSHOP, PlantSpec
from sim_bridge.plant.scene import Scene
from twinloop_runtime.hand_eye.run import HandEyeRun
from twinloop_runtime.hand_eye.streams import from_streams
from twinloop_runtime.survey.local import MeasuredCell
from twinloop_types.faults import FaultError
from twinloop_types.geometry import IDENTITY, Array, Pose, yaw_rotation
from twinloop_types.seeds import seed_range
from twinloop_workers.pool import open_pool

TARGETS = {"mm": 0.5, "deg": 0.1, "ms": 5.0, "z": 2.0}


class WithBoard(Idle):
    camera: str

    def stage(self, profile: Profile, seed: int, given: Given, plant: PlantSpec = IDEAL) -> Scene:
        return with_board(profile, super().stage(profile, seed, given, plant), self.camera)

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        """So that the undeclared objects can be kept off it."""
        scene = super().draw(profile, scene, given) if profile.cell.datum else scene
        return replace(scene, board=with_board(profile, scene, self.camera).board)

    def needs_clear_m(self, cell: Cell, scene: Scene) -> Array:
        assert scene.board
        return np.empty((0, 2)) if scene.board.on_tool else scene.board.pose.position_m[None, :2]


def new_cell(profile: Profile, name: str, seed: int, plant: PlantSpec) -> MeasuredCell[HandEyeRun]:
    new_run = partial(HandEyeRun, camera=name, board=Board())
    return MeasuredCell(profile, seed, WithBoard(camera=name), plant, new_run)


def link_pose(profile: Profile, model: mujoco.MjModel, link: str, joints_rad: Array) -> Pose:
    data = mujoco.MjData(model)
    data.qpos[[model.joint(name).qposadr[0] for name in profile.arm.names]] = joints_rad
    mujoco.mj_kinematics(model, data)
    body, within = link_of(model, link)
    return body_pose(data, body) @ within


def errors_of(cell: MeasuredCell[HandEyeRun], written: Profile, name: str) -> dict[str, float]:
    """Each `_z` is an error over its stated standard deviation."""
    findings, scene, true = cell.run.findings, cell.scene, cell.plant.world.model
    declared, camera, model = (
        findings.profile,
        written.cameras[name],
        mounted_spec(written).compile(),
    )
    ours, real, home_rad = (
        camera.optical_pose.pose,
        scene.cameras[name],
        declared.arm.per_joint("home_rad"),
    )
    links = [model.body(model.joint(each).bodyid[0]).name for each in declared.arm.names]
    base = IDENTITY.shifted(link_pose(declared, true, links[0], home_rad).position_m)
    zero_rad = per_joint(declared, scene.errors, "joint_zeros")[0]
    encoder_from_world = base @ Pose(np.zeros(3), yaw_rotation(-zero_rad)) @ base.inverse()
    if link := camera.link:

        def placed(joints_rad: Array) -> tuple[Pose, Pose]:
            by_us, truly = (link_pose(declared, each, link, joints_rad) for each in (model, true))
            return by_us @ ours, truly @ real

        inner = (link_pose(declared, each, links[-2], home_rad) for each in (model, true))
        gaps = {
            "pose": apart(*(a.inverse() @ b for a, b in zip(inner, placed(home_rad), strict=True)))
        }
        pairs = [placed(v.posture.joints_rad) for v in findings.views if v.checks and v.posture]
        off_m, off_rad = np.median([apart(a, encoder_from_world @ b) for a, b in pairs], axis=0)
        stated = gaps["cell"] = off_m, off_rad
    else:
        was_m, is_m = (
            np.ravel([each.body(link).pos for link in links[1:-1]])
            for each in (mounted_spec(declared).compile(), true)
        )
        turned = encoder_from_world @ real
        scaled_m = (turned.position_m - base.position_m) * (was_m @ was_m) / (was_m @ is_m)
        scaled = Pose(base.position_m + scaled_m, turned.rotation)
        gaps = {"pose": apart(ours, scaled), "metre": apart(ours, turned)}
        stated = gaps["metre"]
    row: dict[str, float] = {}
    for key, (off_m, off_rad) in (gaps | {"raw": apart(ours, real)}).items():
        row |= {f"{key}_mm": off_m * 1e3, f"{key}_deg": float(np.degrees(off_rad))}
    assert camera.delay_s is not None
    late_s = abs(camera.delay_s - cell.plant.cameras[name].delay_s)
    errors = scene.camera_errors(name)
    for key, kind in (("focal_scale", "focal_length"), ("depth_scale", "depth_scale")):
        if scale := getattr(camera, key):
            row[f"{key}_percent"] = abs(scale - 1 - errors[kind]) * 100
    for key, error, sigma in (
        ("position_z", stated[0], camera.pose_sigma_m),
        ("angle_z", stated[1], camera.pose_sigma_rad),
        ("delay_z", late_s, camera.delay_sigma_s),
    ):
        assert sigma
        row[key] = error / sigma
    return row | {"delay_ms": late_s * 1e3}


def calibrate(profile: str, name: str, seed: int) -> dict[str, Any]:
    cell = new_cell(declared := load_profile(profile), name, seed, WORKSHOP)
    result = cell.measure()
    row = {
        "seed": seed,
        "robot_s": result.elapsed_s,
        "contact_n": cell.plant.truth().peak_contact_n,
    }
    try:
        found = None if result.fault else cell.run.findings.calibration()
    except FaultError as error:
        return row | {"fault": str(error.fault)}
    if not found or found.doubt:
        return row | {"fault": found.doubt if found else str(result.fault)}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "calibrated.yaml"
        out.write_bytes(with_changes(profile, out, found.changes(declared, name)))
        written = load_profile(out)
    return row | {"check_px": found.details["check_px"]} | errors_of(cell, written, name)


def plants(options: argparse.Namespace) -> None:
    rows = []
    with open_pool(options.workers) as pool:
        for row in pool.map(partial(calibrate, options.profile, options.camera), options.seeds):
            rows.append(row)
            shown = {key: round(v, 3) if isinstance(v, float) else v for key, v in row.items()}
            print(json.dumps(shown), flush=True)
    print(f"\n{sum('fault' not in row for row in rows)} of {len(rows)} wrote a profile.")
    for key in dict.fromkeys(key for row in rows for key in row if key not in ("seed", "fault")):
        values = np.array([row[key] for row in rows if key in row])
        most = TARGETS.get(key.rpartition("_")[2])
        within = f", {(values <= most).sum()} of {len(rows)} within {most:g}" if most else ""
        print(f"{key:20} median {np.median(values):8.3f}, worst {values.max():8.3f}{within}")


def eth(options: argparse.Namespace) -> None:
    ends = ("base_link_sr300_hinge", "target_ir")
    found = from_streams(
        *(next(options.folder.rglob(f"robot_arm_*_{end}.csv")) for end in ends), on_link=True
    )
    print(found.pose.position_m, *found.lines(), found.doubt or "It passed its check.", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    simulated, real = parts.add_parser("plants"), parts.add_parser("eth")
    simulated.add_argument("--camera", default="wrist")
    simulated.add_argument("--profile", default="ur5e_2f85_wrist")
    simulated.add_argument("--seeds", default=range(10), type=seed_range)
    simulated.add_argument("--workers", default=1, type=int)
    simulated.set_defaults(part=plants)
    real.add_argument("folder", type=Path)
    real.set_defaults(part=eth)
    options = parser.parse_args()
    options.part(options)


if __name__ == "__main__":
    main()
