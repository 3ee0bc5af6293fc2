"""A real SO-101's joints on motions that were not fitted: python -m benchmarks.arm_logs FOLDER

Each figure is the RMS error of `predict` over the five arm joints, as a share of that of q = cmd.
The model's form was chosen on DEVELOPMENT, so only the other logs are scored.
"""

import argparse
import io
import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.actuator import ActuatorCalibration
from sim_bridge.calibration.actuator.calibrate import calibrate_actuator
from sim_bridge.calibration.actuator.prediction import predict_file

DEVELOPMENT = ("backlash_detection", "chirp_sweep", "pick_place", "random_waypoints")
REPORTED = ("figure_eight", "hold_under_gravity", "prbs_excitation", "step_response")
ARM = ("rotation", "pitch", "elbow", "wrist_pitch", "wrist_roll")


def squared_errors(calibration: ActuatorCalibration, path: Path) -> tuple[float, float]:
    """Summed: the prediction's and the baseline's."""
    content = io.BytesIO(predict_file(calibration, path).content)
    real, ours = (np.genfromtxt(each, delimiter=",", names=True) for each in (path, content))
    return (
        sum(float(((ours[f"q_{j}"] - real[f"q_{j}"]) ** 2).sum()) for j in ARM),
        sum(float(((real[f"cmd_{j}"] - real[f"q_{j}"]) ** 2).sum()) for j in ARM),
    )


def measure(folder: Path, fitted: Sequence[str], scored: Sequence[str]) -> None:
    started_s, started_cpu_s = time.perf_counter(), time.process_time()
    fit = calibrate_actuator([folder / f"{name}.csv" for name in fitted], [], lambda _: None)
    wall_s, cpu_s = time.perf_counter() - started_s, time.process_time() - started_cpu_s
    assert isinstance(fit.calibration, ActuatorCalibration)
    sums = np.array([squared_errors(fit.calibration, folder / f"{n}.csv") for n in scored])
    shares = np.sqrt(sums[:, 0] / sums[:, 1]).round(3).tolist()
    figures = {
        "fitted": fitted,
        "share": round(float(np.sqrt(sums[:, 0].sum() / sums[:, 1].sum())), 3),
        "shares": dict(zip(scored, shares, strict=True)),
        "fit_wall_s": round(wall_s, 1),
        "fit_cpu_s": round(cpu_s, 1),
    }
    print(json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    measure(folder, DEVELOPMENT, REPORTED)
    for name in REPORTED:
        measure(folder, [each for each in (*DEVELOPMENT, *REPORTED) if each != name], [name])
    for name in DEVELOPMENT:
        measure(folder, [name], REPORTED)


if __name__ == "__main__":
    main()
