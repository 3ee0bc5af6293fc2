"""Reaching as a Gymnasium environment."""

import numpy as np
import pytest

from twinloop_learning.practice.arena import Arena
from twinloop_tasks.cable_reach.recipe import ReachPractice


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


def test_the_rope_is_held_by_friction_alone(profile):
    arena = Arena(profile, ReachPractice, 1002)
    start, random = arena.start, np.random.default_rng(0)
    arena._world.set_pad_friction(1e-4)
    arena._batches.clear()
    (after,) = arena.act(
        [start], [arena.true_observation(start)], [np.array([0, 0, 0.08, 0])], [random]
    )
    assert after.failure == "the rope has left the fingers"
