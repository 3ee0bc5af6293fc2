"""What nobody declared, against the plant's truth, at three times the declared noise."""

from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.primitives import box
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.surroundings.bounds import box_around, grouped
from qualification.host import LocalCell
from sim_bridge.plant.errors import WORKSHOP
from skill_executor.steps.surroundings import in_words, look_around, undeclared, undeclared_near
from twinloop_types.entities import Entity, Sighting
from twinloop_types.faults import FaultCode
from twinloop_types.geometry import Pose, yaw_rotation

from support import SEED, Furnished

NOISY = WORKSHOP.with_error("depth_noise", 3.0).with_error("objects", 0)


def block(x_m, y_m, size_m, yaw_rad=0.5):
    pose = Pose(np.array([x_m, y_m, size_m[2] / 2]), yaw_rotation(yaw_rad))
    size_m = np.array(size_m)
    return Entity(name=f"block {x_m} {y_m}", shape=box(size_m), fixed=True, size_m=size_m).at(pose)


def cell_with(profile, blocks, seed=SEED):
    class Littered(Furnished):
        def stage(self, *arguments):
            scene = super().stage(*arguments)
            moved = {each.name: each.at(scene.table_moved @ each.placed) for each in blocks}
            return replace(scene, entities={**scene.entities, **moved})

    cell = LocalCell(profile, seed, task=Littered(), plant=NOISY)
    while cell.now_s < 0.2:
        cell.tick()
    return cell


def run(cell, waiting):
    context = cell.executor.context
    try:
        while True:
            next(waiting)
            for request in context.outbox:
                cell.twin.request(request, cell.now_s)
            context.outbox.clear()
            cell.tick()
    except StopIteration as stop:
        return stop.value


def looked(cell, *handled):
    run(cell, look_around(cell.executor.context, handled))
    return undeclared(cell.executor.context)


def holds(bound, entity):
    corners_m = entity.placed.apply(surface_of(entity.shape).vertices_m)
    return (np.abs(bound.pose.inverse().apply(corners_m)) < bound.size_m / 2 + 1e-9).all()


@pytest.mark.parametrize("seed", [SEED, SEED + 1])
def test_the_robot_the_fixtures_and_noise_are_no_obstacles(profile, seed):
    assert looked(cell_with(profile, [], seed)) == ()


def test_flat_and_tall_things_are_bounded_closely_and_the_twin_keeps_clear(profile):
    flat, tall = block(0.3, -0.4, [0.03, 0.03, 0.005]), block(0.6, -0.1, [0.1, 0.03, 0.12])
    handled = block(0.45, -0.2, [0.05, 0.04, 0.04])
    cell = cell_with(profile, [flat, tall, handled])
    context = cell.executor.context
    over = Pose(np.array([0.6, -0.1, 0.1]), context.twin.cell_from_tool.rotation)
    assert run(cell, context.rehearse([over])) is None
    assert len(looked(cell, Sighting(name="", pose=handled.placed, size_m=handled.size_m))) == 2
    for each in (flat, tall):
        bound = undeclared_near(context, each.placed.position_m, 0.0)
        assert holds(bound, each)
        assert (np.sort(bound.size_m[:2]) - np.sort(each.size_m[:2])).max() < 0.045
        assert bound.size_m[2] - each.size_m[2] < 0.005
    assert "mm high, at (0.59" in in_words(bound)
    assert undeclared_near(context, handled.placed.position_m, 0.05) is None
    assert run(cell, context.rehearse([over])).code is FaultCode.WOULD_COLLIDE


def test_a_box_stays_while_it_is_hidden_and_goes_once_its_place_is_seen_empty(profile):
    cell = cell_with(profile, [])
    context = cell.executor.context
    camera_m = profile.camera.optical_pose.pose.position_m
    hand_m = context.twin.cell_from_tool.position_m + np.array([0, 0, 0.12])
    behind_m = camera_m + (hand_m - camera_m) * camera_m[2] / (camera_m[2] - hand_m[2])
    hidden, bare = (
        Sighting(name="", pose=Pose(np.r_[at_m, 0.01], np.eye(3)), size_m=np.full(3, 0.02))
        for at_m in (behind_m[:2], [0.5, -0.2])
    )
    context.memory["surroundings"] = (bare, hidden)
    (kept,) = looked(cell)
    assert kept.pose.position_m == pytest.approx(hidden.pose.position_m)


def test_a_fence_is_not_boxed_with_what_it_goes_around():
    along_m = np.linspace(0, 0.5, 200)[:, None]
    fence_m = np.vstack(
        [along_m * [1, 0, 0], along_m * [0, 1, 0], along_m * [1, 0, 0] + [0, 0.5, 0]]
    )
    for group_m in grouped([fence_m + np.array([0, 0, 0.05])], 12):
        pose, size_m = box_around(group_m, 0.005, 0.0)
        assert (np.abs(pose.inverse().apply(np.array([0.25, 0.25, 0.02]))) > size_m / 2).any()


def test_many_things_share_the_twin_s_few_boxes():
    random = np.random.default_rng(0)
    things_m = random.uniform(0, [0.6, 0.8, 0], (40, 1, 3)) + random.uniform(0, 0.02, (40, 30, 3))
    boxes = [box_around(each, 0.001, 0.001) for each in grouped(things_m, 12)]
    points_m = things_m.reshape(-1, 3)
    inside = [
        (np.abs(pose.inverse().apply(points_m)) <= size / 2).all(axis=1) for pose, size in boxes
    ]
    assert len(boxes) == 12
    assert np.any(inside, axis=0).all()
