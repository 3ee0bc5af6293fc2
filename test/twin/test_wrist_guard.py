"""The overload guard is never off, and never forgives a load that may still be there."""

from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.schema.touch import WristSensor
from perception_bridge.touch.observer import ContactObserver
from sim_bridge.twin.strain_file import StrainFile
from sim_bridge.twin.twin import Twin
from sim_bridge.twin.wrist_watch import Strain, WristWatch
from twinloop_types.errors import InputError
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import FaultCode
from twinloop_types.motion import MoveJoints, TwinMode
from twinloop_types.outcomes import Outcome
from twinloop_types.signals import Wrench

from support import Rig, changed

PAN = np.eye(6)[0]
SPOILED = {
    "silent": lambda _: None,
    "NaN": lambda wrench: replace(wrench, force_n=np.full(3, np.nan)),
    "zeros": lambda wrench: Wrench(np.zeros(3), np.zeros(3), wrench.stamp_s),
    "frozen": lambda wrench: Wrench(np.ones(3), np.zeros(3), wrench.stamp_s),
}


class Wired(Rig):
    """An arm and its wrist, whose readings a test may alter."""

    def __init__(self, profile, alter=lambda wrench: wrench):
        self.profile = changed(profile, maybe_camera=None, maybe_touch=None)
        self.alter = alter
        super().__init__(self.profile)

    def deliver(self, readings):
        super().deliver(replace(readings, wrench=readings.wrench and self.alter(readings.wrench)))

    def press(self, force_n):
        self.plant.world.data.body("gripper").xfrc_applied[2] = force_n

    def restart(self):
        """Only what the twin's node keeps on disk is left."""
        StrainFile("cell").keep(self.twin.wrist.strain)
        self.twin, self.contact_observer = Twin(self.profile), ContactObserver(self.profile)
        self.twin.wrist.strain = StrainFile("cell").strain

    def nudge(self):
        """Why a small move was refused, with nothing sent; or None once it is made."""
        sent, goal_rad = len(self.sent), self.arm_rad + 0.02 * PAN
        self.ask(MoveJoints(goal_rad))
        self.run_until(lambda: self.state.mode is not TwinMode.MOVING, 2)
        refusal = self.state.refusal
        assert len(self.sent) == sent if refusal else self.arm_rad[0] > goal_rad[0] - 0.002
        return refusal and refusal.code


@pytest.mark.parametrize("spoil", SPOILED.values(), ids=SPOILED)
def test_a_wrist_that_fails_stops_the_arm_and_keeps_it_still(profile, spoil):
    rig = Wired(profile)
    rig.run_for(0.1)
    run = rig.executor.move(rig.home_rad - 1.5 * PAN, rig.now_s)
    rig.run_for(0.3)
    rig.alter = spoil
    assert rig.run_until(lambda: run.result, 2) < 1
    assert (run.result.outcome, run.result.fault.code) == (Outcome.FAILED, FaultCode.SENSOR_STALE)
    assert profile.wrist.topic in run.result.fault.message
    assert rig.nudge() is FaultCode.SENSOR_STALE
    rig.alter = lambda wrench: wrench
    rig.run_for(0.1)
    assert rig.nudge() is None


def test_a_wrist_that_was_never_heard_allows_no_motion(profile):
    rig = Wired(profile, SPOILED["silent"])
    rig.run_for(0.1)
    assert rig.nudge() is FaultCode.SENSOR_STALE


@pytest.mark.parametrize(("bias_n", "code"), [(20, "wrist_not_zeroed"), (60, "overload")])
def test_a_large_first_reading_is_a_load_until_a_person_zeroes_it(profile, bias_n, code):
    rig = Wired(profile, lambda wrench: replace(wrench, force_n=wrench.force_n + bias_n * PAN[:3]))
    rig.run_for(2.6)
    assert rig.executor.context.contact.wrist_load_n == pytest.approx(bias_n, abs=3)
    run = rig.executor.move(rig.home_rad + 0.1 * PAN, rig.now_s)
    rig.tick()
    assert (run.result.outcome, run.result.fault.code) == (Outcome.REJECTED, code)
    assert "twinloop zero" in run.result.fault.message

    assert rig.contact_observer.zero_wrist(rig.state, rig.now_s) is None
    rig.run_for(0.5)
    assert rig.twin.resume(rig.now_s) is None
    assert rig.nudge() is None
    rig.press(45)
    rig.until_mode(TwinMode.HELD, 1)
    assert rig.state.fault.code is FaultCode.OVERLOAD


def test_a_restart_does_not_forgive_an_overload_even_if_the_robot_zeroes_it_away(profile):
    rig = Wired(changed(profile, maybe_wrist={"zeroed_at_program_start": True}))
    rig.run_for(0.5)
    rig.press(45)
    rig.until_mode(TwinMode.HELD, 1)
    rig.restart()
    rig.run_for(0.5)
    assert rig.nudge() is FaultCode.OVERLOAD

    rig.plant.program_running = False
    rig.run_for(0.02)
    rig.plant.program_running = True
    rig.run_for(0.02)
    rig.restart()
    rig.run_for(1.5)
    assert rig.executor.context.contact.wrist_load_n < 10
    assert rig.twin.resume(rig.now_s) is None
    assert rig.nudge() is FaultCode.WRIST_NOT_ZEROED
    assert rig.contact_observer.zero_wrist(rig.state, rig.now_s) is None
    rig.run_for(0.1)
    assert rig.nudge() is None


def test_the_wrist_is_not_zeroed_while_the_arm_moves_or_it_is_silent(profile):
    rig = Wired(profile)
    rig.run_for(0.1)
    rig.ask(MoveJoints(rig.home_rad + 0.2 * PAN))
    rig.run_for(0.1)
    assert "at rest" in rig.contact_observer.zero_wrist(rig.state, rig.now_s)
    rig.alter = SPOILED["silent"]
    rig.run_for(1)
    assert "no usable reading" in rig.contact_observer.zero_wrist(rig.state, rig.now_s)


@pytest.mark.parametrize(
    ("story", "trusted"),
    [
        ([(45, True, 0), (0, True, 0)], True),
        ([(45, True, 0), (45, False, 0), (0, True, 0)], False),
        ([(45, True, 0), (np.nan, True, 0), (0, True, 0)], False),
        ([(45, True, 0), (45, False, 0), (0, False, 0.1), (0, True, 0.1)], True),
        ([(45, False, 0), (45, True, 0), (0, True, 0)], True),
        ([(45, False, 0), (0, True, 0), (15, True, 0), (0, True, 0)], False),
        ([(5, True, 0), (5, False, 0), (0, True, 0)], True),
    ],
    ids=[
        "let go",
        "program restarted",
        "driver restarted",
        "jogged clear",
        "let go after the restart",
        "touched afterwards",
        "small load",
    ],
)
def test_a_large_load_is_gone_only_if_it_was_seen_to_go_or_the_arm_was_moved(
    profile, story, trusted
):
    watch, now_s = WristWatch(profile), 0.0
    for load_n, running, pan_rad in story:
        for _ in range(20):
            now_s += 0.1
            watch.observe(ContactEstimate(now_s, Purchase.NONE, 0, 0, load_n), now_s)
            watch.update(pan_rad * PAN, now_s, running=running)
    assert (watch.hindrance(now_s) is None) == trusted


def test_the_record_of_a_load_is_kept_for_each_cell_and_a_damaged_one_is_refused(state_folder):
    strain = Strain(45.0, (0.1, 0.2))
    StrainFile("0/left").keep(strain)
    assert (StrainFile("0/left").strain, StrainFile("0/right").strain) == (strain, None)
    (path,) = (state_folder / "wrist").iterdir()
    StrainFile("0/left").keep(None)
    assert not path.exists()
    path.write_text("{")
    with pytest.raises(InputError, match="damaged"):
        StrainFile("0/left")


@pytest.mark.parametrize(
    ("declared", "reported_n"),
    [({}, (1, 2, 3)), ({"sign": -1}, (-1, -2, -3)), ({"rpy_rad": (0, 0, np.pi / 2)}, (2, -1, 3))],
)
def test_the_plant_reports_in_the_declared_sign_and_axes(profile, declared, reported_n):
    quiet = {"noise_n": 0, "drift_n_s": 0, "tool_mass_kg": 0, "posture_error_n_rad": 0}
    wrist = WristSensor(**profile.wrist.model_dump() | quiet | declared)
    rig = Wired(changed(profile, maybe_wrist=wrist))
    rig.run_for(0.5)
    world, before_n = rig.plant.world, rig.plant._wrist.read().force_n
    world.data.body("gripper").xfrc_applied[:3] = world.robot.cell_from_tool.rotation @ [1, 2, 3]
    rig.run_for(0.5)
    assert rig.plant._wrist.read().force_n - before_n == pytest.approx(reported_n, abs=0.05)
    assert rig.contact_observer._wrist.load_n == pytest.approx([1, 2, 3], abs=0.1)


def test_an_error_that_changes_with_posture_is_no_load(profile):
    rig = Wired(changed(profile, maybe_wrist={"posture_error_n_rad": 3.0, "tool_mass_kg": 0}))
    rig.run_for(0.5)
    before_n, loads_n = np.mean([rig.plant._wrist.read().force_n for _ in range(50)], axis=0), []
    rig.ask(MoveJoints(rig.home_rad + np.array([0, 0, 0, 0, 1.2, 1.5])))
    rig.tick()
    while rig.state.mode is TwinMode.MOVING:
        rig.tick()
        loads_n.append(rig.executor.context.contact.wrist_load_n)
    after_n = np.mean([rig.plant._wrist.read().force_n for _ in range(50)], axis=0)
    assert np.linalg.norm(after_n - before_n) > 3
    assert max(loads_n) < profile.wrist.contact_n
    rig.press(2)
    rig.run_for(0.4)
    assert rig.executor.context.contact.wrist_load_n == pytest.approx(2, abs=0.4)
