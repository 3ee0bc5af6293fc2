import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.object_scenes import CAMERA, drawn, tool_poses
from hardware_profiles.camera_pose import with_changes
from hardware_profiles.fingerprint import differences
from hardware_profiles.loading import load_profile
from hardware_profiles.schema.entities import Marker
from perception_bridge.hand_eye.images import calibrate_images
from perception_bridge.hand_eye.measurements import Corners
from perception_bridge.hand_eye.problem import Problem
from perception_bridge.hand_eye.samples import read_samples
from perception_bridge.hand_eye.transforms import stacked
from perception_bridge.objects.poses import apart
from sim_bridge.planning.kinematics import Kinematics
from twinloop_cli.commands.calibrate import app
from twinloop_runtime.hand_eye.result import Calibration
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose, yaw_rotation

from support import PROFILE_TEXT, SEED, write_profile

TRUTH = Pose.from_rpy((1.2, 0.3, 0.85), (-2.3, 0.05, 1.85))
CORNERS_M = 0.04 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])


def problem_of(
    seed=SEED, count=16, noise_px=0.2, alter=lambda tool, index: tool, size_m=0.08, on_link=False
):
    """With `on_link`, the same images are of a fixed marker, and TRUTH is in the link's frame."""
    random = np.random.default_rng(seed)
    mount, tools = tool_poses(random, TRUTH, count)
    tools = [*map(alter, tools, range(count))]
    pixels = [CAMERA.pixels((TRUTH.inverse() @ tool @ mount).apply(CORNERS_M)) for tool in tools]
    corners = Corners(CORNERS_M * size_m / 0.08, random.normal(pixels, noise_px), CAMERA)
    return Problem(stacked(t.inverse() if on_link else t for t in tools), corners, on_link)


def calibrated(problem):
    return calibrate_images(problem, [*map(str, range(len(problem)))])


@pytest.mark.parametrize("on_link", [False, True])
@pytest.mark.parametrize("seed", range(SEED, SEED + 3))
def test_the_camera_is_recovered_and_wrong_rows_are_named(seed, on_link):
    problem = problem_of(seed, on_link=on_link)
    problem.links[3] = problem.links[4]
    problem.links[9, 1, 3] += 0.01
    fit = calibrated(problem)
    camera = fit.camera
    assert np.flatnonzero(~fit.kept).tolist() == [3, 9]
    assert np.less(apart(camera.pose, TRUTH), (3 * camera.sigma_m, 3 * camera.sigma_rad)).all()
    assert camera.sigma_m < 0.002
    assert 0.2 < fit.residual.distance < fit.left_out.distance < 0.4  # Of 0.2 px on each axis.


@pytest.mark.parametrize("on_link", [False, True])
def test_the_jacobian_is_that_of_finite_differences(on_link):
    moves = np.random.default_rng(SEED).normal(size=(16, 6, 2))
    problem = replace(problem_of(on_link=on_link), moves=moves)
    errors, rows, _, _ = problem.linearized(model := problem.first_guess())
    steps = 1e-7 * np.eye(rows.shape[2])
    nudged = np.dstack([problem.errors(problem.changed(model, step)) for step in steps])
    assert rows == pytest.approx((nudged - errors[..., None]) / 1e-7, abs=0.01)


def turned_about_z(tool, index):
    return Pose(tool.position_m, yaw_rotation(index / 20 - 0.4) @ np.diag([1.0, -1, -1]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"count": 7}, "too few samples"),
        ({"alter": turned_about_z}, "one axis only"),
        ({"noise_px": 2.0}, "poor fit"),
        ({"size_m": 0.1}, "wrong scale"),
    ],
)
def test_samples_that_cannot_give_the_pose_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        calibrated(problem_of(**options))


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


CHANGES = Calibration(pose=TRUTH, covariance=1e-8 * np.eye(6), delay_s=0.02, delay_sigma_s=0.001)
SHIPPED = "format: 1\nextends: ur5e_2f85_wrist  # Ours.\n"


def test_writing_in_place_keeps_all_other_lines_and_a_parent_is_never_overwritten(
    tmp_path, profile
):
    own, changes = tmp_path / "own.yaml", CHANGES.changes(profile, "main")
    own.write_text(PROFILE_TEXT)
    own.write_bytes(with_changes(str(own), own, changes))
    assert len(set(PROFILE_TEXT.split("\n")) - set(own.read_text().split("\n"))) == 2
    assert max(apart(load_profile(str(own)).camera.optical_pose.pose, TRUTH)) < 1e-5
    (tmp_path / "child.yaml").write_text("format: 1\nextends: own.yaml\n")
    with pytest.raises(InputError, match="extends it"):
        with_changes(str(tmp_path / "child.yaml"), own, changes)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "cameras: {wrist: {rate_hz: 15, delay_s: 1}}",
        "cameras:\n wrist:\n  optical_pose:\n   position_m:\n   - 1\n   - 2\n   - 3\n",
    ],
)
def test_a_file_of_any_style_is_changed_in_place(tmp_path, text):
    (own := tmp_path / "own.yaml").write_text(f"{SHIPPED}{text}\n# The end.")
    for found, sigma_m in ((CHANGES, 1e-4), (Calibration(pose=TRUTH), None)):
        own.write_bytes(with_changes(str(own), own, found.changes(load_profile(own), "wrist")))
        camera = load_profile(own).cameras["wrist"]
        assert (camera.delay_s, camera.pose_sigma_m) == (0.02, sigma_m)
        assert max(apart(camera.optical_pose.pose, TRUTH)) < 1e-5
    assert own.read_text().startswith(SHIPPED)
    assert "# The end." in own.read_text()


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
    changed = {row["key"].split(".")[1] for row in differences(profile, written)}
    assert changed == {"optical_pose", "pose_sigma_m", "pose_sigma_rad"}
    assert np.less(apart(written.camera.optical_pose.pose, TRUTH), (0.002, 0.003)).all()
    assert "--force" in str(run(lines).exception)
