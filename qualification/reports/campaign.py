"""A campaign as one printable HTML file."""

import base64
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from hardware_profiles.schema import Profile
from qualification.campaigns.copies import frozen_profile, frozen_skill, intact_recording
from qualification.campaigns.record import Record, record_of
from qualification.campaigns.scoring import Scoring
from qualification.ledger.chain import Ledger
from qualification.margins import wording as margins_wording
from qualification.reports import plots
from qualification.reports.margins import margins_plot
from qualification.reports.page import render
from qualification.reports.replay import packed_replay
from qualification.reports.untested import untested
from twinloop_types.errors import InputError

MOST_ROWS, MOST_OF_A_CAUSE = 2000, 20
MOST_REPLAYS, _REPLAY_BYTES = 12, 700_000
_PLOTTED = 400


def as_html(ledger: Ledger, status: dict[str, Any]) -> bytes:
    record, profile = record_of(ledger, status["name"]), None
    with suppress(InputError):  # Its model may have moved since. The verdict stands without it.
        profile = frozen_profile(ledger, record)
    task = None
    with suppress(InputError):  # And its task may be gone.
        task = frozen_skill(ledger, record).task
    trials = status["trials"]
    causes: dict[str, list[dict[str, Any]]] = {cause: [] for cause in status["failures"]}
    for trial in trials:
        if trial["cause"] and len(causes[trial["cause"]]) < MOST_OF_A_CAUSE:
            causes[trial["cause"]].append(trial)
    if len(trials) > MOST_ROWS:
        trials = [each for each in trials if each["score"] != "success"][:MOST_ROWS]
    replays = _replays(ledger, record, profile, causes)
    return render(
        "campaign.html",
        plays=any(each.get("data") for each in replays.values()),
        s=status,
        trials=trials,
        causes=causes,
        replays=replays,
        bounds_plot=_bounds_plot(record, len(status["trials"])),
        slices_plot=_slices_plot(status),
        margins_plot=status["margins"] and _source(margins_plot(status["margins"], ".svg")),
        of_margins=margins_wording,
        untested=untested(status, profile, task),
    )


def _replays(
    ledger: Ledger, record: Record, profile: Profile | None, causes: dict[str, list[dict[str, Any]]]
) -> dict[int, dict[str, str]]:
    """By attempt: its `data`, or the `trouble` with it. Each cause gets one before any gets two."""
    recorded = (
        [each for each in failures if each["recording_complete"]] for failures in causes.values()
    )
    replays = {}
    for trial in islice(filter(None, chain.from_iterable(zip_longest(*recorded))), MOST_REPLAYS):
        try:
            bag = intact_recording(ledger, record, record.attempt(trial["number"]))
            about = {"fault": trial["fault"], "message": trial["message"]}
            data = packed_replay(
                bag, profile or frozen_profile(ledger, record), about, _REPLAY_BYTES
            )[0]
            replays[trial["number"]] = {"data": data}
        except InputError as error:
            replays[trial["number"]] = {"trouble": str(error)}
    return replays


def _bounds_plot(record: Record, attempts: int) -> str | None:
    scoring, rows, failures = Scoring(record.frozen), [], []
    every = max(attempts // _PLOTTED, 1)
    for number, attempt in enumerate(record.attempts[:attempts], 1):
        scoring.add(attempt)
        if scoring.scores[-1] == "failure":
            failures.append(scoring.counted)
        if scoring.counted and (number % every == 0 or number == attempts):
            rows.append((scoring.counted, scoring.successes, *scoring.bounds))
    if not rows:
        return None
    threshold, shown = (
        record.frozen.protocol.thresholds.success,
        failures[:: len(failures) // _PLOTTED + 1],
    )
    return _source(plots.running_bounds(np.array(rows), shown, threshold, ".svg"))


def _slices_plot(status: dict[str, Any]) -> str | None:
    labelled = {
        f"{factor}: {label}": each
        for factor, labels in status["slices"].items()
        for label, each in labels.items()
    }
    if not 0 < len(labelled) <= MOST_OF_A_CAUSE:
        return None
    return _source(
        plots.rates(labelled, "", ".svg", status["protocol"]["thresholds"]["slice_success"])
    )


def _source(svg: bytes) -> str:
    """As an image, in which nothing can run."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
