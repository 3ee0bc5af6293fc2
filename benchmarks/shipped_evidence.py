"""Qualifies the shipped packs, and ships their certificates: python -m benchmarks.shipped_evidence

Run it whenever a shipped pack, one of its steps or the default profile changes, with the skills
concerned or for all. The key that signs is made for the purpose and thrown away. The ledger stays
in --ledger, from which a run resumes.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from hardware_profiles.loading import load_profile
from qualification.campaigns.campaign import begin, reopen
from qualification.campaigns.certificates import certify
from qualification.campaigns.local import run_locally
from qualification.campaigns.protocol import Protocol
from qualification.campaigns.record import records
from qualification.campaigns.status import status
from qualification.ledger.chain import Ledger
from qualification.reports.exports import as_csv
from skill_executor.packs.evidence import exhibits
from skill_executor.packs.keys import generate_key, public_file, read_private_key
from skill_executor.packs.library import SHIPPED_KEY, SHIPPED_SKILLS, open_bundle
from twinloop_cli.table import DEFAULT_PROFILE
from twinloop_types.files import writable_folder, write_atomically

PROTOCOLS: dict[str, dict[str, object]] = {
    "thread_rope": {"trials": 200, "thresholds": {"success": 0.9}},
    "place_object": {"trials": 100, "thresholds": {"success": 0.9}},
    "push_object": {"trials": 60, "thresholds": {"success": 0.8}},
    "pull_rope": {"trials": 60, "thresholds": {"success": 0.85}},
    "probe_rope": {"trials": 40, "thresholds": {"success": 0.75}},
    "route_rope": {
        "trials": 100,
        "thresholds": {"success": 0.8},
        "sequential": {"expected_rate": 0.95},
    },
}


def name_of(skill: str) -> str:
    return f"{skill}-{DEFAULT_PROFILE}"


def qualify(ledger: Ledger, skill: str) -> None:
    common = {"format": 1, "skill": skill, "profile": DEFAULT_PROFILE, "judge": "plant"}
    protocol = Protocol.model_validate(common | PROTOCOLS[skill])
    name, profile = name_of(skill), load_profile(DEFAULT_PROFILE)
    begun = name in records(ledger.read())
    if begun and (lapsed := status(ledger, name)["lapsed"]):
        raise SystemExit(f"{name} has lapsed: {lapsed[0]}. Give a new --ledger.")
    with (
        reopen(ledger, name) if begun else begin(ledger, name, protocol, profile, "process") as run
    ):
        for attempt in run_locally(run):
            print(f"{name} {attempt.number}: {run.scoring.scores[-1]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ledger", default="out/shipped_evidence", type=Path)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("skills", nargs="*", default=[*PROTOCOLS])
    options = parser.parse_args()
    ledger = Ledger(options.ledger.absolute())
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(qualify, ledger), options.skills))
    with tempfile.TemporaryDirectory() as folder:
        generate_key(private := Path(folder, "key"), Path(folder, "key.pub"))
        key = read_private_key(private)
    for skill in options.skills:
        bundle, issued = certify(ledger, name_of(skill), key)
        path = SHIPPED_SKILLS / skill / issued["file"]
        writable_folder(path.parent)
        write_atomically(path, bundle.files[issued["file"]])
        write_atomically(path.with_suffix(".csv"), as_csv(status(ledger, name_of(skill))))
        shown = ("verdict", "successes", "trials", "lower_bound")
        print(json.dumps({"skill": skill, **{key: issued[key] for key in shown}}))
    signers = {each.signer for skill in PROTOCOLS for each in exhibits(open_bundle(skill))}
    write_atomically(SHIPPED_KEY, public_file(sorted(signers)))


if __name__ == "__main__":
    main()
