"""The twin against a plant that has the habits of the vendors' drivers."""

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from sim_bridge.plant.franka_hand import PlantHand
from sim_bridge.twin.franka_hand import HandGoals, HandOrder
from twinloop_types.faults import FaultCode
from twinloop_types.motion import Grip, MoveJoints, TwinMode

from support import Rig, changed

BARE = {"maybe_camera": None, "maybe_wrist": None, "maybe_touch": None}


def ready(name, **changes):
    rig = Rig(changed(load_profile(name), **BARE, **changes))
    rig.run_for(0.1)
    return rig


def deepest_dip_rad(rig):
    """How far the setpoint goes back in one of the controller's cycles, while the arm advances."""
    controller, setpoints_rad = rig.plant._controller, []
    advance = controller.advance
    controller.advance = lambda s: (setpoints_rad.append((at := advance(s))[0]), at)[1]
    rig.ask(MoveJoints(rig.home_rad + 0.5 * np.eye(7)[0]))
    rig.run_for(0.5)
    assert setpoints_rad[-1] > 0.1
    return -np.diff(setpoints_rad).min()


@pytest.mark.parametrize("name", ["fr3_hand", "gen3_2f85"])
def test_the_setpoint_of_a_fast_controller_never_dips(name):
    assert deepest_dip_rad(ready(name)) < 1e-4
    assert deepest_dip_rad(ready(name, control={"first_point_s": 0.002})) > 0.005


def test_a_joint_that_friction_stops_short_has_arrived():
    rig = ready("fr3_hand")
    goal_rad = rig.home_rad + 0.1 * np.eye(7)[6]
    rig.do(MoveJoints(goal_rad))
    assert goal_rad[6] - rig.arm_rad[6] == pytest.approx(0.2 / 50, abs=8e-4)


def test_a_joint_that_stops_further_short_than_declared_has_stalled():
    rig = ready("fr3_hand")
    rig.plant._deadband_rad = 1.5 * rig.plant._deadband_rad
    rig.ask(MoveJoints(rig.home_rad + 0.1 * np.eye(7)[6]))
    rig.until_mode(TwinMode.HELD)
    assert rig.state.fault.code is FaultCode.ARM_STALLED


@pytest.mark.parametrize(("name", "full"), [("ur5e_2f85", 235), ("gen3_2f85", 100)])
def test_a_robotiq_is_asked_for_its_least_effort_which_is_20_n(name, full):
    gripper = load_profile(name).gripper
    assert (gripper.driver, gripper.effort) == ("parallel_gripper_command", 0)
    assert changed(gripper, force_n=127.5).effort == pytest.approx(full / 2)


def test_kortex_calls_closed_fingers_0_81():
    gripper = load_profile("gen3_2f85").gripper
    assert gripper.to_driver(gripper.position(0)) == pytest.approx(0.81)
    # A rope of 6 mm is 94% of the way along the stroke, whatever the driver calls its end.
    assert gripper.gap_m(gripper.from_driver(0.81 * 0.9435)) == pytest.approx(0.006, abs=1e-4)


def test_fingers_are_stopped_when_their_driver_fails_in_mid_move():
    rig = ready("ur5e_2f85")
    rig.ask(Grip(0.0))
    rig.run_for(0.2)
    rig.twin.feedback.gripper_trouble = "it did not answer"
    rig.run_for(0.9)
    assert rig.state.refusal.code is FaultCode.GRIPPER_STUCK
    assert rig.state.gap_m > 0.05


def test_fingers_whose_driver_is_late_have_not_arrived():
    rig = ready("ur5e_2f85")
    rig.commands_arrive, rig.twin.feedback.gripper_busy = False, True
    rig.ask(Grip(0.03))
    rig.run_for(0.8)
    assert rig.state.mode is TwinMode.MOVING
    rig.twin._fingers._due_s -= 3.5
    rig.until_mode(TwinMode.READY, 1)
    assert rig.state.refusal.code is FaultCode.GRIPPER_STUCK


class Hand:
    """The driver's goals, to a Franka Hand whose fingers meet something at `object_m`."""

    def __init__(self, object_m=0.0):
        self.rig, profile = ready("fr3_hand"), load_profile("fr3_hand")
        self.plant = PlantHand(profile.gripper, lambda: self.rig.plant)
        self.goals, self.orders = HandGoals(profile.gripper, 0.02), []
        finger = self.rig.plant.world.model.joint(profile.gripper.joint)
        finger.limited[0], finger.range[:] = 1, (object_m / 2, 1.0)
        finger.solref[0], finger.solimp[:2] = 0.004, 0.999

    def tick(self):
        self.rig.tick()
        self.plant.watch()
        order = self.goals.next(self.rig.state.gap_m, running=self.plant.running)
        self.orders += [order] if order else []
        if order is HandOrder.MOVE:
            self.plant.move(self.goals.gap_m)
        elif order is HandOrder.GRASP:
            self.plant.grasp(self.goals.gap_m, 30.0, 0.085, 0.085)
        elif order:
            self.plant.stop()

    def go(self, gap_m):
        self.goals.aim(gap_m)
        while self.goals.busy:
            assert self.rig.now_s < 10
            self.tick()
        self.rig.run_for(0.1)
        return self.rig.state.gap_m

    @property
    def squeeze_n(self):
        world = self.rig.plant.world
        return -world.data.actuator("fr3_finger_joint1").force[0] / 2


def test_a_franka_hand_is_preshaped_by_move_since_grasp_closes_fully():
    hand = Hand()
    assert hand.go(0.035) == pytest.approx(0.035, abs=5e-4)
    assert hand.orders == [HandOrder.MOVE]
    hand.plant.grasp(0.03, 30.0, 0.005, 0.005)
    for _ in range(30):
        hand.tick()
    assert hand.rig.state.gap_m < 0.001


def test_a_franka_hand_that_closes_in_steps_grasps_what_it_meets_and_keeps_it():
    hand = Hand(object_m=0.07)
    for gap_m in (0.072, 0.064, 0.058, 0.0):
        hand.go(gap_m)
    assert hand.orders == [HandOrder.MOVE, HandOrder.MOVE, HandOrder.GRASP]
    assert hand.squeeze_n == pytest.approx(30, rel=0.05)
    assert hand.go(0.08) == pytest.approx(0.08, abs=5e-4)


@pytest.mark.parametrize(
    ("running", "stopped", "expected"),
    [(True, False, [HandOrder.CANCEL]), (False, True, [])],
    ids=["a move that hangs is cancelled, after 1.5 s", "one that was stopped is left"],
)
def test_a_franka_hand_that_is_short_of_its_gap(running, stopped, expected):
    goals = HandGoals(load_profile("fr3_hand").gripper, 0.02)
    goals.aim(0.03)
    assert goals.next(0.05, running=False) is HandOrder.MOVE
    orders = [goals.next(0.05, running=running, stopped=stopped) for _ in range(80)]
    assert not any(orders[:70])
    assert list(filter(None, orders))[:1] == expected


def test_the_plant_grips_as_hard_as_its_driver_is_asked():
    hand = Hand(object_m=0.07)
    hand.plant.grasp(0.07, 60.0, 0.085, 0.085)
    for _ in range(20):
        hand.tick()
    assert hand.squeeze_n == pytest.approx(60, rel=0.05)
