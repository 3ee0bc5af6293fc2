import math

import pytest
from scipy.stats import binomtest

from qualification.campaigns.opening import reopen
from qualification.campaigns.status import status
from qualification.ledger.chain import Ledger

from campaigns import play

LOW = {"success": 0.5}


@pytest.mark.parametrize(
    ("script", "values", "verdict", "counts", "reason"),
    [
        ("SSSSS", {}, "qualified", (5, 5), ""),
        ("SSSS", {}, "inconclusive", (4, 4), "only to be at least 0.4728"),
        ("FFFFF", {}, "not_qualified", (0, 5), "at most 0.4508"),
        ("SSSSSSM", {}, "inconclusive", (6, 7), "only to be"),
        ("SSSSSS", {"trials": 7}, "inconclusive", (6, 6), "6 of 7 trials count so far"),
        ("SSSSSSSL", {}, "not_qualified", (7, 8), "that the judge denied in 1"),
        ("SSSSSSSL", {"thresholds": LOW | {"false_success": 0.125}}, "qualified", (7, 8), ""),
        ("SSSSA", {}, "inconclusive", (4, 5), "only to be"),
        (
            "CSSSSSSS",
            {"aborted": "excluded", "max_excluded": 1},
            "inconclusive",
            (7, 8),
            "never judged",
        ),
        ("SSRSSS", {"trials": 5}, "qualified", (5, 5), ""),
        ("SSRSS", {"seeds": "1000:1005"}, "inconclusive", (4, 4), "seeds have run out"),
        (
            "ASSSSS",
            {"trials": 5, "aborted": "excluded", "max_excluded": 1},
            "qualified",
            (5, 5),
            "",
        ),
        (
            "AASSSS",
            {"trials": 5, "aborted": "excluded", "max_excluded": 1},
            "inconclusive",
            (4, 5),
            "only to be",
        ),
        ("SSSST", {"thresholds": LOW | {"completion_s": 30}}, "inconclusive", (4, 5), "only to be"),
        ("SSSSH", {"thresholds": LOW | {"peak_force_n": 20}}, "not_qualified", (5, 5), "over 20 N"),
        (
            "SSSSU",
            {"thresholds": LOW | {"peak_force_n": 20}},
            "inconclusive",
            (5, 5),
            "not measured",
        ),
        (
            "SFSFSFSFSF",
            {"thresholds": {"success": 0.2, "slice_success": 0.5}, "slices": ["material"]},
            "not_qualified",
            (5, 10),
            "where material is heavier is at most",
        ),
        (
            "S" * 10,
            {"thresholds": LOW | {"slice_success": 0.5}},
            "inconclusive",
            (10, 10),
            "where start is turned is shown only to be at least 0.0000",
        ),
    ],
)
def test_the_verdict_follows_the_protocol(campaign, script, values, verdict, counts, reason):
    found = campaign(script, **{"thresholds": LOW, **values})
    assert (found["verdict"], found["successes"], found["counted"]) == (verdict, *counts)
    assert reason in "; ".join(found["reasons"])
    assert bool(found["reasons"]) == (verdict != "qualified")
    assert len(found["trials"]) == len(script)
    exact = binomtest(*counts, alternative="greater").proportion_ci(0.95).low
    assert found["lower_bound"] == pytest.approx(exact, abs=1e-6)


def test_a_fixed_campaign_runs_every_trial_and_a_sequential_one_stops_as_wald_would(campaign):
    assert campaign("FLFFFFFF", name="fixed")["counted"] == 8
    rule = {"trials": 50, "thresholds": LOW, "sequential": {"expected_rate": 0.9}}
    good = campaign("S" * 50, name="good", **rule)
    assert good["counted"] == math.ceil(math.log(20) / math.log(0.9 / 0.5))
    assert (good["verdict"], good["state"]) == ("qualified", "finished")
    bad = campaign("F" * 50, name="bad", **rule)
    assert (bad["counted"], bad["state"]) == (2, "finished")
    assert bad["verdict"] != "qualified"
    assert campaign("SL" + "S" * 48, name="liar", **rule)["counted"] == 2


def test_rates_measures_and_slices_are_counted(campaign):
    found = campaign("SFLRTHA", trials=6)
    rates = {name: (rate["count"], rate["of"]) for name, rate in found["rates"].items()}
    assert rates == {"false_success": (1, 6), "refused_start": (1, 7), "recovery": (0, 6)}
    assert found["failures"] == {"snagged": 1, "false_success": 1, "aborted": 1}
    assert (found["peak_force_n"]["max"], found["completion_s"]["max"]) == (50, 99)
    lighter, heavier = found["slices"]["material"].values()
    assert [(each["successes"], each["trials"]) for each in (lighter, heavier)] == [(2, 4), (1, 2)]
    assert len({trial["seed"] for trial in found["trials"]}) == 7


def test_other_campaigns_on_the_same_pack_and_profile_are_shown(campaign, pack, tmp_path):
    campaign("FF", name="given_up", trials=30)
    campaign("SS", name="lucky")
    (tmp_path / "brief/README").write_text("Another pack now.")
    assert campaign("S", name="other")["earlier_campaigns"] == []
    (earlier,) = status(Ledger(), "lucky")["earlier_campaigns"]
    assert (earlier["name"], earlier["state"], earlier["counted"]) == ("given_up", "paused", 2)
    assert [each["name"] for each in status(Ledger(), "given_up")["later_campaigns"]] == ["lucky"]


def test_a_trial_is_on_disk_before_it_starts_and_is_not_aborted_while_it_runs(
    campaign, profile, command
):
    campaign("S", trials=3)
    with reopen(Ledger(), "one") as running:
        play(running, profile, "")
        with running.attempt(running.next_draw(), {}, profile):
            assert Ledger().read()[-1].kind == "start"
            seen = command("qualify", "status", "one")[1]
            assert (seen["state"], len(seen["trials"])) == ("running", 1)
            assert "another process" in command("qualify", "resume", "one")[1]["error"]
    assert [each["outcome"] for each in status(Ledger(), "one")["trials"]][1] == "aborted"
