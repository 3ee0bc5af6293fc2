from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.schema.entities import Obstacle
from qualification.batch import run_trial
from qualification.tasks.loading import task_named
from qualification.tasks.starts import Tolerance
from qualification.trial import TrialSpec
from sim_bridge.plant.errors import WORKSHOP, PlantSpec
from skill_executor.context import Context
from twinloop_tasks.common.equipment import ITEM, ItemKind
from twinloop_tasks.common.items.geometry import at_worst_m
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.place_object.steps import sight
from twinloop_tasks.place_object.task import Placed
from twinloop_types.entities import Sighting
from twinloop_types.errors import InputError
from twinloop_types.estimates import SURROUNDINGS
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Pose

from made_up import (
    EMPTY_TABLE,
    item_of,
    sightings,
    standing,
    start_of,
)
from support import SEED, Rig, changed

GOAL = {"target_x_m": "0.5", "target_y_m": "0.0"}


def box(x_m=0.509, height_m=0.02, rpy_rad=(0, 0, 1)):
    return Item(ItemKind.BOX, Pose.from_rpy((x_m, 0, height_m), rpy_rad), np.full(3, 0.04))


def state(item=None, **changes):
    return replace(EMPTY_TABLE, entities={ITEM: standing(item or box(), **changes)})


CARRIED = {"item": box(0.4, 0.031), "touching": set(), "pinched": True}


@pytest.mark.parametrize(
    ("meanwhile", "ended", "since", "objection"),
    [
        ({}, {}, {}, None),
        ({}, {"item": box(0.511)}, {}, "11 mm from the target"),
        ({"pinched": False}, {}, {}, "never lifted"),
        ({"touching": {"table"}}, {}, {}, "never lifted"),
        ({"item": box(0.4, 0.029)}, {}, {}, "never lifted"),
        ({}, {"touching": set()}, {}, "upright on the table"),
        ({}, {"item": box(rpy_rad=(0.06, 0, 1))}, {}, "upright on the table"),
        ({}, {"clearance_m": 0.019}, {}, "the hand is 19 mm"),
        ({}, {}, {"item": box(0.508)}, "still moving"),
        ({}, {}, {"item": box(rpy_rad=(0, 0, 1.03))}, "still moving"),
    ],
)
def test_each_condition_of_the_judge_fails_alone(profile, meanwhile, ended, since, objection):
    criterion = Placed(state(box(0.3)), profile.cell, GOAL)
    criterion.witness(state(**CARRIED | meanwhile))
    said = criterion.objection(state(**ended | since), state(**ended))
    assert objection in said if objection else said is None


@pytest.mark.parametrize("seed", range(SEED, SEED + 3))
def test_in_a_workshop_an_item_is_no_further_off_than_the_verifier_allows_for(profile, seed):
    rig = Rig(profile, seed, "place_object", plant=WORKSHOP)
    rig.run_for(0.5)
    seen_m = rig.drive(sight(rig.executor.context, "any")).item.pose.position_m
    off_m = np.linalg.norm((seen_m - rig.scene.pose(ITEM).position_m)[:2])
    assert off_m < at_worst_m(rig.executor.context, seen_m, seen_m) < 0.005


def test_a_target_that_something_undeclared_stands_on_is_refused_before_the_grasp(profile):
    target = {"target_x_m": "0.5", "target_y_m": "-0.1"}
    block = Obstacle(position_m=(0.51, -0.1, 0.005), size_m=(0.03, 0.03, 0.01))
    built = changed(profile, cell=profile.cell.model_copy(update={"obstacles": {"block": block}}))
    plant = PlantSpec("blocked", profile=built)
    trial = run_trial(profile, TrialSpec("place_object", SEED, parameters=target, plant=plant))
    assert (trial["fault"], trial["recoveries"]) == ("would_collide", [])
    assert "something undeclared" in trial["message"]
    truth = trial["truth"]
    assert truth["object_position_m"] == pytest.approx(truth["start_object_position_m"], abs=1e-4)


def test_two_items_that_fit_are_named_and_not_chosen_between(profile):
    cup = replace(box(0.3), shape=ItemKind.CUP)

    def sighted(kind):
        context = Context(profile)
        context.latest_sightings = sightings(box(), cup)
        return (yield from sight(context, kind))

    with pytest.raises(FaultError, match=r"a box at \(0.509, 0.000\) m and a cup at \(0.300"):
        list(sighted("any"))
    looking = sighted("cup")
    next(looking)
    with pytest.raises(StopIteration) as found:
        next(looking)
    assert (found.value.value.item.shape, found.value.value.item.pose) == (cup.shape, cup.pose)


def test_the_end_of_something_that_was_seen_to_be_no_item_is_not_taken_for_one(profile):
    context, end = Context(profile), box(0.3)
    context.memory[SURROUNDINGS] = (Sighting(name="bar", pose=end.pose, size_m=2 * end.size_m),)
    context.latest_sightings = sightings(box(), end)
    next(looking := sight(context, "any"))
    with pytest.raises(StopIteration) as found:
        next(looking)
    assert found.value.value.item.pose.position_m[0] == pytest.approx(0.509)


@pytest.mark.parametrize(
    ("y_m", "cause"), [("0.16", "of the eyelet"), ("0.6", "outside cell.work")]
)
def test_a_target_with_no_room_is_rejected(profile, y_m, cause):
    trial = run_trial(
        profile, TrialSpec("place_object", SEED, parameters=GOAL | {"target_y_m": y_m})
    )
    assert (trial["outcome"], trial["fault"]) == ("rejected", "precondition_unmet")
    assert cause in trial["message"]


def test_an_item_that_has_yet_to_leave_the_table_is_not_taken_for_dropped(profile):
    trial = run_trial(profile, TrialSpec("place_object", 952013, plant=WORKSHOP))
    assert (trial["judged_success"], trial["recoveries"]) == (True, [])


def test_an_object_that_is_moved_on_the_way_is_placed_all_the_same(profile):
    trial = run_trial(profile, TrialSpec("place_object", SEED, "moved_object"))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    assert [each["fault"] for each in trial["recoveries"]] == ["object_moved"]
    start_m, end_m, target_m = (
        np.array(trial["truth"][f"{name}_position_m"])
        for name in ("start_object", "object", "target")
    )
    assert np.linalg.norm(start_m - target_m) > 0.15
    assert np.linalg.norm(end_m - target_m) < 0.01


def test_a_fault_of_ropes_is_not_offered():
    with pytest.raises(InputError, match="No fault 'snag' in place_object"):
        task_named("place_object").fault("snag")


def test_an_object_must_stand_at_its_start_and_none_at_the_target(profile):
    scene = (task := task_named("place_object")).stage(profile, 1000, {})
    assert set(scene.goal) == task.drawn_parameters()
    start, item = start_of(profile, task, scene), item_of(scene.entities[ITEM])

    def objection_to(*places_m):
        items = tuple(replace(item, pose=Pose(np.array(each), np.eye(3))) for each in places_m)
        return start.objection(sightings(*items), Tolerance())

    assert objection_to(item.pose.position_m) is None
    assert "40 mm from" in objection_to(item.pose.position_m + np.array([0.04, 0, 0]))
    assert "goal was met" in objection_to(
        item.pose.position_m, [*map(float, scene.goal.values()), 0]
    )
    assert "no object" in objection_to()


def test_targets_fill_the_ranges_that_a_certificate_states(profile):
    goals = [task_named("place_object").stage(profile, seed, {}).goal for seed in range(1000, 1300)]
    for name, (low_m, high_m) in task_named("place_object").drawn_ranges(profile.cell).items():
        drawn_m = [float(goal[name]) for goal in goals]
        assert low_m <= min(drawn_m) < low_m + 0.02
        assert high_m - 0.02 < max(drawn_m) <= high_m
