"""Cameras by name, in a profile."""

import json

import mujoco
import numpy as np
import pytest

from hardware_profiles.collisions import home_overlaps
from hardware_profiles.examples import examples
from hardware_profiles.fingerprint import differences, fingerprint
from hardware_profiles.importers.apply import import_file
from hardware_profiles.importers.values import Options
from hardware_profiles.links import LinkPoses
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.writing import profile_yaml
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.world.robot import robot_spec
from skill_executor.packs.fit import misfits
from skill_executor.packs.library import load_pack
from twinloop_types.errors import InputError

from support import write_profile

LENS = {"width_px": 64, "height_px": 48, "fx_px": 60, "fy_px": 60, "cx_px": 31.5, "cy_px": 23.5}


def camera(topic="side/color", **more):
    values = {"frame": "side", "optical_pose": {}, "calibration": LENS, "rate_hz": 10}
    return json.dumps(values | {"color_topic": topic} | more)


def wrist_cell(folder, overrides):
    (path := folder / "site.yaml").write_text(f"format: 1\nextends: ur5e_2f85_wrist\n{overrides}\n")
    return load_profile(path)


def test_the_section_camera_is_main_and_the_rest_follow_it(profile, tmp_path):
    site = wrist_cell(tmp_path, f"cameras: {{side: {camera()}, wrist: {{rate_hz: 5}}}}")
    assert [*site.cameras] == ["main", "wrist", "side"]
    assert site.cameras["main"] == profile.camera
    assert [each.has_depth for each in site.cameras.values()] == [True, True, False]
    assert site.topics()["cameras.side.color_topic"] == "side/color"
    (tmp_path / "again.yaml").write_text(profile_yaml(site, tmp_path))
    assert differences(site, load_profile(tmp_path / "again.yaml")) == []


def test_a_camera_that_is_removed_takes_its_qos_and_leaves_the_old_fingerprint(profile, tmp_path):
    assert fingerprint(wrist_cell(tmp_path, "cameras: {wrist: null}")) == fingerprint(profile)
    moved = wrist_cell(tmp_path, "cameras: {wrist: {color_topic: hand/rgb}}")
    assert moved.qos["hand/rgb"].reliability == "reliable"


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (
            f"cameras:\n  side: {camera()}\n  side: {camera('b')}",
            "5: side is already set on line 4",
        ),
        (f"cameras: {{main: {camera()}}}", "3: cameras: `main` is the name of the camera in"),
        (f"cameras: {{a: {camera()}, b: {camera()}}}", "a and b both use side/color"),
        (f"cameras: {{Side View: {camera()}}}", "write a name of at most 32 small letters"),
        (f"camera: null\ncameras: {{a: {camera()}}}", "move one of them there"),
        (f"cameras: {{a: {camera(None)}}}", "cameras.a: it sends no image"),
        (f"cameras: {{a: {camera(depth_topic='d')}}}", "add depth_noise_at_1m_m"),
        (f"cameras: {{a: {camera(housing_m=[0.1] * 3)}}}", "add `link`"),
        ("cameras:" + "".join(f"\n  c{n}: {camera(f'c{n}')}" for n in range(8)), "8 cameras"),
    ],
)
def test_bad_cameras_are_refused_with_the_cause(tmp_path, overrides, cause):
    with pytest.raises(InputError, match=cause):
        load_profile(write_profile(tmp_path, overrides))


def test_an_unknown_link_is_refused_with_those_that_there_are(tmp_path):
    with pytest.raises(InputError, match=r"cameras.wrist.link is 'flange'.* wrist_3, .* tool0"):
        mounted_spec(wrist_cell(tmp_path, "cameras: {wrist: {link: flange}}"))


def test_a_carried_camera_goes_with_the_tool(tmp_path):
    site = wrist_cell(tmp_path, "")
    links, wrist = LinkPoses(site), site.cameras["wrist"]
    for joints_rad in np.random.default_rng(0).uniform(-2, 2, (5, 6)):
        tool = Kinematics(site).forward(joints_rad)
        lens_m = (tool.inverse() @ links.cell_from_camera(wrist, joints_rad)).position_m
        assert lens_m == pytest.approx([0, 0.068, 0.075 - 0.011 - 0.16284])


def test_its_housing_collides_and_adds_no_mass(profile, tmp_path):
    site = wrist_cell(tmp_path, "")
    assert home_overlaps(site, robot_spec(site)) == []
    masses = (mujoco.mj_getTotalmass(mounted_spec(each).compile()) for each in (site, profile))
    assert next(masses) == pytest.approx(next(masses))
    at_m = LinkPoses(site).cell_from_camera(site.cameras["wrist"], site.arm.per_joint("home_rad"))
    post = {
        "box_m": [0.01] * 3,
        "fixed": True,
        "told_within": {"position_m": 0.001, "angle_rad": 0.01},
    }
    post["start"] = dict(
        zip(("x_m", "y_m", "z_m"), at_m.apply([0, 0, -0.02]).tolist(), strict=True)
    )
    crowded = wrist_cell(tmp_path, f"cell: {{entities: {{post: {json.dumps(post)}}}}}")
    (pair,) = home_overlaps(crowded, robot_spec(crowded))
    assert "post" in " ".join(pair)


def test_a_calibration_is_imported_into_the_named_camera(tmp_path):
    site = wrist_cell(tmp_path, "")
    assert "--camera wrist" in examples(site)["cameras.wrist.calibration"]
    (path := tmp_path / "info.yaml").write_text(
        "image_width: 640\nimage_height: 480\n"
        "camera_matrix: {rows: 3, cols: 3, data: [433, 0, 320, 0, 434, 240, 0, 0, 1]}\n"
        "distortion_model: plumb_bob\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}\n"
    )
    after = import_file(site, path, Options(camera="wrist"))[0]
    assert (after.cameras["wrist"].calibration.fy_px, after.camera) == (434, site.camera)
    assert "cameras.wrist.calibration" not in examples(after)


@pytest.mark.task("thread_rope")
def test_a_skill_that_needs_a_fixed_camera_says_so(tmp_path):
    carried = load_profile(write_profile(tmp_path, "camera: {link: tool0}"))
    (why,) = misfits(load_pack("thread_rope"), carried)
    assert "needs a main `camera` that is fixed and has depth" in why
