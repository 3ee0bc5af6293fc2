"""A report, an export or a replay says only what the record shows."""

import base64
import csv
import gzip
import html
import json
import math
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from qualification.batch import LocalTrial
from qualification.campaigns.attestation import IN_PROCESS, Standing
from qualification.campaigns.opening import begin
from qualification.campaigns.protocol import Protocol
from qualification.ledger.chain import Ledger
from qualification.recording import new_recording
from qualification.reports import replay_sources
from qualification.reports.wording import overview
from qualification.trial import TrialSpec
from twinloop_tasks.common.equipment import STRUCK
from twinloop_types.outcomes import Outcome, SkillResult

from campaigns import brief_pack, scripted
from support import SEED

RELEASED = Path(__file__).with_name("format_1")


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("qualification.reports.plots.drawn", lambda *_: b"")


@pytest.fixture
def pack(tmp_path):
    return brief_pack(tmp_path / "brief")


class Page:
    def __init__(self, source):
        self.source = source
        self.tone, header = re.search(
            r'<header class="(.*?)">(.*?)</header>', source, re.S
        ).groups()
        self.header = self._words(header)
        self.text = self._words(
            re.sub(r"<(style|script|template)\b.*?</\1>", "", source, flags=re.S)
        )

    @property
    def data(self):
        packed = re.search('data-replay="(.*?)"', self.source)[1]
        return json.loads(gzip.decompress(base64.b64decode(packed)))

    def _words(self, markup):
        return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


@pytest.fixture
def page(command, tmp_path):
    def page(*words):
        code, reply = command(*words, "--out", out := tmp_path / "page.html")
        assert code == 0, reply
        return Page(out.read_text())

    return page


@pytest.fixture
def imported(command, pack, tmp_path):
    def imported(text):
        (path := tmp_path / "log.csv").write_text(text)
        return command("qualify", "import", path, "--name", "sheet", "--skill", pack)[1]

    return imported


def exported(command, name, path):
    command("qualify", "export", name, "--out", path)
    if path.suffix == ".xml":
        return ElementTree.parse(path)
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_sheet_of_verdicts_alone_shows_nothing_else(imported, page, command, tmp_path):
    found = imported("success\n" + "1\n" * 9 + "0\n")
    assert found["rates"] == dict.fromkeys(("false_success", "refused_start", "recovery"))
    assert (found["parameters"], found["aborted"], found["successes"]) == (None, None, 9)
    for key in ("outcome", "recoveries", "started", "ended"):
        assert {each[key] for each in found["trials"]} == {None}
        assert {row[key] for row in exported(command, "sheet", tmp_path / "a.csv")} == {""}
    case = exported(command, "sheet", tmp_path / "a.xml").findall(".//testcase")[1]
    assert (case.get("name"), case.get("time")) == ("attempt 1", None)

    report = page("qualify", "report", "sheet").text
    for name in ("False successes", "Trials with a recovery", "Refused starts", "Parameters"):
        assert f"{name} Not recorded" in report
    for untrue in (
        "at most",
        "fixed beforehand",
        "Parameters held",
        "Any real robot",
        "An operator",
    ):
        assert untrue not in report
    assert "False successes: not recorded" in overview(found)
    assert "If these are all the trials" in overview(found)


def test_a_row_with_no_claim_may_have_been_a_false_success(imported):
    found = imported("success,outcome\n1,succeeded\n0,succeeded\n0,\n1,\n0,failed\n")
    rate = found["rates"]["false_success"]
    assert (rate["count"], rate["unknown"], rate["of"]) == (1, 1, 5)
    assert rate["upper"] == pytest.approx(0.8107, abs=1e-4)  # From the tables, for 2 in 5.
    claims = [each["outcome"] for each in found["trials"]]
    assert claims == ["succeeded", "succeeded", None, None, "failed"]


def test_an_aborted_trial_has_no_verdict_and_no_count_of_recoveries(
    profile, pack, command, tmp_path
):
    rates = scripted(profile, pack, "SACU")["rates"]
    assert [rates[name]["unknown"] for name in ("false_success", "recovery")] == [1, 2]
    rows = exported(command, "one", tmp_path / "a.csv")
    assert [(row["judged_success"], row["recoveries"]) for row in rows[:2]] == [
        ("1", "0"),
        ("", ""),
    ]
    assert "in the 3 of 4 that record it" in overview(command("qualify", "status", "one")[1])


def test_a_reports_header_tells_of_a_fault_and_of_a_lapse(profile, pack, page):
    passing = {"thresholds": {"success": 0.04}}
    assert "injection of slip" in overview(scripted(profile, pack, "S", fault="slip", **passing))
    report = page("qualify", "report", "one")
    assert report.header.startswith(
        "Qualified, on simulation evidence, with injection of the fault slip"
    )
    assert (report.tone, "After 1 trial " in report.text) == ("", True)
    scripted(profile, pack, "S", "plain", **passing)
    report = page("qualify", "report", "plain")
    assert (report.tone, "fault" in report.header) == ("qualified", False)
    assert "one qualified simulation, plant ideal, injection of slip" in report.text
    Path(pack, "README").write_text("Another pack now.")
    report = page("qualify", "report", "plain")
    assert (report.tone, "since lapsed" in report.header) == ("", True)


def test_a_campaign_with_no_trial_has_no_bounds(profile, pack, page):
    said = overview(scripted(profile, pack, "", trials=5)), page("qualify", "report", "one").text
    assert not any(word in each for word in ("at least", "at most") for each in said)


def test_a_real_robots_trials_that_lost_their_level_are_not_called_simulated(profile, pack, page):
    attested = Standing("hardware", "Ada attests it")
    found = scripted(profile, pack, "SS", "one", attested, {"evidence": "simulation"})
    assert "after 2 of its trials" in found["evidence_reason"]
    assert "Any real robot, driver" not in page("qualify", "report", "one").text


def one_attempt(profile, pack, result, **values):
    """A real recording of a moment, which ends as it is told to. With no result, by Ctrl-C."""
    protocol = Protocol(
        format=1, skill=pack, judge="plant", trials=1, seeds=f"{SEED}:1001", **values
    )
    with (
        suppress(KeyboardInterrupt),
        begin(Ledger(), "one", protocol, profile, "process") as (run,),
    ):
        run.start_or_resume(IN_PROCESS, profile)
        with run.attempt(draw := run.next_draw(), {}, profile) as trial:
            list(islice(LocalTrial(profile, draw.spec).ticks(trial.recorder), 5))
            if not result:
                raise KeyboardInterrupt
            trial.conclude(result, True, None)


def test_a_success_that_was_too_slow_replays_as_the_failure_that_it_counted_as(
    profile, pack, page, state_folder
):
    slow = SkillResult(Outcome.SUCCEEDED, None, (), 20.04)
    one_attempt(profile, pack, slow, thresholds={"completion_s": 20}, fault="no_motion")
    for name in ("one:1", state_folder / "ledger/campaigns/one/000001"):
        replay = page("replay", name)
        assert (replay.tone, "counted as a failure" in replay.header) == ("failure", True)
        assert "It took 20.04 s, and the protocol allows 20 s" in replay.header


def test_an_interrupted_attempt_was_not_judged_and_its_fault_never_came(profile, pack, page):
    one_attempt(profile, pack, None, fault="slip")
    header = page("replay", "one:1").header
    assert "It was interrupted, and not judged" in header
    assert "did not pass" not in header


def test_a_released_recording_replays_and_does_not_say_whether_its_fault_came(page):
    replay = page("replay", RELEASED / "trial.json")
    assert "timed_out" in replay.header
    assert "whether it was is not recorded" in replay.header
    first, *_, last = replay.data["frames"]
    assert (len(first["seenRope"]), len(last["seenRope"]) > 0) == (0, True)


def test_a_trial_that_is_run_again_says_what_differs_and_by_how_much(page, monkeypatch, tmp_path):
    record = json.loads((RELEASED / "trial.json").read_text())
    monkeypatch.setattr(replay_sources, "run_trial", lambda *_, **__: record)
    monkeypatch.setattr(replay_sources, "bag_of", lambda *_: RELEASED / "trial")
    monkeypatch.setattr(replay_sources, "load_pack", lambda _: Mock(policies_run=dict))

    def header(truth=(), **changes):
        other = record | changes | {"truth": record["truth"] | dict(truth)}
        (path := tmp_path / "trial.json").write_text(json.dumps(other))
        return page("replay", path).header

    *rest, (x, y, z) = record["truth"]["rope_points_m"]
    moved = header({"rope_points_m": [*rest, [x + 0.003, y, z + 0.004]]}, sim_s=9)
    assert "the same outcome as its record" in moved
    assert "the rope's last shape (by up to 5 mm)" in moved
    assert "the time (9 s then" in moved
    assert "DIFFERS" not in moved
    assert "there it failed (timed_out) and the judge passed it" in header(judged_success=True)


@pytest.mark.task("push_object")
def test_a_push_tells_its_cubes_apart_and_gives_the_judges_ring_and_distance(
    profile, page, tmp_path
):
    staged = LocalTrial(profile, TrialSpec("push_object", SEED))
    with new_recording(tmp_path / "bag", profile) as recorder:
        *_, truth = islice(staged.ticks(recorder), 8)
    target_m = [float(staged.cell.goal[f"target_{axis}_m"]) for axis in "xy"]
    replay = page("replay", tmp_path / "bag")
    said = re.search(
        r"struck cube is ([\d.]+) mm from the target; the judge allows 20", replay.header
    )
    true_m = math.dist(truth.entities[STRUCK].pose.position_m[:2], target_m)
    assert float(said[1]) == pytest.approx(1e3 * true_m, abs=0.2)
    first, struck = (kind[0]["rgb"] for kind in replay.data["items"]["kinds"])
    assert math.dist(first, struck) > 100
