"""`twinloop train`, and the two learners."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

from hardware_profiles.loading import load_profile
from skill_executor.learned.observation import Observation
from skill_executor.packs.library import open_bundle
from skill_executor.policies.layers import weights_in
from twinloop_learning.network import Network
from twinloop_learning.practice.arena import Arena
from twinloop_learning.practice.play import Episode, Played
from twinloop_learning.practice.scheduler import Scheduler
from twinloop_learning.training import evaluation
from twinloop_learning.training.cloning import cloned, untrained
from twinloop_learning.training.run_folder import RunFolder
from twinloop_learning.training.trainer import Trainer, initial_learner
from twinloop_tasks.cable_reach.recipe import RECIPE as REACH
from twinloop_types.geometry import Pose

from campaigns import brief_pack, scripted

SMALL = ("--rounds", 2, "--starts", 1, "--worlds", 2, "--seeds", "1000:1010", "--workers", 1)
SMALL += ("--eval-seeds", "100130:100131")


def observation_of(row):
    origin = Pose(np.zeros(3), np.eye(3))
    return Observation(np.array([row[:3], row[:3] + 1]), origin.shifted(row[:3] - row[3:]), origin)


def test_the_search_finds_the_best_of_a_known_reward():
    learner, random = initial_learner(REACH, 0, None, ()), np.random.default_rng(0)
    best = np.hstack([-np.eye(3), np.zeros((3, 3))])
    for _ in range(40):
        (players,) = learner.players(1, 20, random)
        rewards = [-np.square(each.network.layers[0][0] - best).sum() for each in players]
        learner.learn(players, [Played(None, [Episode("", reward=each) for each in rewards])], 0)
    assert learner.network.layers[0][0] == pytest.approx(best, abs=0.1)


def test_cloning_learns_a_rule_and_fine_tuning_moves_only_part_of_the_way():
    random = np.random.default_rng(0)
    seen, unseen = random.normal(0, 0.05, (2, 300, 6))

    def wanted(rows, offset_m=0.0):
        return np.pad(offset_m - 0.05 * np.tanh(rows[:, :3] / 0.05), [(0, 0), (0, 1)])

    def answers(network):
        return np.array([network.act(observation_of(row)) for row in unseen])

    network = cloned(untrained(REACH.policy, (16,), random), seen, wanted(seen), 0)
    assert np.abs(answers(network) - wanted(unseen)).mean() < 0.001
    tuned = cloned(network, seen[:20], wanted(seen[:20], 0.01), 0, tuning=True)
    assert 0.003 < (answers(tuned) - answers(network))[:, :3].mean() < 0.0095


def test_an_interrupted_training_resumes_to_the_same_pack_and_evaluates_once(
    command, tmp_path, monkeypatch
):
    def train(name, *words):
        return command("train", "cable_reach", "--out", tmp_path / name, *SMALL, *words)

    monkeypatch.setattr(REACH.practice.INTERFACE, "MOST_ACTIONS", 2)  # For short episodes.
    keep, played = RunFolder.keep, []

    def keep_and_interrupt(self, done, trainer):
        keep(self, done, trainer)
        played.append(done.record["round"])
        if len(played) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(RunFolder, "keep", keep_and_interrupt)
    assert train("a.zip")[0] == 130
    assert not (tmp_path / "a.zip").exists()
    status, result = train("a.zip")
    assert (status, played) == (0, [1, 2])
    assert (result["train_seeds"], result["eval_seeds"]) == ([1000, 1001], [100130])
    assert (result["baseline"], result["baseline_success_rate"]) == ("untrained", 0)
    bundle = open_bundle(str(tmp_path / "a.zip"))
    network = Network.of("", REACH.policy, weights_in(bundle.files["policy.onnx"]))
    assert (bundle.pack_hash, network.version) == (result["pack_hash"], result["policy"])
    assert bundle.pack.tuned_on.seeds == ("0:100131",)
    record = json.loads((tmp_path / "a.training/round0002.json").read_text())
    assert len({each["policy"] for each in record["starts"][0]["episodes"]}) == 2

    def no_trial(pool, profile, specs):
        if specs:
            raise KeyboardInterrupt
        return []

    monkeypatch.setattr(evaluation, "run_trials_on", no_trial)
    assert train("a.zip")[1]["eval_trials"] == result["eval_trials"]
    assert "were used for evaluating cable_reach" in train("b.zip")[1]["error"]
    assert (train("b.zip", "--eval-seeds", "100131:100132")[0], played) == (130, [1, 2, 1, 2])
    unbroken = open_bundle(str(tmp_path / "b.training/trained.zip"))
    assert unbroken.files["policy.onnx"] == bundle.files["policy.onnx"]

    status, refusal = train("a.zip", "--practice", "uniform")
    assert (status, "a run with other practice" in refusal["error"]) == (2, True)
    (tmp_path / "a.training/checkpoint.safetensors").write_bytes(b"half")
    assert "checkpoint.safetensors: it is missing or damaged" in train("a.zip")[1]["error"]


def test_a_run_of_the_first_release_is_resumed_to_the_pack_that_it_wrote(command, tmp_path):
    """Never regenerate format_1/run.zip."""
    with zipfile.ZipFile(Path(__file__).parent / "format_1/run.zip") as stored:
        stored.extractall(tmp_path)
    out, folder = tmp_path / "reach.zip", tmp_path / "reach.training"
    words = "train", "cable_reach", "--out", out, "--profile", tmp_path / "profile.yaml", *SMALL
    written = open_bundle(str(out))
    out.unlink()
    status, result = command(*words)
    assert (status, result["policy"], result["episodes"]) == (0, "da80af529a87", 4)
    assert out.read_bytes() == written.archive

    # Its stored states of the physics are still starts from which practice goes on.
    profile = load_profile(str(tmp_path / "profile.yaml"))
    learner, scheduler = initial_learner(REACH, 0, None, ()), Scheduler(range(1010))
    assert RunFolder(folder).restore(Trainer(profile, REACH, learner, scheduler, 0)) == 2
    assert learner.network.version == "da80af529a87"
    start = scheduler.recovery[-1]
    arena = Arena(profile, REACH.practice, start.seed)
    observed = arena.true_observation(start)
    (after,) = arena.act([start], [observed], [np.zeros(4)], [np.random.default_rng(0)])
    assert after.failure == ""
    assert observed.rope_m == pytest.approx(start.late_rope_m, abs=0.01)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("pull_rope",), "Give one of: cable_reach"),
        (("cable_reach", "--eval-seeds", "20000:20030"), "were used for tuning"),
        (("cable_reach", "--seeds", "0:3"), "Give 32 or more"),
        (("cable_reach", "--rounds", 0), "nothing to learn from"),
    ],
)
def test_a_training_that_makes_no_sense_is_refused_at_once(command, tmp_path, words, cause):
    status, refusal = command("train", *words, "--out", tmp_path / "a.zip", "--workers", 1)
    assert status == 2
    assert cause in refusal["error"]


@pytest.mark.parametrize("option", ["--seeds", "--eval-seeds"])
def test_a_campaigns_seeds_are_neither_practised_nor_evaluated_on(
    command, profile, tmp_path, option
):
    scripted(profile, brief_pack(tmp_path / "pack"), "SS", seeds="500000:500002")
    status, refusal = command(
        "train", "cable_reach", "--out", tmp_path / "a.zip", option, "499990:500030"
    )
    assert (status, f"{option}: the campaign one ran 500000" in refusal["error"]) == (2, True)


def test_a_pack_that_is_in_the_way_is_not_replaced(command, tmp_path):
    (out := tmp_path / "a.zip").write_bytes(b"mine")
    status, refusal = command("train", "cable_reach", "--out", out, *SMALL)
    assert (status, "it exists" in refusal["error"], out.read_bytes()) == (2, True, b"mine")
