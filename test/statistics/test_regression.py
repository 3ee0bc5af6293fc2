"""The rule for a regression, against scipy's test and sampled versions; and `twinloop compare`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from qualification.statistics.regression import regression_test
from twinloop_runtime import trials


def outcomes(text):
    return {seed: letter == "S" for seed, letter in enumerate(text)}


@given(st.integers(1, 30), st.integers(0, 30), st.integers(0, 30))
def test_only_the_seeds_that_differ_count_and_only_a_loss_is_a_regression(lost, gained, same):
    old, new = "S" * lost + "F" * gained + "SF" * same, "F" * lost + "S" * gained + "SF" * same
    found = regression_test(outcomes(old), outcomes(new))
    expected = binomtest(lost, lost + gained, alternative="greater").pvalue
    assert (found.p_value, found.regression) == (pytest.approx(expected), expected <= 0.05)
    assert (found.lost, len(found.gained)) == ([*range(lost)], gained)


@pytest.mark.parametrize("seeds", [10, 30, 100])
def test_the_detectable_loss_is_found_four_times_in_five(seeds):
    old, random = outcomes("S" * seeds), np.random.default_rng(seeds)
    loss = regression_test(old, old).detectable_loss
    news = [dict(enumerate(random.random(seeds) > loss)) for _ in range(1000)]
    assert np.mean([regression_test(old, new).regression for new in news]) == pytest.approx(
        0.8, abs=0.04
    )


@pytest.fixture
def compared(command, monkeypatch):
    """S is a success, F a failure, and L a claim that the judge denies."""

    def compared(old, new, *words):
        def scripted(pool, profile, specs, folder, bags):
            for number, spec in enumerate(specs):
                letter = (old, new)[number % 2][spec.seed]
                yield {
                    **dict.fromkeys(("fault", "judge_objection", "failed_gates"), ()),
                    "skill": spec.skill,
                    "plant": spec.plant.name,
                    "seed": spec.seed,
                    "outcome": "failed" if letter == "F" else "succeeded",
                    "judged_success": letter == "S",
                    "recoveries": [],
                }

        monkeypatch.setattr(trials, "run_trials_on", scripted)
        monkeypatch.setattr(trials, "waived_gates", lambda *_, ignore: ())
        return command("compare", "thread_rope", "thread_rope", f"--seeds=0:{len(old)}", *words)

    return compared


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize(
    ("old", "new", "words", "status"),
    [
        ("SSSSSS", "SSSSSS", (), 0),
        ("SSSSSS", "SSFFFF", (), 0),
        ("SSSSSS", "SFFFFF", (), 1),
        ("SSSSSS", "SFFFFF", ("--confidence=0.99",), 0),
        ("FFFFFF", "SSSSSS", (), 0),
        ("FFFFFF", "SSSSSL", (), 1),
        ("SSSSSL", "SSSSSL", (), 0),
        ("SF", "FS", ("--max-lost=0",), 1),
        ("SF", "FS", ("--max-lost=1",), 0),
    ],
)
def test_the_command_exits_1_on_a_regression(compared, old, new, words, status):
    found, document = compared(old, new, *words)
    assert (found, document["regression"], bool(document["reasons"])) == (status,) * 3


@pytest.mark.task("thread_rope")
def test_it_lists_the_seeds_that_differ_and_owns_up_to_too_few(compared):
    _, document = compared("SSFF", "SFSL")
    assert [document[key] for key in ("lost", "gained", "new_false_successes")] == [[1], [2], [3]]
    assert document["detectable_loss"] is None


@pytest.mark.task("thread_rope", "place_object")
def test_packs_with_other_scenes_are_refused(command):
    status, document = command("compare", "thread_rope", "place_object")
    assert (status, "the same trial" in document["error"]) == (2, True)
