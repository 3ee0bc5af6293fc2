import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from sim_bridge.plant.errors import IDEAL
from skill_executor.steps.travel import follow, travel
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.motion import (
    Grip,
    Halt,
    MotionRequest,
    MoveJoints,
    MovePlanned,
    MoveTool,
    Probe,
    TwinMode,
)

from support import Rig, changed, write_job, write_profile

X, Y, Z = np.eye(3)
WALL = "cell: {obstacles: {wall: {position_m: [0.5, -0.05, 0.2], size_m: [0.3, 0.01, 0.4]}}}"


def ready(profile, plant=IDEAL, **changes):
    rig = Rig(changed(profile, maybe_camera=None, **changes), plant=plant)
    rig.until_mode(TwinMode.READY)
    rig.run_for(0.5)
    rig.path_rad.clear()
    return rig, rig.executor.context


def tools_m(rig):
    return np.array([rig.executor.context.kinematics.forward(q).position_m for q in rig.path_rad])


def stops(rig):
    """Between the start and the end."""
    moving = np.linalg.norm(np.diff(tools_m(rig), axis=0), axis=1) / 0.02 > 0.02
    return int((np.diff(moving.astype(int)) == 1).sum()) - 1


@pytest.mark.parametrize(("mode", "expected"), [("lead", 0), ("step", 2)])
def test_a_route_flows_unless_the_twin_goes_first(profile, mode, expected):
    rig, context = ready(profile, control={"mode": mode})
    start = context.twin.cell_from_tool
    route = [start.shifted(0.08 * way) for way in (Z, Z - Y, -Y)]
    rig.drive(follow(context, route))
    assert stops(rig) == expected
    assert rig.state.cell_from_tool.position_m == pytest.approx(route[-1].position_m, abs=0.001)
    assert np.linalg.norm(tools_m(rig) - route[0].position_m, axis=1).min() < 0.02


@pytest.mark.parametrize(("blend", "expected"), [("0", 1), ("0.03", 0)])
def test_a_packs_moves_blend_if_asked_and_the_check_waits_for_the_end(
    profile, tmp_path, blend, expected
):
    steps = f"""
  - {{step: move_to, with: {{position_m: [0.45, -0.05, 0.2], blend_m: {blend}}}}}
  - {{step: move_to, with: {{position_m: [0.45, -0.05, 0.3], blend_m: {blend}}}}}"""
    rig, _ = ready(profile)
    job = write_job(tmp_path / "job", steps.replace("[0.45, -0.05, 0.3]", "[0.45, 0.1, 0.2]"))
    assert rig.run_skill(job).fault is None
    assert stops(rig) == expected


def test_a_refused_motion_lets_the_one_before_it_end(profile):
    rig, context = ready(profile)
    first = context.twin.cell_from_tool.shifted(-0.1 * Y)
    with pytest.raises(FaultError, match="table"):
        rig.drive(follow(context, [first, first.shifted(-first.position_m[2] * Z - 0.018 * Z)]))
    assert rig.state.mode is TwinMode.READY
    assert rig.state.cell_from_tool.position_m == pytest.approx(first.position_m, abs=0.001)


def test_a_refused_motion_does_not_hide_a_contact_of_the_one_before_it(profile):
    rig, context = ready(profile, IDEAL.with_error("table_height", 0.005))
    low = Pose(np.array([0.55, -0.1, 0.002]), context.twin.cell_from_tool.rotation)
    rig.do(Grip(0.002))
    rig.do(MoveTool(low.shifted(0.01 * Z)))
    with pytest.raises(FaultError) as raised:
        rig.drive(follow(context, [low, low.shifted(9 * X)]))
    assert raised.value.fault.code is FaultCode.UNEXPECTED_CONTACT


def test_a_route_does_not_go_on_after_another_client_has_halted_it(profile):
    rig, context = ready(profile)
    first = context.twin.cell_from_tool.shifted(-0.2 * Y)
    rig.drive(context.do(MoveTool(first, blend_m=0.02)))
    rig.ask(Halt())
    rig.until_mode(TwinMode.READY)
    with pytest.raises(FaultError, match="another client"):
        rig.drive(context.do(MoveTool(first.shifted(0.05 * Z))))


def test_a_probe_does_not_blend_and_an_empty_route_is_clear(profile):
    rig, context = ready(profile)
    with pytest.raises(FaultError, match="cannot blend"):
        rig.drive(context.do(Probe(context.twin.cell_from_tool.shifted(0.01 * Z), blend_m=0.01)))
    assert rig.drive(context.rehearse([], gap_m=0.02)) is None


def test_nothing_follows_a_motion_that_failed(profile):
    rig, context = ready(profile)
    rig.ask(MoveTool(context.twin.cell_from_tool.shifted(9 * X)))
    rig.until_mode(TwinMode.READY)
    after = MoveJoints(rig.home_rad + 0.1)
    rig.twin.request(MotionRequest(rig.state.request_id + 1, after, follows=True), rig.now_s)
    rig.run_for(0.5)
    assert rig.state.refusal.code is FaultCode.UNREACHABLE
    assert rig.arm_rad == pytest.approx(rig.home_rad, abs=1e-3)


def test_a_motion_that_is_left_under_way_halts_if_its_client_falls_silent(profile):
    rig, context = ready(profile)
    rig.drive(context.do(MoveJoints(rig.home_rad - 1.5 * np.eye(6)[0], blend_m=0.02)))
    rig.until_mode(TwinMode.READY)
    assert rig.state.refusal.code is FaultCode.INTERRUPTED
    assert rig.arm_rad[0] > -0.8


def test_the_fingers_move_on_the_way_and_are_rehearsed_there(profile):
    rig, context = ready(profile)
    tool = context.twin.cell_from_tool
    rig.ask(MoveTool(tool.shifted(-0.2 * Y), gap_m=0.03))
    rig.run_until(lambda: rig.state.gap_m < 0.031, 1)
    assert rig.state.cell_from_tool.position_m[1] > tool.position_m[1] - 0.18
    rig.until_mode(TwinMode.READY)
    rig.do(MoveTool(tool, gap_m=0.084))
    # The closed fingers reach 13 mm further down than the open ones.
    low = tool.shifted(-0.2 * Y - (tool.position_m[2] + 0.005) * Z)
    rig.ask(MoveTool(low, gap_m=0.0))
    rig.until_mode(TwinMode.READY)
    assert rig.state.refusal.code is FaultCode.WOULD_COLLIDE
    assert rig.state.gap_m > 0.083


def test_the_twin_goes_around_a_wall_to_the_one_of_two_poses_that_is_free(tmp_path):
    rig, context = ready(load_profile(write_profile(tmp_path, WALL)))
    tool = context.twin.cell_from_tool
    in_wall, beyond = (tool.shifted((y_m - tool.position_m[1]) * Y) for y_m in (-0.05, -0.25))
    rig.drive(travel(context, in_wall, beyond))
    assert rig.state.cell_from_tool.position_m == pytest.approx(beyond.position_m, abs=0.001)
    assert rig.plant.truth().peak_contact_n == 0
    rig.ask(MovePlanned((in_wall,)))
    rig.until_mode(TwinMode.READY)
    assert "the goal has" in rig.state.refusal.message
    assert "obstacle wall" in rig.state.refusal.message
