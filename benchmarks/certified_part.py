"""A campaign of the bracket's pack on a profile with no eyelet, and the certificate that it earns.

python -m benchmarks.certified_part --seeds A:B --home FOLDER

FOLDER keeps the ledger, so the same command resumes a campaign that was interrupted.
"""

import argparse
import json
import os
from collections import Counter
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.parts import BRACKET, without_eyelet
from benchmarks.skills import add_plant_option
from qualification.campaigns.campaign import TRIAL_FILE
from qualification.campaigns.certificates import certify
from qualification.campaigns.record import records
from qualification.ledger.chain import Ledger
from twinloop_runtime.campaigns import resume_campaign, run_campaign
from twinloop_types.seeds import seed_range


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--home", required=True, type=Path)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85")
    add_plant_option(parser)
    options = parser.parse_args()
    options.home.mkdir(parents=True, exist_ok=True)
    os.environ["TWINLOOP_HOME"] = str(options.home.absolute())
    name = f"bracket-{Path(options.plant).stem}"
    if name in records(Ledger().read()):
        status = resume_campaign(name, workers=options.workers)
    else:
        without_eyelet(options.profile, options.home)
        status = run_campaign(
            name,
            BRACKET,
            profile=options.home / "profile.yaml",
            plant=options.plant,
            trials=len(options.seeds),
            seeds=options.seeds,
            workers=options.workers,
        )
    trials = status["trials"]
    bundle, _ = certify(Ledger(), name, Ed25519PrivateKey.generate())
    kept = (Path(each["recording"], TRIAL_FILE) for each in trials if each["judged"])
    forces_n = [json.loads(path.read_bytes())["truth"]["peak_contact_n"] for path in kept]
    shown = ("plant", "verdict", "successes", "counted", "lower_bound")
    figures = {key: status[key] for key in shown} | {
        "greatest_peak_contact_n": max(forces_n, default=None),
        "false_successes": sum(
            each["outcome"] == "succeeded" and not each["judged_success"] for each in trials
        ),
        "failures": {each["seed"]: each["cause"] for each in trials if each["score"] != "success"},
        "recoveries": Counter(one["fault"] for each in trials for one in each["recoveries"]),
        "certificates": [name for name in bundle.files if name.startswith("evidence/")],
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
