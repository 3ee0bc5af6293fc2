"""A pack is judged only by a task that it names, or plainly does."""

import pytest

from qualification import readiness
from qualification.ledger.chain import Ledger
from skill_executor.packs.library import load_pack, shipped_pack

from support import edited

LOOK = "procedure: [{step: look}]\n"
THREADED = "verifier: {check: threaded, with: {through_m: %s, behind_m: 0.09}}\n"
DEPTH = "parameters: {depth_m: {description: D., default: 0.1, range: [0.02, 0.1]}}\n"


@pytest.mark.task("pull_rope")
@pytest.mark.parametrize(
    "words",
    [
        ("trials", "--seeds", "0:1"),
        ("qualify", "start", "--trials", 1, "--name", "one"),
    ],
)
def test_a_pack_with_no_task_is_not_judged_as_threading(command, tmp_path, words):
    text = (shipped_pack("pull_rope") / "pack.yaml").read_text()
    (pack := tmp_path / "pack").mkdir()
    (pack / "pack.yaml").write_text(edited(text, "task: pull_rope\n", ""))
    code, found = command(*words, pack)
    assert (code, "names no task" in found["error"]) == (2, True)
    assert Ledger().read() == []
    assert command("pack", "inspect", pack)[1]["task"] is None


@pytest.mark.task("thread_rope", "route_rope")
@pytest.mark.parametrize(
    ("text", "version", "task"),
    [
        (THREADED % 0.08, 1, "thread_rope"),
        (THREADED % 0.09, 2, "thread_rope"),
        (THREADED % 0.02, 2, None),
        (DEPTH + THREADED % "$depth_m", 2, None),
        ("", 1, None),
        ("task: route_rope\n" + THREADED % 0.09, 2, "route_rope"),
    ],
)
def test_only_one_that_verifies_threading_may_leave_it_out(harness, text, version, task):
    assert load_pack(harness.write(LOOK + text, version)).named_task == task


def test_a_profile_is_checked_beside_a_pack_with_no_task(harness, profile, monkeypatch):
    skill = harness.write("procedure: [{step: go_home}]")
    assert load_pack(skill).named_task is None
    monkeypatch.setattr(readiness, "library", lambda: [skill])
    assert readiness.lacks(profile) == {skill: []}
