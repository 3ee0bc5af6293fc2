"""Exports, imports and the report."""

import csv
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from qualification.ledger.chain import Ledger

NOTE = '=HYPERLINK("x") <script>alert(1)</script> é\x01'
CLEAN = "seed,success,material,peak_force_n\n1000,1,nylon,2.5\n1001,0,nylon,12.25\n1002,1,jute,3\n"


@pytest.fixture
def written(campaign, command, tmp_path):
    campaign("F", "before")
    campaign("SFRLA", trials=4, ending={"note": NOTE})

    def written(verb, name):
        assert command("qualify", verb, "one", "--out", tmp_path / name)[0] == 0
        return tmp_path / name

    return written


@pytest.fixture
def take_in(command, pack, tmp_path):
    def take_in(content, name="sheet"):
        (path := tmp_path / "log.csv").write_bytes(content)
        return command("qualify", "import", path, "--name", name, "--skill", pack)

    return take_in


def test_csv_has_every_attempt_and_no_formula(written, command):
    with (path := written("export", "a.csv")).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["success"] for row in rows] == ["1", "0", "", "0", "0"]
    assert rows[0]["note"] == f"'{NOTE}"
    assert command("stats", "compare", path, path)[1]["p_value"] == 1


def test_json_is_the_status_and_junit_has_the_verdict_first(written, command):
    assert (
        json.loads(written("export", "a.json").read_text())
        == command("qualify", "status", "one")[1]
    )
    suite = ElementTree.parse(written("export", "a.xml")).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["6", "4", "1"]
    assert suite.find("testcase/failure").get("type") == "not_qualified"
    assert NOTE[:-1] in suite.findall("testcase/failure")[1].get("message")


def test_the_report_shows_earlier_campaigns_and_keeps_markup_as_text(written):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(written("report", "a.html").read_text())
    assert "script" not in tags
    assert any(NOTE in text for text in texts)
    assert {"before", "Not qualified, on simulation evidence"} <= set(texts)


def test_an_export_comes_back_with_the_same_scores_but_marked_and_uncertifiable(
    written, take_in, command, key
):
    original, (code, found) = (
        command("qualify", "status", "one")[1],
        take_in(written("export", "a.csv").read_bytes()),
    )
    for field in ("seed", "score", "outcome", "note", "slices"):
        assert [each[field] for each in found["trials"]] == [
            each[field] for each in original["trials"]
        ]
    assert (code, found["imported"], found["evidence"]) == (0, True, "simulation")
    assert (
        "was imported"
        in command("qualify", "certify", "sheet", "--key", key, "--install")[1]["error"]
    )
    assert command("qualify", "resume", "sheet")[1]["trials"] == found["trials"]
    assert command("ledger", "verify")[0] == 0


def test_a_spreadsheet_reads_as_clean_csv_does(take_in):
    saved = (
        "Bench log\r\n\r\nSeed;Success;Material;Peak force (N)\r\n1000;PASS;nylon;2,5\r\n"
        ";;;\r\n1001;no;Nylon ;12,25\r\n1002;TRUE;jute;3\r\n"
    )
    clean, other = take_in(CLEAN.encode(), "a")[1], take_in(saved.encode("utf-16"), "b")[1]
    assert (clean["successes"], clean["counted"], clean["peak_force_n"]["max"]) == (2, 3, 12.25)
    assert clean["slices"]["material"]["nylon"]["trials"] == 2
    assert [other[key] for key in ("slices", "peak_force_n", "lower_bound")] == [
        clean[key] for key in ("slices", "peak_force_n", "lower_bound")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "1003,maybe,jute,1\n", "log.csv:5: success is 'maybe'"),
        (CLEAN + "1003,,jute,1\n", "log.csv:5: success is ''"),
        (CLEAN + "1000,1,jute,1\n", "also on line 2"),
        (CLEAN + "1500,1,jute,1\n", "log.csv:5: seeds 1500:1501 were used for training"),
        ("seed,success\n", "no trials"),
    ],
)
def test_one_bad_row_imports_nothing(take_in, command, text, cause):
    command("ledger", "reserve", "--seeds", "1500:1600", "--for", "training")
    code, answer = take_in(text.encode())
    assert (code, cause in answer["error"]) == (2, True), answer
    assert len(Ledger().read()) == 1


def test_a_row_that_is_no_success_never_becomes_one(take_in):
    found = take_in(b"success,judged_success,outcome\n0,1,\n0,1,succeeded\n1,1,failed\n1,1,\n")[1]
    assert [each["score"] for each in found["trials"]] == ["failure"] * 3 + ["success"]
