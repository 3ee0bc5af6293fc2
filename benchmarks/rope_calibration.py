"""Probes the plant's ropes, and calibrates each: python -m benchmarks.rope_calibration FOLDER

It counts how often the hidden values fall in the fitted ranges, and compares the calibrated twin's
forecast with the uncalibrated one's. The probes' bags stay in FOLDER, and are used again.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.rope_forecast import forecast_error_m, record_lifts
from hardware_profiles.calibration.kinds import Calibrations
from hardware_profiles.calibration.rope import RopeCalibration
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import bag_of, run_trial
from qualification.tasks.loading import task_named
from qualification.trial import TrialSpec
from sim_bridge.calibration.rope.fitting import fit_rope
from sim_bridge.calibration.rope.from_log import measurements_in
from sim_bridge.calibration.rope.measurements import Measurements
from sim_bridge.calibration.rope.trial_log import read_trial_log
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError
from twinloop_types.geometry import GRAVITY_M_S2
from twinloop_types.seeds import seeds_from


def hidden_values(profile: Profile, seed: int) -> dict[str, float]:
    scene = task_named("probe_rope").stage(profile, seed, {"mode": "shape"})
    rope, mass_kg_m = scene.rope, scene.rope.mass_kg / scene.rope.length_m
    return {
        "sag_length_m": float(np.cbrt(rope.bending_stiffness_nm2 / mass_kg_m / GRAVITY_M_S2)),
        "mass_kg_m": mass_kg_m,
        "bending_stiffness_nm2": rope.bending_stiffness_nm2,
        "damping_s": rope.damping_s,
        "pad_friction": scene.pad_friction,
    }


def probed(profile: Profile, seed: int, folder: Path) -> RopeCalibration:
    found = Measurements()
    for mode in ("shape", "slip"):
        spec = TrialSpec("probe_rope", seed, parameters={"mode": mode})
        if not (bag := bag_of(spec, folder / mode)).exists():
            run_trial(profile, spec, bags=folder / mode)
        try:
            found.extend(measurements_in(read_trial_log(bag), profile))
        except InputError as error:  # The fit goes on without it, as a user's would.
            print(error)
    calibration = fit_rope(found, Measurements(), profile.cell.rope).calibration
    assert isinstance(calibration, RopeCalibration)
    return calibration


def one_rope(folder: Path, lifts: int, seed: int) -> dict[str, Any]:
    profile = load_profile(DEFAULT_PROFILE)
    calibration, hidden = probed(profile, seed, folder), hidden_values(profile, seed)
    # For comparison only: what a perfect fit would leave, from perception and the table.
    exact = {
        name: each.model_copy(update={"value": hidden[name]})
        for name, each in calibration.parameters.items()
    }
    twins = {
        "uncalibrated": profile,
        "calibrated": _with(profile, calibration),
        "exact": _with(profile, calibration.model_copy(update={"parameters": exact})),
    }
    recorded = record_lifts(profile, seed, lifts) if lifts else []
    return {
        "seed": seed,
        "parameters": {
            name: {"hidden": hidden[name], **each.model_dump()}
            for name, each in calibration.parameters.items()
        },
        "errors_m": {
            name: [forecast_error_m(twin, lift) for lift in recorded]
            for name, twin in twins.items()
        },
    }


def _with(profile: Profile, calibration: RopeCalibration) -> Profile:
    return profile.model_copy(update={"maybe_calibration": Calibrations(rope=calibration)})


def summary(ropes: list[dict[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {"ropes": len(ropes)}
    for name in ropes[0]["parameters"]:
        fits = [rope["parameters"][name] for rope in ropes]
        result[name] = {
            "inside": sum(each["range"][0] <= each["hidden"] <= each["range"][1] for each in fits),
            "identified": sum(each["identified"] for each in fits),
            "median_error": np.median([abs(each["value"] / each["hidden"] - 1) for each in fits]),
            "median_span": np.median([each["range"][1] / each["range"][0] for each in fits]),
        }
    for name in ropes[0]["errors_m"]:
        if errors_m := [each for rope in ropes for each in rope["errors_m"][name]]:
            result[name] = {
                "lifts": len(errors_m),
                "mean_m": np.mean(errors_m),
                "median_m": np.median(errors_m),
            }
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", default="636000:636030", type=seeds_from)
    parser.add_argument("--lifts", default=2, type=int, help="For each rope.")
    parser.add_argument("--workers", default=2, type=int)
    options, ropes = parser.parse_args(), []
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        for rope in pool.map(partial(one_rope, options.folder, options.lifts), options.seeds):
            ropes.append(rope)
            print(json.dumps(rope), flush=True)
    print(json.dumps(summary(ropes)))


if __name__ == "__main__":
    main()
