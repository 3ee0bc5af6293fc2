"""Near a surface that may be off, the twin is slow, stops on contact, and learns where it is."""

import math

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from hardware_profiles.schema.entities import Obstacle
from qualification.plants import load_plant
from sim_bridge.plant.errors import IDEAL, PlantSpec
from skill_executor.steps.feeling import come_down, sight_table, table_seems, touch_off
from skill_executor.steps.travel import pads_heading_rad, pointing_down
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import ForgetTouch, Grip, Halt, MoveJoints, MoveTool, Probe, TwinMode

from support import Rig, changed

MOST_N = 20.0


def at(z_m, x_m=0.55, y_m=-0.1, heading_rad=-math.pi / 2):
    return pointing_down(np.array([x_m, y_m, z_m]), heading_rad)


def hovering(profile, higher_m, x_m=0.55, **changes):
    """With closed fingers, whose tips are the tool's origin."""
    plant = IDEAL.with_error("table_height", higher_m)
    rig = Rig(changed(profile, maybe_camera=None, **changes), plant=plant)
    rig.until_mode(TwinMode.READY)
    rig.run_for(0.5)
    rig.do(Grip(0.002))
    rig.do(MoveTool(at(0.02, x_m, heading_rad=pads_heading_rad(rig.executor.context))))
    return rig


def finish(rig, command):
    rig.ask(command)
    rig.until_mode(TwinMode.READY, 40)
    return rig.state


def tips_m(rig):
    truth = rig.plant.truth()
    return float(truth.heights_m(truth.cell_from_tool.position_m))


@pytest.mark.parametrize(
    ("x_m", "changes"),
    [
        (0.55, {}),
        (0.3, {}),  # Near its base the arm is four times as stiff.
        (0.55, {"control": {"mode": "step"}}),
        (0.55, {"maybe_wrist": None}),
        (0.55, {"maybe_wrist": None, "maybe_touch": None}),
    ],
)
def test_any_move_stops_gently_on_a_table_that_is_higher_and_says_by_how_much(
    profile, x_m, changes
):
    rig = hovering(profile, 0.008, x_m, **changes)
    state = finish(rig, MoveTool(at(0.006, x_m)))
    assert state.refusal.code is FaultCode.UNEXPECTED_CONTACT
    assert "the robot met the table 8.0 mm sooner" in state.refusal.message
    assert 0 < rig.plant.truth().peak_contact_n < MOST_N
    assert state.felt_m == pytest.approx(0.008, abs=5e-5)
    assert 0 < tips_m(rig) < 0.0003
    rig.do(MoveJoints(rig.home_rad))


def test_a_probe_follows_a_lower_table_and_the_twin_then_lets_the_hand_down_to_it(profile):
    rig = hovering(profile, -0.003, cell={"table_within_m": 0.004})
    assert finish(rig, MoveTool(at(-0.002))).refusal.code is FaultCode.WOULD_COLLIDE
    state = finish(rig, Probe(at(-0.008)))
    assert (state.touched, state.refusal) == (True, None)
    assert state.felt_m == pytest.approx(-0.003, abs=5e-5)
    assert rig.plant.truth().peak_contact_n < MOST_N
    assert table_seems(rig.executor.context).startswith(
        "the table seems 3.0 mm lower than declared"
    )
    rig.do(MoveTool(at(0.02)))
    rig.ask(MoveTool(at(-0.002)))
    assert rig.until_mode(TwinMode.READY) < 1.0
    assert (rig.state.refusal, rig.state.touched) == (None, False)
    assert rig.executor.context.twin.cell_from_tool.position_m[2] == pytest.approx(
        tips_m(rig), abs=1e-4
    )
    rig.do(MoveTool(at(0.02, y_m=-0.3)))
    assert 0.002 < rig.state.doubt_m < 0.003
    rig.do(ForgetTouch())
    assert (math.isnan(rig.state.felt_m), rig.state.doubt_m) == (True, 0.004)


def test_a_motion_that_keeps_its_distance_is_not_slowed(profile):
    rig = hovering(profile, 0.0)
    rig.ask(MoveTool(at(0.011)))
    assert rig.until_mode(TwinMode.READY) < 0.8
    rig.ask(MoveTool(at(0.008)))
    assert rig.until_mode(TwinMode.READY) > 0.002 / profile.control.touch_speed_m_s + 0.8
    rig.ask(MoveTool(at(0.05)))
    assert rig.until_mode(TwinMode.READY) < 1.0


def test_a_fixture_is_approached_as_the_table_is(profile):
    """The plant's wall stands 3 mm nearer than the declared one."""

    def walled(y_m):
        wall = Obstacle(position_m=(0.55, y_m, 0.015), size_m=(0.1, 0.02, 0.03))
        cell = profile.cell.model_copy(update={"obstacles": {"wall": wall}})
        return changed(profile, maybe_camera=None, cell=cell)

    rig = Rig(walled(-0.2), plant=PlantSpec("nearer", profile=walled(-0.197)))
    rig.until_mode(TwinMode.READY)
    rig.run_for(0.5)
    rig.do(Grip(0.002))
    rig.do(MoveTool(at(0.02)))
    state = finish(rig, MoveTool(at(0.02, y_m=-0.178)))
    assert "the robot met the obstacle wall 3.0 mm sooner" in state.refusal.message
    assert 0 < rig.plant.truth().peak_contact_n < MOST_N
    assert math.isnan(state.felt_m)


def test_a_wrist_that_falls_silent_ends_the_approach_before_the_table(profile):
    rig = hovering(profile, 0.008)
    rig.ask(MoveTool(at(0.001)))
    rig.run_until(lambda: tips_m(rig) < 0.001, 5)
    rig.muted = {"wrench"}
    rig.until_mode(TwinMode.READY)
    assert rig.state.refusal.code is FaultCode.SENSOR_STALE
    assert rig.plant.truth().peak_contact_n == 0


def test_a_table_that_is_never_felt_is_a_fault_and_the_arm_can_leave(profile):
    rig = hovering(profile, -0.02, cell={"table_within_m": 0.002})
    with pytest.raises(FaultError, match="seems more than 4 mm lower than declared"):
        rig.drive(touch_off(rig.executor.context, at(0.0)))
    assert rig.state.fault is None
    rig.do(MoveJoints(rig.home_rad))


def test_a_probe_that_is_halted_below_the_declared_table_leaves_the_twin_clear_of_it(profile):
    rig = hovering(profile, -0.02, cell={"table_within_m": 0.001})
    rig.ask(Probe(at(-0.01)))
    rig.run_until(lambda: tips_m(rig) < 0.018, 10)
    rig.do(Halt())
    rig.do(MoveJoints(rig.home_rad))


@pytest.mark.parametrize("name", ["fr3_hand", "gen3_2f85"])
def test_the_other_shipped_robots_feel_the_table_too(name):
    rig = hovering(load_profile(name), 0.002, 0.5, cell={"table_within_m": 0.003})
    rig.drive(touch_off(rig.executor.context, rig.state.cell_from_tool))
    assert rig.state.felt_m == pytest.approx(0.002, abs=1e-4)
    assert rig.plant.truth().peak_contact_n < MOST_N


def test_an_arm_with_much_friction_touches_lightly_once_the_table_is_known_roughly(profile):
    plant = IDEAL.with_error("joint_friction", 0.06).with_error("table_height", 0.001)
    rig = Rig(changed(profile, maybe_camera=None, cell={"table_within_m": 0.002}), plant=plant)
    rig.until_mode(TwinMode.READY)
    rig.run_for(0.5)
    rig.do(MoveTool(at(0.02, heading_rad=pads_heading_rad(rig.executor.context))))
    rig.drive(touch_off(rig.executor.context, rig.state.cell_from_tool))
    assert rig.state.felt_m == pytest.approx(0.001, abs=2e-4)
    assert 0 < rig.plant.truth().peak_contact_n < 8


def test_a_robot_that_starts_inside_the_declared_table_does_not_move_the_twin(profile):
    rig = Rig(changed(profile, maybe_camera=None))
    rig.twin = type(rig.twin)(changed(profile, maybe_camera=None, cell={"table_height_m": 0.25}))
    rig.run_for(0.1)
    assert not rig.state.correction.position_m.any()


def test_the_camera_saves_a_grasp_from_a_table_that_has_risen_beyond_its_declared_doubt(profile):
    sure = changed(profile, cell={"table_within_m": 0.002})
    rig = Rig(sure, plant=IDEAL.with_error("table_height", 0.007))
    rig.run_for(0.5)
    rig.do(Grip(0.035))
    rig.do(MoveTool(at(0.075)))
    rig.drive(come_down(rig.executor.context, at(0.0008), 0.006, 0.5))
    assert 0 < rig.plant.truth().peak_contact_n < MOST_N
    rig.run_for(0.5)  # A motion ends within control.settled_rad.
    assert tips_m(rig) == pytest.approx(0.0008, abs=0.0002)


@pytest.mark.parametrize(("retries", "touches"), [(0, False), (1, True)])
def test_a_grasp_that_may_be_higher_spares_the_touch_until_one_has_failed(
    profile, retries, touches
):
    rig = Rig(profile, plant=IDEAL.with_error("table_height", 0.003))
    rig.run_for(0.5)
    rig.do(Grip(0.035))
    rig.do(MoveTool(at(0.075)))
    rig.executor.context.retries = retries
    rig.drive(come_down(rig.executor.context, at(0.0008), 0.006, 0.5, may_rise_m=0.0014))
    rig.do(Grip(0.002))
    assert (rig.plant.truth().peak_contact_n > 0) == touches
    assert 0 < tips_m(rig) < 0.003


def test_the_recoil_from_a_slanting_touch_does_not_wedge_the_fingertips():
    profile = load_profile("fr3_hand")
    rig = Rig(profile, seed=407, plant=load_plant("workshop", profile))
    context, random = rig.executor.context, np.random.default_rng(407)
    x_m, y_m, turn_rad = random.uniform([0.42, -0.2, -0.8], [0.6, 0, 0.8])
    rig.run_for(0.6)
    rig.do(Grip(0.035))
    rig.do(MoveTool(over := at(0.075, x_m, y_m, pads_heading_rad(context) + turn_rad)))
    rig.drive(sight_table(context))
    rig.drive(touch_off(context, over, 0.5, 0.009))
    assert 0 < rig.plant.truth().peak_contact_n < 10
