"""From a profile to an admitted skill: python -m benchmarks.certified_cell PROFILE

Under `ros2 launch`, in lockstep, a cell that demands evidence rejects `thread_rope`. A campaign on
fresh seeds ends in a certificate, and the cell, started anew, then runs the skill.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.launching import launched_cell, trusted_key, twinloop
from hardware_profiles.loading import profile_reference
from twinloop_runtime.isolation import private_graph

_SKILL = "thread_rope"


def run(folder: Path, profile: str, trials: int) -> dict[str, Any]:
    site = {"format": 1, "extends": profile, "cell": {"evidence": "simulation"}}
    (path := folder / "site.yaml").write_text(json.dumps(site))
    cell, started_s = (f"profile:={path}", "clock:=lockstep"), time.monotonic()
    with launched_cell(*cell, log=folder / "first.log"):
        before = twinloop("run", _SKILL)
        campaign = twinloop("qualify", "start", _SKILL, "--trials", trials, "--name=site", "--cell")
    found = {key: campaign[key] for key in ("verdict", "successes", "counted", "lower_bound")}
    found |= {"seeds": campaign["protocol"]["seeds"], "failures": campaign["failures"]}
    found["false_successes"] = campaign["rates"]["false_success"]["count"]
    found["before"] = [before["outcome"], before["fault"]]
    print(json.dumps(found), flush=True)
    twinloop("qualify", "certify", "site", "--key", trusted_key(folder), "--install")
    with launched_cell(*cell, log=folder / "second.log"):
        after = twinloop("run", _SKILL)
    return {"after": [after["outcome"], after["fault"]], "wall_s": time.monotonic() - started_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile")
    parser.add_argument("--trials", default=29, type=int, help="The fewest that can admit.")
    parser.add_argument("--keep", type=Path, help="A new folder, to keep the ledger and the logs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, private_graph():
        (folder := (options.keep or Path(scratch, "site")).absolute()).mkdir()
        os.environ["TWINLOOP_HOME"] = str(folder)
        found = run(folder, profile_reference(options.profile), options.trials)
    print(json.dumps(found))
    if found["after"][0] != "succeeded":
        raise SystemExit(1)


if __name__ == "__main__":
    main()
