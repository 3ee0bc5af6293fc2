"""A surrogate against its teacher, on real tosses: python -m benchmarks.surrogate_tosses FOLDER

FOLDER is as for `cube_toss`. For each seed, three of tosses 100 to 299 calibrate MuJoCo, and the
others of them are scored. Fine-tuning is on tosses 0 to 99, on which the method was tuned.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.cube_toss import calibrated, children_cpu_s, score
from hardware_profiles.calibration.files import calibration_bytes
from sim_bridge.calibration.contact.reading import read_toss
from sim_bridge.surrogate.files import Surrogate, read_surrogate
from sim_bridge.surrogate.fine_tuning import fit_tosses
from sim_bridge.surrogate.network import untrained
from sim_bridge.surrogate.prediction import predict_files
from twinloop_types.seeds import seeds_from

MOST_RATIO, MOST_WALL_S = 1.15, 1800.0
_UPDATES_ON_THREE = 100


def _command(*words: object) -> dict[str, float]:
    start_s, start_cpu_s = time.perf_counter(), children_cpu_s()
    twinloop = [sys.executable, "-m", "twinloop_cli.main", "surrogate"]
    subprocess.run([*twinloop, *map(str, words)], check=True, stdout=sys.stderr)
    return {"wall_s": time.perf_counter() - start_s, "cpu_s": children_cpu_s() - start_cpu_s}


def _score(surrogate: Surrogate, paths: Sequence[Path]) -> dict[str, float]:
    errors = [each.errors for each in predict_files(surrogate, paths)[0]]
    return {
        "position_percent": 100 * float(np.mean([each["position_of_edge"] for each in errors])),
        "rotation_deg": math.degrees(np.mean([each["rotation_rad"] for each in errors])),
    }


def compare(folder: Path, seed: int, out: Path) -> dict[str, dict[str, float]]:
    paths = [folder / "tosses" / f"toss_{number:03}.csv" for number in range(300)]
    hundred, others = paths[:100], paths[100:]
    three = [others[i] for i in np.random.default_rng(seed).choice(len(others), 3, replace=False)]
    scored = [path for path in others if path not in three]
    calibration, _ = calibrated(three)
    contact, taught, tuned = (
        out / f"{seed}{name}" for name in (".yaml", ".safetensors", "_tuned.safetensors")
    )
    contact.write_bytes(calibration_bytes(calibration, contact))
    rows = {"MuJoCo from 3": score(calibration, scored)}
    cost = _command("train", contact, "--out", taught)
    rows["surrogate"] = _score(surrogate := read_surrogate(taught), scored) | cost
    # One toss must be held out for the command's own report, and these are not scored here.
    cost = _command("fine-tune", taught, *hundred, "--held-out", three[0], "--out", tuned)
    rows["fine-tuned on 100"] = _score(read_surrogate(tuned), scored) | cost
    tosses, blank = [read_toss(path, calibration.rig)[0] for path in three], untrained(0)
    alone = fit_tosses(blank, blank, calibration, tosses, _UPDATES_ON_THREE, 0, lambda _: None)
    rows["network from 3 alone"] = _score(replace(surrogate, weights=alone), scored)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", default="630000:630002", type=seeds_from, help="of the choices")
    parser.add_argument("--out", default=Path("out/surrogates"), type=Path, help="for the models")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    met = True
    for seed in options.seeds:
        rows = compare(options.folder, seed, options.out)
        ratios = {key: rows["surrogate"][key] / each for key, each in rows["MuJoCo from 3"].items()}
        met &= max(ratios.values()) <= MOST_RATIO and rows["surrogate"]["wall_s"] <= MOST_WALL_S
        print(json.dumps({"seed": seed, **rows, "ratios": ratios, "met": met}), flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
