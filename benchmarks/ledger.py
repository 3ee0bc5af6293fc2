"""The ledger under kills, and at size: python -m benchmarks.ledger kills|scale"""

import argparse
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hardware_profiles.loading import load_profile
from qualification.batch import LocalTrial
from qualification.campaigns.attestation import IN_PROCESS
from qualification.campaigns.campaign import Campaign
from qualification.campaigns.local import run_locally
from qualification.campaigns.opening import begin, reopen
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.record import Attempt, records
from qualification.campaigns.status import status
from qualification.ledger.audit import audit
from qualification.ledger.chain import Entry, Ledger
from qualification.ledger.files import file_hash, recording_folder
from twinloop_types.outcomes import Outcome, SkillResult

NAME = "probe"
_FIRST_SEED = 500_000
_BRIEF_PACK = """format: 2
name: brief
goal: Start to close the hand, and run out of time.
procedure: [{step: release}]
verifier: {check: threaded, with: {through_m: 0.09, behind_m: 0.09}}
timeout_s: 0.2
"""
_PROFILE = load_profile("ur5e_2f85")
Tell = Callable[..., None]
Runner = Callable[[Campaign, Tell], Iterator[Attempt]]


def frozen_ledger(folder: Path, trials: int) -> Ledger:
    (pack := folder / "brief").mkdir()
    (pack / "pack.yaml").write_text(_BRIEF_PACK)
    seeds = f"{_FIRST_SEED}:{_FIRST_SEED + trials}"
    protocol = Protocol(format=1, skill=str(pack), trials=trials, seeds=seeds, judge="plant")
    with begin(ledger := Ledger(folder / "ledger"), NAME, protocol, _PROFILE, "process"):
        return ledger


def with_physics(campaign: Campaign, tell: Tell) -> Iterator[Attempt]:
    ticks = LocalTrial.ticks

    def announced(staged: LocalTrial) -> Any:
        tell("ran", staged.trial.spec.seed)
        return ticks(staged)

    with patch.object(LocalTrial, "ticks", announced):
        yield from run_locally(campaign)


def without_physics(campaign: Campaign, tell: Tell) -> Iterator[Attempt]:
    """Its trials take no time, so that kills fall in the writes."""
    campaign.start_or_resume(IN_PROCESS, _PROFILE)
    while draw := campaign.next_draw():
        with campaign.attempt(draw, {}, _PROFILE) as trial:
            tell("ran", draw.spec.seed)
            trial.conclude(SkillResult(Outcome.SUCCEEDED, None), True, None)
        yield campaign.record.attempts[-1]


def killed_after(delay_s: float, ledger: Ledger, runner: Runner, log: Path) -> None:
    """A fork, so that the time goes to the campaign and not to imports."""
    if pid := os.fork():
        time.sleep(delay_s)
        os.kill(pid, signal.SIGKILL)
        if (ending := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != -signal.SIGKILL:
            raise RuntimeError(f"The campaign ended by itself, with status {ending}.")
        return
    try:
        with log.open("ab", buffering=0) as file, reopen(ledger, NAME) as campaign:

            def tell(*words: object) -> None:
                file.write(json.dumps(words).encode() + b"\n")

            for attempt in runner(campaign, tell):
                tell("reported", attempt.seed, attempt.outcome)
    finally:
        os._exit(1)


def kills(folder: Path, count: int, runner: Runner, longest_s: float) -> dict[str, int]:
    """What the campaign told the outside, against what its ledger holds after each SIGKILL."""
    ledger, log, draws = frozen_ledger(folder, 100_000), folder / "told", random.Random(0)
    log.touch()
    found: Counter[str] = Counter()
    before: list[Entry] = []
    for _ in range(count):
        killed_after(draws.uniform(0, longest_s), ledger, runner, log)
        found["kills_in_a_commit"] += Path(f"{ledger.path}-journal").exists()
        entries = ledger.read()
        found["rows_lost"] += len(set(before) - set(entries))
        before = entries
    with reopen(ledger, NAME):
        attempts = records(ledger.read())[NAME].attempts
    told = [json.loads(line) for line in log.read_text().splitlines()]
    ran = [words[1] for words in told if words[0] == "ran"]
    reported = {tuple(words[1:]) for words in told if words[0] == "reported"}
    seeds = [each.seed for each in attempts]
    return {
        "kills": count,
        "attempts": len(attempts),
        "aborted": sum(each.outcome == "aborted" for each in attempts),
        **found,
        "reported_but_lost": len(reported - {(each.seed, each.outcome) for each in attempts}),
        "run_but_not_on_record": len(set(ran) - set(seeds)),
        "repeated": len(ran) - len(set(ran)) + len(seeds) - len(set(seeds)),
        "skipped": len(set(range(_FIRST_SEED, _FIRST_SEED + len(seeds))) - set(seeds)),
        "audit_problems": len(audit(ledger)["problems"]),
    }


def filled(folder: Path, trials: int) -> Ledger:
    """With made-up trials, each with a recording of 1 kB."""
    ledger, draws = frozen_ledger(folder, trials), random.Random(0)
    rows: list[tuple[str, dict[str, Any]]] = []
    for number in range(1, trials + 1):
        (bag := recording_folder(ledger, NAME, number)).mkdir()
        (file := bag / "made_up.mcap").write_bytes(draws.randbytes(1000))
        slices = {"material": draws.choice(["soft", "stiff"]), "start": "aligned"}
        ending = {"outcome": "succeeded", "judged_success": draws.random() < 0.97}
        measures = {"completion_s": draws.uniform(10, 30), "peak_force_n": draws.uniform(1, 9)}
        files = {str(file.relative_to(ledger.folder)): file_hash(file)}
        rows.append(("start", {"number": number, "seed": _FIRST_SEED + number, "slices": slices}))
        rows.append(("end", {"number": number, **ending, **measures, "files": files}))
    ledger.append(NAME, rows)
    return ledger


def scale(folder: Path) -> dict[str, float]:
    """Processor time, the least of three."""
    taken_s: dict[str, float] = {}
    for trials in (10_000, 100_000):
        (own := folder / str(trials)).mkdir()
        ledger = filled(own, trials)
        for _ in range(3):
            for what in ("status", "verify"):
                started_s, key = time.process_time(), f"{what}_{trials}_s"
                if what == "status":
                    whole = len(status(ledger, NAME)["trials"]) == trials
                else:
                    whole = (found := audit(ledger))["ok"] and found["files"] > trials
                if not whole:
                    raise RuntimeError(f"The {what} did not cover {trials} trials.")
                taken_s[key] = min(taken_s.get(key, 1e9), time.process_time() - started_s)
    for what in ("status", "verify"):
        taken_s[f"{what}_ratio"] = taken_s[f"{what}_100000_s"] / taken_s[f"{what}_10000_s"]
    return {key: round(value, 2) for key, value in taken_s.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["kills", "scale"])
    parser.add_argument("--kills", default=200, type=int)
    options = parser.parse_args()
    if options.what == "scale":
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(scale(Path(folder))))
        return
    for runner, longest_s in ((without_physics, 0.5), (with_physics, 4.0)):
        with tempfile.TemporaryDirectory() as folder:
            found = kills(Path(folder), options.kills, runner, longest_s)
        print(json.dumps({"trials": runner.__name__, **found}), flush=True)


if __name__ == "__main__":
    main()
