"""What the console sends, and when it sends nothing."""

import json
import time
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from hardware_profiles.fingerprint import fingerprint
from qualification.campaigns.options import Attester
from twinloop_console.desk import Desk
from twinloop_console.drawing import matching
from twinloop_console.goals import SILENCE_S, Followed, foremost
from twinloop_types.errors import CellError, InputError
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.outcomes import Progress, Purpose

from support import changed

CELL = {"robot": "external", "count": 1, "mode": "profile", "fingerprint": "0" * 64}


def desk_on(calls, **state):
    state = {"live": True, "cell": CELL, "goal": None, "campaign": None} | state
    return Desk(Mock(latest=lambda: state), calls, Attester(None, "", None, None))


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize(
    "state", [{"live": False}, {"cell": CELL | {"count": 2}}, {"campaign": {"running": True}}]
)
def test_a_cell_that_is_silent_doubled_or_taken_is_sent_only_a_stop(state):
    desk = desk_on(calls := Mock(), **state)
    for name, values in (("run", {"skill": "thread_rope"}), ("resume", {})):
        with pytest.raises(CellError):
            desk.command(name, values, b"")
    with pytest.raises(CellError, match="several") if "cell" in state else nullcontext():
        desk.command("stop", {"junk": 1}, b"")
    assert [call[0] for call in calls.mock_calls] == ["stop"]


def test_a_command_that_was_held_up_is_not_sent():
    desk, order = desk_on(calls := Mock()), {"skill": "thread_rope"}
    with pytest.raises(CellError, match="held up"):
        desk.command("run", order | {"seen_s": time.monotonic() - 6}, b"")
    assert not calls.mock_calls


def test_a_stop_that_crosses_a_resume_has_the_last_word():
    desk = desk_on(calls := Mock())
    calls.resume.side_effect = lambda: desk.command("stop", {}, b"")
    desk.command("resume", {}, b"")
    assert [call[0] for call in calls.mock_calls] == ["resume", "stop", "stop"]


def test_a_resume_that_a_stop_overtook_is_not_sent():
    desk, pressed = desk_on(calls := Mock()), {"seen_s": time.monotonic()}
    desk.command("stop", {}, b"")
    with pytest.raises(CellError, match="A stop was asked for"):
        desk.command("resume", pressed, b"")
    desk.command("resume", {"seen_s": time.monotonic()}, b"")
    assert [call[0] for call in calls.mock_calls] == ["stop", "resume"]


@pytest.mark.parametrize("refusal", [None, CellError("Not swapped")])
def test_the_command_after_a_swap_finds_the_cell_heard_again(refusal):
    state = {"live": True, "cell": CELL, "goal": None, "campaign": None, "twin_heard_s": 0.0}
    coming = []

    def latest():
        if coming:
            state.update(coming.pop(0))
        return dict(state)

    def swap(*_):
        unknown = {"live": True, "twin_heard_s": time.monotonic() + 1, "cell": CELL | {"robot": ""}}
        coming.extend([{}, {"live": False}, unknown, {}, {"cell": CELL}])
        if refusal:
            raise refusal

    desk = Desk(Mock(latest=latest), calls := Mock(swap=swap), Attester(None, "", None, None))
    with pytest.raises(CellError, match="Not swapped") if refusal else nullcontext():
        desk.command("swap", {"profile": "fr3_hand", "before": "0" * 64, "after": "1" * 64}, b"")
    assert not coming
    desk.command("resume", {}, b"")
    assert calls.resume.called


def test_a_swap_is_answered_even_if_the_cell_stays_silent(monkeypatch):
    monkeypatch.setattr("twinloop_console.desk._HEARD_AGAIN_S", 0.1)
    desk = desk_on(Mock(swap=Mock(side_effect=CellError("Not swapped"))), twin_heard_s=0.0)
    with pytest.raises(CellError, match="Not swapped"):
        desk.command("swap", {"profile": "fr3_hand", "before": "0" * 64, "after": "1" * 64}, b"")


@pytest.mark.task("place_object")
def test_the_forms_reach_the_cell_as_the_command_line_would_send_them():
    desk, given = (
        desk_on(calls := Mock()),
        {"skill": "place_object", "parameters": {"object": "cup"}},
    )
    desk.command("run", given | {"commission": True}, b"")
    assert calls.run.call_args.args[1:] == (*given.values(), Purpose.COMMISSIONING)
    reply = desk.command("campaign", given | {"name": "a", "trials": 3, "threshold": 0.8}, b"")
    assert "fewer than 14 trials" in reply["warning"]  # 0.8 ** 14 < 0.05 < 0.8 ** 13
    sent = json.loads(calls.qualify.call_args.args[2])
    assert (sent["trials"], sent["parameters"]) == (3, {"object": "cup"})
    desk.command("campaign", {"name": "a", "resume": True}, b"")
    assert calls.qualify.call_args.args[1:] == ("a", "", "")


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("run", {"skill": "../pack"}, "No skill"),
        ("run", {"skill": "thread_rope", "parameters": {"a": "\0"}}, "the form"),
        ("install", {"source": "pack.zip"}, "http or https"),
        ("campaign", {"name": "a", "protocol": "format: 1\nskill: x\ttrials: ["}, "^protocol:2"),
        pytest.param(
            "campaign",
            {"name": "a", "skill": "thread_rope", "trials": 0},
            "the form",
            marks=pytest.mark.task("thread_rope"),
        ),
        ("swap", {"profile": "fr3_hand", "before": "", "after": ""}, "the form"),
        ("dance", {}, "No command"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, values, cause):
    with pytest.raises(InputError, match=cause):
        desk_on(calls := Mock()).command(name, values, b"")
    assert not calls.mock_calls


def test_only_the_profile_with_the_cells_fingerprint_is_drawn(profile):
    wanted = fingerprint(changed(profile, control={"mode": "shadow"}))
    assert matching(["absent.yaml", "ur5e_2f85"], "shadow", wanted).control.mode == "shadow"
    with pytest.raises(InputError, match="another fingerprint"):
        matching(["ur5e_2f85"], "profile", wanted)


def test_a_running_goal_is_shown_with_its_recoveries_until_it_falls_silent():
    running, slip = Followed("a", "skill", 0.0, 0.0), Fault(FaultCode.GRASP_SLIPPED, "it slid")
    for step, attempt, cause in (("a", 1, None), ("a", 1, None), ("a", 2, slip), ("b", 2, slip)):
        running.advance(Progress(step, attempt, cause, 1.0))
    assert [each["recovering_from"] for each in running.steps] == [None, str(slip), None]
    busy = Followed("b", "skill", 1.0, 1.0, ended=True, result={"outcome": "rejected"})
    forgotten = Followed("c", "skill", 2.0, 2.0, ended=True, result={})
    assert foremost([running, busy, forgotten], 2.0) is running
    assert foremost([running, busy, forgotten], SILENCE_S + 1) is busy
