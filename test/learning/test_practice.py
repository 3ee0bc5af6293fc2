"""Practice: its environments, its scheduler and its audit."""

from dataclasses import replace

import numpy as np
import pytest

from sim_bridge.plant.actuators import servo_tape_rad
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import draw_cell
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_learning.practice.arena import Arena, Snapshot
from twinloop_learning.practice.play import Episode, Job, Played, Player, play
from twinloop_learning.practice.scheduler import Scheduler
from twinloop_tasks.thread_rope import teacher
from twinloop_types.errors import InputError


@pytest.fixture(scope="module")
def reaching():
    gymnasium = pytest.importorskip("gymnasium")
    return gymnasium.make("qualification.practice.environments:twinloop/CableReach-v0").unwrapped


def test_the_environment_keeps_gymnasiums_rules(reaching):
    from gymnasium.utils.env_checker import check_env

    check_env(reaching, skip_render_check=True)


def test_a_snapshot_repeats_its_episode_and_only_motion_earns_success(reaching):
    seen, info = reaching.reset(seed=1, options={"scene": 1000})
    assert 1e-4 < np.abs(seen - info["true_observation"]).max() < 0.01
    saved = reaching.snapshot()

    def episode(gain):
        (seen, info), rewards = reaching.restore(saved), []
        while not info["ending"]:
            seen, reward, _, truncated, info = reaching.step((-gain * seen[:3] / 0.08).clip(-1, 1))
            rewards.append(reward)
        return rewards, info, truncated

    (rewards, info, _), (idle, missed, truncated) = episode(1), episode(0)
    assert info["success"]
    assert np.linalg.norm(info["true_observation"][:3]) < 0.025
    assert (missed["success"], truncated, len(idle)) == (False, True, 8)
    assert sum(idle) < sum(rewards)
    assert episode(1)[0] == rewards


def test_the_teacher_inserts_alike_alone_in_company_and_at_a_finer_step(profile):
    job = Job("thread_rope", 1001, (Player(None, 1), Player(None, 2, 0.2)), teacher.insert, True)
    both = play(profile, job)
    alone = play(profile, replace(job, start=both.start, players=job.players[1:], audited=False))
    assert [each.success for each in both.episodes] == [True, True]
    assert (both.audit_agrees, alone.audit_agrees) == (True, None)
    assert np.array_equal(both.episodes[1].observations, alone.episodes[0].observations)


def test_a_tip_that_is_pushed_past_the_ring_is_no_success(profile):
    def beside(observed):
        return np.array([0.02, 0.035 - observed.in_aim(observed.rope_m[0])[1], 0.01, 0.0])

    (episode,) = play(profile, Job("thread_rope", 1001, (Player(None, 1),), beside)).episodes
    assert episode.ending in (
        "it finished with the goal unmet",
        "the robot touches the table or a fixture",
    )


def test_the_rope_is_held_by_friction_alone(profile):
    arena = Arena(profile, "cable_reach", 1002)
    start, random = arena.start, np.random.default_rng(0)
    arena._world.set_pad_friction(1e-4)
    arena._batches.clear()
    (after,) = arena.act(
        [start], [arena.true_observation(start)], [np.array([0, 0, 0.08, 0])], [random]
    )
    assert after.failure == "the rope has left the fingers"


def test_a_tape_moves_the_servos_as_the_plant_does(profile):
    scene = draw_cell(profile, 1000, eyelet_as_declared=True)
    plant, home_rad = Plant(profile, scene), profile.arm.per_joint("home_rad")
    setpoints_rad, driven_rad = home_rad + np.linspace(0, 0.01, 20)[:, None], []
    for step, setpoint_rad in enumerate(setpoints_rad, 1):
        plant.command_positions(setpoint_rad)
        plant.step(step * TIMESTEP_S)
        driven_rad.append(plant.world.data.ctrl[plant.world.robot.servos])
    assert servo_tape_rad(profile, scene, home_rad, setpoints_rad) == pytest.approx(
        np.array(driven_rad)
    )


def result(seed, *successes):
    start = Snapshot(seed, *[np.zeros(1)] * 3)
    episodes = [Episode("p", "success" if each else "it failed") for each in successes]
    return Played(start, episodes, None if all(successes) else replace(start, seed=-seed))


@pytest.mark.parametrize("targeted", [True, False])
def test_only_targeted_practice_returns_to_mixed_starts_and_to_stumbles(targeted):
    scheduler = Scheduler(range(100, 130), targeted)
    scheduler.note([result(1, True, True), result(2, True, False), result(3, False, False)])
    lessons = scheduler.plan(30, np.random.default_rng(0))
    revisited = {(each.kind, each.start.seed) for each in lessons if each.kind != "fresh"}
    assert revisited == (
        {("boundary", 2), ("recovery", -2), ("recovery", -3)} if targeted else set()
    )
    fresh = [each.start for each in lessons if each.kind == "fresh"]
    assert fresh == [*range(100, 130 - len(revisited))]
    assert 0 < sum(each.audited for each in lessons) < 15
    with pytest.raises(InputError, match="more --seeds"):
        scheduler.plan(4, np.random.default_rng(0))
