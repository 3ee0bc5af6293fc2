"""Levels, certificates, and what lapses them. The trials here are made up."""

import itertools
import json
import random

import pytest

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from qualification.campaigns.attestation import (
    Attestation,
    Standing,
    Surroundings,
    check_robot,
    checked_attestation,
    standing,
)
from qualification.campaigns.opening import reopen
from qualification.ledger.chain import Ledger
from skill_executor.executor import Executor
from skill_executor.packs.evidence import exhibits
from skill_executor.packs.keys import read_private_key, trusted_keys
from skill_executor.packs.library import open_bundle
from skill_executor.service import surprise
from twinloop_types.errors import InputError
from twinloop_types.outcomes import Purpose

from campaigns import ATTESTED, DEMANDING, HARDWARE, PACK, play, reasons, scripted
from scripted import Say
from support import changed, edited, write_profile


def test_the_level_never_exceeds_what_is_attested_and_the_plant_is_never_hardware():
    for level, *facts in itertools.product((None, "hil", "hardware"), *[(False, True)] * 4):
        seen = Surroundings(*facts)
        found = standing(ATTESTED | {"level": level} if level else {}, seen).evidence
        assert found in ("simulation", level)
        if found == "hardware":
            assert seen == Surroundings(simulated=False, plant=False, sim_time=False, driver=True)
        if seen.simulated or not seen.driver:
            assert found == "simulation"
    assert standing(ATTESTED, Surroundings(False, False, False, True)).evidence == "hardware"
    assert (
        standing(ATTESTED | {"level": "hil"}, Surroundings(False, True, True, True)).evidence
        == "hil"
    )


def test_an_attestation_holds_only_as_signed_for_its_campaign_and_by_a_trusted_key(key):
    claim = {"campaign": "one", "profile_fingerprint": "a" * 64, "operator": "a script"}
    text = Attestation(**claim, level="hil").signed(read_private_key(key))
    assert checked_attestation(text, "one", "a" * 64, trusted_keys())["level"] == "hil"
    forged = json.dumps(json.loads(text) | {"level": "hardware", "serial": "1"})
    for *arguments, cause in (
        (forged, "one", "a" * 64, trusted_keys(), "altered"),
        (text, "two", "a" * 64, trusted_keys(), "another campaign"),
        (text, "one", "b" * 64, trusted_keys(), "another profile"),
        (text, "one", "a" * 64, [], "does not trust"),
        ("[1]", "one", "a" * 64, [], "malformed"),
    ):
        with pytest.raises(InputError, match=cause):
            checked_attestation(*arguments)
    with pytest.raises(ValueError, match="serial"):
        Attestation(**claim, level="hardware")


def test_a_campaign_is_as_weak_as_its_weakest_trial_and_stays_on_one_robot(campaign, profile):
    assert campaign("S", trials=3, standing=HARDWARE)["evidence"] == "hardware"
    with reopen(Ledger(), "one") as again:
        with pytest.raises(InputError, match="would make it simulation"):
            play(again, profile, "S")
        with pytest.raises(InputError, match="began on the robot 0"):
            play(again, profile, "S", Standing("hardware", "", ATTESTED | {"serial": "1"}))
        with pytest.raises(InputError, match="was frozen on the profile"):
            play(again, changed(profile, cell={"confirmed": True}), "S", HARDWARE)
        play(again, profile, "S", HARDWARE, evidence="simulation")
        assert again.record.evidence == "simulation"


def test_the_executor_admits_on_a_certificate_and_only_for_what_it_covers(certified, site, harness):
    assert "no certificate" in reasons(site, harness.write("procedure: [{step: doze}]"))
    certified()
    assert reasons(site, "probe") == ""
    assert "only for word=a" in reasons(site, "probe", word="b")
    unset = changed(site, cell={"evidence": None})
    assert "level is only simulation" in reasons(unset, "probe", external=True)
    certified(name="real", standing=HARDWARE)
    assert reasons(unset, "probe", external=True, serial="0") == ""
    assert "the robot 0, and this is 1" in reasons(unset, "probe", external=True, serial="1")
    assert "was given no `serial`" in reasons(unset, "probe", external=True)
    assert len(exhibits(open_bundle("probe"))) == 2


def test_a_later_refutation_withdraws_a_certificate_and_a_doubt_does_not(certified, site):
    certified("SS", "few")
    assert "inconclusive" in reasons(site, "probe")
    certified(name="slipping", fault="slip")
    assert "slip injected" in reasons(site, "probe")
    certified()
    certified("SF", "unsure")
    assert reasons(site, "probe") == ""
    certified("FFFFF", "worn")
    assert "not_qualified" in reasons(site, "probe")
    certified("S", "feeble", thresholds={"success": 0.04})
    assert "worn is not_qualified" in reasons(site, "probe")
    certified(name="repaired")
    assert reasons(site, "probe") == ""


@pytest.mark.task("pull_rope")
def test_a_certificate_covers_only_the_goals_that_its_starts_could_draw(certified, site):
    text = "task: pull_rope\nprocedure: [{step: doze}]\n"
    certified(text=text + "parameters: {tension_n: {description: D., default: 2, range: [0, 20]}}")
    assert reasons(site, "probe", tension_n="3.9") == ""
    assert "tension_n from 1 to 4" in reasons(site, "probe", tension_n="12")


@pytest.mark.parametrize(("old", "new"), [("mean: 0.5", "mean: 0.6"), ("unit: m,", "unit: mm,")])
def test_a_policy_that_changes_under_its_name_lapses(certified, site, harness, command, old, new):
    certified()
    assert reasons(site, harness.folder) == ""
    assert "lapsed" in reasons(site, harness.write(edited(PACK, old, new)))
    assert "have changed" in command("qualify", "status", "one")[1]["lapsed"][0]


def test_a_policy_that_lacks_a_statistic_fails_at_load(certified, site, harness):
    assert "give both mean and std" in reasons(site, harness.write(edited(PACK, ", std: 2", "")))


def test_a_new_controller_or_step_lapses_it_and_diff_says_so(
    certified, site, command, tmp_path, monkeypatch
):
    certified()
    before = write_profile(tmp_path, DEMANDING)
    after = write_profile(tmp_path, DEMANDING + "\narm: {revisions: {controller: new}}", "new.yaml")
    assert "another profile" in reasons(load_profile(after), "probe")
    lost = command("profile", "diff", before, after)[1]
    assert [each["file"] for each in lost["voided_certificates"]] == ["evidence/one.json"]
    assert [each["name"] for each in lost["lapsed_campaigns"]] == ["one"]
    for a, b in ((before, before), (after, before)):
        assert command("profile", "diff", a, b)[1]["voided_certificates"] == []
    monkeypatch.setattr(Say, "VERSION", 2)
    assert "lapsed" in reasons(site, "probe")


def test_a_certificate_travels_in_a_signed_pack_and_names_its_ledger(
    profile, pack, key, command, tmp_path
):
    built = command("pack", "build", pack, "--out", tmp_path / "a.zip", "--key", key)[1]
    found = scripted(profile, str(tmp_path / "a.zip"), "SSF")
    assert command("qualify", "certify", "one", "--key", key, "--out", tmp_path / "b.zip")[0] == 0
    carried = command("pack", "inspect", tmp_path / "b.zip")[1]
    assert (carried["pack_hash"], carried["signer"]) == (built["pack_hash"], built["signer"])
    (claim,) = carried["evidence"]
    assert (claim["successes"], claim["trials"], claim["level"]) == (2, 3, "simulation")
    assert claim["campaign"]["ledger_hash"] == found["ledger_hash"]


def test_no_certificate_comes_of_an_unfinished_or_a_damaged_campaign(campaign, key, command):
    campaign("S", "open", trials=2)
    assert (
        "Resume it" in command("qualify", "certify", "open", "--key", key, "--install")[1]["error"]
    )
    campaign("S")
    (Ledger().folder / "campaigns/one/000001/000001.mcap").unlink()
    assert "missing" in command("qualify", "certify", "one", "--key", key, "--install")[1]["error"]


def test_an_external_cell_waives_evidence_once_and_only_for_the_open_trial(site, pack):
    executor = Executor(site, external=True)
    admission = executor.admission
    for admission.open_trial in ("", "f" * 64):
        assert "no campaign has" in admission.decide(pack, {}, Purpose.CAMPAIGN)[0].message
    admission.open_trial = open_bundle(pack).pack_hash
    assert admission.decide(pack, {}, Purpose.CAMPAIGN).speed_scale == 1
    assert "no campaign has" in admission.decide(pack, {}, Purpose.CAMPAIGN)[0].message


def test_a_skill_that_is_as_good_as_certified_seldom_raises_one():
    draws, runs, alarms, failed = random.Random(1000), 60_000, 0, []
    for _ in range(runs):
        failed.append(draws.random() < 0.1)
        total, span = surprise(failed, 0.9)
        alarms += (alarm := total >= 6.9078)
        failed = [] if alarm else failed[len(failed) - span :]
    assert 0 < alarms < runs / 1000


def test_the_site_sets_the_least_rate_and_it_is_not_one_trial(certified, site, tmp_path):
    strict = changed(site, maybe_admission=None)
    assert fingerprint(strict) == fingerprint(site)
    certified("S", "feeble", thresholds={"success": 0.01})
    assert "only 0.05, and admission.min_success_rate is 0.9" in reasons(strict, "probe")
    lax = write_profile(tmp_path, DEMANDING.replace("0.5", "0.04"), "lax.yaml")
    assert reasons(load_profile(lax), "probe") == ""
    certified("S" * 29, "full", thresholds={})
    assert reasons(strict, "probe") == ""


def test_an_attestation_must_name_the_robot_that_the_cell_was_started_on():
    for attestation, serial in (({}, "7"), ({"serial": "a7"}, ""), ({"serial": "a7"}, "A7")):
        check_robot(attestation, serial)
    with pytest.raises(InputError, match="robot 7, and this cell was started on 07"):
        check_robot({"serial": "7"}, "07")
