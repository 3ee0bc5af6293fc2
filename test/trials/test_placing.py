from dataclasses import replace

import numpy as np
import pytest

from qualification.batch import run_trial
from qualification.trial import TrialSpec
from skill_executor.context import Context
from twinloop_tasks.common.equipment import ItemKind
from twinloop_tasks.common.items.geometry import at_worst_m
from twinloop_tasks.common.items.item import Item, ItemsEstimate
from twinloop_tasks.place_object.steps import sight
from twinloop_tasks.place_object.task import Placed
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Pose, yaw_rotation

from support import EMPTY_TABLE, SEED

GOAL = {"target_x_m": "0.5", "target_y_m": "0.0"}


def box(x_m=0.509, height_m=0.02, rpy_rad=(0, 0, 1)):
    return Item(ItemKind.BOX, Pose.from_rpy((x_m, 0, height_m), rpy_rad), np.full(3, 0.04))


PLACED = replace(
    EMPTY_TABLE,
    item=box(),
    item_on_table=True,
    item_clearance_m=0.021,
)
CARRIED = replace(PLACED, item=box(0.4, 0.031), item_on_table=False, item_pinched=True)


@pytest.mark.parametrize(
    ("meanwhile", "ended", "since", "objection"),
    [
        ({}, {}, {}, None),
        ({}, {"item": box(0.511)}, {}, "11 mm from the target"),
        ({"item_pinched": False}, {}, {}, "never lifted"),
        ({"item_on_table": True}, {}, {}, "never lifted"),
        ({"item": box(0.4, 0.029)}, {}, {}, "never lifted"),
        ({}, {"item_on_table": False}, {}, "upright on the table"),
        ({}, {"item": box(rpy_rad=(0.06, 0, 1))}, {}, "upright on the table"),
        ({}, {"item_clearance_m": 0.019}, {}, "the hand is 19 mm"),
        ({}, {}, {"item": box(0.508)}, "still moving"),
        ({}, {}, {"item": box(rpy_rad=(0, 0, 1.03))}, "still moving"),
    ],
)
def test_each_condition_of_the_judge_fails_alone(profile, meanwhile, ended, since, objection):
    criterion = Placed(replace(PLACED, item=box(0.3)), profile.cell, GOAL)
    criterion.witness(replace(CARRIED, **meanwhile))
    end = replace(PLACED, **ended)
    said = criterion.objection(replace(end, **since), end)
    assert objection in said if objection else said is None


def test_no_error_of_the_camera_takes_an_item_further_than_the_verifier_allows_for(profile):
    random, context = np.random.default_rng(SEED), Context(profile)
    eyelet_m, shares = profile.cell.eyelet.pose.position_m, []
    for _ in range(500):
        target_m = np.append(random.uniform([0.2, -0.5], [0.78, 0.48]), 0)
        true_m = target_m + np.append(random.normal(0, 0.005, 2), 0)
        turn = yaw_rotation(np.radians(random.uniform(-0.5, 0.5)))
        shift_m = 0.003 * yaw_rotation(random.uniform(0, 2 * np.pi))[:, 0]
        seen_m = eyelet_m + turn @ (true_m - eyelet_m) + shift_m
        shares.append(np.linalg.norm(true_m - target_m) / at_worst_m(context, seen_m, target_m))
    assert 0.9 < max(shares) <= 1


def test_two_items_that_fit_are_named_and_not_chosen_between(profile):
    cup = replace(box(0.3), shape=ItemKind.CUP)

    def sighted(kind):
        context = Context(profile)
        context.latest_items = ItemsEstimate(0.0, (box(), cup), registered=True)
        return (yield from sight(context, kind))

    with pytest.raises(FaultError, match=r"a box at \(0.509, 0.000\) m and a cup at \(0.300"):
        list(sighted("any"))
    looking = sighted("cup")
    next(looking)
    with pytest.raises(StopIteration) as found:
        next(looking)
    assert found.value.value.item is cup


@pytest.mark.parametrize(
    ("y_m", "cause"), [("0.16", "of the eyelet"), ("0.6", "outside cell.work")]
)
def test_a_target_with_no_room_is_rejected(profile, y_m, cause):
    trial = run_trial(
        profile, TrialSpec("place_object", SEED, parameters=GOAL | {"target_y_m": y_m})
    )
    assert (trial["outcome"], trial["fault"]) == ("rejected", "precondition_unmet")
    assert cause in trial["message"]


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
