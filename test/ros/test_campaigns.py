"""Campaigns as an action, with the plant and with a scripted operator, on one cell."""

import json
import resource
from functools import partial

import pytest
from rclpy.action import ActionClient
from std_srvs.srv import Trigger
from twinloop.action import Qualify, RunTrial
from twinloop.msg import OperatorPrompt, PlantTruth
from twinloop.srv import AnswerPrompt

from qualification.campaigns.opening import begin
from qualification.campaigns.protocol import Protocol
from qualification.ledger.chain import Ledger
from twinloop_io.ros import qos

from campaigns import brief_pack, brief_rope_pack
from ros_support import stand_up, twinloop
from support import COMMAND, write_profile

FULL_SPEED = "control: {commissioning_speed: 1}"
SHARED_PROFILE = f"camera: null\n{FULL_SPEED}"


@pytest.fixture
def cell(shared_cell, probe, monkeypatch, tmp_path):
    monkeypatch.setenv("TWINLOOP_HOME", shared_cell.profile_path.removesuffix("/site.yaml"))
    probe.until(lambda: probe.count_publishers("/twinloop/operator/prompt"), "the cell to start")
    shared_cell.pack = brief_pack(tmp_path / "brief")
    return shared_cell


def qualification_pid(cell):
    return next(pid for pid, words in cell.family().items() if "qualification" in words)


def trigger(probe, name):
    return probe.call(Trigger, f"/twinloop/{name}")


def test_a_refused_campaign_leaves_the_ledger_the_scene_and_the_twin_as_they_were(
    probe, cell, profile, tmp_path
):
    clients = {Qualify: "qualify", RunTrial: "run_trial"}
    clients = {
        kind: ActionClient(probe, kind, f"/twinloop/{name}") for kind, name in clients.items()
    }

    def send(kind, **fields):
        probe.until(clients[kind].server_is_ready, "the qualification node")
        return probe.result(clients[kind].send_goal_async(kind.Goal(**fields)), "the goal")

    def error(goal):
        return probe.result(goal.get_result_async(), "its end").result.error

    pack = brief_pack(tmp_path / "long", timeout_s=60)
    plan = Protocol(format=1, skill=pack, trials=3, seeds="1010:1015", judge="plant")
    with begin(Ledger(), "lapsed", plan, profile, "cell"):
        states = probe.twin()
    assert "was frozen on the profile" in error(send(Qualify, name="lapsed"))
    states.clear()
    probe.until(lambda: len(states) > 10, "the twin")
    assert {state.mode for state in states} == {"ready"}

    truths = probe.collect(PlantTruth, "/twinloop/plant/truth")
    running = send(Qualify, name="stopped", protocol=plan.model_dump_json())
    earlier = states[-1].request_id
    probe.until(lambda: states[-1].request_id > earlier, "the first trial", 120)
    trigger(probe, "stop")
    assert "stop" in error(running)
    rows = len(Ledger().read())
    assert "is held" in error(send(Qualify, name="new", protocol=plan.model_dump_json()))
    assert "is held" in error(send(Qualify, name="stopped"))
    assert "a stop" in error(send(RunTrial, skill=cell.pack, seed=1020))
    assert (len(Ledger().read()), truths[-1].seed, states[-1].mode) == (rows, 1010, "held")
    assert trigger(probe, "resume").success


def test_with_the_plant_it_runs_alone_and_a_full_disk_holds_the_arm(probe, cell, background):
    words = ("start", cell.pack, "--seeds=1000:1002", "--name=alone", "--plant=ideal", "--cell")
    run, node = background(*COMMAND, "qualify", *words, "--json"), qualification_pid(cell)
    probe.until(lambda: "attempt 1, seed 1000: failure" in run.log, "the first trial", 180)
    limits = resource.prlimit(node, resource.RLIMIT_FSIZE)
    resource.prlimit(node, resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        assert run.wait(120) == 2
    finally:
        resource.prlimit(node, resource.RLIMIT_FSIZE, limits)
    assert "Free some space" in json.loads(run.output)["error"]
    probe.twin("held")
    code, found, _ = twinloop("qualify", "resume", "alone")
    assert (code, found["evidence"], found["state"]) == (1, "simulation", "finished")
    assert [(each["seed"], each["fault"]) for each in found["trials"]] == [
        (1000, "timed_out"),
        (1001, "timed_out"),
    ]
    assert all(each["recording_complete"] and each["peak_force_n"] for each in found["trials"])
    assert twinloop("ledger", "verify")[0] == 0


@pytest.mark.task("thread_rope")
def test_an_operator_sets_up_starts_that_perception_checks_and_gives_a_verdict_of_their_own(
    probe, cell, background, tmp_path
):
    assert twinloop("profile", "use", write_profile(tmp_path, FULL_SPEED))[0] == 0  # With a camera.
    (protocol := tmp_path / "protocol.yaml").write_text(
        "format: 1\nskill: brief\ntrials: 2\nseeds: '1003:1005'\njudge: operator\n"
        "specimens: [{name: red, material: nylon}, {name: old, material: jute}]"
    )
    twinloop("pack", "keygen", "--out", tmp_path / "key")
    twinloop("pack", "trust", tmp_path / "key.pub")
    attested = ("--attest=hardware", "--operator=script", "--serial=0", f"--key={tmp_path}/key")
    words = ("start", "--protocol", protocol, "--name", "manned", "--cell", *attested)
    prompts = probe.collect(OperatorPrompt, "/twinloop/operator/prompt", qos.LATCHED)
    set_up = partial(stand_up, probe, brief_rope_pack(tmp_path / "brief"))
    run, answered = background(*COMMAND, "qualify", *words), {0}

    def answer(prompt, word, **more):
        answered.add(prompt.id)
        return probe.call(
            AnswerPrompt, "/twinloop/operator/answer", id=prompt.id, answer=word, **more
        ).error

    def asked(kind):
        probe.until(lambda: prompts and prompts[-1].id not in answered, f"{kind}: {run.log}", 120)
        assert twinloop("status")[1]["mode"] == "held"
        if prompts[-1].kind == "clear":
            assert answer(prompts[-1], "ready") == ""
            return asked(kind)
        assert prompts[-1].kind == kind
        return prompts[-1]

    first = asked("set_up")
    assert (first.seed, first.specimen, len(first.start) > 10) == (1003, "red", True)
    set_up(1001)
    assert answer(first, "pass") == "Answer ready."
    assert answer(first, "ready") == ""
    again = asked("set_up")
    assert (again.seed, "That start is refused: the tip" in again.text) == (1003, True)
    assert "no longer open" in answer(first, "ready")
    set_up(1003)
    assert trigger(probe, "resume").success
    probe.twin("held")  # Someone may be in the cell.
    assert trigger(probe, "stop").success
    assert (run.wait(60), twinloop("status")[1]["message"]) == (1, "a stop was requested")
    assert "no longer open" in answer(again, "ready")
    assert trigger(probe, "resume").success
    run = background(*COMMAND, "qualify", "resume", "manned", *attested)
    answer(asked("set_up"), "ready")
    verdict = asked("verdict")
    assert "timed_out" not in verdict.text + run.log
    states = probe.twin("held")
    trigger(probe, "stop")
    probe.until(lambda: states[-1].fault.message == "a stop was requested", "the stop to show")
    trigger(probe, "resume")
    assert answer(verdict, "pass", note="<b>fine</b>") == ""
    second = asked("set_up")
    set_up(second.seed)
    answer(second, "ready")
    asked("verdict")
    run.ctrl_c()
    assert run.wait(30) == 130

    found = twinloop("qualify", "status", "manned")[1]
    refused, judged, aborted = found["trials"]
    assert [each["score"] for each in found["trials"]] == ["refused", "failure", "failure"]
    assert (refused["seed"], judged["seed"], aborted["seed"]) == (1003, 1003, 1004)
    assert (judged["outcome"], judged["judged_success"]) == ("failed", True)
    assert judged["recording_complete"]
    assert (judged["operator"], judged["note"]) == ("script", "<b>fine</b>")
    assert (aborted["outcome"], aborted["slices"]["material"]) == ("aborted", "jute")
    assert (found["evidence"], found["sittings"][0]["attestation"]["serial"]) == ("simulation", "0")
