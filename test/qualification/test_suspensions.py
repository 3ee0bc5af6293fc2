"""What suspends a certificate, and the ways back: a new campaign, or a bridge."""

import shutil

import pytest

from hardware_profiles.loading import load_profile
from qualification.campaigns import bridging
from qualification.campaigns.attestation import Standing
from qualification.ledger.chain import Ledger
from skill_executor.executor import Executor
from skill_executor.packs import suspensions
from skill_executor.packs.evidence import exhibits
from skill_executor.packs.library import open_bundle
from skill_executor.service import ServiceWatch
from twinloop_types.errors import InputError
from twinloop_types.outcomes import Outcome, SkillResult

from campaigns import ATTESTED, DEMANDING, HARDWARE, PACK, reasons, scripted
from scripted import Say
from support import JOB, changed, edited, write_profile

STUMBLING = JOB + "procedure: [{step: stumble, with: {code: snagged, times: 4}}]"
HALF = {"success": 0.5}
TWIN = "sim_bridge/twin/twin.py"


def test_the_alarm_suspends_across_restarts_until_a_bridge(certified, site, harness, command, key):
    certified(name="older", text=STUMBLING)
    certified("S" * 29, text=STUMBLING, thresholds={})
    results = []
    for _ in range(6):
        harness.executor, harness.said = Executor(site, external=False), []
        results.append(harness.run(STUMBLING))
    assert [each.outcome for each in results] == ["failed"] * 5 + ["rejected"]
    assert [bool(each.warnings) for each in results[:5]] == [False] * 4 + [True]
    command("qualify", "certify", "one", "--key", key, "--install")
    assert "suspended, as 5 of the last 5 runs failed" in reasons(site, "probe")
    assert "--bridge one" in command("qualify", "status", "one")[1]["suspended"][0]
    certified("S" * 10, "again", bridges="one")
    assert reasons(site, "probe") == ""


def test_a_full_disk_does_not_silence_the_alarm(certified, site, monkeypatch):
    def full(*_):
        raise InputError("No space.")

    certified()
    (exhibit,) = exhibits(open_bundle("probe"))
    monkeypatch.setattr(suspensions, "write_atomically", full)
    failure = SkillResult(Outcome.FAILED, None, (), 1.0)
    assert any(ServiceWatch(exhibit.certificate).count(failure) for _ in range(20))
    assert "suspended" in reasons(site, "probe")


def test_a_failed_campaign_suspends_without_being_certified(certified, site, harness, state_folder):
    certified()
    scripted(site, "probe", "FFFFF", "other_goal", thresholds=HALF, parameters={"word": "b"})
    scripted(site, "probe", "FFFFF", "injected", thresholds=HALF, fault="slip")
    scripted(site, "probe", "AAAAA", "interrupted", thresholds=HALF, trials=20)
    assert reasons(site, "probe") == ""
    scripted(site, "probe", "FFFFF", "worn", thresholds=HALF)
    assert "suspended, as the later campaign worn is not_qualified" in reasons(site, "probe")
    (file,) = (state_folder / "ledger/suspensions").glob("*worn*")
    file.write_text("{")
    assert "cannot be read" in reasons(site, "probe")
    with pytest.raises(InputError, match="worn is not_qualified"):
        certified(name="cheap", bridges="one")
    certified(name="repaired")
    assert reasons(site, "probe") == ""


def test_so_does_one_that_is_abandoned_or_imported(certified, site, command, tmp_path):
    certified()
    scripted(site, "probe", "FFFF", "abandoned", thresholds={"success": 0.01}, trials=99)
    assert "abandoned succeeded in only 0 of 4" in reasons(site, "probe")
    certified(name="two")
    (tmp_path / "sheet.csv").write_text("success\n" + "no\n" * 5)
    words = ("--name", "sheet", "--skill", "probe", "--profile", tmp_path / "site.yaml")
    assert command("qualify", "import", tmp_path / "sheet.csv", *words)[0] == 0
    assert "sheet is not_qualified" in reasons(site, "probe")


def test_a_refutation_travels_in_the_pack(certified, site, state_folder):
    certified()
    certified("FFFFF", "worn")
    shutil.rmtree(state_folder / "ledger")
    assert "worn.json is later, and not_qualified" in reasons(site, "probe")


def test_failures_of_the_plant_or_of_another_robot_spare_hardware(certified, site):
    real = {"judge": "operator", "host": "cell"}
    certified(standing=HARDWARE, **real)
    other = Standing("hardware", "", ATTESTED | {"serial": "1"})
    scripted(site, "probe", "FFFFF", "other", other, thresholds=HALF, **real)
    scripted(site, "probe", "FFFFF", "plant", thresholds=HALF)
    demanding = changed(site, cell={"evidence": "hardware"})
    assert reasons(demanding, "probe", serial="0") == ""
    scripted(site, "probe", "FFFFF", "unattested", thresholds=HALF, **real)
    assert "unattested is not_qualified" in reasons(demanding, "probe", serial="0")


def test_a_bridge_admits_after_an_upgrade_and_says_what_it_does_not_show(
    certified, site, upgrade, command, monkeypatch
):
    strict = changed(site, maybe_admission=None)
    certified("S" * 29, thresholds={})
    upgrade(TWIN)
    monkeypatch.setattr(Say, "VERSION", 2)
    assert "--bridge" in reasons(strict, "probe")
    claim = certified("S" * 10, "short", bridges="one")
    assert reasons(strict, "probe") == ""
    assert (claim["trials"], claim["bridge"]["trials"], claim["threshold"]) == (10, 29, 0.9)
    assert claim["lower_bound"] == pytest.approx(0.05 ** (1 / 10))
    for words in (f"{TWIN} changed", "at least 74.1%", "90% that it carries over is not shown"):
        assert words in claim["campaign"]["statement"]
    assert command("qualify", "status", "short")[1]["seeds_drawn"]
    for rules, cause in (
        ({"bridges": False}, "is a bridge"),
        ({"min_success_rate": 0.901}, "0.9,"),
    ):
        assert cause in reasons(changed(site, maybe_admission=rules), "probe")
    with pytest.raises(InputError, match="bridge one instead"):
        certified(name="chained", bridges="short")


def test_a_bridge_has_one_try_and_going_back_restores_the_certificate(certified, site, upgrade):
    certified()
    upgrade(TWIN)
    assert certified("SSSSF", "short", bridges="one")["verdict"] == "not_qualified"
    with pytest.raises(InputError, match="short is not_qualified"):
        certified(name="retry", bridges="one")
    upgrade()
    assert reasons(site, "probe") == ""
    upgrade(TWIN, new="\nMENDED = 1\n")
    certified(name="mended", bridges="one")
    assert reasons(site, "probe") == ""


def test_an_upgrade_does_not_wash_out_a_refutation(certified, site, upgrade):
    certified()
    scripted(site, "probe", "FFFFF", "worn", thresholds=HALF)
    upgrade(TWIN)
    with pytest.raises(InputError, match="worn is not_qualified"):
        certified(name="short", bridges="one")


def test_a_bridge_spans_nothing_but_software(certified, site, harness, command, tmp_path):
    def refusal(*words, full="one"):
        code, found = command("qualify", "start", "--name", "short", "--bridge", full, *words)
        assert code == 2
        return found["error"]

    certified(profile=str(tmp_path / "site.yaml"))
    certified("SF", "unsure")
    assert "no campaign 'absent'" in refusal(full="absent")
    assert "not qualified" in refusal("--profile", tmp_path / "site.yaml", full="unsure")
    assert "needs 5 trials" in refusal("--trials", 4)
    assert "draws its own seeds" in refusal("--seeds", "400000:400009")
    assert "showed only 54.9%" in refusal("--threshold", 0.6)
    assert "other parameters" in refusal("--param", "word=b")
    other = write_profile(tmp_path, DEMANDING + "\narm: {revisions: {controller: new}}", "b.yaml")
    assert "in arm.revisions.controller" in refusal("--profile", other)
    harness.write(edited(PACK, "mean: 0.5", "mean: 0.6"))
    assert "pack's files have changed" in refusal()


def test_nor_a_model_that_changed_under_its_name(pack, profile, tmp_path):
    (model := tmp_path / "robot.xml").write_text(text := profile.model.read_text())
    path = write_profile(tmp_path, "model: robot.xml")
    values = {"judge": "operator", "host": "cell", "external": True}
    scripted(load_profile(path), pack, "SSSSS", thresholds=HALF, **values)
    model.write_text(edited(text, "<worldbody>", '<worldbody><site name="spare"/>'))
    values |= bridging.completed(Ledger(), {"bridges": "one"})
    with pytest.raises(InputError, match="model has changed"):
        scripted(load_profile(path), values.pop("skill"), "SSSSS", "short", **values)


def test_a_bridge_from_hardware_needs_that_robot(certified, site):
    certified(standing=HARDWARE)
    with pytest.raises(InputError, match="bridges hardware evidence"):
        certified(name="plant", bridges="one")
    other = Standing("hardware", "", ATTESTED | {"serial": "1"})
    with pytest.raises(InputError, match="on the robot 0"):
        certified(name="other", bridges="one", standing=other)
    claim = certified(name="same", bridges="one", standing=HARDWARE)
    assert (claim["level"], claim["serial"]) == ("hardware", "0")
