import hashlib
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.ledger import kills, without_physics
from qualification.ledger.audit import audit
from qualification.ledger.chain import Ledger

COLUMNS = ("time", "kind", "campaign", "body", "hash")


def tamper(ledger, script):
    with closing(sqlite3.connect(ledger.path)) as database:
        database.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {script}")


def swap(a, b):
    moves = ((a, -1), (b, a), (-1, b))
    return "".join(f"UPDATE entries SET seq = {new} WHERE seq = {old};" for old, new in moves)


def test_the_chain_can_be_recomputed_as_the_manual_says_and_refuses_changes(campaign, command):
    campaign("SFS")
    previous = "0" * 64
    with closing(sqlite3.connect(Ledger().path)) as database:
        for *fields, digest in database.execute("SELECT * FROM entries ORDER BY seq").fetchall():
            previous = hashlib.sha256("\n".join(map(str, [previous, *fields])).encode()).hexdigest()
            assert previous == digest
        for change in ("UPDATE entries SET body = ''", "DELETE FROM entries"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(change)
    code, found = command("ledger", "verify", "--expect", previous)
    assert (code, found["rows"], found["files"], found["head"]) == (0, 8, 8, previous)


def test_any_edit_removal_or_reordering_is_found(campaign, tmp_path):
    campaign("SFS")
    rows = st.integers(1, 8)
    edits = st.tuples(
        st.sampled_from(COLUMNS), st.sampled_from(["'x'", "'[]'", "x'ff'", "7"]), rows
    )

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(
        edits.map(lambda edit: "UPDATE entries SET {} = {} WHERE seq = {}".format(*edit))
        | rows.map("DELETE FROM entries WHERE seq = {}".format)
        | rows.map("DELETE FROM entries WHERE seq >= {}".format)
        | st.sets(rows, min_size=2, max_size=2).map(lambda pair: swap(*pair))
    )
    def check(script):
        shutil.copytree(Ledger().folder, tmp_path / "copy", dirs_exist_ok=True)
        copy = Ledger(tmp_path / "copy")
        assert audit(copy)["ok"]
        tamper(copy, script)
        assert "row" in audit(copy)["problems"][0]

    check()


def test_nothing_is_concluded_from_a_forged_row(campaign, command, pack):
    campaign("SFS")
    tamper(Ledger(), "UPDATE entries SET body = replace(body, '\"failed\"', '\"succeeded\"')")
    assert command("ledger", "verify") == (1, audit(Ledger()))
    assert audit(Ledger())["problems"] == ["row 6 was edited or moved"]
    for words in (("status", "one"), ("start", pack, "--trials", 1, "--name", "two")):
        code, answer = command("qualify", *words)
        assert (code, "row 6" in answer["error"]) == (2, True)


def test_a_careful_cut_is_found_by_its_recordings_or_by_a_hash_kept_elsewhere(campaign, command):
    found = campaign("SSF")
    tamper(Ledger(), "DELETE FROM entries WHERE seq > 6; UPDATE sqlite_sequence SET seq = 6")
    assert "has no row" in command("ledger", "verify")[1]["problems"][0]
    assert "has no row" in command("qualify", "resume", "one")[1]["error"]
    shutil.rmtree(found["trials"][2]["recording"])
    assert command("ledger", "verify")[0] == 0
    assert command("ledger", "verify", "--expect", found["ledger_hash"])[0] == 1


def test_a_changed_or_missing_file_is_named(campaign, command):
    first, second = (Path(trial["recording"]) for trial in campaign("SS")["trials"])
    with (first / "000001.mcap").open("ab") as bag:
        bag.write(b"\0")
    (second / "metadata.yaml").unlink()
    (first.parent / "profile.yaml").write_text("")
    assert command("ledger", "verify")[1]["problems"] == [
        "campaigns/one/profile.yaml was changed (row 1)",
        "campaigns/one/000001/000001.mcap was changed (row 4)",
        "campaigns/one/000002/metadata.yaml is missing (row 6)",
    ]


def test_a_newer_or_a_foreign_file_is_left_as_it_is(campaign, command):
    campaign("S")
    tamper(Ledger(), "PRAGMA user_version = 2")
    assert "Upgrade twinloop" in command("qualify", "list")[1]["error"]
    Ledger().path.write_bytes(b"not a database" * 100)
    assert command("ledger", "verify")[0] == 1
    assert command("ledger", "reserve", "--seeds", "1:2", "--for", "training")[0] == 2
    assert Ledger().path.read_bytes() == b"not a database" * 100


@pytest.mark.task("thread_rope")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_kills_lose_and_repeat_no_trial(tmp_path):
    found, longest_s = {"attempts": 0}, 0.4
    while found["attempts"] < 5:  # A busy machine needs longer between kills.
        assert longest_s < 10
        (folder := tmp_path / str(longest_s)).mkdir()
        found, longest_s = kills(folder, 15, without_physics, longest_s), 3 * longest_s
    wrong = ("rows_lost", "reported_but_lost", "run_but_not_on_record", "repeated", "skipped")
    assert [found[name] for name in (*wrong, "audit_problems")] == [0] * 6


def test_a_ledger_of_format_1_opens_whole(command, pack):
    """Never regenerate this file: it stands for the ledgers that users have."""
    Ledger().folder.mkdir(parents=True)
    with closing(sqlite3.connect(Ledger().path)) as database:
        database.executescript((Path(__file__).parent / "format_1/ledger.sql").read_text())
    found = command("qualify", "status", "made_up")[1]
    scores = [trial["score"] for trial in found["trials"]]
    assert scores == ["success", "excluded", "refused", "failure", "failure", "success"]
    assert (found["verdict"], found["evidence"]) == ("inconclusive", "simulation")
    assert (found["trials"][0]["note"], found["trials"][4]["claimed"]) == ("é", "succeeded")
    assert len(found["certificates"]) == 1
    words = ("start", pack, "--seeds", "900000:900001", "--name", "next")
    assert "used for calibration" in command("qualify", *words)[1]["error"]
