import json

import pytest
from typer.testing import CliRunner

from twinloop_cli.main import app
from twinloop_types.errors import InputError

from support import twinloop


@pytest.fixture
def stats(tmp_path, monkeypatch):
    """Writes the files, and returns the document, with what is printed without --json as `text`."""
    monkeypatch.chdir(tmp_path)

    def run(words, **files):
        for name, lines in files.items():
            (tmp_path / name).write_text("\n".join(lines))
        text, document = (
            CliRunner().invoke(app, ["stats", *words.split(), *more], catch_exceptions=False).stdout
            for more in ([], ["--json"])
        )
        return json.loads(document) | {"text": text}

    return run


def test_the_real_command_answers_and_refuses():
    status, document, _ = twinloop("stats", "bound", "--successes", 18, "--trials", 24)
    assert (status, round(document["lower"], 4)) == (0, 0.5653)
    status, document, _ = twinloop("stats", "bound", "--successes", 25, "--trials", 24)
    assert (status, "25 successes in 24" in document["error"]) == (2, True)


def test_a_bound_just_short_of_a_threshold_is_not_rounded_up_to_it(stats):
    assert "at least 0.9504 " in stats("bound --successes 59 --trials 59")["text"]


def test_bounds_by_slice(stats):
    result = stats("bound a --by rope", a=["rope,success", *["thin,1"] * 3, "thick,0", "thick,"])
    assert (result["successes"], result["trials"], result["skipped_lines"]) == (3, 4, [6])
    assert result["slices"]["thin"]["lower"] == pytest.approx(0.05 ** (1 / 3))


def test_compare_skips_attempts_that_are_not_counted(stats):
    a = ["seed,outcome,success", "3,aborted,", *(f"{s},x,{s in (0, 15):d}" for s in range(17))]
    b = ["success;seed", *(f"{s > 0};{s}" for s in reversed(range(16)))]
    result = stats("compare a b", a=a, b=b)
    assert (result["only_a"], result["only_b"], result["both"]) == (1, 14, 1)
    assert result["p_value"] == pytest.approx(1 / 1024)
    assert (result["unpaired_a"], result["skipped_lines_a"]) == ([16], [2])
    assert "not counted" in result["text"]


def test_agreement_keeps_tasks_apart(stats):
    rows = ["task,policy,real,sim", "t,p,90%,0.5", "t,q,0.3,0.6", "u,p,0.2,0", "u,q,0.1,0"]
    result = stats("agreement a", a=rows)
    assert (result["mmrv"], result["tasks"]["u"]["pearson"]) == (None, None)
    result = stats("agreement a --task t")
    assert [result[key] for key in ("mmrv", "pearson", "spearman")] == pytest.approx([0.6, -1, -1])


def test_the_plan(stats):
    result = stats("plan --threshold 0.95 --rate 0.99")
    assert (result["trials"], result["by_failures"][1]) == (59, {"failures": 1, "trials": 93})
    assert (result["fixed"]["trials"], result["fixed"]["failures"]) == (153, 3)
    assert result["sequential"]["at_rate"]["mean_trials"] < 153


def test_the_prediction_is_labelled_and_owns_up_to_being_wider(stats):
    sim = ["seed,success", *(f"{seed},{seed < 190}" for seed in range(200))]
    result = stats("ppi --real r --sim s", r=sim[:21], s=sim)
    assert (result["is_verdict"], result["width_ratio"] > 1) == (False, True)
    assert "not a verdict" in result["text"]
    assert "wider" in result["text"]


def test_a_sweep_is_summarized_against_its_first_value(stats):
    rows = [f"{v};{s};{s < n}" for v, n in (("0,50", 8), ("1", 2), ("2", 8)) for s in range(8)]
    first, second, third = stats("sweep a --by mu", a=["mu;seed;success", *rows])["values"]
    assert (first["value"], first["against_first"]) == ("0.5", None)
    test = second["against_first"]
    assert (test["lost"], test["gained"], third["against_first"]["p_value"]) == (6, 0, 1)
    assert (test["p_value"], test["holm_p_value"]) == pytest.approx((2 / 64, 4 / 64))


@pytest.mark.parametrize(
    ("words", "rows", "cause"),
    [
        ("compare a b", ["seed,success", "1,1", "1.0,0"], "a:3: .*also on line 2"),
        ("compare a b", ["seed,success", "2,1"], "share no seed"),
        ("compare a b", ["seed,success", "1,"], "no row has a value"),
        ("compare a missing", ["seed,success", "1,1"], "no such file"),
        ("ppi --real a --sim b", ["seed,success", "1,1", "2,1"], "swapped"),
        ("ppi --real a --sim b", ["seed,success", "2,1"], "0 seeds have both"),
        ("agreement a", ["policy,real,sim", "p,1,1"], "needs 2"),
        ("agreement a", ["policy,real,sim", "p,1,1", "p,0,0"], "also on line 2"),
        ("agreement a --task x", ["task,policy,real,sim", "t,p,1,1"], "one of: t"),
        ("bound a --trials 3", [], "either"),
        ("plan --threshold 95", [], "fraction"),
        ("plan --threshold 0.95 --rate 0.9", [], "not above"),
    ],
)
def test_refusals(stats, words, rows, cause):
    with pytest.raises(InputError, match=cause):
        stats(words, a=rows, b=["seed,success", "1,1"])
