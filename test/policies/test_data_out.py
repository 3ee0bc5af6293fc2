import io
import json
import os
import subprocess
from itertools import pairwise

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from gymnasium.utils.env_checker import check_env
from PIL import Image

from skill_executor.policies.schema import Policy

from learned import GOAL_RAD, HOME_RAD, write_onnx_pack
from support import borrowing

ENVIRONMENT = "qualification.practice.environments:twinloop/Skill-v0"
LEROBOT = os.environ.get("LEROBOT_PYTHON")


@pytest.fixture
def exported(command, tmp_path):
    pack, bags = write_onnx_pack(tmp_path / "pack", arguments="for_s: 3"), tmp_path / "bags"
    command("trials", pack, "--seeds=1000:1001", "--plant=ideal", "--record", bags, "--every-image")
    words = "--out", tmp_path / "set", "--prompt=réach", "--size=64x48", "--rate=10"
    assert command("policy", "dataset", bags, *words)[0] == 0
    return tmp_path / "set"


def test_each_action_is_the_next_state_and_pauses_are_cut(command, exported, tmp_path):
    rows = pq.read_table(exported / "data/chunk-000/file-000.parquet").to_pydict()
    states, actions = np.array(rows["observation.state"]), np.array(rows["action"])
    assert actions[:-1, :6] == pytest.approx(states[1:, :6])
    assert (states[0, :6], actions[-1, :6]) == (
        pytest.approx(HOME_RAD, abs=0.01),
        pytest.approx(GOAL_RAD, abs=0.01),
    )
    assert 15 < len(states) < 25
    images = [
        np.array(Image.open(io.BytesIO(e["bytes"])), int) for e in rows["observation.images.main"]
    ]
    assert images[0].shape == (48, 64, 3)
    assert all(np.abs(a - b).max() > 20 for a, b in pairwise(images[3:7]))
    stats = json.loads((exported / "meta/stats.json").read_text())
    assert stats["action"]["mean"] == pytest.approx(actions.mean(axis=0))
    for_pack = yaml.safe_load((exported / "meta/for_pack.yaml").read_text())
    assert Policy(**for_pack["policies"]["learned"]).observation[-1].size_px == (64, 48)
    again = command("qualify", "start", tmp_path / "pack", "--name=one", "--seeds=1000:1001")
    assert "used for a data set" in again[1]["error"]


@pytest.mark.skipif(not LEROBOT, reason="set LEROBOT_PYTHON to an interpreter that has LeRobot")
def test_lerobots_own_loader_opens_it(exported):
    script = f"""from lerobot.datasets.lerobot_dataset import LeRobotDataset
item = LeRobotDataset("a/b", {str(exported)!r}, delta_timestamps={{"action": [0, 0.1]}})[2]
print(item["task"], *item["action"].shape, *item["observation.images.main"].shape)"""
    said = subprocess.check_output(
        [LEROBOT, "-I", "-c", script], env=os.environ | {"HF_HUB_OFFLINE": "1"}, text=True
    )
    assert said.split() == ["réach", "2", "7", "3", "48", "64"]


def test_a_campaigns_trials_and_sparse_images_are_refused_and_nothing_is_written(command, tmp_path):
    pack = write_onnx_pack(tmp_path / "pack", arguments="for_s: 1.2")
    (trial,) = command("qualify", "start", pack, "--name=one", "--trials=1")[1]["trials"]
    command("trials", pack, "--seeds=1000:1001", "--record", tmp_path / "bags")
    for bags, cause in (
        (trial["recording"], "qualification trial"),
        (tmp_path / "bags", "--every-image"),
    ):
        status, found = command(
            "policy", "dataset", bags, "--out", tmp_path / "out/set", "--prompt=go"
        )
        assert (status, cause in found["error"]) == (2, True), found
    assert not [*(tmp_path / "out").iterdir()]


def test_an_agent_is_rewarded_by_the_judge_and_a_wild_action_ends_its_episode(tmp_path, blind):
    env = gymnasium.make(
        ENVIRONMENT, skill=str(write_onnx_pack(tmp_path / "p", arguments="for_s: 4")), profile=blind
    )
    (seen, _), rewards, ended = env.reset(seed=0), [], False
    while not ended:
        way_rad = np.clip(GOAL_RAD - seen["joints"], -0.1, 0.1)
        seen, reward, ended, truncated, info = env.step(seen["joints"] + way_rad)
        rewards.append(reward)
        assert not truncated
    assert (rewards[-1], sum(rewards), info["success"]) == (1, 1, True)
    assert seen["joints"] == pytest.approx(GOAL_RAD, abs=0.03)
    seen, _ = env.reset(options={"scene": 7})
    _, reward, ended, _, info = env.step(seen["joints"] + 2)
    assert (reward, ended, info["fault"], info["scene"]) == (0, True, "bad_action", 7)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("skill", borrowing("insert_peg", "push_object"))
def test_a_scripted_skills_task_is_an_environment_with_images(skill):
    env = gymnasium.make(ENVIRONMENT, skill=skill, size_px=(64, 48), for_s=0.5).unwrapped
    seen, _ = env.reset(seed=1)
    assert seen in env.observation_space
    assert seen["observation.images.main"].std() > 10
    steps = [env.step(seen["observation.state"]) for _ in range(5)]
    assert [each[3] for each in steps[:4]] == [False] * 4
    assert steps[-1][2:4] == (False, True) or env.step(seen["observation.state"])[3]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasium_finds_no_fault(tmp_path, blind):
    pack = write_onnx_pack(tmp_path / "p", action="{name: joints, unit: rad, relative: observed}")
    check_env(gymnasium.make(ENVIRONMENT, skill=str(pack), profile=blind).unwrapped)


def test_the_last_observation_is_of_the_episodes_end(tmp_path, blind):
    pack = write_onnx_pack(tmp_path / "p", arguments="for_s: 0.5")
    env, truncated = gymnasium.make(ENVIRONMENT, skill=str(pack), profile=blind), False
    seen, _ = env.reset(seed=0)
    while not truncated:
        before = seen["joints"]
        seen, _, _, truncated, _ = env.step(before - 0.1 * np.eye(6)[0])
    assert seen["joints"][0] < before[0] - 0.005
