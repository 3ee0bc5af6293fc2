"""The learned insertion: its bounds, its teacher and its student."""

from dataclasses import replace

import numpy as np
import pytest

from skill_executor.learned.observation import Observation
from twinloop_learning.practice.play import Job, Player, play
from twinloop_learning.practice.scheduler import Scheduler
from twinloop_tasks.thread_rope import teacher
from twinloop_tasks.thread_rope.policy import Inserting
from twinloop_tasks.thread_rope.recipe import RECIPE, InsertionPractice
from twinloop_types.geometry import Pose, yaw_rotation
from twinloop_workers.pool import InProcess


def test_no_action_passes_the_bounds_or_the_fence(profile):
    aim, random = Pose(np.array([0.5, 0.2, 0.04]), yaw_rotation(1.0)), np.random.default_rng(0)
    tool = Pose(aim.apply(np.array([-0.03, 0, 0])), np.eye(3))
    observed = Observation(np.zeros((2, 3)), tool, aim)
    for action in random.normal(0, 10, (50, 4)):
        goal = Inserting(profile).goal(observed, action)
        assert np.linalg.norm(goal.position_m - tool.position_m) <= 0.025 + 1e-9
        assert observed.in_aim(goal.position_m)[0] <= -0.02 + 1e-9


def test_the_teacher_inserts_alike_alone_in_company_and_at_a_finer_step(profile):
    job = Job(
        InsertionPractice, 1001, (Player(None, 1), Player(None, 2, 0.2)), teacher.insert, True
    )
    both = play(profile, job)
    alone = play(profile, replace(job, start=both.start, players=job.players[1:], audited=False))
    assert [each.success for each in both.episodes] == [True, True]
    assert (both.audit_agrees, alone.audit_agrees) == (True, None)
    assert np.array_equal(both.episodes[1].observations, alone.episodes[0].observations)


def test_a_tip_that_is_pushed_past_the_ring_is_no_success(profile):
    def beside(observed):
        return np.array([0.02, 0.035 - observed.in_aim(observed.rope_m[0])[1], 0.01, 0.0])

    (episode,) = play(profile, Job(InsertionPractice, 1001, (Player(None, 1),), beside)).episodes
    assert episode.ending in (
        "it finished with the goal unmet",
        "the robot touches the table or a fixture",
    )


def test_a_student_imitates_the_teacher_and_fine_tuning_lets_it_act_first(profile):
    pytest.importorskip("torch")
    from twinloop_learning.training.trainer import Trainer, initial_learner

    recipe = replace(RECIPE, starts=2, worlds=2)
    learner = initial_learner(recipe, 0, None, ())
    trainer = Trainer(profile, recipe, learner, Scheduler(range(1001, 1003)), 0)
    starts = trainer.practise(1, InProcess()).record["starts"]
    assert {each["policy"] for start in starts for each in start["episodes"]} == {"teacher"}
    (players,) = initial_learner(recipe, 0, learner.network, ()).players(
        1, 1, np.random.default_rng(0)
    )
    (episode,) = play(profile, Job(InsertionPractice, 1001, tuple(players))).episodes
    assert (episode.policy, episode.success) == (learner.network.version, True)


def test_only_a_trained_pack_is_fine_tuned(command, tmp_path):
    pytest.importorskip("torch")
    status, said = command(
        "train", "thread_rope", "--from", "thread_rope", "--out", tmp_path / "a.zip"
    )
    assert (status, "give a pack that `train thread_rope` wrote" in said["error"]) == (2, True)
