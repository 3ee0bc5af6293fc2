"""What the twin refuses before anything moves, and how a step then gets round it."""

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from sim_bridge.planning.kinematics import Kinematics
from skill_executor.steps import travel
from skill_executor.steps.registry import find
from twinloop_types.entities import ANCHOR
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import IDENTITY, Pose, heading_rad, unit
from twinloop_types.motion import Grip, MoveJoints, MoveTool, Rehearse, SyncRope, TwinMode

from support import Rig, write_profile

WALL = "cell: {obstacles: {wall: {position_m: [0.4, -0.05, 0.15], size_m: [0.2, 0.01, 0.3]}}}"


def refusal(rig, command):
    """Why it was refused. Nothing was sent meanwhile."""
    sent = len(rig.sent)
    rig.ask(command)
    rig.until_mode(TwinMode.READY)
    assert len(rig.sent) == sent
    return rig.state.refusal


@pytest.fixture
def walled(tmp_path):
    rig = Rig(load_profile(write_profile(tmp_path, WALL)))
    rig.muted = {"frames"}
    rig.run_for(0.1)
    return rig, rig.state.cell_from_tool.shifted(np.array([0, -0.35, 0]))


def test_a_route_is_tried_leg_by_leg_without_moving(walled):
    rig, goal = walled
    up_m = np.array([0, 0, 0.15])
    assert "obstacle wall" in refusal(rig, Rehearse((goal,))).message
    over = (rig.state.cell_from_tool.shifted(up_m), goal.shifted(up_m), goal)
    assert refusal(rig, Rehearse(over)) is None
    assert refusal(rig, Rehearse((*over, goal.shifted(9 * up_m)))).code is FaultCode.UNREACHABLE


def test_fingers_do_not_close_on_what_is_fixed(walled):
    rig, _ = walled
    rig.do(Grip(0.08))
    astride = travel.pointing_down(np.array([0.4, -0.05, 0.29]), 0.0)
    rig.drive(travel.travel(rig.executor.context, travel.at_height(astride, 0.35)))
    rig.do(MoveTool(astride))
    rig.do(Grip(0.04))
    fault = refusal(rig, Grip(0.0))
    assert fault.code is FaultCode.WOULD_COLLIDE
    assert "obstacle wall" in fault.message
    assert rig.state.gap_m == pytest.approx(0.04, abs=0.001)
    assert rig.plant.truth().peak_contact_n == 0


def test_a_step_goes_over_what_is_in_its_way(walled):
    rig, goal = walled
    world, touched = rig.plant.world, set()
    for _ in travel.travel(rig.executor.context, goal):
        rig.tick()
        touched |= {g for pair in world.data.contact.geom for g in pair if world.robot.owns_geom[g]}
    assert world.robot.cell_from_tool.position_m == pytest.approx(goal.position_m, abs=0.002)
    assert not touched


def test_a_goal_too_far_for_an_upright_tool_is_reached_leaning():
    rig = Rig(load_profile("gen3_2f85"))
    rig.muted = {"frames"}
    rig.run_for(0.1)
    goal = Pose(np.array([0.76, 0.0, 0.1]), rig.state.cell_from_tool.rotation)
    assert refusal(rig, MoveTool(goal)).code is FaultCode.UNREACHABLE
    rig.drive(travel.reach(rig.executor.context, goal))
    tool = rig.plant.world.robot.cell_from_tool
    assert tool.position_m == pytest.approx(goal.position_m, abs=0.002)
    assert 0.9 < -tool.rotation[2, 2] < 0.995


@pytest.mark.task("thread_rope")
def test_a_finger_is_not_brought_down_on_the_rope(profile):
    rig = Rig(profile, task="thread_rope")
    rig.run_for(0.4)
    rig.do(SyncRope())
    rig.do(Grip(0.035))
    first_m, second_m = rig.plant.truth().rope_points_m[5:7]
    astride = travel.pointing_down(np.append(first_m[:2], 0.001), heading_rad(first_m - second_m))
    for aside_m, code in ((0.0, None), (0.021, FaultCode.WOULD_OVERLOAD)):
        down = astride.shifted(aside_m * astride.rotation[:, 0])
        fault = refusal(rig, Rehearse((travel.at_height(down, 0.1), down)))
        assert (fault and fault.code) is code


@pytest.mark.task("pull_rope")
def test_a_pull_that_would_overload_a_tied_rope_never_starts(profile):
    rig = Rig(profile, task="pull_rope", given={"mode": "tension"})
    run = rig.executor.start("pull_rope", {"tension_n": "1"}, rig.now_s)
    rig.run_until(lambda: run.result, 30)
    assert run.result.fault is None
    tool, anchor_m = rig.state.cell_from_tool, rig.plant.truth().rope_points_m[-1]
    outwards = unit((tool.position_m - anchor_m) * [1, 1, 0])
    assert refusal(rig, MoveTool(tool.shifted(0.1 * outwards))).code is FaultCode.WOULD_OVERLOAD
    assert rig.plant.truth().anchor_pull_n == pytest.approx(1, abs=0.2)
    context = rig.executor.context
    context.told.tell({ANCHOR: IDENTITY.shifted(anchor_m - 0.3 * outwards)})
    assert "reach the anchor" in rig.drive(
        find("check", "taut").operation(tension_n=1).objection(context)
    )
    context.begin_goal()  # The next goal finds the rope still held.
    assert context.gripping
    assert context.max_pull_n == pytest.approx(2, abs=0.2)

    # Whether or not the twin still knows of the rope, `move` does not tighten it.
    further_rad = Kinematics(profile).inverse(tool.shifted(0.02 * outwards), rig.arm_rad)
    assert refusal(rig, MoveJoints(further_rad)).code is FaultCode.WOULD_OVERLOAD
    rig.twin.stop(Fault(FaultCode.STOPPED, "test"))
    rig.until_mode(TwinMode.HELD)
    assert rig.twin.resume(rig.now_s) is None
    for command in (MoveJoints(further_rad), MoveTool(tool.shifted(0.002 * outwards))):
        assert refusal(rig, command).code is FaultCode.WOULD_OVERLOAD
    rig.do(MoveTool(tool.shifted(-0.03 * outwards)))
    assert rig.plant.truth().anchor_pull_n < 0.3
    rig.do(Grip(0.035))
    rig.do(MoveJoints(further_rad))
    assert rig.plant.truth().peak_tension_n < 2
