"""A whole cell with no datum: its camera registers itself, and answers looks for parts."""

import math
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from hardware_profiles.loading import load_profile
from perception_bridge.objects.poses import apart
from perception_bridge.parts.finder import Finder
from perception_bridge.vision import Vision
from qualification.host import LocalCell
from qualification.tasks.loading import task_of
from twinloop_types.estimates import PARTS, RECENT_S, SURROUNDINGS, Look
from twinloop_types.motion import Grip

from support import SEED, awaited

PACK = """
format: 3
name: probe
goal: A test.
scene:
  brick: {box_m: [0.04, 0.03, 0.02], mass_kg: 0.05, start: {frame: stand/top}}
  stand:
    box_m: [0.07, 0.06, 0.02]
    fixed: true
    start: {x_m: [0.4, 0.5], y_m: [-0.2, -0.1], yaw_rad: [-0.5, 0.5]}
    frames: {top: {position_m: [0, 0, 0.02]}}
  plate:
    box_m: [0.1, 0.08, 0.015]
    fixed: true
    start: {x_m: [0.5, 0.55], y_m: [0.1, 0.2], yaw_rad: [-0.5, 0.5]}
    told_within: {position_m: 0.001, angle_rad: 0.01}
success: [{check: still, with: {entity: brick}}]
procedure: [{step: wait, with: {for_s: 20}}]
verifier: {check: at, with: {entity: tool, position_m: [0.4, 0, 0.3], within_m: 0.1}}
timeout_s: 30
"""


@pytest.fixture
def cell(tmp_path):
    return cell_with(tmp_path, PACK)


def cell_with(tmp_path, pack):
    (tmp_path / "bare.yaml").write_text("format: 1\nextends: ur5e_2f85\ncell: {eyelet: null}\n")
    (folder := tmp_path / "probe").mkdir()
    (folder / "pack.yaml").write_text(pack)
    cell = LocalCell(load_profile(str(tmp_path / "bare.yaml")), SEED, task=task_of(str(folder)))
    while cell.now_s < 0.3:
        cell.tick()
    cell.start_skill(str(folder), {})
    cell.tick()
    return cell


def see(cell, *names):
    return awaited(cell, cell.executor.context.see(Look(PARTS, names)))


def test_a_part_is_found_on_a_fixture_that_nobody_has_placed(cell):
    answer = see(cell, "brick", "nothing")
    (seen,), brick = answer.seen, cell.scene.entities["brick"]
    off_m, _ = apart(seen.pose, brick.placed)
    assert off_m < 0.001
    assert 0.0003 < seen.sigma_m < 0.001
    assert "no such entity" in answer.lost["nothing"]
    assert answer.misplaced == ()


def test_a_fixture_that_was_told_wrongly_is_named_and_found(cell):
    true = cell.scene.entities["plate"].placed
    cell.tell({"plate": true.shifted([0.012, 0, 0])})
    answer = see(cell, "plate")
    assert answer.misplaced == ("plate",)
    assert math.dist(answer.seen[0].pose.position_m, true.position_m) < 0.001


def test_a_look_may_use_the_frames_of_the_last_unless_the_robot_has_moved(cell):
    context = cell.executor.context

    def age_s():
        asked_s, look = cell.now_s, Look(SURROUNDINGS, age_s=RECENT_S)
        return asked_s - awaited(cell, context.see(look)).stamp_s

    see(cell, "brick")
    assert 0 < age_s() <= RECENT_S
    awaited(cell, context.do(Grip(0.02)))
    assert age_s() <= 0


def test_a_told_fixture_that_is_not_recognized_does_not_hide_the_part_in_it(tmp_path, monkeypatch):
    small = PACK.replace("0.04, 0.03, 0.02", "0.016, 0.01, 0.05").replace("stand/top", "plate/top")
    frame = "0.025, 0.025, 0.009]\n    frames: {top: {position_m: [0, 0, 0.0295]}}"
    cell, find = cell_with(tmp_path, small.replace("0.1, 0.08, 0.015]", frame)), Finder.find

    def blind_to_fixtures(finder, entity, hint=None):
        known.extend(each.name for each in finder.known if not entity.fixed)
        return "hidden" if entity.fixed else find(finder, entity, hint)

    known = []
    monkeypatch.setattr(Finder, "find", blind_to_fixtures)
    (seen,) = see(cell, "brick", "plate").seen
    assert "plate" in known
    assert math.dist(seen.pose.position_m, cell.scene.pose("brick").position_m) < 0.002


def test_a_slim_part_that_stands_is_tried_as_a_whole(tmp_path, monkeypatch):
    """Among many things, only the likeliest are also tried in part."""
    slim = PACK.replace("0.04, 0.03, 0.02", "0.007, 0.007, 0.07")
    cell = cell_with(tmp_path, slim.replace("frame: stand/top", "x_m: 0.5, y_m: -0.3"))
    monkeypatch.setattr("perception_bridge.parts.finder._MOST_PIECES", 0)
    (seen,) = see(cell, "brick").seen
    assert math.dist(seen.pose.position_m, cell.scene.pose("brick").position_m) < 0.002


def test_frames_are_taken_while_the_worker_is_busy(cell):
    with ThreadPoolExecutor(1) as worker:
        cell.vision, free = Vision(cell.executor.context.profile, worker), Event()
        cell.vision.rearrange(cell.executor.context.told, cell.now_s)
        worker.submit(free.wait, 20)
        while cell.now_s < 1.0:
            cell.tick()
        rope = cell.executor.context.latest_rope
        free.set()
        worker.submit(int).result()
        while cell.now_s < 1.2:
            cell.tick()
    assert rope.stamp_s > 0.7
    assert not rope.registered
    assert cell.executor.context.latest_rope.registered
