"""A pack's own scene on a running cell: judged by the plant, and by an operator."""

import json

import pytest
from rclpy.action import ActionClient
from twinloop.action import RunTrial
from twinloop.msg import OperatorPrompt
from twinloop.srv import AnswerPrompt

from twinloop_io.ros import qos

from support import COMMAND, twinloop

SHARED_PROFILE = (
    "camera: null\ncontrol: {commissioning_speed: 1}\ncell: {eyelet: null, items: null}"
)
OVER = "{check: at, with: {entity: tool, frame: plate/over, within_m: 0.005}}"
HOVER = f"""scene:
  plate:
    box_m: [0.1, 0.1, 0.01]
    fixed: true
    start: {{x_m: [0.4, 0.5], y_m: [-0.1, 0.0]}}
    told_within: {{position_m: 0.001, angle_rad: 0.01}}
    frames: {{over: {{position_m: [0, 0, 0.2]}}}}
success: [{OVER}]
procedure: [{{step: move_to, with: {{frame: plate/over, position_m: [0, 0, 0]}}}}]
verifier: {OVER}
"""
SQUEEZE = (
    "procedure: [{step: grip, with: {gap_m: 0.05}}]\nverifier: {check: gap, with: {gap_m: 0.05}}"
)


@pytest.fixture
def pack(shared_cell, probe, monkeypatch, tmp_path):
    monkeypatch.setenv("TWINLOOP_HOME", shared_cell.profile_path.removesuffix("/site.yaml"))
    probe.until(lambda: probe.count_publishers("/twinloop/operator/prompt"), "the cell to start")

    def pack(body):
        head = "format: 3\nname: job\ngoal: Do the job.\ntimeout_s: 30\n"
        (folder := tmp_path / "job").mkdir()
        (folder / "pack.yaml").write_text(head + body)
        return str(folder)

    return pack


def test_the_plant_stages_and_judges_a_packs_scene(probe, pack):
    states, client = probe.twin(), ActionClient(probe, RunTrial, "/twinloop/run_trial")
    probe.until(client.server_is_ready, "the action")
    goal = probe.result(client.send_goal_async(RunTrial.Goal(skill=pack(HOVER), seed=1000)), "it")
    result = probe.result(goal.get_result_async(), "the trial", 180).result
    assert (result.error, result.outcome, result.judged_success) == ("", "succeeded", True)
    x_m, y_m, _ = json.loads(result.summary_json)["truth"]["entities"]["plate"]["position_m"]
    tool = states[-1].tool.position
    assert (tool.x, tool.y, tool.z) == pytest.approx((x_m, y_m, 0.205), abs=0.002)
    assert states[-1].scene


@pytest.mark.parametrize(
    ("name", "body", "set_up", "verdict"),
    [
        ("told", HOVER, "Stand the plate at x = 4", "The tool is within 5 mm of plate/over."),
        ("plain", SQUEEZE, "Set the cell up for a trial.", "Was this goal met? Do the job."),
    ],
    ids=["with a scene", "with none"],
)
def test_an_operator_certifies_a_pack(
    probe, pack, background, tmp_path, name, body, set_up, verdict
):
    (protocol := tmp_path / "protocol.yaml").write_text(
        f"format: 1\nskill: {pack(body)}\ntrials: 1\njudge: operator\nthresholds: {{success: 0.04}}"
    )
    prompts, texts = probe.collect(OperatorPrompt, "/twinloop/operator/prompt", qos.LATCHED), {}
    run = background(*COMMAND, "qualify", "start", "--protocol", protocol, "--name", name, "--cell")
    while "verdict" not in texts:
        probe.until(lambda: prompts and prompts[-1].kind not in ("", *texts), run.log, 180)
        asked = prompts[-1]
        texts[asked.kind] = asked.text
        probe.call(AnswerPrompt, "/twinloop/operator/answer", id=asked.id, answer=asked.answers[0])
    assert run.wait(60) == 0, run.log
    assert set_up in texts["set_up"]
    assert verdict in texts["verdict"]
    twinloop("pack", "keygen", "--out", key := tmp_path / "key")
    status, answer, _ = twinloop(
        "qualify", "certify", name, "--key", key, "--out", tmp_path / "a.zip"
    )
    assert status == 0, answer
