import math
from dataclasses import replace

import numpy as np
import pytest

from qualification.tasks.loading import load_for_plant
from sim_bridge.plant.errors import IDEAL
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.touch_sense import TouchSense
from skill_executor.steps.contact import MoveUntilContact, Press, Slide
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.motion import Comply, ForgetTouch, Grip, MoveJoints, MoveTool, TwinMode

from support import Rig, changed, write_job

Y, Z = np.eye(3)[1:]


def hovering(profile, height_m=0.004):
    """With closed fingers, over a table that is 1 mm lower than the twin believes."""
    cell = changed(profile, maybe_camera=None, cell={"table_within_m": 0.002})
    rig = Rig(cell, plant=IDEAL.with_error("table_height", -0.001))
    rig.until_mode(TwinMode.READY)
    rig.run_for(0.5)
    goal = Pose(np.array([0.55, -0.1, height_m]), rig.state.cell_from_tool.rotation)
    rig.do(Grip(0.002))
    rig.do(MoveTool(goal))
    return rig, rig.executor.context


def load_n(rig):
    """By the plant's own contacts."""
    return float(np.mean(rig.plant._truth._contacts_n))


def line(rig, way_m, **more):
    tool = rig.state.cell_from_tool
    move = Comply(
        cell_from_tool=tool.shifted(way_m),
        speed_m_s=0.001,
        cell_from_task=Pose(tool.position_m, np.eye(3)),
        touching=("table",),
        max_force_n=15,
    )
    return replace(move, **more)


def refusal(rig, command):
    rig.ask(command)
    rig.until_mode(TwinMode.READY, 40)
    return rig.state.refusal


def test_it_presses_slides_and_then_moves_off_as_usual(profile):
    rig, context = hovering(profile)
    rig.drive(MoveUntilContact(within_m=0.01).run(context))
    rig.drive(Press(force_n=5, for_s=1).run(context))
    assert load_n(rig) == pytest.approx(5, abs=0.6)
    start_m, loads_n = rig.plant.truth().cell_from_tool.position_m, []
    for _ in Slide(force_n=8, by_m=(0, 0.002, 0.5), speed_m_s=0.001).run(context):
        rig.tick()
        loads_n.append(-rig.state.wrench[2])
    assert np.std(loads_n[-50:]) < 1
    assert np.mean(loads_n[-50:]) == pytest.approx(8, abs=0.5)
    moved_m = rig.plant.truth().cell_from_tool.position_m - start_m
    assert moved_m == pytest.approx([0, 0.002, 0], abs=0.0002)
    rig.do(MoveJoints(rig.home_rad))
    assert rig.plant.truth().peak_contact_n < 15


def test_a_press_on_nothing_ends_at_its_travel_limit(profile):
    rig, context = hovering(profile, 0.05)
    with pytest.raises(FaultError, match=r"yielded by 1\.0 mm") as raised:
        rig.drive(Press(force_n=5, max_travel_m=0.001).run(context))
    assert raised.value.fault.code is FaultCode.TRAVEL_LIMIT


def test_too_great_a_force_is_eased_off_and_a_touch_is_no_fault(profile):
    rig, _ = hovering(profile, 0.003)
    assert refusal(rig, line(rig, -0.006 * Z, until_n=2)) is None
    assert rig.state.touched
    assert rig.state.touched_at.position_m[2] == pytest.approx(-0.001, abs=0.0002)
    assert refusal(rig, line(rig, -0.003 * Z, max_force_n=6)).code is FaultCode.FORCE_LIMIT
    rig.run_for(0.3)
    assert load_n(rig) < 3


def test_a_turn_that_is_cut_short_keeps_the_tip_in_its_place(profile):
    rig, _ = hovering(profile, 0.05)
    tool = rig.plant.truth().cell_from_tool
    turned = rig.state.cell_from_tool @ Pose.from_rpy((0, 0, 0), (0.14, 0, 0))
    rig.ask(replace(line(rig, 0 * Z, speed_m_s=0.011, ramp_s=0.3), cell_from_tool=turned))
    rig.run_for(0.55)
    rig.twin._compliance.last._relax(Fault(FaultCode.FORCE_LIMIT, "too hard"))
    for _ in range(40):
        rig.tick()
        assert math.dist(rig.plant.truth().cell_from_tool.position_m, tool.position_m) < 0.0005
    assert rig.state.refusal.code is FaultCode.FORCE_LIMIT


def test_a_turn_slows_while_an_axis_that_yields_is_wrenched(profile, monkeypatch):
    def turned_rad(torque_nm):
        rig, _ = hovering(profile, 0.05)
        monkeypatch.setattr(TouchSense, "in_cell", lambda *_: np.eye(6)[5] * torque_nm)
        start = rig.state.cell_from_tool
        move = line(rig, 0 * Z, speed_m_s=0.009, stiffness=np.array([math.inf] * 5 + [0]))
        rig.ask(replace(move, cell_from_tool=start @ Pose.from_rpy((0, 0, 0), (0.14, 0, 0))))
        rig.run_for(0.7)
        return math.acos(rig.plant.truth().cell_from_tool.rotation[:, 2] @ start.rotation[:, 2])

    assert 0 < turned_rad(0.2) < turned_rad(0.0) / 4


def test_only_a_contact_that_is_declared_is_expected(profile):
    rig, _ = hovering(profile)
    assert "table" in refusal(rig, line(rig, -0.008 * Z, touching=())).message
    stiffness = np.where(np.eye(6)[2], 0, math.inf)
    rig.ask(line(rig, 0 * Z, touching=(), stiffness=stiffness, wrench=-14 * np.eye(6)[2], for_s=20))
    rig.until_mode(TwinMode.HELD, 20)
    assert rig.state.fault.code is FaultCode.TWIN_COLLISION


def test_it_is_slow_near_a_surface_that_it_does_not_declare(profile):
    cell = changed(profile, maybe_camera=None)
    rig = Rig(cell, plant=IDEAL.with_error("table_height", 0.005))
    rig.until_mode(TwinMode.READY)
    rig.run_for(0.5)
    rig.do(Grip(0.002))
    rig.do(MoveTool(Pose(np.array([0.55, -0.1, 0.012]), rig.state.cell_from_tool.rotation)))
    fast = line(rig, -0.01 * Z, speed_m_s=0.05, touching=(), max_force_n=8)
    assert refusal(rig, fast).code is FaultCode.FORCE_LIMIT
    assert rig.plant.truth().peak_contact_n < 15


def test_presses_do_not_add_up(profile):
    rig, context = hovering(profile)
    rig.drive(MoveUntilContact(within_m=0.01).run(context))
    for _ in range(3):
        rig.drive(Press(force_n=8, max_force_n=12, for_s=0.3).run(context))
        assert load_n(rig) == pytest.approx(8, abs=1)
        rig.do(ForgetTouch())


def test_it_keeps_to_the_workspace_the_joints_speed_and_a_tied_rope(profile, monkeypatch):
    rig, _ = hovering(changed(profile, control={"workspace": {"y_m": (-0.15, 1)}}), 0.1)
    tool = rig.state.cell_from_tool
    assert "workspace" in refusal(rig, line(rig, -0.08 * Y)).message
    rig.path_rad.clear()
    turned = tool @ Pose.from_rpy((0, 0, 0), (0, 0, 1))
    assert not refusal(rig, line(rig, 0 * Z, speed_m_s=0.3, cell_from_tool=turned))
    assert np.abs(np.diff(rig.path_rad, axis=0)).max() / 0.02 < 1.1
    rig.run_for(0.5)
    rig.do(Grip(0.004))
    monkeypatch.setattr(TwinModel, "anchor_m", tool.position_m - 0.2 * Y)
    assert refusal(rig, line(rig, 0.03 * Y)).code is FaultCode.WOULD_OVERLOAD
    rig.do(Grip(0.08))
    closing = MoveTool(tool.shifted(0.03 * Y), gap_m=0.0)
    assert refusal(rig, closing).code is FaultCode.WOULD_OVERLOAD


def test_a_wrist_that_falls_silent_ends_it(profile):
    rig, _ = hovering(profile, 0.05)
    rig.ask(line(rig, -0.01 * Z))
    rig.run_for(1)
    rig.muted.add("wrench")
    assert rig.until_mode(TwinMode.READY) < 0.5
    assert rig.state.refusal.code is FaultCode.SENSOR_STALE


@pytest.mark.parametrize(
    ("changes", "arguments", "cause"),
    [
        ({"maybe_wrist": None}, "", "wrist"),
        ({"control": {"mode": "step"}}, "", "control.mode: lead"),
        ({}, ", damping: [200]", "unstable .* 50 Hz .* at least"),
        ({}, ", stiffness: [2000]", "stiffness of 0"),
        ({}, ", max_force_n: 90", "max_load_n"),
    ],
)
def test_a_pack_is_refused_before_anything_moves(profile, tmp_path, changes, arguments, cause):
    job = write_job(tmp_path / "job", f"[{{step: press, with: {{force_n: 5{arguments}}}}}]")
    with pytest.raises(InputError, match=cause):
        load_for_plant(job, changed(profile, **changes))
