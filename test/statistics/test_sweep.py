import pytest

from hardware_profiles.fingerprint import differences
from hardware_profiles.loading import load_profile, shipped_profiles
from qualification import sweep
from qualification.statistics.files import read_sweep
from qualification.sweep import run_sweep, settings_for, write_rows
from qualification.trial import TrialSpec
from twinloop_types.errors import InputError

from support import SEED, write_job

PAUSE = "parameters: {pause_s: {description: A test., default: 1, range: [0.5, 2]}}"


@pytest.fixture
def base(tmp_path):
    """Its trials time out."""
    steps = "[{step: wait, with: {for_s: $pause_s}}]"
    return TrialSpec(write_job(tmp_path / "job", steps, PAUSE, timeout_s=0.2), SEED)


@pytest.mark.parametrize("name", shipped_profiles())
def test_a_profiles_key_changes_that_and_nothing_else(base, name):
    profile = load_profile(name)
    slow, fast = settings_for(profile, base, "control.tool_speed_m_s", ["0.11", "0.22"])
    assert [row["key"] for row in differences(profile, slow.profile)] == ["control.tool_speed_m_s"]
    assert (fast.profile.control.tool_speed_m_s, fast.spec) == (0.22, base)


def test_an_index_reaches_into_a_list(base, profile):
    _, higher = settings_for(profile, base, "control.workspace.z_m.1", ["1.2", "1.4"])
    assert higher.profile.control.workspace.z_m == (profile.control.workspace.z_m[0], 1.4)


@pytest.mark.parametrize(
    ("factor", "values", "cause"),
    [
        ("pause", "1,2", "one of: fault, pause_s"),
        ("pause_s", "1", "2 to 100"),
        ("pause_s", "1,9", "from 0.5 to 2"),
        ("pause_s", "1,1.0", "twice"),
        ("fault", "none,gremlin", "No fault"),
        ("control.speed", "1,2", "no 'speed'"),
        ("control.workspace", "1,2", "several values"),
        ("control.tool_speed_m_s", "0.1,-1", "'-1'.*tool_speed_m_s"),
    ],
)
def test_every_value_is_checked_before_a_trial(base, profile, factor, values, cause):
    with pytest.raises(InputError, match=cause):
        settings_for(profile, base, factor, values.split(","))


def test_a_success_takes_the_claim_and_the_judge(base, profile, monkeypatch, tmp_path):
    def scripted(_, jobs):
        for spec in (job.spec for job in jobs):
            outcome = "succeeded" if spec.seed % 2 else "failed"
            judged = spec.fault == "none"
            yield {"seed": spec.seed, "outcome": outcome, "judged_success": judged} | rest

    rest = {"fault": None, "evidence": "simulation"}
    monkeypatch.setattr(sweep, "run_jobs", scripted)
    rows = list(run_sweep(settings_for(profile, base, "fault", ["none", "slip"]), [1000, 1001]))
    write_rows(tmp_path / "s.csv", [*rows, rows[1] | {"value": "=A1"}])
    assert "'=A1" in (tmp_path / "s.csv").read_text()
    assert read_sweep(tmp_path / "s.csv", "value")[0] == {
        "none": {1000: False, 1001: True},
        "slip": {1000: False, 1001: False},
        "=A1": {1001: True},
    }


def test_the_command_runs_each_value_on_each_seed(command, base, tmp_path):
    out = tmp_path / "new/sweep.csv"
    words = (
        "sweep",
        base.skill,
        "--factor=pause_s",
        "--plant=ideal",
        "--values=1,2",
        "--seeds=1000:1002",
        "--out",
        out,
    )
    status, document = command(*words)
    assert status == 0, document
    assert [(row["value"], row["seed"], row["success"]) for row in document["trials"]] == [
        (value, seed, False) for value in ("1", "2") for seed in (1000, 1001)
    ]
    assert command("stats", "sweep", out)[1]["values"] == document["values"]
    assert "--force" in command(*words)[1]["error"]
