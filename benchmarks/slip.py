"""How soon slip is noticed, and how often falsely: python -m benchmarks.slip [--sound A:B] ...

A slip begins when the gripped point of the rope has moved 1 mm against the pads, by the plant's
physics. It is noticed at the first tick whose estimate is slipping or lost, so the sensor's delay
and the tick are included. A false alarm is any such estimate before a fault, or in a trial without
one. Each line is one case for one set of sensors. Seeds below 200000 must not be reported.
"""

import argparse
import json
import math
import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import binomtest

from benchmarks.handling import Case, Handling, Recording, without_cameras
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import GelSensor, Profile
from twinloop_types.estimates import Purchase
from twinloop_types.seeds import seed_range

TARGET_S = 0.1
GEL = GelSensor(
    frame="fingertips",
    left_topic="gel/left/image_raw",
    right_topic="gel/right/image_raw",
    rate_hz=30,
    width_px=320,
    height_px=240,
    delay_s=(0.02, 0.04),
    dropout_share=0.01,
    normal_n_per_unit=200,
    shear_n_per_px=4,
)
"""A USB camera in each finger."""


@dataclass(frozen=True)
class Score:
    held: bool
    false_alarm: bool
    slipped: bool
    healthy: bool
    refused: str
    delay_s: float
    """From onset to notice: negative for a warning, infinite for a miss."""
    slid_m: float
    cue: str


def kits(profile: Profile) -> dict[str, Profile]:
    """Each kind of sensor by itself, beside the finger position that all of them have."""
    sections = {"taxels": "maybe_touch", "gel": "maybe_gel", "wrist": "maybe_wrist"}
    bare = profile.model_copy(update=dict.fromkeys(sections.values()))
    return {
        kit: bare.model_copy(update={name: sensor})
        for kit, name in sections.items()
        if (sensor := getattr(profile, name))
    } | {"fingers": bare}


def score(recording: Recording, profile: Profile) -> Score:
    estimates, counts = recording.replay(profile)
    alarms = (Purchase.SLIPPING, Purchase.LOST)
    alarm_s = min((t for t, each in estimates.items() if each.purchase in alarms), default=math.inf)
    false_alarm = alarm_s < recording.fault_s
    slipped = math.isfinite(recording.onset_s)
    return Score(
        held=any(each.purchase is Purchase.HELD for each in estimates.values()),
        false_alarm=false_alarm,
        slipped=slipped,
        healthy=recording.healthy,
        refused=recording.refused,
        delay_s=alarm_s - recording.onset_s if slipped and not false_alarm else math.inf,
        slid_m=recording.slid_m.get(alarm_s, math.nan),
        cue=next((name for name in counts if name.startswith(("slip", "lost"))), ""),
    )


def summarize(case: Case, scores: Sequence[Score]) -> dict[str, Any]:
    false_alarms = sum(each.false_alarm for each in scores)
    slips = [each for each in scores if each.slipped]
    summary: dict[str, Any] = {
        "trials": len(scores),
        "never_held": sum(not each.held for each in scores),
        "false_alarms": false_alarms,
        "slipped": len(slips),
        "cut_short_by_physics": sum(not each.healthy for each in scores),
        "cut_short_by_twin": Counter(each.refused for each in scores if each.refused),
        "cues": Counter(each.cue for each in scores if each.cue),
    }
    if case is Case.SOUND:
        counted = sum(each.false_alarm or (each.healthy and not each.refused) for each in scores)
        if counted:
            interval = binomtest(false_alarms, counted, alternative="less").proportion_ci(0.95)
            summary["false_alarm_rate_upper_95"] = round(interval.high, 4)
        return summary
    noticed = [each for each in slips if math.isfinite(each.delay_s)]
    summary |= {
        "within_100_ms": sum(each.delay_s <= TARGET_S + 1e-9 for each in slips),
        "of_which_before_onset": sum(each.delay_s < 0 for each in slips),
        "within_1_s": sum(each.delay_s <= 1.0 for each in slips),
        "unnoticed": len(slips) - len(noticed),
    }
    if noticed:
        delays_ms = [each.delay_s * 1e3 for each in noticed]
        summary |= {
            "median_ms": round(np.median(delays_ms)),
            "worst_ms": round(max(delays_ms)),
            "median_slid_mm": round(np.median([each.slid_m for each in noticed]) * 1e3, 1),
        }
    return summary


def _trial(profile: Profile, case: Case, camera: bool, seed: int) -> tuple[dict[str, Score], float]:
    started_s = time.process_time()
    recording, scores = Handling(profile, seed, case, camera=camera).run(), {}
    for kit, sensors in kits(profile).items():
        scores[kit] = score(recording, without_cameras(sensors))
        if camera:
            scores[f"{kit} and camera"] = score(recording, sensors)
    return scores, time.process_time() - started_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="ur5e_2f85", type=load_profile)
    parser.add_argument("--gel", action="store_true", help="Fit gels in place of the taxels.")
    parser.add_argument("--camera", action="store_true", help="Score each with the camera too.")
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    for case in Case:
        parser.add_argument(f"--{case}", type=seed_range, metavar="A:B", help="Its seeds.")
    options = parser.parse_args()
    profile = options.profile
    if options.gel:
        profile = profile.model_copy(update={"maybe_touch": None, "maybe_gel": GEL})
    plan = {case: seeds for case in Case if (seeds := getattr(options, case))} or {
        case: range(200_000, 200_320 if case is Case.SOUND else 200_030) for case in Case
    }
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        for case, seeds in plan.items():
            run = partial(_trial, profile, case, options.camera)
            trials, costs_s = zip(*pool.map(run, seeds), strict=True)
            for kit in trials[0]:
                summary = summarize(case, [trial[kit] for trial in trials])
                line = {"case": case, "sensor": kit, **summary, "case_cpu_s": round(sum(costs_s))}
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
