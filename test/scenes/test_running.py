"""Packs with scenes of their own, and the general steps, in the one-process cell."""

import time
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from qualification.batch import run_trial
from qualification.tasks.loading import task_of
from qualification.trial import TrialSpec
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.plant import Plant
from skill_executor.packs.library import load_entities, load_pack
from twinloop_io.entities import scene_digest, unseen
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultCode
from twinloop_types.geometry import Pose
from twinloop_types.motion import LoadScene, MoveTool, TwinMode

from support import Rig, changed, write_profile

OVER = "{entity: tool, frame: plate/over, within_m: 0.003}"
HOVER = {
    "procedure": "[{step: move_to, with: {frame: plate/over, position_m: [0, 0, 0]}}]",
    "verifier": f"{{check: at, with: {OVER}}}",
    "success": f"[{{check: at, with: {OVER}}}, {{check: force, with: {{max_n: 0.1}}}}]",
}


@pytest.fixture
def blind(profile):
    return changed(profile, maybe_camera=None)


def test_the_tool_goes_to_a_frame_of_a_fixture_as_it_was_told(pack, blind):
    trial = run_trial(blind, TrialSpec(pack(**HOVER), 1000))
    assert (trial["outcome"], trial["judged_success"], trial["task"]) == ("succeeded", True, "job")
    truth = trial["truth"]
    off_m = np.subtract(truth["tool_position_m"], truth["entities"]["plate"]["position_m"])
    assert 0.0002 < np.linalg.norm(off_m - [0, 0, 0.1]) < 0.0013
    assert set(truth["entities"]["brick"]) == {
        *("start_position_m", "start_quat_xyzw", "position_m", "quat_xyzw")
    }


def test_an_arm_that_does_not_move_fails_and_is_not_passed(pack, blind):
    trial = run_trial(blind, TrialSpec(pack(**HOVER), 1000, "no_motion"))
    assert (trial["outcome"], trial["judged_success"]) == ("failed", False)
    with pytest.raises(InputError, match="No fault 'snag' in job"):
        run_trial(blind, TrialSpec(pack(), 1000, "snag"))


def test_a_bare_arm_runs_what_needs_no_other_device(pack, tmp_path):
    absent = "".join(f"{key}: null\n" for key in ("gripper", "camera", "wrist", "touch"))
    bare = load_profile(write_profile(tmp_path, absent + "cell: {eyelet: null}"))
    joints = (bare.arm.per_joint("home_rad") + 0.05).round(3).tolist()
    steps = (
        f"[{{step: move_joints, with: {{joints_rad: {joints}}}}},"
        " {step: wait, with: {for_s: 1}}, {step: move_to, with: {position_m: [0.45, 0.1, 0.2]}}]"
    )
    trial = run_trial(bare, TrialSpec(pack(None, procedure=steps), 1000))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True), trial["message"]
    assert trial["sim_s"] > 2
    with pytest.raises(InputError, match="no `gripper`"):
        run_trial(bare, TrialSpec(pack(None, procedure="[{step: grip, with: {gap_m: 0}}]"), 1000))


def test_a_pack_with_no_judge_has_no_simulated_trial(pack, blind):
    with pytest.raises(InputError, match="have an operator judge it"):
        run_trial(blind, TrialSpec(pack(None, None), 1000))


def test_the_twin_keeps_clear_of_a_packs_fixture_until_another_scene_comes(pack, blind):
    plate = load_entities(folder := pack(), load_pack(folder))["plate"]
    rig, scene = Rig(blind), unseen([plate])
    rig.until_mode(TwinMode.READY)
    start, compile_world = rig.state.cell_from_tool, rig.twin.model.compile
    lower = MoveTool(start.shifted(np.array([0, 0, -0.05])))
    rig.tell({"plate": Pose(start.position_m - [0, 0, 0.02], np.eye(3))})  # Before its scene.

    def slowly(entities):
        time.sleep(0.3)
        return compile_world(entities)

    rig.twin.model.compile, rig.twin.compiler = slowly, ThreadPoolExecutor(1)
    rig.ask(LoadScene(scene, scene_digest(scene)))
    assert rig.run_until(lambda: rig.state.scene, 1000) > 0.04  # It ticked meanwhile.
    assert rig.state.cell_from_tool.position_m == pytest.approx(start.position_m, abs=1e-4)
    rig.until_mode(TwinMode.READY)
    rig.ask(lower)
    rig.until_mode(TwinMode.READY)
    assert (rig.state.refusal.code, "plate" in rig.state.refusal.message) == (
        FaultCode.WOULD_COLLIDE,
        True,
    )
    rig.twin.compiler = None
    rig.do(LoadScene((), ""))
    rig.do(lower)


def test_the_peak_contact_is_the_force_that_the_joints_bear(pack, blind):
    plant = Plant(blind, task_of(pack(None)).stage(blind, 1000, {}))
    world, home_rad = plant.world, blind.arm.per_joint("home_rad")
    pressed = Pose(np.array([0.5, -0.1, -0.0002]), world.robot.cell_from_tool.rotation)
    above_rad, pressed_rad = (
        Kinematics(blind).inverse(pressed.shifted(np.array([0, 0, up_m])), home_rad)
        for up_m in (0.001, 0)
    )
    world.robot.place(above_rad, blind.gripper.position(0))
    plant = _resting(plant, above_rad, blind)
    assert plant.truth().peak_contact_n == 0
    for step, share in enumerate(np.linspace(0, 2, 600).clip(max=1)):
        plant.command_positions(above_rad + share * (pressed_rad - above_rad))
        plant.step(step * 0.002)
    jacobian = np.zeros((6, world.model.nv))
    mujoco.mj_jacSite(world.model, world.data, jacobian[:3], jacobian[3:], world.robot.tool_site)
    dofs = world.robot.dofs
    wrench = np.linalg.solve(jacobian[:, dofs].T, world.data.qfrc_constraint[dofs])
    assert np.linalg.norm(wrench[:3]) > 5
    assert plant.truth().peak_contact_n == pytest.approx(np.linalg.norm(wrench[:3]), rel=0.1)


def _resting(plant, positions_rad, profile):
    """Its controller and its servos are there too."""
    plant._controller.jump(positions_rad)
    plant._servo_rad = plant._dragged_rad = positions_rad
    plant.command_gripper(profile.gripper.position(0))
    return plant


def test_a_goal_is_rejected_until_its_told_fixture_has_been_declared(pack, blind):
    rig = Rig(blind)
    result = rig.run_skill(folder := pack(**HOVER))
    assert (result.outcome, result.fault.code) == ("rejected", FaultCode.PRECONDITION_UNMET)
    assert "where plate is" in result.fault.message
    assert rig.arm_rad == pytest.approx(rig.home_rad, abs=1e-3)
    rig.tell({"plate": Pose(np.array([0.45, 0.0, 0.005]), np.eye(3))})
    assert rig.run_skill(folder).outcome == "succeeded"
