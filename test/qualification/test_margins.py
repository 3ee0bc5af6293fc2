"""The search for margins against known thresholds, and margins in reports and in `doctor`."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardware_profiles.loading import load_profile
from qualification.margins import measuring
from qualification.margins.search import Search, limits, origin
from qualification.margins.stored import NO_ERROR, Probe
from sim_bridge.plant.errors import ERROR_KINDS
from twinloop_runtime.doctor.margins import check_margins
from twinloop_runtime.doctor.surveyed import remember_survey

from support import SEED, write_profile

HIGHEST_M, LOWEST_M = 0.0035, -0.008
HOVER = """format: 3
name: hover
goal: Bring the tool to a mark.
procedure: [{step: move_to, with: {position_m: [0.45, 0, 0.05]}}]
verifier: &there {check: at, with: {entity: tool, position_m: [0.45, 0, 0.05], within_m: 0.003}}
success: [*there]
timeout_s: 20
"""


@given(
    st.sampled_from(sorted(ERROR_KINDS.keys() - {"objects"})),
    st.lists(st.floats(0.001, 1.3), min_size=1, max_size=5),
    st.sampled_from([0.02, 0.25, 1.0]),
)
def test_a_bound_lies_just_inside_the_weakest_seeds_threshold(kind, shares, resolution):
    none = origin(kind)
    for limit in limits(kind, 4):
        search, probes = Search(kind, limit, range(len(shares)), resolution, 20), []
        while ask := search.next_probe(probes):
            amount, seed = ask
            assert ask not in [(each.amount, each.seed) for each in probes]
            failure = "no" if (amount - none) / (limit - none) > shares[seed] else None
            probes.append(
                Probe(kind=kind, amount=amount, seed=seed, failure=failure, peak_contact_n=0)
            )
        bound = search.bound(probes)
        held = (bound.amount - none) / (limit - none)
        assert held <= min(shares)
        assert sorted(bound.seeds) == [*range(len(shares))]
        if min(shares) >= 1:
            assert (bound.amount, bound.first_failure, len(probes)) == (limit, None, len(shares))
        else:
            failed = (bound.first_failure.amount - none) / (limit - none)
            assert min(shares) < failed <= held + 1.01 * resolution * max(failed, 1 / 8)


@pytest.fixture
def tried(monkeypatch):
    """Made-up trials: seed 0 always fails, a high table is pressed, and a low one is missed."""
    asked = []

    def probe(job_and_ask):
        asked.append(ask := job_and_ask[1])
        kind, amount, seed = ask
        height_m = amount * (kind == "table_height")
        failure = "grasp_missed: air" if height_m < LOWEST_M or seed == 0 else None
        force_n = 70.0 if height_m > HIGHEST_M else 3.0
        return Probe(kind=kind, amount=amount, seed=seed, failure=failure, peak_contact_n=force_n)

    monkeypatch.setattr(measuring, "_probe", probe)
    return asked


def test_margins_say_what_they_rest_on_and_no_trial_runs_twice(command, pack, tried):
    status, found = command("margins", pack, "--workers=1")
    by_name = {each["name"]: each for each in found["margins"]}
    table, tool = by_name["table_height"], by_name["tool_length"]
    assert (status, found["seeds"], found["failed_on_ideal"][0]["seed"]) == (0, [1], 0)
    assert table["below"]["first_failure"]["amount"] < LOWEST_M <= table["low"] <= 0.75 * LOWEST_M
    assert (
        0.75 * HIGHEST_M <= table["high"] <= HIGHEST_M < table["above"]["first_failure"]["amount"]
    )
    assert table["above"]["first_failure"]["how"] == "it pressed with 70.0 N"
    assert (tool["unit"], tool["high"], tool["above"]["first_failure"]) == ("m", 0.008, None)
    assert {"rope_curve", "depth_noise"} <= found["skipped"].keys() == ERROR_KINDS.keys() - by_name
    assert Path(found["plot"]).read_bytes().startswith(b"\x89PNG")

    words = "margins", pack, "--workers=1", "--kinds=table_height"
    (wider,) = command(*words, "--seeds=1:4")[1]["margins"]
    assert (wider["high"], wider["above"]["seeds"]) == (table["high"], [1, 2, 3])
    assert command(*words, "--max-contact=80")[1]["margins"][0]["high"] == 0.012
    assert len(tried) == len(set(tried))
    status, found = command(*words, "--seeds=0:1")
    assert (status, found["margins"]) == (1, [])


def test_an_interrupted_search_goes_on(command, pack, tried, monkeypatch):
    words, whole = ("margins", pack, "--workers=1", "--kinds=table_height"), measuring._probe

    def interrupted(asked):
        if len(tried) == 5:
            raise KeyboardInterrupt
        return whole(asked)

    monkeypatch.setattr(measuring, "_probe", interrupted)
    assert command(*words)[0] == 130
    monkeypatch.setattr(measuring, "_probe", whole)
    found = command(*words)[1]
    assert found["trials"] == len(tried) == len(set(tried)) > 5
    assert [kind for kind, _, _ in tried].count(NO_ERROR) == 2


@pytest.mark.parametrize(
    ("word", "cause"),
    [("--kinds=table", "table_height"), ("--limit=nan", "1 to 20"), ("--seeds=0:101", "1 to 100")],
)
def test_a_bad_question_is_refused(command, pack, word, cause):
    status, found = command("margins", pack, word)
    assert (status, cause in found["error"]) == (2, True)


def test_a_real_search_finds_the_judges_tolerance(command, tmp_path):
    """A tool that is longer misses its mark by as much, and the judge allows 3 mm."""
    (tmp_path / "pack.yaml").write_text(HOVER)
    words = "--kinds=tool_length", f"--seeds={SEED}:{SEED + 1}", "--limit=2", "--resolution=0.5"
    (margin,) = command("margins", tmp_path, *words, "--workers=1")[1]["margins"]
    assert (margin["low"], margin["high"]) == (-0.002, 0.002)
    assert "the judge denied" in margin["above"]["first_failure"]["how"]


def test_evidence_carries_only_margins_of_its_own_subject(
    command, campaign, pack, tried, key, upgrade, tmp_path
):
    def carried(name):
        command("qualify", "report", name, "--out", page := tmp_path / f"{name}.html")
        words = "qualify", "certify", name, "--key", key, "--out", tmp_path / "pack.zip"
        margins = command(*words)[1]["certificate"]["margins"]
        assert ("They were not measured" in page.read_text()) == (margins is None)
        assert ("it pressed with 70.0 N" in page.read_text()) == (margins is not None)
        return margins and margins["margins"]

    words = "margins", pack, "--workers=1", "--kinds=table_height"
    command(*words, "--profile", write_profile(tmp_path, "cell: {table_height_m: 0.001}"))
    campaign("S")
    assert carried("one") is None
    found = command(*words)[1]
    assert carried("one") == found["margins"]
    (shown,) = command("pack", "inspect", tmp_path / "pack.zip")[1]["evidence"]
    assert shown["margins"]["margins"] == found["margins"]
    upgrade("skill_executor/executor.py")
    campaign("S", "two")
    assert command("qualify", "status", "two")[1]["margins"] is None

    Path(found["file"]).write_text(json.dumps({"format": 2}))
    assert command("qualify", "status", "one")[1]["margins"] is None
    upgrade()
    assert "Delete the file" in command(*words)[1]["error"]


def test_doctor_holds_a_survey_against_the_margins(command, pack, profile, tried, tmp_path):
    def statuses(of):
        return [(each.key, each.status) for each in check_margins(of)]

    assert statuses(profile) == []
    command("margins", pack, "--workers=1", "--kinds=table_height,tool_length")
    assert statuses(profile) == [("margins", "warning")]
    for height_m, sigma_m, status in (
        (0.001, 0.0002, "ok"),
        (0.0025, 0.001, "warning"),
        (0.005, 0.0002, "error"),
        (-0.005, 0.0002, "ok"),
    ):
        remember_survey(profile, {"table_height": (height_m, sigma_m)})
        assert statuses(profile) == [("margins.table_height", status)]
    remember_survey(profile, {"tool_length": (0.01, 0.0002)})
    assert "No larger error was tried" in check_margins(profile)[0].message

    surveyed = load_profile(write_profile(tmp_path, "cell: {table_height_m: 0.005}"))
    remember_survey(surveyed, {"table_height": (0.0, 0.0002)}, made_from=profile)
    confirmed = load_profile(
        write_profile(tmp_path, "cell: {table_height_m: 0.005, confirmed: true}")
    )
    (check,) = check_margins(confirmed)
    assert (check.status, "measured before the survey" in check.message) == ("ok", True)
    Path(pack, "pack.yaml").write_text(Path(pack, "pack.yaml").read_text().replace("3600", "3599"))
    assert "may no longer hold" in check_margins(confirmed)[0].message
