import numpy as np
import pytest

from sim_bridge.plant.camera import PlantCamera
from skill_executor.executor import Executor
from skill_executor.runs import SkillRun
from twinloop_tasks.common.equipment import EYELET
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import Halt, TwinMode
from twinloop_types.outcomes import Outcome, Purpose

from support import Rig, write_pack

pytestmark = pytest.mark.task("thread_rope")

RETRY = "recoveries: [{faults: [not_verified], attempts: %d, do: [{step: release}]}]\n"


@pytest.fixture
def rig(profile):
    return Rig(profile, task="thread_rope")


def start(rig):
    return rig.executor.start("thread_rope", {}, rig.now_s)


def test_a_procedure_that_ends_is_no_success_until_verified(rig, tmp_path):
    result = rig.run_skill(write_pack(tmp_path, "[{step: look}]"))
    assert (result.outcome, result.fault.code) == (Outcome.FAILED, FaultCode.NOT_VERIFIED)


@pytest.mark.parametrize(("attempts", "budget"), [(2, 5), (5, 2)])
def test_retries_end_with_the_smaller_budget(rig, tmp_path, attempts, budget):
    pack = write_pack(tmp_path, "[{step: release}]", RETRY % attempts + f"retry_budget: {budget}")
    result = rig.run_skill(pack)
    assert [recovery.step for recovery in result.recoveries] == ["verify"] * 2
    assert "no retry is left" in result.fault.message


def test_a_cancel_at_once_or_at_speed_stops_the_arm_and_the_next_goal_runs(rig):
    for after_s, least_rad_s in ((0.0, 0.0), (2.4, 0.2)):
        run = start(rig)
        rig.run_for(after_s)
        assert np.abs(rig.plant.world.robot.velocities_rad_s).max() >= least_rad_s
        assert start(rig).fault.code is FaultCode.BUSY
        run.cancel()
        run.cancel()
        rig.run_until(lambda run=run: run.result, 1.5)
        assert (run.result.outcome, run.result.fault) == (Outcome.CANCELLED, None)
        assert np.abs(rig.plant.world.robot.velocities_rad_s).max() < 0.02
    again = start(rig)
    rig.run_until(lambda: again.progress.step == "align_tip", 15)


def test_a_slip_is_felt_and_its_recovery_can_be_cancelled(profile):
    rig = Rig(profile, task="thread_rope", fault="slip")
    run = start(rig)
    friction = rig.plant.world.model.geom_friction[rig.plant.world.robot.pads[0]]
    rig.run_until(lambda: friction[0] < 0.01, 15)
    assert rig.plant.truth().rope_points_m[3, 2] > 0.01
    rig.run_until(lambda: run.progress.attempt == 2, 0.5)
    assert run.progress.recovering_from.code is FaultCode.GRASP_SLIPPED
    rig.run_for(0.6)
    assert rig.plant.truth().rope_points_m[:, 2].max() < 0.005  # It really fell.
    assert friction[0] >= 0.5
    run.cancel()
    rig.run_until(lambda: run.result, 1.5)
    assert (run.result.outcome, len(run.result.recoveries)) == (Outcome.CANCELLED, 1)


def test_a_rope_that_resists_is_let_go_within_the_valid_tension(rig, profile):
    run, world = start(rig), rig.plant.world
    rig.run_until(lambda: run.progress.step == "align_tip", 15)
    rig.run_for(0.6)
    for load_n in np.arange(0.1, 3, 0.05):
        world.data.xfrc_applied[world.rope.bodies.start + 6, 2] = -load_n
        rig.tick()
        if run.progress.attempt == 2:
            break
    assert run.progress.recovering_from.code is FaultCode.SNAGGED
    assert rig.plant.truth().peak_tension_n < profile.cell.rope.max_tension_n


def test_no_pack_recovers_from_a_supervisors_fault_and_goals_wait_for_resume(rig):
    run = start(rig)
    rig.run_for(1.8)
    rig.twin.stop(Fault(FaultCode.STOPPED, "test"))
    rig.run_until(lambda: run.result, 1.5)
    assert (run.result.fault.code, run.result.recoveries) == (FaultCode.STOPPED, ())
    assert rig.state.mode is TwinMode.HELD
    refused = rig.run_skill("thread_rope", timeout_s=0.1)
    assert refused.outcome is Outcome.REJECTED
    assert "resume" in refused.fault.message


@pytest.mark.parametrize(("sensor", "topic"), [("frames", "image_raw"), ("touch", "taxels")])
def test_a_sensor_that_falls_silent_fails_the_goal_by_name(rig, sensor, topic, tmp_path):
    rig.run_for(0.3)
    rig.muted = {sensor}
    retry = "recoveries: [{faults: [sensor_stale], attempts: 1, do: [%s]}]\nretry_budget: 1"
    wait = "{step: wait_for_sensors, with: {for_s: 0.5}}"
    pack = write_pack(tmp_path, "[{step: grasp, with: {from_tip_m: 0.07}}]", retry % wait)
    result = rig.run_skill(pack, timeout_s=4)
    assert topic in result.recoveries[0].fault.message
    assert (result.outcome, result.fault.code) == (Outcome.FAILED, FaultCode.SENSOR_STALE)
    assert topic in result.fault.message


def test_a_misdeclared_fixture_fails_before_the_arm_leaves_home(rig):
    wrong = rig.executor.context.cell_from_eyelet.shifted(np.array([0.1, 0, 0]))
    rig.tell({EYELET: wrong})
    assert rig.run_skill("thread_rope").fault.code is FaultCode.FIXTURE_NOT_SEEN
    assert rig.arm_rad == pytest.approx(rig.home_rad, abs=1e-3)


def test_a_goal_without_a_twin_is_rejected_in_bounded_time(profile):
    executor = Executor(profile, external=False)
    run = executor.start("thread_rope", {}, 0.0)
    assert not any(executor.tick(now_s) for now_s in range(12))
    assert (run.result.outcome, run.result.fault.code) == (Outcome.REJECTED, FaultCode.NOT_READY)


def test_an_external_cell_runs_skills_only_once_confirmed(profile):
    refused = Executor(profile, external=True).start("thread_rope", {}, 0.0)
    assert refused.fault.code is FaultCode.CELL_UNCONFIRMED
    cell = profile.cell.model_copy(update={"confirmed": True})
    confirmed = Executor(profile.model_copy(update={"cell": cell}), external=True)
    assert isinstance(confirmed.start("thread_rope", {}, 0.0, Purpose.COMMISSIONING), SkillRun)


def test_fingers_that_will_not_open_end_the_goal_before_the_arm_rises(rig, tmp_path):
    run = rig.executor.start(
        write_pack(tmp_path, "[{step: grasp, with: {from_tip_m: 0.07}}, {step: release}]"), {}, 0.0
    )
    rig.run_until(lambda: run.progress.step == "release", 10)
    rig.plant.command_gripper = lambda _: None
    rig.run_until(lambda: run.result, 2)
    assert run.result.fault.code is FaultCode.GRIPPER_STUCK
    assert rig.executor.context.contact.purchase == "held"
    assert rig.state.cell_from_tool.position_m[2] < 0.002


def test_a_halt_is_sent_even_to_a_twin_that_has_fallen_silent(rig):
    run = start(rig)
    rig.run_for(1.8)
    assert [type(request.command) for request in rig.executor.tick(rig.now_s + 1)] == [Halt]
    assert (run.result.outcome, run.result.fault.code) == (Outcome.FAILED, FaultCode.NOT_READY)


def test_a_fixture_that_goes_missing_is_noticed(rig):
    rig.run_for(0.5)
    assert rig.executor.context.latest_rope.registered
    world = rig.plant.world
    world.model.body(world.bodies[EYELET].id).pos[0] += 0.08
    world.step()
    rig.plant.cameras["main"] = PlantCamera(rig.plant._profile.camera, rig.plant._scene, world)
    rig.run_until(lambda: not rig.executor.context.latest_rope.registered, 3)
