"""The shield's parts, each against what geometry says."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import mujoco
import numpy as np
import pytest

from sim_bridge.twin.bounds import RECOIL_M_S, Projection
from sim_bridge.twin.cautions import Cautions
from sim_bridge.twin.fingers import FingerOrder, Fingers
from sim_bridge.twin.hazards import HazardMap
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.stream_fingers import StreamFingers
from twinloop_types.entities import Entity
from twinloop_types.estimates import Purchase
from twinloop_types.geometry import Pose, unit
from twinloop_types.motion import Belief, LoadScene
from twinloop_types.shapes import Shape, Solid

CREEP_M_S, PUSH_M_S = 0.0003, 0.005
REST = np.zeros(6)


def nearest(wanted, rows, most):
    """For a robot whose joints are the tool's own axes."""
    rows = np.pad(rows, ((0, 0), (0, 3)))
    return Projection(np.eye(6), REST, np.full(6, 0.1)).nearest(wanted, rows, np.array(most))


def test_a_recoil_is_along_the_normal_and_keeps_the_motion_across_it():
    found = nearest(np.array([0.05, 0, -0.1, 0, 0, 0]), [[0, 0, -1.0]], [-RECOIL_M_S])
    assert found == pytest.approx([0.05, 0, RECOIL_M_S, 0, 0, 0], abs=1e-9)


def test_no_wedge_of_bounds_makes_the_arm_much_faster_than_was_wanted():
    random, refused = np.random.default_rng(0), 0
    for _ in range(300):
        normal, wanted = random.normal(size=3), np.append(random.normal(0, 0.01, 3), np.zeros(3))
        normal /= np.linalg.norm(normal)
        wall = normal + random.normal(size=3) * 10 ** random.uniform(-3, 0)
        found = nearest(wanted, [-normal, wall], [-RECOIL_M_S, 0])
        if found is None:
            refused += 1
        else:
            assert found[:3] @ normal >= RECOIL_M_S - 1e-8
            assert np.linalg.norm(found) < np.linalg.norm(wanted) + 2.01 * RECOIL_M_S
    assert 20 < refused < 280


def near_part(normal=(0, 0, 1), room_m=1.0):
    return SimpleNamespace(
        near=SimpleNamespace(normals=np.array([normal], float)),
        loose=np.array([True]),
        pushed=np.array([not normal[2]]),
        rooms_m=np.array([room_m]),
    )


def allows(cautions, tool_m, velocity_m_s, here=None, *, laden=False, gripping=False):
    bounds = cautions.bounds(
        np.array(tool_m), here or near_part(), CREEP_M_S, laden=laden, gripping=gripping
    )
    return all((each.rows @ velocity_m_s <= each.most).all() for each in bounds)


@pytest.fixture
def cautions():
    return Cautions(1.0, PUSH_M_S)


def test_a_hand_that_has_slipped_off_a_parts_top_creeps_for_5_mm(cautions):
    down = [0, 0, -0.01]
    assert allows(cautions, [0, 0, 0.1], down)
    assert not allows(cautions, [0, 0, 0.05], down, near_part(room_m=-0.001))
    assert not allows(cautions, [0.003, 0, 0.048], down)
    assert allows(cautions, [0.003, 0, 0.048], [0.1, 0, -CREEP_M_S])
    assert not allows(cautions, [0.02, 0, 0.047], down, near_part((1, 0, 0), -0.001))
    assert allows(cautions, [0.02, 0, 0.044], down, near_part((1, 0, 0), -0.001))


def test_a_part_is_not_dragged_or_pressed_from_the_grip_until_it_is_lifted(cautions):
    beside, aside = near_part((1, 0, 0), 0.002), [0, 0.02, 0]
    assert allows(cautions, [0, 0, 0], aside, beside)
    assert not allows(cautions, [0, 0, 0], aside, beside, gripping=True)
    assert not allows(cautions, [0, 0, 0.001], [0, 0, -0.002], laden=True)
    assert allows(cautions, [0, 0, 0.001], [0, PUSH_M_S, 0.2], laden=True)
    assert allows(cautions, [0, 0, 0.003], aside, laden=True)


def test_what_has_resisted_is_remembered_nearby_until_something_is_gripped(cautions):
    cautions.jammed(np.zeros(3), np.array([-1.0, 0, 0]))
    onwards = [0.01, 0, 0]
    assert not allows(cautions, [0, 0.02, 0], onwards)
    assert allows(cautions, [0, 0.02, 0], [-0.1, 0.1, 0])
    assert allows(cautions, [0, 0.05, 0], onwards)
    assert allows(cautions, [0, 0, 0], onwards, laden=True)


@pytest.mark.parametrize(("purchase", "stopped"), [(Purchase.NONE, True), (Purchase.HELD, False)])
def test_a_force_stops_closing_fingers_unless_they_have_made_a_grip(profile, purchase, stopped):
    half_open = profile.gripper.position(0.04)
    feedback = MagicMock(gripper_trouble=None, gripper_busy=False, other_driver=None)
    feedback.finger_position.return_value = half_open
    fingers, shield = Fingers(profile, feedback), MagicMock(beside_fixture=False)
    shield.finger_objection.return_value = None
    stream = StreamFingers(profile, feedback, fingers)
    stream.follow(0.001, shield, pressed=False)
    stream.observe(SimpleNamespace(purchase=purchase, normal_n=0.0), 0.02)
    stream.pause()
    assert (fingers.take_order() is FingerOrder.HOLD, stream.waits) == (stopped, True)
    assert fingers.gap_m(fingers.target) == pytest.approx(0.04 if stopped else 0.001, abs=1e-4)


def test_a_part_that_the_twin_has_shoved_is_in_doubt_by_as_much(profile):
    model, home_rad = TwinModel(profile), profile.arm.per_joint("home_rad")
    block = Entity(
        name="block", shape=Shape((Solid(kind="box", size_m=np.full(3, 0.015)),)), mass_kg=0.05
    )
    model.load(LoadScene((block,), ""), model.compile([block]))
    tool, body = model.robot.cell_from_tool, model.world.bodies["block"]
    model.synchronize([Belief("block", tool)])
    pad_m = model.world.data.geom_xpos[model.robot.pads[0]]
    outwards = unit((pad_m - tool.position_m) * [1, 1, 0])
    body.place(Pose(pad_m + 0.025 * outwards, tool.rotation))
    mujoco.mj_forward(model.world.model, model.world.data)
    hazards, doubts_m = HazardMap(profile, model, ()), []
    for shove_m in (0, 0.008):
        body.place(body.pose.shifted(shove_m * outwards))
        mujoco.mj_kinematics(model.world.model, model.world.data)
        hazards.refresh(tool.position_m)
        found = hazards.at(home_rad)
        doubts_m.append((found.near.gaps_m - found.rooms_m)[found.pushed].max())
    assert doubts_m[1] - doubts_m[0] == pytest.approx(0.008, abs=0.001)
