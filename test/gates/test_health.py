"""Warnings, divergence and full buffers never end as a success."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from qualification.judge import Judge
from qualification.tasks.loading import task_named
from sim_bridge.gates.gate import Rig
from sim_bridge.plant.plant import Plant
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.rehearsal import try_poses
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.health import trouble
from twinloop_types.faults import FaultError

from support import SEED

ALWAYS_MET = SimpleNamespace(met_at=lambda _: False, objection=lambda *_: None, max_tension_n=1e99)


@pytest.fixture(scope="module")
def scene(profile):
    return task_named("thread_rope").stage(profile, SEED, {})


def with_physics(profile, key, value):
    return Rig(profile).changed(f"physics.{key}", value).profile


def judged(plant, harm=lambda world: None):
    judge = Judge(plant.truth(), ALWAYS_MET)
    harm(plant.world)
    while not judge.decided:
        plant.step(plant.truth().scene_s)
        judge.watch(plant.truth())
    return judge.success


def warn(world):
    world.data.ctrl[-1] = np.nan
    world.step()
    world.data.ctrl[-1] = 0


def poison(world):
    world.data.qvel[world.data.qvel.size - 1] = np.nan


@pytest.mark.task("thread_rope")
def test_a_sound_trial_passes_this_judge(profile, scene):
    assert judged(Plant(profile, scene))


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize("harm", [warn, poison])
def test_a_warning_or_a_nan_fails_a_trial(profile, scene, harm, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert not judged(Plant(profile, scene), harm)
    assert not capfd.readouterr().out
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize("memory_mb", [0.1, 0.15])
def test_a_full_buffer_fails_a_trial(profile, scene, memory_mb):
    assert not judged(Plant(with_physics(profile, "memory_mb", memory_mb), scene))


def test_a_bad_last_step_is_seen_and_a_copy_forgets_nothing(profile):
    world = TwinModel(profile).world
    world.data.qvel[0] = np.inf
    assert not world.healthy
    world.data.qvel[0] = 0
    warn(world)
    assert trouble(world.copy(0.004).data) == "a command was not a number"


@pytest.mark.task("thread_rope")
def test_an_overflow_that_raises_lasts_until_a_reset(profile, scene):
    world = Plant(with_physics(profile, "memory_mb", 1), scene).world
    world.data.pstack = world.data.narena - 64  # As if the stack were all but full.
    world.step()
    world.step()
    assert trouble(world.copy(0.004).data) == "the solver's memory was full"
    mujoco.mj_resetData(world.model, world.data)
    assert world.healthy


def test_a_rehearsal_that_drops_contacts_clears_no_path(profile, monkeypatch):
    def full(model, data):
        data.warning[mujoco.mjtWarning.mjWARN_CONTACTFULL].number += 1

    model, poses_rad = TwinModel(profile), [profile.arm.per_joint("home_rad")] * 2
    list(try_poses(model, poses_rad))
    monkeypatch.setattr(mujoco, "mj_collision", full)
    with pytest.raises(FaultError, match="contact buffer was full"):
        list(try_poses(model, poses_rad))


@pytest.mark.parametrize("substeps", [1, 4])
def test_substeps_change_neither_the_clock_nor_the_fingers_speed(profile, substeps):
    finer, home_rad = with_physics(profile, "substeps", substeps), profile.arm.per_joint("home_rad")
    world = World(finer, rope=None, pad_friction=1, table_friction=1)
    world.robot.place(home_rad, 0.0)
    for _ in range(200):
        world.robot.drive(home_rad, profile.gripper.position(0.0))
        world.step()
    assert world.data.time == pytest.approx(200 * TIMESTEP_S)
    closed_m = profile.gripper.max_gap_m - profile.gripper.gap_m(world.robot.finger_position)
    assert closed_m == pytest.approx(0.4 * profile.gripper.speed_m_s, rel=0.15)
    assert world.copy(0.004).model.opt.timestep == 0.004 / substeps
