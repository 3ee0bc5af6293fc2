"""Calibrates from three real tosses, and scores the others: python -m benchmarks.cube_toss FOLDER

FOLDER holds tosses/toss_NNN.csv, the DAIR Lab's cube. The method was tuned on tosses 0 to 99, so
a figure comes from the rest. Each fit is the whole command, and is scored as `predict` scores.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.contact import ContactCalibration
from hardware_profiles.calibration.document import Parameter
from hardware_profiles.calibration.files import read_calibration
from sim_bridge.calibration.contact.posterior import values_at
from sim_bridge.calibration.contact.prediction import predict_file
from twinloop_types.seeds import seeds_from

CUBE = ("--box-edge", "0.1048", "--mass", "0.37", "--inertia", "0.00081")
MOST = {"position_percent": 14.5, "rotation_deg": 18.0}
MOST_WALL_S = 60.0


def calibrated(paths: Sequence[Path]) -> tuple[ContactCalibration, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "contact.yaml"
        words = ["calibrate", "contact", *map(str, paths), *CUBE, "--out", str(out)]
        start_s, start_cpu_s = time.perf_counter(), children_cpu_s()
        subprocess.run(
            [sys.executable, "-m", "twinloop_cli.main", *words], check=True, capture_output=True
        )
        cost = {"wall_s": time.perf_counter() - start_s, "cpu_s": children_cpu_s() - start_cpu_s}
        return read_calibration(out, {"contact": ContactCalibration}), cost


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def score(calibration: ContactCalibration, paths: Sequence[Path]) -> dict[str, float]:
    errors = [predict_file(calibration, path).errors for path in paths]
    return {
        "position_percent": 100 * float(np.mean([each["position_of_edge"] for each in errors])),
        "rotation_deg": math.degrees(np.mean([each["rotation_rad"] for each in errors])),
    }


def unfitted(calibration: ContactCalibration) -> ContactCalibration:
    """With the middle of each searched span."""
    (middle,) = values_at(calibration.rig, np.zeros((1, len(calibration.parameters))))
    parameters = {
        name: Parameter(value=value, range=(value, value), searched=(0, 0), identified=False)
        for name, value in middle.items()
    }
    return calibration.model_copy(update={"parameters": parameters, "cone": "elliptic"})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tosses", default="100:300", type=seeds_from)
    parser.add_argument("--seeds", default="400000:400010", type=seeds_from, help="of the choices")
    options = parser.parse_args()
    paths = [options.folder / "tosses" / f"toss_{number:03}.csv" for number in options.tosses]
    rows = []
    for seed in options.seeds:
        three = [paths[i] for i in np.random.default_rng(seed).choice(len(paths), 3, replace=False)]
        calibration, cost = calibrated(three)
        rows.append(score(calibration, [path for path in paths if path not in three]) | cost)
        friction = calibration.parameters["friction"]
        detail = {"tosses": [path.stem for path in three], "friction_range": friction.range}
        print(json.dumps(rows[-1] | detail | calibration.best), file=sys.stderr, flush=True)
    report = {
        name: {key: round(float(how([row[key] for row in rows])), 2) for key in rows[0]}
        for name, how in (("median", np.median), ("least", np.min), ("most", np.max))
    }
    met = all(np.median([row[key] for row in rows]) <= most for key, most in MOST.items())
    met = met and report["most"]["wall_s"] < MOST_WALL_S
    print(json.dumps(report | {"unfitted": score(unfitted(calibration), paths), "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
