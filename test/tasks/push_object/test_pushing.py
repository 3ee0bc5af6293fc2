import base64
import gzip
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from qualification.batch import bag_of, run_trial
from qualification.host import LocalCell
from qualification.reports.replay import packed_replay
from qualification.tasks.loading import task_named
from qualification.tasks.starts import Tolerance
from qualification.trial import TrialSpec
from sim_bridge.plant.plant import Plant
from skill_executor.context import Context
from twinloop_tasks.common.equipment import ITEM, STRUCK, ItemKind
from twinloop_tasks.common.items.item import CUBES, Item
from twinloop_tasks.push_object.cubes import Cubes, hidden_cubes, out_of_scope
from twinloop_tasks.push_object.planning import evolution
from twinloop_tasks.push_object.planning.beliefs import Hand, believed_problem
from twinloop_tasks.push_object.planning.rollout import rollout
from twinloop_tasks.push_object.steps import PushCubes
from twinloop_tasks.push_object.task import Pushed
from twinloop_types.geometry import Pose, heading_rad, wrap_rad
from twinloop_types.work import at_once

from made_up import (
    EMPTY_TABLE,
    item_of,
    sightings,
    standing,
    start_of,
)
from support import SEED

PLAIN_SEED = 1052
"""Its cubes are in line, and near the target."""
GOAL = {"target_x_m": "0.5", "target_y_m": "0.0"}
TARGET_M = np.array([0.5, 0, 0])


def cube(x_m, y_m=0.0, up_m=0.0, rpy_rad=(0, 0, 0), edge_m=0.04):
    pose = Pose.from_rpy((x_m, y_m, edge_m / 2 + up_m), rpy_rad)
    return Item(ItemKind.BOX, pose, np.full(3, edge_m))


FIRST, SECOND = standing(cube(0.44)), standing(cube(0.481))


def state(changes):
    return replace(EMPTY_TABLE, entities={ITEM: FIRST, STRUCK: SECOND} | changes)


@pytest.mark.parametrize(
    ("meanwhile", "ended", "since", "objection"),
    [
        ({}, {}, {}, None),
        ({}, {STRUCK: standing(cube(0.479))}, {}, "21 mm from the target"),
        ({}, {STRUCK: replace(SECOND, handled=True)}, {}, "touched the struck cube"),
        ({ITEM: standing(cube(0.4, up_m=0.004), touching=set())}, {}, {}, "lifted"),
        ({STRUCK: standing(cube(0.45, up_m=0.004), touching=set())}, {}, {}, "lifted"),
        ({}, {STRUCK: standing(cube(0.481, rpy_rad=(0, math.pi / 2, 0)))}, {}, "upright"),
        ({}, {ITEM: replace(FIRST, clearance_m=0.019)}, {}, "the hand is 19 mm"),
        ({}, {}, {STRUCK: standing(cube(0.482))}, "still moving"),
    ],
)
def test_each_condition_of_the_judge_fails_alone(profile, meanwhile, ended, since, objection):
    criterion = Pushed(state({STRUCK: standing(cube(0.4))}), profile.cell, GOAL)
    criterion.witness(state(meanwhile))
    said = criterion.objection(state(ended | since), state(ended))
    assert objection in said if objection else said is None


def test_the_plant_remembers_that_the_robot_touched_the_struck_cube(profile):
    scene = task_named("push_object").stage(profile, SEED, {})
    plant = Plant(profile, scene)
    plant.step(0.002)
    assert not plant.truth().entities[STRUCK].handled
    on_pad = Pose(plant.world.data.geom_xpos[plant.world.robot.pads[0]].copy(), np.eye(3))
    for now_s, pose in (0.004, on_pad), (0.006, scene.pose(STRUCK)):
        plant.world.bodies[STRUCK].place(pose)
        plant.step(now_s)
        assert plant.truth().entities[STRUCK].handled


def test_scenes_fill_their_stated_ranges_and_are_all_in_scope(profile):
    reaches_m = []
    for seed in range(SEED, SEED + 40):
        scene = task_named("push_object").stage(profile, seed, {})
        target_m = np.array([*map(float, scene.goal.values()), 0])
        first_m, struck_m = scene.pose(ITEM).position_m, scene.pose(STRUCK).position_m
        line_rad = heading_rad(struck_m - first_m)
        assert abs(wrap_rad(heading_rad(target_m - struck_m) - line_rad)) <= math.radians(10)
        cubes = Cubes(*(item_of(scene.entities[name]) for name in (ITEM, STRUCK)))
        assert out_of_scope(cubes, target_m, begun=False) is None
        reaches_m.append(math.dist(struck_m[:2], target_m[:2]))
    assert 0.05 <= min(reaches_m) < 0.07 < 0.18 < max(reaches_m) <= 0.2


@pytest.mark.parametrize(
    ("cubes", "begun", "reason"),
    [
        (Cubes(cube(0.39), cube(0.47)), False, "30 mm from the cube at (0.470, 0.000) m"),
        (Cubes(cube(0.39), cube(0.47)), False, "too near"),
        (Cubes(cube(0.39), cube(0.47)), True, None),
        (Cubes(cube(0.19), cube(0.27)), False, "too far"),
        (Cubes(cube(0.43), cube(0.56)), False, "behind"),
        (Cubes(cube(0.49), cube(0.53)), True, "30 mm past the target"),
        (Cubes(cube(0.34, 0.06), cube(0.4)), False, "45° aside"),
        (Cubes(cube(0.15), cube(0.4)), False, "0.2 m apart"),
        (
            Cubes(cube(0.32), cube(0.4), (replace(cube(0.46), shape=ItemKind.CUP),)),
            False,
            "a cup at",
        ),
    ],
)
def test_a_scene_that_is_not_covered_has_its_reason(cubes, begun, reason):
    said = out_of_scope(cubes, TARGET_M, begun=begun)
    assert reason in said if reason else said is None


@pytest.mark.parametrize(("count", "reason"), [(1, "and saw 1"), (3, "leave two on the table")])
def test_one_cube_or_three_is_rejected_before_anything_moves(profile, count, reason):
    class Miscounting(LocalCell):
        def deliver(self, readings):
            super().deliver(readings)
            if seen := self.executor.context.latest_sightings:
                items = tuple(cube(0.4 - 0.08 * each) for each in range(count))
                self.executor.context.latest_sightings = replace(seen, seen=sightings(*items).seen)

        def command(self, output):
            assert not output.trajectory

    trial = run_trial(profile, TrialSpec("push_object", SEED), host=Miscounting)
    assert (trial["outcome"], trial["fault"]) == ("rejected", "precondition_unmet")
    assert reason in trial["message"]


def test_a_cube_is_taken_for_hidden_only_behind_the_first_at_the_end_of_a_push(profile):
    def hidden(*seen, struck_m=0.03):
        context = Context(profile)
        context.memory["cubes"] = Cubes(cube(0.3, edge_m=0.06), cube(0.38, edge_m=struck_m))
        context.latest_sightings = sightings(*seen, observer=CUBES)
        return at_once(hidden_cubes(context, TARGET_M))

    behind = hidden(cube(0.455, 0.01, edge_m=0.06)).struck
    assert behind.pose.position_m == pytest.approx([0.5, 0, 0.015], abs=0.0015)
    assert hidden(cube(0.3, edge_m=0.06)) is None
    assert hidden(cube(0.5, edge_m=0.03)) is None
    assert hidden(cube(0.49, edge_m=0.06), struck_m=0.06) is None


def test_the_search_betters_a_first_guess_that_misses(profile, monkeypatch):
    first, struck = cube(0.37), cube(0.43)
    problem = believed_problem(profile, first, struck, TARGET_M, Hand(profile).stance(first), 0.25)
    short = problem.first_guess._replace(stroke_m=problem.first_guess.stroke_m - 0.01)
    monkeypatch.setattr(type(problem), "first_guess", short)
    plan = at_once(evolution.plan(problem))
    guessed_m, planned_m = (
        math.dist(rollout(problem, push)[1].position_m[:2], TARGET_M[:2])
        for push in (problem.first_guess, plan.push)
    )
    assert plan.iterations > 0
    assert plan.miss_m == pytest.approx(planned_m)
    assert planned_m < 0.005 < 0.009 < guessed_m


def test_a_false_plan_is_refused_and_a_short_push_is_made_good(profile, monkeypatch, tmp_path):
    def planner(problem):
        """The first plan claims too much, and the second owns to stopping 30 mm short."""
        push, number = problem.first_guess, len(asked)
        asked.append(problem)
        if number > 1:
            return (yield from evolution.plan(problem))
        short = push._replace(stroke_m=push.stroke_m - 0.03)
        stop_m = rollout(problem, short)[1].position_m[:2] if number else problem.target_m
        return evolution.Plan(short, stop_m, 0.0, 0, 0)

    class Thrifty(LocalCell):
        def tick(self):
            """Images are most of the cost, so they are taken only when they are wanted."""
            wanted = self.now_s < max(self.vision.looks._wanted_s + 0.1, 1.0)
            self.plant.filming = {"main"} if wanted else set()
            return super().tick()

    asked, spec = [], TrialSpec("push_object", PLAIN_SEED)
    monkeypatch.setattr(PushCubes, "planner", lambda *_: planner)
    trial = run_trial(profile, spec, host=Thrifty, bags=tmp_path)
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    assert [each["fault"] for each in trial["recoveries"]] == ["would_miss", "not_verified"]
    assert "from its planned stop" in trial["recoveries"][0]["message"]
    start_m, end_m, target_m = (
        trial["truth"][f"{name}_position_m"] for name in ("start_object", "object", "target")
    )
    assert math.dist(end_m, target_m) < 0.02 < 0.05 < math.dist(start_m, target_m)

    packed = packed_replay(bag_of(spec, tmp_path), profile, {})[0]
    replay = json.loads(gzip.decompress(base64.b64decode(packed)))
    assert replay["target"][:2] == pytest.approx(target_m[:2], abs=0.001)
    assert len(replay["items"]["changes"][-1]["placed"]) == 2


def test_both_cubes_of_a_push_are_asked_for_and_checked(profile):
    scene = (task := task_named("push_object")).stage(profile, 1000, {})
    start = start_of(profile, task, scene)
    first, struck = (item_of(scene.entities[name]) for name in (ITEM, STRUCK))
    for cube in first, struck:
        assert f"x = {cube.pose.position_m[0] * 1e3:.0f} mm" in start.instructions(None)

    def objection_to(*items):
        return start.objection(sightings(*items), Tolerance())

    astray = replace(struck, pose=Pose(np.array([2.0, 0, 0]), np.eye(3)))
    assert objection_to(struck, first) is None
    assert "only one cube" in objection_to(first)
    assert "the struck cube is" in objection_to(first, astray)
