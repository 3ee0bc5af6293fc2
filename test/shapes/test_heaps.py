"""Parts that are dropped into a tray: the scene, the judge, the choice of one, and its check."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks.part_scenes import Stage
from hardware_profiles.containers import floor_m
from hardware_profiles.shapes.balance import corners_m
from perception_bridge.objects.poses import PoseEstimate, apart
from perception_bridge.parts.finder import Finder
from qualification.tasks.loading import load_skill
from qualification.tasks.vetting import first_look
from skill_executor.context import Context
from skill_executor.grasping.part import samples_of
from skill_executor.parts.heaps import difficulty
from skill_executor.parts.site import Site
from skill_executor.parts.spots import free_places
from skill_executor.steps import CHECKS
from twinloop_io.packages import ROOT
from twinloop_types.entities import Sighting
from twinloop_types.estimates import PARTS, Sightings
from twinloop_types.geometry import Pose

from support import SEED, edited

TRAY = ROOT / "examples/empty_tray"


@pytest.fixture(scope="module")
def skill():
    return load_skill(str(TRAY))


@pytest.fixture(scope="module")
def scene(skill, profile):
    return skill.task.stage(profile, SEED, {})


def parts_of(scene):
    return [each for each in scene.entities.values() if each.heap]


def laid_out(scene):
    """In a row on the tote's floor."""
    tote, poses = scene.pose("tote"), {}
    for at, part in enumerate(parts_of(scene)):
        poses[part.name] = tote @ Pose.from_rpy((0, 0.06 * at - 0.13, 0.004), (0, 0, 0))
    return poses


def test_dropped_parts_rest_in_the_tray_on_each_other_and_a_seed_repeats(skill, scene, profile):
    start, problem = first_look(skill.task, profile, scene)
    names = {each.name for each in parts_of(scene)}
    assert problem is None
    assert any(start.entities[name].touching & names for name in names)
    assert all(start.entities[name].touching for name in names)
    for part in parts_of(scene):
        local_m = (scene.pose("tray").inverse() @ part.placed).apply(corners_m(part.shape))
        assert (np.abs(local_m[:, :2]) < [0.12, 0.09]).all()
        assert local_m[:, 2].min() > floor_m(scene.entities["tray"].shape) - 0.001 > 0.0029
    again = skill.task.stage(profile, SEED, {})
    assert all(max(apart(again.pose(name), scene.pose(name))) < 1e-9 for name in names)


def test_the_parts_of_a_heap_are_found_and_hints_name_those_that_are_alike(scene, profile):
    tray, parts = scene.entities["tray"], parts_of(scene)
    stage, poses = Stage(profile, [tray, *parts]), {e.name: e.placed for e in (tray, *parts)}
    camera = PoseEstimate(stage.camera, np.zeros((6, 6)))
    finder = Finder(stage.frames(poses, 0, 5), camera, profile.cell, [tray])
    found = finder.find_heaped(parts, {"bracket_2": poses["bracket_2"].shifted([0.01, 0, 0])}, tray)
    seen = [each for each in found.values() if isinstance(each, Sighting)]
    assert len(seen) >= 4
    for each in seen:
        pose = scene.entities[each.name].shape.exact.nearest(each.pose, poses[each.name])
        assert apart(pose, poses[each.name])[0] < 0.002


def test_what_is_not_recognized_in_a_heap_is_reported_and_in_the_fingers_way(scene, profile):
    tray, parts = scene.entities["tray"], parts_of(scene)
    stage, poses = Stage(profile, [tray, *parts]), {e.name: e.placed for e in (tray, *parts)}
    frames, camera = stage.frames(poses, 0, 5), PoseEstimate(stage.camera, np.zeros((6, 6)))
    *known, stranger = parts
    finder = Finder(frames, camera, profile.cell, [tray, *known])
    points_m = finder.unrecognized_m(tray)
    on_it_m = stranger.placed.apply(samples_of(stranger.shape).points_m)
    assert len(points_m) > 30
    assert np.quantile(KDTree(on_it_m).query(points_m)[0], 0.95) < 0.003
    site = Site(known[0], [tray], profile.cell.table_height_m, points_m)
    around_m = known[0].placed.apply(site.surroundings([known[0].placed]).points_m)
    assert KDTree(around_m).query(points_m)[0].max() < 1e-6
    finder.account_for(stranger)
    assert not len(finder.unrecognized_m(tray))


def test_a_part_that_lies_under_another_is_taken_later_though_it_is_taller(skill, profile):
    context = Context(profile)
    context.told.load(skill.entities.values())
    poses = {
        "bracket_1": ((0, 0, 0.02), (0, 0, 0)),
        "nut": ((0.01, 0, 0.026), (0, 0, 0)),
        "tee": ((0.2, 0, 0), (0, 0, 0)),
    }
    seen = {
        name: Sighting(name=name, pose=Pose.from_rpy(*at), sigma_m=0.001)
        for name, at in poses.items()
    }
    assert sorted(seen, key=lambda name: difficulty(context, seen, name)) == [
        "nut",
        "tee",
        "bracket_1",
    ]


def test_a_free_place_keeps_clear_of_the_walls_and_of_what_is_there(scene):
    tote, footprint_m = scene.entities["tote"], np.linspace([-0.05, 0, 0], [0.05, 0, 0], 11)
    first = free_places(tote, [], footprint_m)[0]
    local_m = (tote.placed.inverse() @ first).apply(footprint_m)
    assert (np.abs(local_m[:, :2]) < [0.136 - 0.02, 0.176 - 0.02]).all()
    assert local_m[:, 2] == pytest.approx(0.004, abs=1e-4)
    second = free_places(tote, [scene.entities["nut"].at(first)], footprint_m)[0]
    assert np.linalg.norm(second.apply(footprint_m) - first.position_m, axis=1).min() > 0.04
    assert not free_places(tote, [], 5 * footprint_m)


@pytest.mark.parametrize("astray", [None, "unseen", "in the tray", "on the table"])
def test_emptied_needs_every_part_in_the_tote_for_the_check_and_the_judge(
    skill, scene, profile, astray
):
    poses, context = laid_out(scene), Context(profile)
    if astray:
        poses["nut"] = (
            scene.pose("nut")
            if astray != "on the table"
            else Pose.from_rpy((0.3, -0.4, 0), (0, 0, 0))
        )
    fixtures = {name: scene.pose(name) for name in ("tray", "tote")}
    context.told.load(skill.entities.values())
    context.told.tell(fixtures)
    seen = [
        Sighting(name=name, pose=pose, sigma_m=5e-4, sigma_rad=0.01)
        for name, pose in poses.items()
        if (name, astray) != ("nut", "unseen")
    ]

    def see(look, within_s):
        yield
        return Sightings(stamp_s=0, observer=PARTS, seen=tuple(seen), registered=True)

    context.see = see
    asking = CHECKS["emptied"](container="tray", into="tote").objection(context)
    next(asking)
    with pytest.raises(StopIteration) as stop:
        next(asking)
    truth = SimpleNamespace(
        entities={name: SimpleNamespace(pose=pose) for name, pose in (poses | fixtures).items()}
    )
    judged = skill.task.criterion(truth, profile.cell, {}).objection(truth, truth)
    assert ["the nut" in (each or "") for each in (stop.value.value, judged)] == [bool(astray)] * 2
    assert astray or (stop.value.value, judged) == (None, None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{out_of: tray}", "{entity: bracket_1}", "bracket_1 and bracket_2 are alike"),
        ("{out_of: tray}", "{out_of: tray, entity: nut}", "either `entity` or out_of"),
        ("{into: tote}}\n", "{into: tote, position_m: [0, 0, 0]}}\n", "chooses the place itself"),
        ("{inside: tray}", "{inside: tray, x_m: 1}", "lies as it falls"),
        ("{inside: tray}", "{inside: bin}", "no rigid entity 'bin'"),
        ("{inside: tray}", "{inside: nut}", "which is dropped"),
        ("    fixed: true\n", "    mass_kg: 1\n", "give that `fixed: true`"),
        ("mass_kg: [0.03", "proposer: nobody, mass_kg: [0.03", "'nobody' is unknown"),
    ],
)
def test_a_heap_that_makes_no_sense_is_refused(command, tmp_path, old, new, cause):
    pack = shutil.copytree(TRAY, tmp_path / "pack") / "pack.yaml"
    pack.write_text(edited(pack.read_text(), old, new))
    status, answer = command("pack", "build", pack.parent, "--out", tmp_path / "pack.zip")
    assert status == 2
    assert cause in answer["error"]
