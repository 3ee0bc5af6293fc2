"""Real cables, swung by their ends: python -m benchmarks.cable_motion FOLDER… [--newton]

Each FOLDER is one cable, with train/*.csv and eval/*.csv. Six of the first, evenly spread by name,
are fitted, and all of the second are predicted. The score is the published one: the mean absolute
error of a coordinate, over all markers and every row after the first two.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.calibration.files import read_calibration
from hardware_profiles.calibration.kinds import KINDS
from sim_bridge.calibration.rope.from_sheets import open_sheet
from sim_bridge.calibration.rope.replay import Replay
from sim_bridge.calibration.rope.tracks import held_markers, track_in
from sim_bridge.rods.chain import Chain
from sim_bridge.rods.experiment import Engine
from twinloop_runtime.table import TWINLOOP

HELD, FITTED = "0,1,-2,-1", 6


def scored(engine: Engine, values: dict[str, float], paths: list[Path]) -> dict[str, Any]:
    errors_mm, spent_s, played_s = [], 0.0, 0.0
    for path in paths:
        track = track_in(open_sheet(path)[1], held_markers(HELD), start_only=True)
        started_s = time.process_time()
        predicted_m = Replay(track, engine).predicted_m(values)
        spent_s, played_s = spent_s + time.process_time() - started_s, played_s + track.times_s[-1]
        true_m = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].reshape(predicted_m.shape)
        errors_mm.append(1000 * np.abs(predicted_m - true_m[:, track.columns])[2:].mean())
    return {
        "mean_mm": round(float(np.mean(errors_mm)), 2),
        "each_mm": np.round(errors_mm, 1).tolist(),
        "times_real_time": round(played_s / spent_s, 1),
    }


def cable(folder: Path, engines: dict[str, Engine]) -> dict[str, Any]:
    training = sorted(folder.glob("train/*.csv"))
    chosen = [training[index * len(training) // FITTED] for index in range(FITTED)]
    with tempfile.TemporaryDirectory() as scratch:
        model, started_s = Path(scratch, "rope.yaml"), time.monotonic()
        words = "calibrate", "rope", *map(str, chosen), f"--held={HELD}", f"--out={model}"
        subprocess.run([*TWINLOOP, *words], check=True, capture_output=True)
        fit_s, best = time.monotonic() - started_s, read_calibration(model, KINDS).best
    paths = sorted(folder.glob("eval/*.csv"))
    scores = {name: scored(engine, best, paths) for name, engine in engines.items()}
    return {"cable": folder.name, "fit_s": round(fit_s), "fit": best, **scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--newton", action="store_true", help="Also replay that fit in Newton.")
    given, engines = parser.parse_args(), dict[str, Engine](mujoco=Chain())
    if given.newton:
        from sim_bridge.rods.vbd import Vbd

        engines["newton"] = Vbd()
    for folder in given.folders:
        print(json.dumps(cable(folder, engines)), flush=True)


if __name__ == "__main__":
    main()
