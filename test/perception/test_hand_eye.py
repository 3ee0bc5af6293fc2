import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.object_scenes import CAMERA, drawn, tool_poses
from hardware_profiles.camera_pose import with_camera_pose
from hardware_profiles.fingerprint import differences
from hardware_profiles.loading import load_profile
from hardware_profiles.schema.entities import Marker
from perception_bridge.objects.hand_eye import Sample, calibrate_hand_eye
from perception_bridge.objects.poses import apart
from perception_bridge.objects.samples import read_samples
from sim_bridge.twin.kinematics import Kinematics
from twinloop_cli.commands.calibrate import app
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose, yaw_rotation

from support import PROFILE_TEXT, SEED, write_profile

TRUTH = Pose.from_rpy((1.2, 0.3, 0.85), (-2.3, 0.05, 1.85))
CORNERS_M = 0.04 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])


def samples_of(seed=SEED, count=16, noise_px=0.2, alter=lambda tool, index: tool):
    random = np.random.default_rng(seed)
    mount, tools = tool_poses(random, TRUTH, count)
    samples = []
    for index, tool in enumerate(map(alter, tools, range(count))):
        pixels = CAMERA.pixels((TRUTH.inverse() @ tool @ mount).apply(CORNERS_M))
        rays = CAMERA.rays(*(pixels + random.normal(0, noise_px, (4, 2))).T)
        samples.append(Sample(f"s{index}", tool, rays))
    return samples


@pytest.mark.parametrize("seed", range(SEED, SEED + 3))
def test_the_camera_is_recovered_and_wrong_rows_are_named(seed):
    samples = samples_of(seed)
    samples[3] = replace(samples[3], cell_from_tool=samples[4].cell_from_tool)
    samples[9] = replace(
        samples[9], cell_from_tool=samples[9].cell_from_tool.shifted(np.array([0, 0.01, 0]))
    )
    fit = calibrate_hand_eye(samples, CAMERA, 0.08)
    camera = fit.cell_from_camera
    assert list(fit.dropped) == ["s3", "s9"]
    assert np.less(apart(camera.pose, TRUTH), (3 * camera.sigma_m, 3 * camera.sigma_rad)).all()
    assert camera.sigma_m < 0.002
    assert 0.2 < fit.residual.px < fit.left_out.px < 0.4  # The noise is 0.2 px on each axis.


def turned_about_z(tool, index):
    return Pose(tool.position_m, yaw_rotation(index / 20 - 0.4) @ np.diag([1.0, -1, -1]))


@pytest.mark.parametrize(
    ("options", "size_m", "cause"),
    [
        ({"count": 7}, 0.08, "too few samples"),
        ({"alter": turned_about_z}, 0.08, "one axis only"),
        ({"noise_px": 2.0}, 0.08, "poor fit"),
        ({}, 0.1, "wrong scale"),
    ],
)
def test_samples_that_cannot_give_the_pose_are_refused(options, size_m, cause):
    with pytest.raises(InputError, match=cause):
        calibrate_hand_eye(samples_of(**options), CAMERA, size_m)


RANGES = {"a_joint": (-3.2, 3.2), "b_joint": (-3.2, 3.2)}


@pytest.mark.parametrize(
    "text",
    [
        "image,a_joint,b_joint\nx/1.png,0.5,-1.25\n",
        "\ufeffMonday;;\r\n\r\nB Joint (rad);Image;note;a_joint\r\n"
        "\u22121,25;x\\1.png;ok;0,5;\r\n;;;\r\n",
        '"image"\t"a_joint"\t"b_joint"\n x/1.png \t5E-01\t"-1.25"',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    (row,) = read_samples(tmp_path / "s.csv", RANGES)
    assert (row.image, row.positions_rad.tolist()) == (tmp_path / "x/1.png", [0.5, -1.25])


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1.png,0.5,-90", "degrees"), ("1.png,0.5", "b_joint is ''"), ("1.png,0,5,1,2", "5 values")],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, row, cause):
    (tmp_path / "s.csv").write_text(f"image,a_joint,b_joint\n{row}\n")
    with pytest.raises(InputError, match=f"s.csv:2: .*{cause}"):
        read_samples(tmp_path / "s.csv", RANGES)


def test_writing_in_place_changes_two_lines_and_a_parent_is_never_overwritten(tmp_path):
    own = tmp_path / "own.yaml"
    own.write_text(PROFILE_TEXT)
    own.write_bytes(with_camera_pose(str(own), own, TRUTH))
    assert len(set(own.read_text().split("\n")) - set(PROFILE_TEXT.split("\n"))) == 2
    assert max(apart(load_profile(str(own)).camera.optical_pose.pose, TRUTH)) < 1e-5
    (tmp_path / "child.yaml").write_text("format: 1\nextends: own.yaml\n")
    with pytest.raises(InputError, match="extends it"):
        with_camera_pose(str(tmp_path / "child.yaml"), own, TRUTH)


def test_the_command_writes_a_profile_that_differs_only_in_the_cameras_pose(tmp_path):
    small = "{width_px: 320, height_px: 240, fx_px: 307, fy_px: 307, cx_px: 159.5, cy_px: 119.5}"
    site = write_profile(tmp_path, f"camera: {{calibration: {small}}}")
    profile, random = load_profile(site), np.random.default_rng(SEED)
    kinematics, home_rad = Kinematics(profile), profile.arm.per_joint("home_rad")
    mount, _ = tool_poses(random, TRUTH, 1)
    down = Pose.from_rpy((0.55, 0.1, 0.25), (np.pi, 0, 0))
    mount = Pose(
        mount.position_m, kinematics.forward(home_rad).rotation.T @ down.rotation @ mount.rotation
    )
    lines = [",".join(["image", *profile.arm.names])]
    for index in range(12):
        positions_rad = home_rad + random.uniform(-1, 1, 6) * [0.2, 0.15, 0.15, 0.35, 0.35, 0.35]
        seen = TRUTH.inverse() @ kinematics.forward(positions_rad) @ mount
        image = drawn(random, Marker(id=9, size_m=0.1), seen, profile.camera.intrinsics)
        cv2.imwrite(str(tmp_path / f"{index}.png"), image if index else 0 * image)
        lines.append(",".join(map(str, [f"{index}.png", *positions_rad])))
    out = tmp_path / "new/cell.yaml"

    def run(rows):
        (tmp_path / "s.csv").write_text("\n".join(rows))
        words = [
            "hand-eye",
            tmp_path / "s.csv",
            "--profile",
            site,
            "--out",
            out,
            "--marker-size=0.1",
        ]
        return CliRunner().invoke(app, [*map(str, words), "--json"])

    assert "too few" in str(run(lines[:6]).exception)
    assert not out.parent.exists()
    document = json.loads(run(lines).stdout)
    assert {"image": "0.png", "reason": "marker 9 is not in sight"} in document["dropped"]
    written = load_profile(str(out))
    assert {row["key"].rpartition(".")[0] for row in differences(profile, written)} == {
        "camera.optical_pose"
    }
    assert np.less(apart(written.camera.optical_pose.pose, TRUTH), (0.002, 0.003)).all()
    assert "--force" in str(run(lines).exception)
