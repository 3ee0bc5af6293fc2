"""Parts are found, and the camera is registered, in frames that MuJoCo has cast."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.finding import looks, miscalibrated, placed_m, scattered, somewhere
from benchmarks.part_scenes import SEAT, Stage, block_part, own_part, resting
from hardware_profiles.shapes.primitives import box_shape
from perception_bridge.objects.poses import PoseEstimate, apart
from perception_bridge.observers import FRAMES
from perception_bridge.parts.clusters import clusters
from perception_bridge.parts.finder import Finder
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.parts.model import model_of
from perception_bridge.parts.render import render
from perception_bridge.parts.search import Search, survivors
from perception_bridge.parts.view import view_of
from perception_bridge.registrar import Registrar
from twinloop_types.entities import Entity, PrintedMarker
from twinloop_types.geometry import IDENTITY, Pose
from twinloop_types.shapes import Symmetry

from support import edited

NAMES = ("bracket", "nest", "shim", "keyed block", "peg", "box", "tile")
TWIN = Entity(name="twin", shape=box_shape([0.05, 0.035, 0.025]))
LARGER = Entity(name="larger", shape=box_shape([0.055, 0.04, 0.03]))
POCKETED = block_part(
    "pocketed",
    [(0, 50, 0, 30, 0, 12), (0, 30, 0, 30, 0, 20), (45, 50, 0, 30, 0, 20)]
    + [(0, 50, y, y + 8, 0, 20) for y in (0, 22)],
)
"""A block with a pocket in its top, near one end."""
PINNED = block_part("pinned", [(0, 50, 0, 40, 0, 30), (24, 27, 18, 21, 0, 50)])
"""Its highest point is on too few pixels to set the height of its cluster."""
SLAB = Entity(name="slab", shape=box_shape([0.5, 0.46, 0.015]), fixed=True)
ON_TOP = Pose(np.array([0, 0, 0.0003]), np.eye(3))
PLATE = Entity(
    name="plate",
    shape=box_shape([0.16, 0.08, 0.0004]),
    fixed=True,
    told_within=(0.0005, 0.002),
    markers=tuple(
        PrintedMarker(dictionary="DICT_4X4_50", id=at, size_m=0.05, pose=ON_TOP.shifted([x, 0, 0]))
        for at, x in enumerate((-0.04, 0.04))
    ),
)
MIDDLE_M = np.array([0.5, -0.1, 0.0])


@pytest.fixture(scope="module")
def stage(profile):
    return Stage(profile, [*map(own_part, NAMES), TWIN, LARGER, PLATE, POCKETED, PINNED, SLAB])


def find(stage, entity, poses, known=(), hint=None, camera_sigma_m=0.0):
    covariance = np.diag([camera_sigma_m**2] * 3 + [0] * 3)
    frames, camera = stage.frames(poses, 0, FRAMES), PoseEstimate(stage.camera, covariance)
    return Finder(frames, camera, stage.profile.cell, known).find(entity, hint)


def assert_at(seen, entity, truth):
    assert not isinstance(seen, str), seen
    off_m, off_rad = apart(entity.shape.symmetry.nearest(seen.pose, truth), truth)
    assert off_m < 4 * seen.sigma_m < 0.004
    assert off_rad < 4 * seen.sigma_rad < 0.12


@pytest.mark.parametrize("name", NAMES)
def test_each_part_is_found_among_the_others_however_it_lies(stage, name):
    poses = scattered([*map(own_part, NAMES), LARGER], np.random.default_rng(NAMES.index(name)))
    assert_at(find(stage, own_part(name), poses), own_part(name), poses.pop(name))
    assert isinstance(find(stage, own_part(name), poses, hint=poses["larger"]), str)


def test_a_tipped_part_is_reported_tipped_though_the_hint_is_upright(stage):
    bracket = own_part("bracket")
    truth = Pose.from_rpy((0.5, -0.1, 0.015), (np.pi / 2, 0, 1))
    seen = find(stage, bracket, {"bracket": truth}, hint=IDENTITY.shifted(MIDDLE_M))
    assert_at(seen, bracket, truth)


@pytest.mark.parametrize("case", ["seated", "unasked", "reversed", "askew", "on_rim", "empty"])
def test_the_images_decide_what_is_in_a_nest(stage, case):
    (look,) = looks(case, [], [], 0)
    seen = find(stage, look.wanted, look.poses, look.told, look.hint)
    if case == "empty":
        assert seen == "nothing in view has its shape"
    else:
        assert_at(seen, look.wanted, look.poses["bracket"])


@pytest.mark.parametrize("seed", range(3))
def test_a_part_below_a_nest_s_rim_is_placed_between_its_walls(stage, seed):
    (look,) = looks("sunk", [], [], seed)
    seen, truth = find(stage, look.wanted, look.poses, look.told, look.hint), look.poses["tile"]
    assert apart(seen.pose, truth)[0] < 3 * seen.sigma_m < 0.006
    assert (np.abs(look.poses["nest"].inverse().apply(seen.pose.position_m)[:2]) < 0.0026).all()


def test_a_fixture_is_found_with_a_part_in_it(stage):
    nest = own_part("nest")
    truth = somewhere(nest, np.random.default_rng(1))
    assert_at(find(stage, nest, {"nest": truth, "bracket": truth @ SEAT}), nest, truth)


def test_a_slab_that_covers_much_of_the_table_is_not_taken_for_it(stage):
    truth = Pose.from_rpy((0.52, 0.05, 0.0075), (0, 0, 0.1))
    assert apart(find(stage, SLAB, {"slab": truth}).pose, truth)[0] < 0.001


def test_a_hint_picks_between_two_of_a_kind(stage):
    poses = scattered([own_part("box"), TWIN], np.random.default_rng(0))
    for truth in poses.values():
        assert_at(find(stage, TWIN, poses, hint=truth.shifted([0.02, 0.01, 0])), TWIN, truth)


def test_the_doubt_covers_a_feature_that_cannot_be_seen(stage):
    doubts_m = []
    for roll_rad, z_m in ((0.0, 0.0), (np.pi, 0.02)):
        truth = Pose.from_rpy((0.5, -0.1, z_m), (roll_rad, 0, 0.9))
        seen = find(stage, POCKETED, {POCKETED.name: truth})
        assert apart(seen.pose, truth)[0] < 3 * seen.sigma_m
        doubts_m.append(seen.sigma_m)
    assert doubts_m[0] < 0.001 < 0.02 < doubts_m[1]


@pytest.mark.parametrize(("yaw_rad", "hidden"), [(0.9, False), (0.9 + np.pi, False), (0.9, True)])
def test_a_rough_symmetry_is_told_apart_or_its_origin_is_in_doubt(stage, yaw_rad, hidden):
    """A half turn about the block's middle moves its origin by 58 mm."""
    half_turn = Pose.from_rpy((0.05, 0.03, 0), (0, 0, np.pi))
    part = replace(
        POCKETED, shape=replace(POCKETED.shape, symmetry=Symmetry((IDENTITY, half_turn)))
    )
    truth = Pose.from_rpy((0.5, -0.1, 0.02 * hidden), (np.pi * hidden, 0, yaw_rad))
    hint = truth @ half_turn
    seen = find(stage, part, {part.name: truth}, hint=hint)
    assert apart(seen.pose, truth)[0] < 3 * seen.sigma_m
    assert (seen.sigma_m > 0.02) == hidden


def test_copies_of_one_guess_do_not_crowd_out_another_way_of_lying():
    scores, starts = np.array([0.9, 0.95, 0.96, 0.97, 0.5, 0.89]), np.array([0, 1, 1, 1, 2, 0])
    assert survivors(scores, starts, 3).tolist() == [3, 2, 0]


def test_a_thin_top_does_not_hide_which_face_a_part_stands_on(stage):
    truth, model = IDENTITY.shifted(MIDDLE_M), model_of(PINNED.shape)
    view = view_of(stage.frames({PINNED.name: truth}, 0, FRAMES), stage.camera, stage.profile.cell)
    cluster_m = min(clusters(view, stage.profile.cell), key=lambda each: each[:, 2].mean())
    best = Search(view).whole(model, model.rests, cluster_m)[0]
    assert apart(best.pose, truth @ model.entity_from_model)[0] < 0.002


def test_the_camera_s_doubt_is_in_the_sighting(stage):
    box = own_part("box")
    poses = {"box": resting(box.shape, 0).shifted(MIDDLE_M)}
    assert find(stage, box, poses, camera_sigma_m=0.003).sigma_m == pytest.approx(0.003, rel=0.05)


def register(stage, poses, fixtures, with_arm, seed=0):
    profile = stage.profile
    registrar = Registrar(miscalibrated(profile, np.random.default_rng(seed)))
    arm = stage.arm().links() if with_arm else None
    frame = stage.frames(poses, seed, 1)[0]
    return registrar.updated(registrar.unregistered, [frame], fixtures, arm)


def error_m(stage, registration):
    return np.linalg.norm(placed_m(registration, stage.camera, MIDDLE_M) - MIDDLE_M)


@pytest.mark.parametrize("landmark", ["arm", "nest", "plate"])
def test_any_one_landmark_registers_the_camera(stage, landmark):
    """The plate is too thin to be seen in depth, so its markers must do."""
    at = Pose.from_rpy((0.55, -0.05, 0.0002 * (landmark == "plate")), (0, 0, 0.4))
    fixtures = [
        replace(each, pose=at) for each in (own_part("nest"), PLATE) if each.name == landmark
    ]
    poses = {each.name: at for each in fixtures}
    assert error_m(stage, unregistered := register(stage, poses, [], False)) > 0.004
    assert "neither the arm" in unregistered.problem
    done = register(stage, poses, fixtures, landmark == "arm")
    assert (done.problem, done.misplaced) == ("", {})
    sigma_m = worst_sigma(covariance_at(done.camera, MIDDLE_M)[:3, :3])
    assert error_m(stage, done) < min(0.0012, 3 * sigma_m)


@pytest.mark.parametrize("moved_m", [0.008, 0.1])
def test_a_moved_fixture_is_named_and_does_not_move_the_camera(stage, moved_m):
    told = replace(own_part("nest"), pose=Pose.from_rpy((0.55, -0.05, 0), (0, 0, 0.4)))
    done = register(stage, {"nest": told.pose.shifted([0, moved_m, 0])}, [told], True)
    assert list(done.misplaced) == ["nest"]
    assert error_m(stage, done) < 0.0008


def test_an_arm_with_a_mesh_is_drawn_as_mujoco_sees_it(profile, tmp_path):
    wedge = '<asset><mesh name="wedge" vertex="0 0 0 .2 0 0 0 .1 0 0 0 .15 .2 .1 .05"/></asset>'
    link = '<geom type="mesh" mesh="wedge" pos="-.1 -.2 .02" euler=".3 .2 .1" mass="0"/>'
    text = edited(profile.model.read_text(), "<worldbody>", f"{wedge}<worldbody>")
    (tmp_path / "arm.xml").write_text(
        edited(text, '<body name="shoulder"', f'{link}<body name="shoulder"')
    )
    stage = Stage(profile.model_copy(update={"model": tmp_path / "arm.xml"}), [])
    frame = stage.frames({}, 0, 1)[0]
    drawn = render(stage.arm().links().surface, stage.camera.inverse(), frame.intrinsics)
    seen_m = frame.depth_mm[drawn.window] * 1e-3
    on = np.isfinite(drawn.depth_m) & (seen_m > 0)
    assert on.sum() > 10_000
    assert (np.abs(seen_m - drawn.depth_m)[on] < 0.006).mean() > 0.95


def test_a_knocked_camera_forgets_what_it_saw_before(stage):
    profile = stage.profile
    before, registrar = (
        register(stage, {}, [], True),
        Registrar(miscalibrated(profile, np.random.default_rng(5))),
    )
    joints_rad = np.add(profile.arm.per_joint("home_rad"), [-0.5, 0.2, 0, 0, 0, 0])
    frame, arm = stage.frames({}, 1, 1, joints_rad)[0], stage.arm(joints_rad).links()
    after = registrar.updated(before, [frame], [], arm)
    assert len(after.postures) == 1
    assert error_m(stage, after) < 0.001
