"""What the first release stored opens whole. Never regenerate format_1/site.zip."""

import csv
import json
import zipfile
from pathlib import Path

import pytest

from hardware_profiles.documents import read_document
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from qualification.campaigns import bridging
from qualification.campaigns.copies import frozen_profile
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.record import records
from qualification.ledger.chain import Ledger

from campaigns import reasons, scripted
from support import changed

pytestmark = pytest.mark.task("thread_rope")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, command):
    """Its folder `state` is this test's."""
    with zipfile.ZipFile(Path(__file__).parent / "format_1/site.zip") as site:
        site.extractall(tmp_path)
    assert command("pack", "install", tmp_path / "certified.zip")[1]["signer_trusted"]


def holds(now, then):
    """Whether every value that was there still is."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_its_certificate_opens_and_has_lapsed(command, tmp_path):
    (shown,) = command("pack", "inspect", "sample")[1]["evidence"]
    signed = json.loads(zipfile.ZipFile(tmp_path / "certified.zip").read("evidence/full.json"))
    assert shown["signer"] == signed.pop("signature")["key"]
    assert holds(shown, signed)
    assert shown["flaws"] == ["it has lapsed, as it does not name the code that acted"]


def test_its_ledger_says_all_that_its_export_did(command, tmp_path):
    assert command("ledger", "verify")[1]["problems"] == []
    then = json.loads((tmp_path / "export.json").read_text())
    del then["lapsed"]
    for trial in then["trials"]:
        del trial["recording"]
    now = command("qualify", "status", "full")[1]
    assert [key for key in then if not holds(now[key], then[key])] == []
    assert "does not name the code" in command("qualify", "resume", "paused")[1]["error"]
    assert command("qualify", "report", "full", "--out", tmp_path / "page.html")[0] == 0


def test_its_csv_and_its_protocol_are_read(command, tmp_path):
    words = ("--name", "sheet", "--skill", "sample")
    found = command("qualify", "import", tmp_path / "export.csv", *words)[1]
    with open(tmp_path / "export.csv", encoding="utf-8-sig") as file:
        seeds = [int(row["seed"]) for row in csv.DictReader(file)]
    assert (found["successes"], [each["seed"] for each in found["trials"]]) == (3, seeds)
    protocol = read_document(tmp_path / "protocol.yaml", Protocol)
    assert (protocol.trials, protocol.max_excluded, protocol.specimens[1].name) == (120, 2, "R8")


def test_its_profile_has_the_fingerprint_that_was_frozen():
    """Or no trial of it would replay."""
    record = records(Ledger().read())["full"]
    assert fingerprint(frozen_profile(Ledger(), record)) == record.frozen.profile_fingerprint


def test_its_campaign_can_be_bridged(command, key, state_folder, monkeypatch):
    monkeypatch.setattr("qualification.campaigns.freezing.failed_gates", lambda *_: ())
    profile = load_profile(str(state_folder / "ledger/campaigns/full/profile.yaml"))
    values = bridging.completed(Ledger(), {"bridges": "full"})
    scripted(profile, values.pop("skill"), "SSS", "short", **values)
    assert command("qualify", "certify", "short", "--key", key, "--install")[0] == 0
    rules = profile.admission.model_copy(update={"min_success_rate": 0.3})
    site = changed(profile, cell={"evidence": "simulation"}, maybe_admission=rules)
    assert reasons(site, "sample") == ""
