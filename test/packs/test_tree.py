import pytest

from skill_executor.steps import CHECKS
from skill_executor.steps.base import Check

from scripted import Doze

PROCEDURES = """
parameters:
  mode: {type: choice, description: d, default: slow, choices: [slow, fast]}
  last: {type: integer, description: d, default: 3, range: [1, 5]}
procedures:
  seat:
    takes: [clip]
    do:
      - {step: say, with: {word: $clip}}
      - {when: {clip: 1, mode: fast}, do: [{step: say, with: {word: $mode}}]}
procedure:
  - {call: seat, with: {clip: 1}}
  - {when: {mode: slow}, do: [{step: say, with: {word: wait}}]}
  - {call: seat, with: {clip: $last}}
"""


def stumble(code, times=1):
    return f"{{step: stumble, with: {{code: {code}, times: {times}}}}}"


def say(word, for_s=0):
    return f"{{step: say, with: {{word: {word}, for_s: {for_s}}}}}"


def recoveries(budget=5, **branches):
    listed = [f"{{faults: [{code}], attempts: 2, do: [{do}]}}" for code, do in branches.items()]
    return f"\nrecoveries: [{', '.join(listed)}]\nretry_budget: {budget}"


def codes(result):
    return [recovery.fault.code for recovery in result.recoveries]


@pytest.mark.parametrize(
    ("given", "said"), [({}, [1, "wait", 3]), ({"mode": "fast", "last": "5"}, [1, "fast", 5])]
)
def test_procedures_take_arguments_and_when_follows_the_parameters(harness, given, said):
    assert harness.run(PROCEDURES, parameters=given).outcome == "succeeded"
    assert harness.said == said


@pytest.mark.parametrize(("own", "word"), [({}, "broad"), ({"tip_hidden": say("own")}, "own")])
def test_a_fault_without_a_branch_uses_the_broader_ones(harness, own, word):
    branches = recoveries(tip_not_aligned=say("broad"), **own)
    assert codes(harness.run(f"procedure: [{stumble('tip_hidden')}]{branches}")) == ["tip_hidden"]
    assert harness.said == ["tip_hidden", word]


@pytest.mark.parametrize(("step", "outcome"), [("{step: doze}", "succeeded"), (say("a"), "failed")])
def test_only_a_step_that_needs_no_touch_waits_out_a_silent_sensor(harness, step, outcome):
    harness.numb_s = (0.1, 1.2)
    result = harness.run(f"procedure: [{say('go', 1)}]" + recoveries(sensor_stale=step))
    assert (result.outcome, codes(result)[0]) == (outcome, "sensor_stale")


@pytest.mark.parametrize(
    ("version", "budget", "fault", "recovered"),
    [
        (2, 5, None, ["snagged", "unreachable"]),
        (2, 1, "unreachable", ["snagged"]),
        (1, 5, None, ["snagged", "unreachable"]),
    ],
)
def test_a_fault_in_a_recovery_is_recovered_in_any_format(
    harness, version, budget, fault, recovered
):
    branches = recoveries(budget, unreachable=say("a"), snagged=stumble("unreachable"))
    result = harness.run(f"procedure: [{stumble('snagged')}]{branches}", version)
    assert (result.fault and result.fault.code, codes(result)) == (fault, recovered)


def test_a_recovery_that_always_fails_ends_with_its_attempts(harness):
    forever = stumble("snagged", 99)
    result = harness.run(f"procedure: [{forever}]" + recoveries(snagged=forever))
    assert codes(result) == ["snagged"] * 2
    assert result.fault.message == "stumbled, and no retry is left"


def test_a_step_that_crashes_halts_the_arm_and_the_next_goal_runs(harness):
    fault = harness.run("procedure: [{step: swing}, {step: divide}]").fault
    assert fault.code == "step_crashed"
    assert "divide raised ZeroDivisionError" in fault.message
    assert harness.sent == ["MoveJoints", "Halt"]
    assert harness.run(f"procedure: [{say('a')}]").outcome == "succeeded"


@pytest.mark.parametrize(
    "text",
    [
        "verifier: {check: restless}\nprocedure: [%s]",
        "preconditions: [{check: restless}]\nprocedure: [%s]",
        "throughout: [{check: restless}]\nprocedure: [%s]",
        "procedure: [{unless: {check: restless}, do: [%s]}]",
    ],
)
def test_a_check_cannot_move(harness, text):
    assert "a check may not move" in harness.run(text % say("a")).fault.message
    assert harness.sent == ["Halt"]


def test_unmet_preconditions_reject_the_goal_with_every_objection(harness):
    harness.said.append("a")
    unmet = "{check: unsaid, with: {word: a}}"
    result = harness.run(
        f"preconditions: [{unmet}, {{check: unsaid}}, {unmet}]\nprocedure: [{{step: swing}}]"
    )
    assert (result.outcome, result.fault.code, harness.sent) == (
        "rejected",
        "precondition_unmet",
        [],
    )
    assert [reason.message for reason in result.reasons] == ["unsaid: a was said"] * 2


def test_a_broken_condition_interrupts_the_procedure_and_not_its_recovery(harness):
    result = harness.run(
        "throughout: [{check: unsaid, with: {word: bad}}]\n"
        f"procedure: [{say('ok', 0.3)}, {say('bad', 5)}, {say('late')}]"
        + recoveries(1, condition_broken=f"{say('bad', 0.3)}, {say('mended')}")
    )
    assert harness.said == ["ok", "bad", "bad", "mended", "ok", "bad"]
    assert (result.fault.code, codes(result)) == ("condition_broken", ["condition_broken"])
    assert result.elapsed_s < 2


def test_a_condition_that_holds_lets_the_procedure_end(harness):
    text = f"throughout: [{{check: unsaid}}]\nprocedure: [{say('a', 0.3)}, {say('b')}]"
    assert (harness.run(text).outcome, harness.said) == ("succeeded", ["a", "b"])


@pytest.mark.parametrize(
    ("load_n", "pull_n", "fault"),
    [(34, 2, None), (36, 2, "limit_exceeded"), (34, 4, "limit_exceeded")],
)
def test_state_limits_end_the_goal(harness, load_n, pull_n, fault):
    harness.load_n, harness.pull_n = load_n, pull_n
    result = harness.run(f"limits: {{max_load_n: 35, max_pull_n: 3}}\nprocedure: [{say('a', 0.1)}]")
    assert (result.fault and result.fault.code, harness.sent) == (fault, ["Halt"] if fault else [])


def test_an_interrupted_step_is_tidied_before_its_goal_ends(harness, monkeypatch):
    def run(self, context):
        try:
            yield from context.pause(5)
        finally:
            context.said.append("tidied")

    monkeypatch.setattr(Doze, "run", run)
    result = harness.run("timeout_s: 1\nprocedure: [{step: doze}]")
    assert (result.fault.code, harness.said, harness.sent) == ("timed_out", ["tidied"], ["Halt"])


def test_a_check_that_senses_no_result_is_no_verifier(harness):
    result = harness.run("verifier: {check: rope_in_work_area}\nprocedure: [{step: doze}]")
    assert (result.outcome, result.fault.code) == ("rejected", "bad_goal")
    assert "no result sensed" in result.fault.message


@pytest.mark.task("pull_rope")
def test_a_pull_with_no_anchor_is_rejected_before_any_motion(harness):
    pack = (
        "preconditions: [{check: ready_to_pull, with: {mode: tension}}]\nprocedure: [{step: swing}]"
    )
    assert (harness.run(pack).fault.code, harness.sent) == ("precondition_unmet", [])


class Thrice(Check):
    def objection(self, context):
        yield
        return None if context.said.count("again") >= 3 else "not yet"


@pytest.mark.parametrize(("code", "outcome"), [("snagged", "succeeded"), ("unreachable", "failed")])
def test_until_repeats_its_steps_and_gives_way_to_a_fault(harness, monkeypatch, code, outcome):
    monkeypatch.setitem(CHECKS, "thrice", Thrice)
    loop = f"{{until: {{check: thrice}}, do: [{say('again')}, {stumble(code)}]}}"
    result = harness.run(f"procedure: [{loop}, {say('end')}]" + recoveries(snagged=say("fix")))
    said = ["again", code, "fix", "again", "again", "end"]
    assert (result.outcome, harness.said) == (outcome, said if code == "snagged" else said[:2])
