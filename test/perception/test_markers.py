import json
from dataclasses import replace

import cv2
import mujoco
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.object_scenes import drawn, film, looking_at, plate
from hardware_profiles.entities import cell_entities
from hardware_profiles.loading import load_profile
from hardware_profiles.schema.entities import Marker
from perception_bridge.objects.fixture_locator import STEADY_FRAMES, FixtureLocator
from perception_bridge.objects.markers import locate_fixture
from perception_bridge.objects.poses import apart
from sim_bridge.twin.model import TwinModel
from sim_bridge.world.raycast import RayCaster
from twinloop_cli.answers import Commands
from twinloop_cli.commands.perceive import objects
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose
from twinloop_types.images import Intrinsics, RgbdFrame

from support import SEED, write_profile

NARROW = Intrinsics(240, 200, 615.0, 615.0, 119.5, 99.5)
VIEW = looking_at(np.zeros(3), 1.0, 0.6, 1.0)
FIXTURE = Pose.from_rpy((0.01, 0.0, 0.04), (0, 0, 0.4))
MARKERS = plate(0.05)
MARKED = """cell:
  eyelet:
    markers:
      - {id: 3, size_m: 0.06, position_m: [0.0, -0.09, -0.04]}
      - {id: 4, size_m: 0.06, position_m: [0.0, 0.09, -0.04], dictionary: 4x4_50}
"""


def filmed(fixture=FIXTURE, markers=MARKERS, seed=SEED):
    placed = [(each, fixture @ each.pose) for each in markers]
    return film(np.random.default_rng(seed), VIEW, markers=placed, camera=NARROW)


def locate(frame, markers=MARKERS):
    return locate_fixture(frame.rgb, frame.depth_mm, NARROW, markers)


@pytest.fixture(scope="module")
def frame():
    return filmed()


@pytest.mark.parametrize("name", ["4x4_50", "tag36h11", "DICT_ARUCO_ORIGINAL", "6X6_250"])
def test_a_marker_drawn_by_opencv_is_located(name):
    marker = Marker(id=7, size_m=0.06, dictionary=name)
    truth = Pose.from_rpy((0.02, -0.01, 0.6), (2.6, 0.3, 1.0))
    image = drawn(np.random.default_rng(SEED), marker, truth, NARROW)
    fixture = locate_fixture(image, None, NARROW, [marker]).fixture
    assert np.less(apart(fixture.pose, truth), (0.002, 0.01)).all()


def test_depth_or_a_known_up_settles_the_two_tilts_of_a_far_marker():
    marker, truth = Marker(id=7, size_m=0.05), Pose.from_rpy((0, 0, 1.2), (np.pi - 0.5, 0, 0.2))
    image = drawn(np.random.default_rng(SEED), marker, truth, NARROW)
    assert "two tilts" in locate_fixture(image, None, NARROW, [marker]).reason
    normal, (rows, columns) = truth.rotation[:, 2], np.indices(image.shape)
    depth_mm = np.rint(1e3 * normal @ truth.position_m / (NARROW.rays(columns, rows) @ normal))
    for depth, up in ((depth_mm.astype(np.uint16), None), (None, normal)):
        assert (
            apart(locate_fixture(image, depth, NARROW, [marker], up).fixture.pose, truth)[1] < 0.04
        )


def test_a_size_that_depth_contradicts_is_refused_with_the_scale(frame):
    with pytest.raises(InputError, match=r"scale of 0\.(75|74\d|75\d)"):
        locate(frame, [MARKERS[0].model_copy(update={"size_m": 0.05 / 0.75})])


def test_a_copy_or_a_loose_marker_is_outvoted_or_reported(frame):
    copied = filmed(
        markers=[*MARKERS, MARKERS[0].model_copy(update={"position_m": (0.06, 0.09, 0)})]
    )
    assert "marker 3 is seen twice" in locate(copied, MARKERS[:1]).reason
    loose = [*MARKERS[:2], MARKERS[2].model_copy(update={"position_m": (-0.06, -0.08, 0)})]
    for result, ids in ((locate(copied), [3, 4, 5]), (locate(frame, loose), [3, 4])):
        assert [marker.id for marker in result.fixture.used] == ids
        assert np.less(apart(VIEW @ result.fixture.pose, FIXTURE), (0.001, 0.01)).all()
    assert "do not fit" in locate(frame, loose[1:]).reason


def locator_for(profile):
    return FixtureLocator(next(each for each in cell_entities(profile.cell) if each.markers))


def test_the_locator_speaks_once_for_each_place_where_the_eyelet_rests(tmp_path, frame):
    markers = json.dumps([marker.model_dump() for marker in MARKERS])
    locator = locator_for(
        load_profile(write_profile(tmp_path, f"cell: {{eyelet: {{markers: {markers}}}}}"))
    )
    there = FIXTURE.shifted(np.array([0.005, 0, 0]))
    hidden, passing, moved = (
        filmed(markers=MARKERS[:1], seed=SEED + 1),
        filmed(there.shifted(np.array([0, 0.01, 0]))),
        filmed(there),
    )
    frames = [frame] * 4 + [hidden] * 4 + [passing, passing] + [moved] * 4
    poses = {i: pose for i, each in enumerate(frames) if (pose := locator.observe(each, VIEW))}
    assert list(poses) == [2, 12]
    for pose, truth in zip(poses.values(), (FIXTURE, there), strict=True):
        assert np.less(apart(pose, truth), (0.001, 0.01)).all()
    assert locator.observe(replace(frame, depth_mm=frame.depth_mm * 4), VIEW) is None
    assert "scale of" in locator.problem


def test_the_world_shows_the_profiles_markers_and_nothing_touches_them(tmp_path, profile):
    marked = load_profile(write_profile(tmp_path, MARKED))
    (model, data, _), (plain, _, _) = (TwinModel(each).primitives() for each in (marked, profile))
    assert (model.geom_contype > 0).sum() == (plain.geom_contype > 0).sum()
    mujoco.mj_forward(model, data)
    view = marked.camera.optical_pose.pose
    rgb, depth_m = RayCaster(model, data, view, marked.camera.intrinsics).render()
    depth_mm = np.rint(np.nan_to_num(depth_m, posinf=0) * 1e3).astype(np.uint16)
    locator, seen = locator_for(marked), RgbdFrame(0.0, rgb, depth_mm, marked.camera.intrinsics)
    pose = [locator.observe(seen, view) for _ in range(STEADY_FRAMES)][-1]
    assert np.less(apart(pose, marked.cell.eyelet.pose), (0.001, 0.01)).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("id: 4", "id: 3", "id 3 twice"),
        ("id: 4", "id: 50", "no id 50"),
        ("4x4_50", "3x3", "DICT_APRILTAG_36H11"),
        ("-0.04", "-0.05", "below the table"),
    ],
)
def test_wrong_markers_are_refused_in_a_profile(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_profile(write_profile(tmp_path, MARKED.replace(old, new)))


def test_the_command(tmp_path, frame):
    app = Commands("")
    app.command()(objects.marker)
    cv2.imwrite(str(tmp_path / "c.png"), frame.rgb[..., ::-1])
    cv2.imwrite(str(tmp_path / "d.png"), frame.depth_mm)
    (tmp_path / "c.yaml").write_text(
        "image_width: 240\nimage_height: 200\n"
        "camera_matrix: {rows: 3, cols: 3, data: [615, 0, 119.5, 0, 615, 99.5, 0, 0, 1]}\n"
        "distortion_model: plumb_bob\ndistortion_coefficients: {data: [0, 0, 0, 0, 0]}\n"
    )
    files = {"color": "c.png", "depth": "d.png", "camera-info": "c.yaml", "overlay": "o.png"}
    words = [f"--{option}={tmp_path / name}" for option, name in files.items()]
    found = CliRunner().invoke(app, [*words, "--marker=4,0.05,-0.05,0.07,0,0,0,1", "--json"])
    position_m = VIEW.apply(np.array(json.loads(found.stdout)["position_m"]))
    assert position_m == pytest.approx(FIXTURE.position_m, abs=0.001)
    absent = CliRunner().invoke(app, [*words, "--marker=9,0.05", "--json"])
    assert (absent.exit_code, json.loads(absent.stdout)["seen_ids"]) == (1, [3, 4, 5])
