"""The scenes that seeds draw from a pack's ranges."""

import itertools

import numpy as np
import pytest

from qualification.sweep import settings_for
from qualification.tasks.loading import task_named, task_of
from qualification.trial import TrialSpec
from twinloop_types.entities import Told
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose, heading_rad, turn_rad

from support import edited


def fills(values, low, high):
    quarter = (high - low) / 4
    return low <= min(values) < low + quarter and high - quarter < max(values) <= high


def test_starts_masses_and_what_is_told_fill_their_ranges(pack, profile):
    task = task_of(pack(rest="surfaces: {table_friction: [0.4, 0.5], pad_friction: 0.7}"))
    scenes = [task.stage(profile, seed, {}) for seed in range(1000, 1060)]
    plates, bricks = ([scene.pose(name) for scene in scenes] for name in ("plate", "brick"))
    assert fills([each.position_m[0] for each in plates], 0.4, 0.5)
    assert fills([heading_rad(each.rotation[:, 0]) for each in bricks], -3, 3)
    assert fills([scene.entities["brick"].mass_kg for scene in scenes], 0.05, 0.1)
    assert fills([scene.table_friction for scene in scenes], 0.4, 0.5)
    assert {scene.pad_friction for scene in scenes} == {0.7}
    assert {round(each.position_m[2], 9) for each in bricks} == {0.01}
    told = [(scene.told["plate"], scene.pose("plate")) for scene in scenes]
    assert 0.0008 < max(np.linalg.norm(a.position_m - b.position_m) for a, b in told) <= 0.001
    assert 0.008 < max(turn_rad(a.rotation, b.rotation) for a, b in told) <= 0.01
    assert {scene.told["brick"] for scene in scenes} == {None}
    assert np.array_equal(
        task.stage(profile, 1000, {}).pose("brick").position_m, bricks[0].position_m
    )


def test_twenty_parts_on_a_small_table_never_overlap(pack, profile):
    can = "{cylinder: {diameter_m: 0.04, height_m: 0.03}, mass_kg: 0.1, start: %s}"
    start = "{x_m: [0.35, 0.65], y_m: [-0.15, 0.15]}"
    task = task_of(pack("".join(f"\n  can{n}: {can % start}" for n in range(20))))
    for seed in range(1000, 1003):
        places_m = [
            each.pose.position_m for each in task.stage(profile, seed, {}).entities.values()
        ]
        apart_m = [np.linalg.norm(a - b) for a, b in itertools.combinations(places_m, 2)]
        assert (len(places_m), min(apart_m) > 0.04 - 0.0011) == (20, True)


def test_a_part_stands_in_its_holder_wherever_that_truly_is(pack, profile):
    scene = edited(
        pack.scene, "{x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-3, 3]}", "{frame: plate/top}"
    )
    scene = edited(scene, "[0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-0.5, 0.5]", "0.4, y_m: 0")
    drawn = task_of(pack(scene)).stage(profile, 1000, {})
    plate, brick = drawn.pose("plate"), drawn.pose("brick")
    assert drawn.told["plate"].position_m == pytest.approx([0.4, 0, 0.005])
    assert 0 < np.linalg.norm(plate.position_m - [0.4, 0, 0.005]) <= 0.001
    assert (plate.inverse() @ brick).position_m == pytest.approx([0, 0, 0.015])


def test_a_parameter_with_no_default_is_drawn_and_reaches_the_judge(pack, profile):
    rest = "parameters: {x: {description: Where., range: [0.3, 0.6]}}"
    at = "[{check: at, with: {entity: brick, position_m: [$x, 0.2, 0.01], within_m: 0.01}}]"
    task = task_of(pack(success=at, rest=rest))
    assert fills([float(task.stage(profile, s, {}).goal["x"]) for s in range(30)], 0.3, 0.6)
    goal = task.stage(profile, 0, {"x": "0.35"}).goal
    assert task.sentences(goal) == ["The brick is within 10 mm of (0.35, 0.2, 0.01) m."]
    assert task.drawn_ranges(profile.cell) == {"x": (0.3, 0.6)}


def test_a_rope_lies_with_its_tip_at_its_start_and_clear_of_the_rest(pack, profile):
    rope = "\n  rope: {start: {x_m: 0.5, y_m: 0.3, yaw_rad: 1.57}}"
    task = task_of(pack(pack.scene + rope, "[{check: released, with: {entity: rope}}]"))
    scene = task.stage(profile, 1000, {})
    points_m = scene.rope_points_m
    assert points_m[0, :2] == pytest.approx([0.5, 0.3])
    assert heading_rad(points_m[0] - points_m[1]) == pytest.approx(1.57)
    assert np.abs(scene.pose("plate").inverse().apply(points_m)[:, :2]).max(axis=1).min() > 0.06


def test_an_operator_stands_the_parts_around_a_fixture_that_the_cell_has_already(pack, profile):
    task = task_of(pack())
    scene, told = task.stage(profile, 1000, {}), Told(())
    told.load(each.at(None) for each in scene.entities.values())
    start = task.start(profile, scene, told)
    assert start.instructions("no. 7").count("Stand ") == 2
    assert "to within 1 mm. Stand no. 7 at x = " in start.instructions("no. 7")
    assert (start.declared["brick"], start.look.entities) == (None, ("brick",))

    told.tell({"plate": (bolted := Pose(scene.pose("brick").position_m * [1, 1, 0.5], np.eye(3)))})
    start = task.start(profile, scene, told)
    assert ("plate" in start.instructions(None), [*start.declared]) == (False, ["brick"])
    assert np.abs(start.points_m[0] - bolted.position_m)[:2].max() > 0.05 + 0.015 - 0.001


@pytest.mark.task("thread_rope")
def test_a_pack_changes_a_named_tasks_ranges(profile):
    scene = task_named("thread_rope", {"table_friction": [1.25, 1.26]}).stage(profile, 1000, {})
    assert 1.25 <= scene.table_friction <= 1.26
    with pytest.raises(InputError, match=r"task_ranges, for thread_rope: tip_aside .* tip_aside_m"):
        task_named("thread_rope", {"tip_aside": 0.1})


def test_a_sweep_varies_a_value_of_the_scene(pack, profile):
    base = TrialSpec(pack(), 1000)
    settings = settings_for(
        profile, base, "scene.brick.mass_kg", ["0.02", "0.5"], ignore_gates=True
    )
    scenes = [task_of(each.spec.skill).stage(profile, 1000, {}) for each in settings]
    assert [scene.entities["brick"].mass_kg for scene in scenes] == [0.02, 0.5]
    assert np.array_equal(*(scene.pose("brick").position_m for scene in scenes))
    with pytest.raises(InputError, match="Did you mean mass_kg"):
        settings_for(profile, base, "scene.brick.mass", ["1", "2"])
