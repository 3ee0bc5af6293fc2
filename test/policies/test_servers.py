import json
import socket
import subprocess
import sys
from http import HTTPStatus
from itertools import count

import msgpack
import numpy as np
import pytest

from skill_executor.policies.wire import unpacked
from twinloop_learning.lerobot_policy import described, running
from twinloop_learning.serving import served
from twinloop_types.errors import InputError

from learned import GOAL_RAD, HOME_RAD, serving, towards, write_policy_pack


def test_the_contracts_policy_gets_its_observations_and_reaches_the_mark(command, tmp_path):
    observation = """{name: joints, unit: rad, key: observation/joint_position},
      {name: gripper_closed, unit: "1", key: observation/gripper_position},
      {name: image, camera: main, size_px: [224, 224], key: observation/exterior_image_1_left}"""
    action = '{name: joints, unit: rad}, {name: gripper_closed, unit: "1"}'
    pack = write_policy_pack(
        tmp_path, "protocol: openpi, prompt: go to the mark", observation, action
    )
    reach = towards(key="observation/joint_position")
    with serving(lambda seen: np.column_stack([reach(seen), np.full(12, 0.5)])) as server:
        status, found = command("trials", pack, server.flag, "--seeds=1000:1001")
    assert (status, found["judged_successes"]) == (0, 1)
    first, last = server.seen[0], server.seen[-1]
    image = first["observation/exterior_image_1_left"]
    assert (image.shape, image.dtype, first["prompt"]) == (
        (224, 224, 3),
        np.uint8,
        "go to the mark",
    )
    assert image[28:196].std() > 10
    assert first["observation/joint_position"] == pytest.approx(HOME_RAD, abs=0.01)
    assert last["observation/gripper_position"] == pytest.approx([0.5], abs=0.03)


def test_chunks_join_with_no_pause_at_the_policys_own_speed(run, tmp_path):
    pack = write_policy_pack(tmp_path, "protocol: openpi, latency_s: 0.1", arguments="for_s: 4")
    with serving(towards(HOME_RAD + np.eye(6)[0] * 3, 0.02, rows=15)) as server:
        trial = run(pack, server)
    speeds_rad_s = np.diff(trial["joints_rad"][:, 0]) / 0.02
    (policy_run,) = trial["policy_runs"]
    assert speeds_rad_s[75:200] == pytest.approx(0.02 * 15, rel=0.1)
    assert policy_run["chunks"] == len(server.seen) > 6
    assert policy_run["starved_s"] + policy_run["slowed_s"] + policy_run["held_s"] < 0.1


def test_one_row_at_a_time_is_asked_for_at_the_policys_rate(run, tmp_path):
    pack = write_policy_pack(tmp_path, "protocol: openpi, latency_s: 0.02", arguments="for_s: 3")
    with serving(towards(rows=1, step_rad=0.05)) as server:
        trial = run(pack, server)
    assert len(server.seen) == pytest.approx(45, abs=1)
    assert trial["joints_rad"][-1] == pytest.approx(GOAL_RAD, abs=2e-3)


def test_tool_poses_and_done_end_the_run_at_the_last_row(run, tmp_path):
    seen = "{name: tool_position, unit: mm, frame: cell}"
    action = (
        "{name: tool_position, unit: m, frame: cell, relative: previous}, {name: done, unit: 1}"
    )
    pack = write_policy_pack(tmp_path, observation=seen, action=action, arguments="for_s: 20")
    with serving(lambda _: [[0.005, 0, -0.002, row == 9] for row in range(12)]) as server:
        trial = run(pack, server)
    assert server.seen[0]["tool_position"] == pytest.approx(1e3 * trial["tools_m"][0], abs=0.5)
    assert trial["tools_m"][-1] - trial["tools_m"][0] == pytest.approx([0.05, 0, -0.02], abs=1e-3)
    assert trial["sim_s"] < 3


OBJECTS = {b"__ndarray__": True, b"data": bytes(8), b"dtype": "|O", b"shape": [1]}


@pytest.mark.parametrize(
    ("reply", "fault", "cause"),
    [
        (np.full((4, 6), np.nan), "bad_action", "NaN"),
        ("Traceback:\n  ...\nRuntimeError: out of memory\n", "policy_unavailable", "out of memory"),
        (None, "policy_unavailable", "timed out"),
        (bytes(17 << 20), "bad_action", "too large"),
        (b"\xc1", "bad_action", "msgpack"),
        (msgpack.packb({"action": [0.0]}), "bad_action", r"no 'actions', but ['action']"),
        (msgpack.packb({"actions": OBJECTS}), "bad_action", "msgpack"),
    ],
    ids=["nan", "error", "hang", "oversized", "garbage", "key", "objects"],
)
def test_a_server_that_breaks_in_mid_run_leaves_the_arm_at_rest(run, tmp_path, reply, fault, cause):
    pack = write_policy_pack(tmp_path, "protocol: openpi, timeout_s: 2", arguments="for_s: 5")
    asks, sound = count(), towards(HOME_RAD + np.eye(6)[0] * 3)
    with serving(lambda seen: sound(seen) if next(asks) < 2 else reply) as server:
        trial = run(pack, server)
    assert (trial["fault"], cause in trial["message"]) == (fault, True), trial["message"]
    assert 0.05 < trial["joints_rad"][-1, 0] < 0.7
    assert np.ptp(trial["joints_rad"][-10:], axis=0).max() < 2e-4


def test_a_redirect_takes_no_observation_elsewhere(run, tmp_path):
    def redirect(connection, _):
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = other.address
        return response

    with serving(towards()) as other, serving(towards(), process_request=redirect) as server:
        trial = run(write_policy_pack(tmp_path), server)
    assert (trial["fault"], other.seen) == ("policy_unavailable", [])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--policy-server vla=ws://"),
        (["vla=http://127.0.0.1:1"], "NAME=ADDRESS"),
        (["vla=ws://127.0.0.1:99999"], "NAME=ADDRESS"),
        (["vla=ws://me:secret@127.0.0.1:1"], "no password"),
        (["vla=ws://127.0.0.1:1", "vla=ws://127.0.0.1:2"], "two addresses"),
    ],
)
def test_an_address_that_is_missing_or_odd_is_refused(command, tmp_path, flags, cause):
    words = [f"--policy-server={each}" for each in flags]
    status, found = command("trials", write_policy_pack(tmp_path), *words)
    assert (status, cause in found["error"], "secret" in found["error"]) == (2, True, False), found


def test_our_own_server_is_understood_and_passes_an_error_on(run, tmp_path):
    def refuse(_):
        raise ValueError("it needs a wrist image")

    for act, message in ((towards(), None), (refuse, "it needs a wrist image")):
        with served(lambda act=act: act) as address:
            trial = run(write_policy_pack(tmp_path), type("Server", (), {"address": address}))
        assert trial["judged_success"] if message is None else message in trial["message"]
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        served(lambda: refuse, port=taken.getsockname()[1]).__enter__()


def test_numpy_scalars_in_a_reply_are_plain_numbers():
    scalar = {b"__npgeneric__": True, b"data": 1.5, b"dtype": "<f4"}
    assert unpacked(msgpack.packb({"ms": scalar})) == {"ms": 1.5}


@pytest.fixture
def checkpoint(tmp_path):
    config = {"type": "act", "input_features": {"observation.state": {"shape": [7]}}}
    steps = {
        "steps": [{"registry_name": "normalizer_processor", "state_file": "stats.safetensors"}]
    }
    files = {"config": config, "policy_preprocessor": steps, "policy_postprocessor": steps}
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    for name in ("model", "stats"):
        (tmp_path / f"{name}.safetensors").write_text(name)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.safetensors", None, "no pickle is read"),
        ("stats.safetensors", None, "normalization is missing"),
        ("policy_postprocessor.json", None, "normalization is missing"),
        ("policy_preprocessor.json", '{"steps": [{"class": "os.system"}]}', "imports code"),
        ("config.json", '{"type": "groot", "input_features": {}}', "serve one of act"),
        ("config.json", "[", "damaged"),
    ],
)
def test_a_checkpoint_that_is_not_whole_or_not_only_data_is_refused(
    checkpoint, name, content, cause
):
    assert described(checkpoint)["inputs"] == {"observation.state": [7]}
    (checkpoint / name).unlink() if content is None else (checkpoint / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        described(checkpoint)


def test_an_environment_without_lerobot_is_named(checkpoint):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkpoint / "env"], check=True)
    with pytest.raises(InputError, match="environment that has LeRobot"):
        running(checkpoint, str(checkpoint / "env/bin/python"), "cpu").__enter__()
