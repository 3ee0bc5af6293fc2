"""The twin's side of a robot that yields in its own loop, against the law that its manual gives.

test/ros/test_admittance_controller.py has the controller itself.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.errors import IDEAL
from sim_bridge.twin.robot_admittance import RIGID, RobotAdmittance, Status
from sim_bridge.world.cell import TIMESTEP_S
from skill_executor.steps.contact import MoveUntilContact, Press, Slide
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.motion import Comply, Grip, MoveJoints, MoveTool, TwinMode

from support import Rig, changed, write_profile


class Sprung(Rig):
    """mass * acceleration + damping * speed + stiffness * stretch = reading + reference."""

    def __init__(self, profile):
        cell = {"table_within_m": 0.002}
        profile = changed(profile, maybe_camera=None, cell=cell, arm={"admittance_controller": "a"})
        super().__init__(profile, plant=IDEAL.with_error("table_height", -0.001))
        self.twin.feedback.admittance = self.link = RobotAdmittance(profile)
        self.kinematics, self.gains, self.obeys, self.reports = (
            Kinematics(profile),
            RIGID,
            True,
            True,
        )
        self.offset_rad, self.speed_m_s, self.reading_n, self.reference_n = (
            np.zeros(6),
            *np.zeros((3, 3)),
        )
        self.input_rad, upstream = self.home_rad, self.plant._cycle_controller

        def chained(scaling):
            self.input_rad = upstream(scaling)
            return self.input_rad + self.offset_rad

        self.plant._cycle_controller = chained

    def command(self, output):
        super().command(output)
        if self.obeys:
            self.gains, self.reference_n = self.link.gains, self.link.reference_n

    def deliver(self, readings):
        super().deliver(readings)
        gains, tool = self.gains, self.kinematics.forward(self.arm_rad)
        self.reading_n = readings.wrench.force_n if readings.wrench else self.reading_n
        stretch_m = tool.position_m - self.kinematics.forward(self.input_rad).position_m
        sensor = self.plant.world.data.site("tool0").xmat.reshape(3, 3)
        force_n = sensor @ (self.reading_n + self.reference_n) - gains.stiffness_n_m * stretch_m
        pushed = np.array(gains.selected) * force_n / gains.mass_kg
        self.speed_m_s += TIMESTEP_S * (pushed - self.speed_m_s / self.link.inertia_s)
        levers = self.kinematics.jacobian(self.arm_rad, Pose(tool.position_m, np.eye(3)))
        self.offset_rad = (
            self.offset_rad + TIMESTEP_S * np.linalg.inv(levers)[:, :3] @ self.speed_m_s
        )
        selected = np.append(gains.selected, [False] * 3)
        given = selected, np.full(6, gains.mass_kg), selected * gains.stiffness_n_m
        if self.reports:
            self.link.observe(Status(self.offset_rad, *given), self.now_s)

    @property
    def tool_m(self):
        return self.plant.truth().cell_from_tool.position_m

    def hover(self, height_m):
        self.until_mode(TwinMode.READY)
        self.run_for(0.5)
        self.do(Grip(0.002))
        self.do(
            MoveTool(Pose(np.array([0.55, -0.1, height_m]), self.state.cell_from_tool.rotation))
        )
        return self.executor.context

    def press_on_nothing(self):
        for _ in Press(force_n=5, max_travel_m=0.005).run(self.hover(0.05)):
            self.tick()
            if np.abs(self.offset_rad).max() > 0.0004:
                return


def test_it_presses_and_slides_through_the_controller_and_leaves_it_rigid(profile):
    rig = Sprung(profile)
    context, most_rad = rig.hover(0.004), 0.0
    rig.drive(MoveUntilContact(within_m=0.01).run(context))
    for _ in Press(force_n=5, for_s=1).run(context):
        rig.tick()
        most_rad = max(most_rad, np.abs(rig.offset_rad).max())
    assert most_rad > 1e-4
    assert np.mean(rig.plant._truth._contacts_n) == pytest.approx(5, abs=0.6)
    start_m = rig.tool_m
    rig.drive(Slide(force_n=8, by_m=(0, 0.002, 0), speed_m_s=0.001).run(context))
    # The servos give about 0.2 mm under the fingertips' friction.
    assert rig.tool_m - start_m == pytest.approx([0, 0.0018, 0], abs=0.0001)
    rig.do(MoveJoints(rig.home_rad))
    assert rig.gains == RIGID
    assert rig.plant.truth().peak_contact_n < 15


def test_the_tool_stops_soon_if_the_twin_dies_while_it_presses_on_nothing(profile):
    rig = Sprung(profile)
    rig.press_on_nothing()
    rig.obeys = rig.commands_arrive = False
    start_m = rig.tool_m
    rig.run_for(6)
    assert rig.gains != RIGID
    assert math.dist(rig.tool_m, start_m) < 0.003
    assert math.hypot(*rig.speed_m_s) < 1e-5


def test_a_stop_and_a_later_move_allow_for_the_offset_that_is_left(profile):
    rig = Sprung(profile)
    rig.press_on_nothing()
    start_m = rig.tool_m
    rig.twin.stop(Fault(FaultCode.STOPPED, "by the test"))
    rig.until_mode(TwinMode.HELD)
    rig.run_for(1)
    assert math.dist(rig.tool_m, start_m) < 0.0003
    assert rig.twin.resume(rig.now_s) is None
    rig.do(MoveJoints(rig.home_rad))
    rig.run_for(0.5)
    assert np.abs(rig.offset_rad).max() > 0.0004
    assert rig.arm_rad == pytest.approx(rig.home_rad, abs=2e-4)


@pytest.mark.parametrize(("cut", "cause"), [("reports", "is silent"), ("obeys", "gains")])
def test_a_controller_that_is_silent_or_deaf_ends_in_a_hold(profile, cut, cause):
    rig = Sprung(profile)
    context = rig.hover(0.05)
    setattr(rig, cut, False)
    with suppress(FaultError):
        rig.drive(Press(force_n=5).run(context))
    rig.until_mode(TwinMode.HELD)
    assert cause in rig.state.fault.message


@pytest.mark.parametrize(
    ("rpy_rad", "stiffness", "taken"),
    [
        ((0, 0, 0.7), [math.inf, math.inf, 0], 1),
        ((0, 0, 0.7), [0, 0, math.inf], 2),
        ((0.5, 0.2, 0), [0, 0, 0], 3),
        ((0.1, 0, 0), [math.inf, math.inf, 0], 0),
        ((0, 0, 0), [0, math.inf, 0], 0),
        ((0, 0, 0), [500, 500, 0], 0),
    ],
)
def test_it_is_given_only_what_it_can_express(profile, rpy_rad, stiffness, taken):
    task = Pose.from_rpy((0, 0, 0), rpy_rad)
    move = Comply(cell_from_tool=task, speed_m_s=1, cell_from_task=task, touching=(), max_force_n=9)
    move = replace(move, stiffness=np.array([*stiffness, math.inf, math.inf, 0]))
    assert RobotAdmittance(profile).axes_for(move).sum() == taken


def test_a_profile_with_no_wrist_cannot_name_one(tmp_path):
    with pytest.raises(InputError, match="admittance_controller needs"):
        load_profile(write_profile(tmp_path, "arm: {admittance_controller: a}\nwrist: null"))
