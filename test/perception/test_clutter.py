"""Parts are found in any pose and among others, in frames that MuJoCo has cast."""

import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
import yaml

from benchmarks.clutter import is_right
from benchmarks.clutter_scenes import crowded, lobed
from benchmarks.part_scenes import Stage, own_part
from perception_bridge.objects.poses import PoseEstimate, apart
from perception_bridge.parts import proposers
from perception_bridge.parts.finder import Finder
from perception_bridge.parts.model import model_of
from perception_bridge.parts.picture import parts_in
from perception_bridge.parts.render import render
from skill_executor.packs.library import open_bundle
from skill_executor.software.stamp import Installed, Setting
from twinloop_types.geometry import Pose

from support import edited, write_job

TOY, OTHER, ABSENT = lobed(1000), lobed(1001), lobed(1002)
TWIN, BRACKET = replace(TOY, name="twin"), own_part("bracket")
PLUG_IN = """
import numpy as np, twinloop
class Acme(twinloop.Proposer):
    given_masks, given_poses = None, ()
    def masks(self, frame, surface): return self.given_masks
    def poses(self, frame, surface): return self.given_poses
"""


@pytest.fixture(scope="module")
def scene(profile):
    things = [TOY, OTHER, TWIN, BRACKET]
    stage, poses = Stage(profile, things), crowded(things[:3], np.random.default_rng(1000))
    truths = {name: stage.camera.inverse() @ pose for name, pose in poses.items()}
    return stage, stage.frames(poses, 0, 1)[0], truths


@pytest.fixture
def perceive(scene, command, tmp_path):
    frame, lens = scene[1], scene[1].intrinsics
    cv2.imwrite(str(tmp_path / "c.png"), frame.rgb)
    cv2.imwrite(str(tmp_path / "d.png"), frame.depth_mm)
    matrix = [lens.fx_px, 0, lens.cx_px, 0, lens.fy_px, lens.cy_px, 0, 0, 1]
    info = {
        "image_width": 640,
        "image_height": 480,
        "distortion_model": "plumb_bob",
        "distortion_coefficients": {"rows": 1, "cols": 5, "data": [0] * 5},
        "camera_matrix": {"rows": 3, "cols": 3, "data": matrix},
    }
    (tmp_path / "i.yaml").write_text(yaml.safe_dump(info))

    def perceive(thing, *words, per_m=1000):
        surface = thing.shape.surface
        trimesh.Trimesh(surface.vertices_m * per_m, surface.faces).export(tmp_path / "m.stl")
        files = {"mesh": "m.stl", "color": "c.png", "depth": "d.png", "camera-info": "i.yaml"}
        return command(
            "perceive", "part", *(f"--{k}={tmp_path / v}" for k, v in files.items()), *words
        )

    return perceive


@pytest.fixture
def acme(tmp_path, monkeypatch):
    (info := tmp_path / "lib/acme-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[twinloop.proposers]\nacme = acme_eyes:Acme\n")
    (tmp_path / "lib/acme_eyes.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    yield proposers.proposer_named("acme")
    proposers.proposer_named.cache_clear()
    del sys.modules["acme_eyes"]


def names_of(parts, truths):
    poses = [Pose.from_quat(each["position_m"], each["quat_xyzw"]) for each in parts]
    near = [
        [name for name, at in truths.items() if np.less(apart(pose, at), (0.003, 0.05)).all()]
        for pose in poses
    ]
    return sorted(each[0] if each else "nothing" for each in near)


def test_both_of_a_kind_are_found_and_drawn(perceive, scene, tmp_path):
    status, found = perceive(TOY, "--unit=mm", "--overlay", tmp_path / "o.png")
    assert (status, names_of(found["parts"], scene[2])) == (0, [TOY.name, "twin"])
    assert found["parts"][0]["score"] >= found["parts"][1]["score"]
    assert (cv2.imread(str(tmp_path / "o.png")) == (0, 220, 255)).all(axis=2).sum() > 200


@pytest.mark.parametrize("axis", [0, 1])
def test_a_part_that_is_half_hidden_is_found(scene, axis):
    _, frame, truths = scene
    drawn = render(OTHER.shape.surface, truths[OTHER.name], frame.intrinsics)
    at = np.argwhere(np.isfinite(drawn.depth_m))[:, axis]
    board = np.indices(drawn.depth_m.shape)[axis] < np.quantile(at, 0.55)
    depth_mm = frame.depth_mm.copy()
    depth_mm[drawn.window][board] = drawn.depth_m.min() * 1e3 - 40
    parts, _ = parts_in(replace(frame, depth_mm=depth_mm), OTHER.shape.surface)
    assert [is_right(model_of(OTHER.shape), e.pose, truths[OTHER.name]) for e in parts] == [True]


def test_a_part_that_is_not_there_is_not_guessed(perceive):
    status, found = perceive(ABSENT, per_m=1)
    assert (status, found["parts"]) == (1, [])


@pytest.mark.parametrize(
    ("per_m", "given", "right"),
    [(1000, "m", "mm"), (1000, "in", "mm"), (100, "mm", "cm"), (1, "mm", "m")],
)
def test_a_wrong_unit_is_refused_with_the_right_one(perceive, per_m, given, right):
    status, found = perceive(TOY, "--unit", given, per_m=per_m)
    assert status == 2
    assert f"--unit {right}" in found["error"]


def test_a_segmenter_says_where_to_search(perceive, scene, acme):
    _, frame, truths = scene
    column, row = np.rint(frame.intrinsics.pixels(truths["twin"].position_m)).astype(int).tolist()
    acme.given_masks = [cv2.circle(np.zeros((480, 640), np.uint8), (column, row), 22, 1, -1)]
    assert names_of(perceive(TOY, "--unit=mm", "--proposer=acme")[1]["parts"], truths) == ["twin"]


def test_an_estimator_s_poses_are_refined_and_a_wrong_one_is_refused(perceive, scene, acme):
    truths, off = scene[2], Pose.from_rpy((0.008, -0.006, 0.005), (0.1, -0.15, 0.1))
    acme.given_masks, acme.given_poses = [], [truths[OTHER.name], truths["twin"] @ off]
    assert names_of(perceive(TOY, "--unit=mm", "--proposer=acme")[1]["parts"], truths) == ["twin"]


@pytest.mark.parametrize(
    ("masks", "poses", "cause"),
    [
        ([np.ones((4, 4))], (), "not 640x480"),
        (None, [np.eye(4)], "not a finite"),
        (None, 3, "raised"),
    ],
)
def test_a_faulty_proposer_is_named(perceive, acme, masks, poses, cause):
    acme.given_masks, acme.given_poses = masks, poses
    status, found = perceive(TOY, "--unit=mm", "--proposer=acme")
    assert status == 2
    assert "proposer acme" in found["error"]
    assert cause in found["error"]


def test_a_proposer_s_code_is_in_the_software_stamp(acme, tmp_path):
    folder = write_job(tmp_path / "job", "[{step: go_home}]")
    text = (tmp_path / "job/pack.yaml").read_text()
    assert "acme_eyes.py" not in Installed(open_bundle(folder)).on_disk(Setting()).files
    (tmp_path / "job/pack.yaml").write_text(
        edited(text, "    mass_kg", "    proposer: acme\n    mass_kg")
    )
    assert "acme_eyes.py" in Installed(open_bundle(folder)).on_disk(Setting()).files


def test_a_part_is_found_from_a_quarter_of_a_metre(profile):
    placement = {"position_m": (0.5, -0.1, 0.25), "rpy_rad": (-2.8, 0, 0)}
    pose = profile.camera.optical_pose.model_copy(update=placement)
    camera = profile.camera.model_copy(update={"optical_pose": pose})
    stage = Stage(profile.model_copy(update={"maybe_camera": camera}), [BRACKET])
    truth = Pose.from_rpy((0.5, -0.02, 0.03), (0.6, -0.4, 2.0))
    (found,), _ = parts_in(stage.frames({"bracket": truth}, 0, 1)[0], BRACKET.shape.surface)
    assert is_right(model_of(BRACKET.shape), stage.camera @ found.pose, truth)
    assert apart(stage.camera @ found.pose, truth)[0] < 0.0005


def test_in_the_cell_a_part_on_unknown_things_is_found_if_it_is_declared_cluttered(scene):
    stage, truth = scene[0], Pose.from_rpy((0.66, 0.0, 0.075), (0.5, 0.3, 1.0))
    poses = {"bracket": truth, TOY.name: Pose.from_rpy((0.62, 0.0, 0.02), (0, 0, 0))}
    camera = PoseEstimate(stage.camera, np.zeros((6, 6)))
    finder = Finder(stage.frames(poses, 0, 5), camera, stage.profile.cell)
    assert isinstance(finder.find(BRACKET), str)
    assert apart(finder.find(replace(BRACKET, cluttered=True)).pose, truth)[0] < 0.001
