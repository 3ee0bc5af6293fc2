"""The ledger's rules while workers run ahead. The trials are made up, and end last first."""

import pytest

from qualification.campaigns import pooled
from qualification.campaigns.campaign import Played
from qualification.campaigns.opening import begin, reopen
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.record import records
from qualification.campaigns.status import status
from qualification.ledger.audit import audit
from qualification.ledger.chain import Ledger
from twinloop_types.errors import InputError
from twinloop_workers.jobs import Lost, perform
from twinloop_workers.pool import Dispatcher

from campaigns import brief_pack, play, scripted

REFUSED, FAILING = 1001, 1002
ran = []


def made_up(named):
    seed = named[1].spec.seed
    assert seed in records(Ledger().read())["one"].handed_out
    ran.append(seed)
    if seed == REFUSED:
        return Played.refused("no room")
    won = seed != FAILING
    ending = {"outcome": "succeeded" if won else "failed", "judged_success": won}
    return Played(ending, {"metadata.yaml": str(seed).encode()})


class Backwards:
    """It also loses each job once, after running it."""

    size = 3

    def __init__(self):
        self.held, self.lost = {}, set()

    def start(self, number, work, job):
        self.held[number] = work, job

    def ended(self, timeout_s):
        if not timeout_s:
            return []
        number, job = self.held.popitem()
        outcome = perform(*job) if number in self.lost else perform(*job) and Lost("unplugged")
        self.lost.add(number)
        return [(number, outcome)]

    def cancel(self, number):
        del self.held[number]


@pytest.fixture
def opened(profile, tmp_path, monkeypatch):
    monkeypatch.setattr(pooled, "_played", made_up)
    monkeypatch.setattr(pooled, "_slices", lambda *_: {"start": "aligned"})
    ran.clear()

    def opened(name="one", **values):
        values = {"format": 1, "skill": brief_pack(tmp_path / "brief"), "judge": "plant", **values}
        return begin(Ledger(), name, Protocol(**values), profile, "process")

    return opened


def scores(document):
    return [(trial["seed"], trial["score"]) for trial in document["trials"]]


def test_a_refused_start_is_made_up_for_and_no_spare_seed_is_run(opened):
    with opened(trials=3, seeds="1000:1010") as (campaign,):
        list(pooled.run_on(Dispatcher(Backwards()), campaign))
    found = status(Ledger(), "one")
    assert scores(found) == [*enumerate(["success", "refused", "failure", "success"], 1000)]
    assert (found["trials"][1]["slices"], found["trials"][1]["recording"]) == ({}, None)
    assert ran[0] == 1002
    assert sorted(ran) == sorted([1000, 1001, 1002, 1003] * 2)
    assert audit(Ledger())["ok"]


def test_the_sequential_rule_stops_where_it_would_have_and_what_ran_on_is_spent(
    opened, profile, tmp_path
):
    rule = {"trials": 30, "thresholds": {"success": 0.5}, "sequential": {"expected_rate": 0.95}}
    with opened(seeds="1010:1040", **rule) as (campaign,):
        list(pooled.run_on(Dispatcher(Backwards()), campaign))
    found = status(Ledger(), "one")
    serial = scripted(profile, str(tmp_path / "brief"), "S" * 30, "two", seeds="1100:1130", **rule)
    for key in ("verdict", "counted", "lower_bound"):
        assert found[key] == serial[key]
    unused = found["trials"][-1]["seed"] + 1
    assert unused in ran
    assert audit(Ledger())["ok"]
    again = opened("three", trials=1, seeds=f"{unused}:{unused + 1}")
    with pytest.raises(InputError, match="would repeat"), again:
        pass


def test_no_interruption_sheds_a_trial_that_ran_ahead(opened, profile):
    excusing = {"aborted": "excluded", "max_excluded": 1}
    with opened(trials=4, seeds="1001:1010", **excusing) as (campaign,):
        attempts = pooled.run_on(Dispatcher(Backwards()), campaign, lambda: FAILING in ran)
        with pytest.raises(KeyboardInterrupt):
            list(attempts)
    assert scores(status(Ledger(), "one")) == [(1001, "failure")]
    assert not [*Ledger().folder.glob("campaigns/one/*/*")]
    with reopen(Ledger(), "one") as campaign:
        play(campaign, profile, "A")  # In one process, at the seed that is known to fail.
    with reopen(Ledger(), "one") as campaign:
        list(pooled.run_on(Dispatcher(Backwards()), campaign))
    found = status(Ledger(), "one")
    assert scores(found) == [*enumerate(["failure", "failure", "success", "success"], 1001)]
    assert (found["aborted"], found["excluded"], audit(Ledger())["ok"]) == (2, 0, True)
