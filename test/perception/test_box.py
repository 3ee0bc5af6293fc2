import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.object_scenes import CAMERA, Solid, box_scene, film, looking_at, standing
from hardware_profiles.loading import load_profile
from perception_bridge.objects.box import boxes_in
from perception_bridge.objects.box_observer import BoxObserver
from perception_bridge.objects.poses import apart
from twinloop_cli.answers import Commands
from twinloop_cli.commands.perceive import objects
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose, yaw_rotation
from twinloop_types.images import Intrinsics

from support import SEED, write_profile

NARROW = Intrinsics(240, 200, CAMERA.fx_px, CAMERA.fy_px, 119.5, 99.5)
"""The middle of the shipped camera's image, which is quicker to cast."""
VIEW = looking_at(np.array([0.5, 0.0, 0.0]), 1.0, 0.7, 1.9)
CUBE_M = np.full(3, 0.05)


def cube(x_m, y_m, yaw_rad=0.3, size_m=CUBE_M, kind="box"):
    return standing(np.array(size_m), x_m, y_m, yaw_rotation(yaw_rad), kind)


def filmed(*solids, view=VIEW):
    return film(np.random.default_rng(SEED), view, solids, camera=NARROW)


def search(frame, size_m=CUBE_M):
    return boxes_in(frame, size_m)[0]


@pytest.mark.parametrize("kind", ["flat", "tilted", "oblong", "hidden"])
def test_a_box_is_found_within_its_stated_uncertainty(kind):
    frame, size_m, (truth,) = box_scene(kind, SEED + 1, Intrinsics(320, 280, 615, 615, 160, 140))
    (box,) = search(frame, size_m)
    distance_m, angle_rad = apart(box.turned_towards(truth.rotation).pose, truth)
    assert distance_m < min(4 * box.sigma_m, 0.002)
    assert angle_rad < min(4 * box.sigma_rad, np.radians(2))
    assert box.resting == (kind != "tilted")


def test_look_alikes_are_left_out():
    real = cube(0.5, 0.0)
    others = [
        cube(0.42, 0.0, kind="cylinder"),
        cube(0.58, 0.0, size_m=CUBE_M * 0.85),
        cube(0.5, 0.09, size_m=CUBE_M * 1.15),
        cube(0.5, -0.09, size_m=[0.05, 0.05, 0.065]),
    ]
    (box,) = search(filmed(real, *others))
    assert box.seen_from(VIEW).pose.position_m == pytest.approx(real.pose.position_m, abs=0.0015)


def test_a_taller_box_seen_from_above_is_not_a_cube_in_the_air():
    above = looking_at(np.array([0.5, 0.0, 0.0]), 0.8, 0.0, 0.0)
    assert search(filmed(cube(0.5, 0.0, size_m=[0.05, 0.05, 0.065]), view=above)) == []


@pytest.mark.parametrize(("length_m", "told_apart"), [(0.0502, False), (0.055, True)])
def test_sides_of_nearly_one_length_are_told_apart_or_count_as_equal(length_m, told_apart):
    truth = cube(0.5, 0.0, size_m=[length_m, 0.05, 0.03])
    (box,) = search(filmed(truth), truth.size_m)
    across = truth.pose.rotation @ yaw_rotation(np.pi / 2)
    turned = box.seen_from(VIEW).turned_towards(across).pose.rotation
    assert abs(turned[:, 0] @ (truth.pose.rotation if told_apart else across)[:, 0]) > 0.999


def test_a_cube_on_a_block_is_found_but_not_resting():
    top = Solid(Pose(np.array([0.5, 0.0, 0.065]), yaw_rotation(0.9)), CUBE_M)
    (box,) = search(filmed(cube(0.5, 0.0, size_m=[0.13, 0.13, 0.04]), top))
    assert box.seen_from(VIEW).pose.position_m == pytest.approx(top.pose.position_m, abs=0.0015)
    assert not box.resting


def test_a_cube_is_found_on_another_that_is_turned():
    top = Solid(Pose(np.array([0.505, 0.0, 0.075]), yaw_rotation(0.7)), CUBE_M)
    boxes = [each.seen_from(VIEW) for each in search(filmed(cube(0.5, 0.0), top))]
    (box,) = (each for each in boxes if not each.resting)
    assert box.pose.position_m == pytest.approx(top.pose.position_m, abs=0.001)


def test_the_observer_keeps_names_and_axes_and_drops_what_is_gone(tmp_path):
    size = "size_m: [0.05, 0.05, 0.05]"
    text = f"cell: {{objects: {{a: {{{size}}}, b: {{{size}, near_m: [0.5, -0.1, 0]}}}}}}"
    observer = BoxObserver(load_profile(write_profile(tmp_path, text)))
    for yaw_rad in (0.3, 0.9, 1.5):  # Past 45 degrees, where a fresh look would turn it back.
        a, b = cube(0.48 + yaw_rad / 30, 0.06, yaw_rad), cube(0.5, -0.06)
        boxes = observer.observe(filmed(a, b), VIEW)
        for name, truth in (("a", a), ("b", b)):
            assert np.less(apart(boxes[name].pose, truth.pose), (0.002, 0.03)).all()
    assert list(observer.observe(filmed(b), VIEW)) == ["b"]
    assert observer.observe(filmed(), VIEW) == {}


def test_the_command(tmp_path):
    app, truth = Commands(""), cube(0.5, 0.0)
    app.command()(objects.box)
    depth_mm = filmed(truth).depth_mm
    (tmp_path / "c.yaml").write_text(
        "image_width: 240\nimage_height: 200\n"
        "camera_matrix: {rows: 3, cols: 3, data: [615, 0, 119.5, 0, 615, 99.5, 0, 0, 1]}\n"
        "distortion_model: plumb_bob\ndistortion_coefficients: {data: [0, 0, 0, 0, 0]}\n"
    )

    def run(name, depth, size):
        cv2.imwrite(str(tmp_path / name), depth)
        words = ["--depth", tmp_path / name, "--camera-info", tmp_path / "c.yaml", "--size", size]
        return CliRunner().invoke(
            app, map(str, [*words, "--overlay", tmp_path / "o.png", "--json"])
        )

    metres = np.where(depth_mm, depth_mm / 1e3, np.nan).astype(np.float32)
    for name, depth in (("d.png", depth_mm), ("d.tiff", metres)):
        (box,) = json.loads(run(name, depth, "0.05,0.05,0.05").stdout)["boxes"]
        assert VIEW.apply(np.array(box["position_m"])) == pytest.approx([0.5, 0, 0.025], abs=0.0015)
    assert np.ptp(cv2.imread(str(tmp_path / "o.png")), axis=2).any()
    assert run("d.png", depth_mm, "0.07").exit_code == 1
    for result, cause in (
        (run("d.png", depth_mm, "50,50,50"), "in metres"),
        (run("d.tiff", metres * 1e3, "0.05"), "scale"),
        (run("d.png", depth_mm[:100], "0.05"), "240x100"),
    ):
        assert isinstance(result.exception, InputError)
        assert cause in str(result.exception)
