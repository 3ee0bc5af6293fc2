"""The checks, given sightings whose errors are known."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hardware_profiles.schema.entities import EntitySpec
from hardware_profiles.shapes.primitives import box_shape
from qualification.tasks.conditions import Conditions
from skill_executor import conditions
from skill_executor.context import Context
from skill_executor.job import Job
from skill_executor.parts.target import Target
from skill_executor.steps import CHECKS
from twinloop_types.entities import TABLE, Entity, Sighting
from twinloop_types.estimates import PARTS, Sightings
from twinloop_types.geometry import IDENTITY, Pose
from twinloop_types.shapes import Symmetry

PART, PLATE = box_shape((0.04, 0.02, 0.01)), box_shape((0.2, 0.1, 0.02))
SEAT = {"entity": "part", "frame": "plate/seat", "within_m": 0.005, "within_rad": 0.1}


def pose(x_m=0.55, z_m=0.025, roll_rad=0.0, yaw_rad=0.0):
    return Pose.from_rpy((x_m, 0, z_m), (roll_rad, 0, yaw_rad))


def objection(
    profile,
    check,
    arguments,
    part,
    sigmas=(5e-4, 0.005),
    plate=None,
    told=True,
    yaw=0.3,
    shape=PART,
):
    stands, context = pose(0.5, 0.01), Context(profile)
    holder = Entity(
        name="plate",
        shape=PLATE,
        fixed=True,
        pose=stands if told else None,
        told_within=(0.001, 0.01) if told else None,
        frames={"seat": pose(0.05, 0.015)},
    )
    context.told.load([holder, Entity(name="part", shape=shape, told_within=None)])
    start = {"x_m": 0.5, "y_m": 0, "yaw_rad": [-yaw, yaw]}
    context.job = Job({"plate": EntitySpec(box_m=(0.2, 0.1, 0.02), fixed=True, start=start)})
    poses = {"part": part, "plate": plate or (None if told else stands)}
    seen = tuple(
        Sighting(name=name, pose=each, sigma_m=sigmas[0], sigma_rad=sigmas[1])
        for name, each in poses.items()
        if each
    )

    def see(look, within_s=0):
        yield
        level = IDENTITY.shifted(profile.cell.middle_m)
        table = Sighting(name=TABLE, pose=level, sigma_m=0, sigma_rad=0)
        found = (table,) if TABLE in look.entities else seen
        return Sightings(stamp_s=0, observer=PARTS, seen=found, registered=True)

    context.see = see
    asking = CHECKS[check].model_validate(arguments).objection(context)
    try:
        while True:
            next(asking)
    except StopIteration as stop:
        return stop.value


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"part": pose(0.5515)}, None),
        ({"part": pose(yaw_rad=math.pi)}, None),
        ({"part": pose(0.553)}, "seems 3.0 mm from plate/seat, and may be 6.0 mm"),
        ({"part": pose(), "sigmas": (0.0015, 0.005)}, "may be 6.0 mm"),
        ({"part": pose(), "sigmas": (np.nan, np.nan)}, "may be nan mm"),
        ({"part": pose(yaw_rad=0.08)}, "may be turned 0.105 rad"),
        ({"part": None}, "is not seen"),
        ({"part": pose(), "plate": pose(0.52, 0.01)}, "seems 20.0 mm"),
        ({"part": pose(), "told": False}, None),
        ({"part": pose(), "told": False, "yaw": 3.2}, "cannot tell which way round"),
    ],
)
def test_at_counts_every_doubt_against_itself(profile, given, expected):
    answer = objection(profile, "at", SEAT, **given)
    assert answer is None if expected is None else expected in answer


def off_centre(scanned, by_m=0.02):
    """Symmetric about a line that is `by_m` along x from its origin."""
    symmetry = Symmetry((IDENTITY, pose(2 * by_m, 0, yaw_rad=math.pi)))
    return replace(PART, symmetry=symmetry, exact=Symmetry() if scanned else symmetry)


@pytest.mark.parametrize("angle", [{}, {"within_rad": 0.1}])
@pytest.mark.parametrize(
    ("scanned", "by_m", "holds"), [(False, 0.02, True), (True, 0.02, False), (True, 0.0, True)]
)
def test_only_an_exact_symmetry_may_move_the_origin(profile, angle, scanned, by_m, holds):
    shape, turned = off_centre(scanned, by_m), pose(0.55 + 2 * by_m, yaw_rad=math.pi)
    at = {"entity": "part", "position_m": (0.55, 0, 0.025), "within_m": 0.01, **angle}
    truth = SimpleNamespace(entities={"part": SimpleNamespace(pose=turned)})
    entities = {"part": Entity(name="part", shape=shape)}
    judge = Conditions(truth, profile.cell, {}, [conditions.At(**at)], entities)
    for answer in (
        judge.objection(truth, truth),
        objection(profile, "at", at, turned, shape=shape),
    ):
        assert answer is None if holds else "40.0 mm from" in answer


@pytest.mark.parametrize(("scanned", "origins_m"), [(False, [0.55, 0.59]), (True, [0.55])])
def test_place_turns_a_part_right_round_to_keep_its_origin(scanned, origins_m):
    part, target = (
        Entity(name="part", shape=off_centre(scanned)),
        Target(entity="part", frame="a/b"),
    )
    goals = target.poses(part, pose(0.4, yaw_rad=3), pose(), 0.0)
    assert [goal.position_m[0] for goal in goals] == pytest.approx(origins_m)


def test_inside_needs_all_of_the_part_within_the_outline_and_below_the_rim(profile):
    def inside(part):
        return objection(profile, "inside", {"entity": "part", "container": "plate"}, part)

    assert inside(pose(z_m=0.01)) is None
    assert "outside the plate" in inside(pose(0.579, 0.01))
    assert "below the plate's rim" in inside(pose())


def test_upright_allows_for_symmetry_and_not_for_doubt(profile):
    def upright(roll_rad):
        return objection(profile, "upright", {"entity": "part"}, pose(roll_rad=roll_rad))

    assert upright(math.pi) is None
    assert "tilted by 6°" in upright(0.09)
    assert "tilted by 91°" in upright(math.pi / 2)
