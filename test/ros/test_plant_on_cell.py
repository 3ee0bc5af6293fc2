"""Trials and campaigns on a running cell name the plant that ran."""

import json
from pathlib import Path

import pytest
from rclpy.action import ActionClient
from twinloop.action import RunTrial

from campaigns import brief_pack
from ros_support import twinloop
from support import COMMAND, write_profile


def test_a_cell_runs_the_plant_that_is_asked_for_or_else_its_own(background, probe, tmp_path):
    blind, pack = write_profile(tmp_path, "camera: null"), brief_pack(tmp_path / "brief")
    higher = write_profile(tmp_path, "cell: {table_height_m: 0.01}", "higher.yaml")
    background(*COMMAND, "up", "--profile", blind, "--plant", higher, "--clock", "lockstep")
    probe.twin()
    client = ActionClient(probe, RunTrial, "/twinloop/run_trial")
    probe.until(client.server_is_ready, "the qualification node")

    def trial(plant):
        goal = client.send_goal_async(RunTrial.Goal(skill=pack, seed=1000, plant=plant))
        return probe.result(
            probe.result(goal, "the goal").get_result_async(), "its end", 120
        ).result

    def table_m(summary):
        return summary["truth"]["entities"]["brick"]["start_position_m"][2] - 0.01

    assert "neither a plant's name nor a file" in trial("nowhere").error
    summary = json.loads(trial("workshop").summary_json)
    drawn_m = summary["truth"]["plant_errors"]["table_height"]
    assert (summary["plant"], table_m(summary)) == ("workshop", pytest.approx(drawn_m, abs=0.001))

    words = "qualify", "start", pack, "--seeds=1000:1001", "--name=own", "--cell"
    code, status, _ = twinloop(*words)
    assert (code, status.get("error")) == (1, None)
    summary = json.loads(Path(status["trials"][0]["recording"], "trial.json").read_text())
    assert (status["plant"], summary["plant"]) == ("higher", "higher")
    assert table_m(summary) == pytest.approx(0.01, abs=0.001)
