"""Campaigns of real trials, in the one-process host."""

import json
import resource
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from qualification.campaigns import campaign as campaigns
from qualification.ledger.chain import Ledger
from qualification.tasks.task import Task
from skill_executor.steps import STEPS
from twinloop_tasks.common.equipment import EYELET, ITEM
from twinloop_types.geometry import Pose

from campaigns import brief_pack, brief_rope_pack
from support import COMMAND, write_profile


def start(pack, seeds, *more):
    return [
        "qualify",
        "start",
        pack,
        "--seeds",
        seeds,
        "--name",
        "one",
        "--plant=ideal",
        *map(str, more),
    ]


def outcomes(document):
    return [(trial["seed"], trial["outcome"]) for trial in document["trials"]]


@pytest.mark.task("thread_rope")
def test_a_trial_is_a_bag_that_another_reader_opens_and_that_replays_exactly(
    command, profile, tmp_path, monkeypatch
):
    code, found = command(*start(brief_rope_pack(tmp_path / "brief", 1.2), "1001:1002"))
    assert (code, found["verdict"], found["evidence"]) == (1, "inconclusive", "simulation")
    (trial,) = found["trials"]
    assert (trial["seed"], trial["fault"], trial["completion_s"] >= 1.2) == (
        1001,
        "timed_out",
        True,
    )
    folder, heard = Path(trial["recording"]), {}
    with (folder / "000001.mcap").open("rb") as bag:
        reader = make_reader(bag, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for _, channel, _, message in reader.iter_decoded_messages():
            heard.setdefault(channel.topic.removeprefix("/twinloop/trial/"), []).append(message)
    listed = yaml.safe_load((folder / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert listed["storage_identifier"] == "mcap"
    assert listed["message_count"] == sum(map(len, heard.values()))
    assert heard["joints"][-1].name == list(profile.arm.names)
    assert heard["joints"][-1].position == pytest.approx(
        profile.arm.per_joint("home_rad"), abs=0.01
    )
    loads_n = [each.data for each in heard["wrist_load_n"]]
    assert trial["peak_force_n"] == pytest.approx(np.nanmax(loads_n), abs=1e-3)
    assert json.loads(heard["events"][-1].data)["fault"] == "timed_out"
    truth_m = json.loads((folder / "trial.json").read_text())["truth"]["rope_points_m"]
    rope_m = np.frombuffer(heard["plant/rope"][-1].data, "<f4").reshape(-1, 3)
    assert rope_m == pytest.approx(np.array(truth_m), abs=1e-3)
    image = cv2.imdecode(np.frombuffer(heard["image/compressed"][0].data, np.uint8), 1)
    assert image.shape == (480, 640, 3)

    code, again = command("qualify", "replay", "one", 1)
    assert (code, again["identical"]) == (0, True)
    monkeypatch.setattr(Task, "stage", staging(lambda scene: replace(scene, table_friction=0.99)))
    code, again = command("qualify", "replay", "one", 1)
    assert (code, again["identical"], again["same_outcome"]) == (1, False, True)
    assert command("ledger", "verify")[0] == 0


def staging(change, stage=Task.stage):
    return lambda *arguments: change(stage(*arguments))


@pytest.mark.task("thread_rope")
def test_a_start_that_already_meets_the_goal_is_refused_and_is_no_success(
    command, tmp_path, monkeypatch
):
    def threaded(scene):
        if scene.seed > 1000:
            return scene
        along_m = np.linspace(0.5, -0.5, len(scene.rope_points_m)) * scene.rope.length_m
        return replace(scene, rope_points_m=scene.pose(EYELET).apply(np.outer(along_m, [1, 0, 0])))

    monkeypatch.setattr(Task, "stage", staging(threaded))
    found = command(*start(brief_rope_pack(tmp_path / "brief"), "1000:1002", "--trials", 1))[1]
    assert outcomes(found) == [(1000, "refused"), (1001, "failed")]
    assert "met before" in found["trials"][0]["message"]
    assert (found["successes"], found["counted"], found["rates"]["refused_start"]["count"]) == (
        0,
        1,
        1,
    )


@pytest.mark.task("place_object")
def test_an_object_that_starts_on_its_target_is_refused_too(command, monkeypatch):
    def placed(scene):
        at_m = [*map(float, scene.goal.values()), scene.pose(ITEM).position_m[2]]
        return scene.with_entity(scene.entities[ITEM].at(Pose(np.array(at_m), np.eye(3))))

    monkeypatch.setattr(Task, "stage", staging(placed))
    found = command("qualify", "start", "place_object", "--trials", 1, "--name", "one")[1]
    assert {outcome for _, outcome in outcomes(found)} == {"refused"}
    assert (found["verdict"], found["state"]) == ("inconclusive", "finished")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_trial_stays_on_record_and_the_rest_resume_from_the_frozen_copies(
    command, tmp_path, monkeypatch, number
):
    pack, site = brief_pack(tmp_path / "brief", 1.5), write_profile(tmp_path, "")
    with subprocess.Popen([*COMMAND, *start(pack, "1000:1002", "--profile", site)]) as running:
        deadline_s = time.monotonic() + 240
        while not (Ledger().folder / "campaigns/one/000001").exists():
            assert running.poll() is None
            assert time.monotonic() < deadline_s, "waited for the first trial"
            time.sleep(0.02)
        running.send_signal(number)
    assert running.returncode == (130 if number == signal.SIGINT else -number)
    assert outcomes(command("qualify", "status", "one")[1]) == [(1000, "aborted")]
    shutil.rmtree(pack)
    write_profile(tmp_path, "gripper: {revisions: {firmware: new}}")
    with monkeypatch.context() as upgraded:
        upgraded.setattr(STEPS["wait"], "VERSION", 99)
        assert "steps wait have changed" in command("qualify", "resume", "one")[1]["error"]
    found = command("qualify", "resume", "one")[1]
    assert outcomes(found) == [(1000, "aborted"), (1001, "failed")]
    assert len(found["lapsed"]) == 2
    assert outcomes(command("qualify", "resume", "one")[1]) == outcomes(found)
    assert command("ledger", "verify")[0] == 0


@pytest.mark.parametrize("full", ["ledger", "recording"])
def test_a_disk_that_fills_stops_the_campaign_and_loses_nothing(campaign, command, pack, full):
    brief_pack(Path(pack), timeout_s=1.2)
    before = campaign("SF", trials=4, seeds="1000:1004")["trials"]
    most_bytes = 1 if full == "ledger" else Ledger().path.stat().st_size + 8192

    def limit():
        """Past this size no file grows."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    words = [*COMMAND, "qualify", "resume", "one"]
    done = subprocess.run(words, capture_output=True, text=True, preexec_fn=limit, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert command("ledger", "verify")[0] == 0
    found = command("qualify", "resume", "one")[1]
    assert found["trials"][:2] == before
    assert outcomes(found)[2:] == [(1002, "failed"), (1003, "failed")]
    assert found["trials"][2]["recording_complete"] == (full == "ledger")


def test_no_trial_starts_on_a_disk_that_is_nearly_full(campaign, command, monkeypatch):
    campaign("S", trials=2)
    monkeypatch.setattr(campaigns, "LEAST_FREE_BYTES", 2**60)
    assert "the disk is full" in command("qualify", "resume", "one")[1]["error"]
    assert len(command("qualify", "status", "one")[1]["trials"]) == 1
