"""Trials on several workers: python -m benchmarks.workers speed|cluster

speed: `twinloop trials` with two workers against one, start-up included.
cluster: a campaign on two Ray nodes, one of them killed in mid-trial, against one process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import cluster
from twinloop_types.seeds import seeds_from

_COMMAND = [sys.executable, "-P", "-m", "twinloop_cli.main"]
_SEEDS = {"speed": "601000:601008", "cluster": "600000:600008"}
_NAME = "probe"
_TRIAL_S = 600.0
Document = dict[str, Any]


def twinloop(home: Path, *words: object, log: Any = None) -> "subprocess.Popen[bytes]":
    command = [*_COMMAND, *map(str, words), "--json"]
    environment = {**os.environ, "TWINLOOP_HOME": str(home)}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log)


def answer(running: "subprocess.Popen[bytes]") -> Document:
    if "error" in (document := json.loads(running.communicate()[0])):
        raise RuntimeError(document["error"])
    return document


def without(document: Document, *keys: str) -> Document:
    return {key: value for key, value in document.items() if key not in keys}


def speed(folder: Path, skill: str, seeds: str) -> Document:
    walls_s, trials = [], []
    for workers in (1, 2):
        started_s = time.perf_counter()
        found = answer(twinloop(folder, "trials", skill, "--seeds", seeds, "--workers", workers))
        walls_s.append(round(time.perf_counter() - started_s, 2))
        trials.append(found["trials"])
    one, two = ([without(each, "wall_s") for each in some] for some in trials)
    return {
        "trials": len(one),
        "identical": one == two,
        "one_worker_s": walls_s[0],
        "two_workers_s": walls_s[1],
        "ratio": round(walls_s[0] / walls_s[1], 2),
        # What is not idle is lost to the cores slowing each other.
        "two_workers_busy_share": round(sum(t["wall_s"] for t in trials[1]) / 2 / walls_s[1], 2),
    }


def on_cluster(folder: Path, skill: str, seeds: str) -> Document:
    words = ["qualify", "start", skill, "--seeds", seeds, "--name", _NAME]
    count, ours, theirs = len(seeds_from(seeds)), folder / "local", folder / "cluster"
    cluster.start_head(folder, cpus=1)
    node = cluster.Node(folder, cpus=1)

    def kept() -> int:
        return len([*theirs.glob("ledger/campaigns/*/*/metadata.yaml")])

    def held() -> list[Path]:
        return [*node.folder.glob("tmp/twinloop-*/*/*.mcap")]

    with (folder / "log").open("w") as log:
        running = twinloop(theirs, *words, "--ray", cluster.ADDRESS, log=log)
        cluster.wait_for(
            "the second node to hold a trial",
            lambda: running.poll() is not None or (kept() >= count // 3 and held()),
            count * _TRIAL_S,
        )
        before, holding = kept(), [int(each.stem) for each in held()]
        node.kill()
        spread = answer(running)
    print(said := (folder / "log").read_text(), file=sys.stderr)
    if not (rerun := said.count("A worker was lost")):
        raise RuntimeError("The node held no job when it was killed. Give more seeds.")
    local = answer(twinloop(ours, *words))
    pairs = [*zip(local["trials"], spread["trials"], strict=True)]
    own = ("started", "ended", "recording")
    verdict = ("verdict", "successes", "counted", "lower_bound", "slices")
    again = answer(twinloop(theirs, "qualify", "replay", _NAME, holding[0]))
    return {
        "trials": len(pairs),
        "successes": spread["successes"],
        "killed_after_trials": before,
        "killed_holding": holding,
        "jobs_run_again": rerun,
        "same_trials": sum(without(a, *own) == without(b, *own) for a, b in pairs),
        "same_recordings": sum(_recording(a) == _recording(b) for a, b in pairs),
        "same_verdict": all(local[key] == spread[key] for key in verdict),
        "lost_trial_replays": again["identical"],
        "ledger_verifies": answer(twinloop(theirs, "ledger", "verify"))["ok"],
    }


def _recording(trial: Document) -> dict[str, object]:
    """Every byte, but for the record's wall time and the path of its own ledger."""
    paths = Path(trial["recording"]).iterdir() if trial["recording"] else ()
    return {
        path.name: without(json.loads(path.read_bytes()), "wall_s", "skill")
        if path.suffix == ".json"
        else path.read_bytes()
        for path in paths
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=_SEEDS)
    parser.add_argument("--skill", default="thread_rope")
    parser.add_argument("--seeds", metavar="A:B")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    seeds = options.seeds or _SEEDS[options.what]
    if options.inside:
        print(json.dumps(on_cluster(options.inside, options.skill, seeds)))
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "speed":
            print(json.dumps(speed(Path(folder), options.skill, seeds)))
        elif cause := cluster.obstacle():
            sys.exit(f"This needs network namespaces, `unshare` and `ip`: {cause}")
        else:
            again = [sys.executable, "-m", "benchmarks.workers", *sys.argv[1:], "--inside", folder]
            sys.exit(subprocess.run(cluster.isolated(again), check=False).returncode)


if __name__ == "__main__":
    main()
