"""`twinloop trials`, end to end."""

import json

import pytest

from qualification.batch import run_trial
from qualification.trial import TrialSpec

from support import assert_threaded, twinloop


@pytest.fixture(scope="module")
def slipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    options = ["--seeds", "1007:1008", "--fault", "slip", "--out", folder]
    status, document, _ = twinloop(
        "trials", "thread_rope", "--profile", "ur5e_2f85", "--plant=ideal", *options
    )
    assert status == 0
    (trial,) = document["trials"]
    return trial, folder


def test_a_forced_slip_is_recovered_once_and_the_rope_threaded(slipped):
    trial, _ = slipped
    assert (trial["outcome"], trial["fault"], trial["judged_success"]) == ("succeeded", None, True)
    assert [recovery["fault"] for recovery in trial["recoveries"]] == ["grasp_slipped"]
    assert_threaded(trial["truth"])


def test_a_seed_gives_the_same_trial_in_any_process(slipped, profile):
    again = run_trial(profile, TrialSpec("thread_rope", 1007, "slip"))
    assert {**again, "wall_s": 0} == {**slipped[0], "wall_s": 0}


def test_each_record_has_its_version_its_trial_and_a_trace(slipped):
    trial, folder = slipped
    record = json.loads(next(folder.glob("*-seed1007.json")).read_text())
    assert record.pop("format") == 1
    assert {"grasp", "insert", "regrasp", "verify"} <= {s["step"] for s in record.pop("trace")}
    assert record == trial


def test_open_jaws_thread_nothing_and_the_command_still_exits_0(command):
    status, document = command(
        "trials", "thread_rope", "--seeds", "1000:1001", "--fault", "jaws_open", "--plant=ideal"
    )
    (trial,) = document["trials"]
    assert (status, trial["outcome"], trial["fault"]) == (0, "failed", "grasp_missed")
    assert (trial["judged_success"], len(trial["recoveries"])) == (False, 4)
