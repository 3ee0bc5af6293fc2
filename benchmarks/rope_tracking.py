"""The rope tracker on moving ropes in the plant: python -m benchmarks.rope_tracking [--seeds A:B]

Each frame's estimate is compared with the true rope when that frame was taken, in the cell's
frame, so the camera's mounting error counts too.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from benchmarks.films import Film, behind_board, film
from hardware_profiles.entities import cell_entities
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from perception_bridge.vision import Vision
from twinloop_tasks.common.equipment import EYELET
from twinloop_types import polyline
from twinloop_types.entities import Told
from twinloop_types.estimates import REGION_95_SIGMAS, RopeEstimate
from twinloop_types.geometry import Array, Pose
from twinloop_types.seeds import seed_range

HIDDEN = {"nothing": None, "held end": 0.0, "middle": 0.5, "free end": 1.0}
Scores = dict[str, list[float]]


def track(
    profile: Profile, recording: Film, hidden_from: float | None, *, predicted: bool
) -> Iterator[tuple[RopeEstimate, Array, Pose, float, float]]:
    """While the rope moves: estimate, truth, and the CPU seconds of tracker and bare threshold."""
    observer = Vision(profile)
    (told := Told(cell_entities(profile.cell))).tell({EYELET: recording.told_cell_from_eyelet})
    observer.rearrange(told, 0.0)
    for shot in recording.shots:
        for state in shot.twin:
            given = state if predicted else replace(state, rope_points_m=np.empty((0, 3)))
            observer.twin.add(given, state.stamp_s)
        frame = shot.frame
        if shot.moving and hidden_from is not None:
            frame = behind_board(shot, recording.cell_from_camera, hidden_from)
        started_s = time.thread_time()
        estimate = observer.observe(frame, shot.arrived_s)
        tracked_s = time.thread_time()
        assert estimate, "the only camera leads"
        hsv = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2HSV)
        cv2.inRange(hsv, np.array([0, 110, 40]), np.array([21, 255, 255]))
        if shot.moving:
            true_from_believed = (
                recording.cell_from_camera @ observer.camera.cell_from_camera.inverse()
            )
            yield (
                estimate,
                shot.true_m,
                true_from_believed,
                tracked_s - started_s,
                time.thread_time() - tracked_s,
            )


def score(scores: Scores, estimate: RopeEstimate, true_m: Array, true_from_believed: Pose) -> None:
    scores["lost"].append(not estimate.found)
    if not estimate.found:
        return
    points_m, true_m = estimate.points_m, polyline.resample(true_m, len(estimate.points_m))
    arcs_m, to_estimate_m = polyline.project(points_m, true_m)
    scores["error_m"].append(_mean_distance_m(points_m, true_m))
    scores["hidden"].append(1 - estimate.visible.mean())
    sigma_m = np.interp(arcs_m, polyline.arc_lengths_m(points_m), estimate.sigma_m)
    scores["inside"].append((to_estimate_m < REGION_95_SIGMAS * sigma_m).mean())
    apart_m = np.linalg.norm(points_m[[0, -1], None] - true_m[[0, -1]], axis=2)
    flipped = apart_m.trace() > apart_m[::-1].trace()
    scores["flipped"].append(flipped)
    tips_m = (apart_m[:, ::-1] if flipped else apart_m).diagonal()
    scores["tip_m"].extend(tips_m[estimate.visible[[0, -1]]])
    as_seen_m = true_from_believed.apply(points_m)
    scores["camera_error_m"].append(_mean_distance_m(as_seen_m, true_m))
    tips_m = np.linalg.norm(as_seen_m[[0, -1]] - true_m[[-1, 0] if flipped else [0, -1]], axis=1)
    scores["camera_tip_m"].extend(tips_m[estimate.visible[[0, -1]]])


def _mean_distance_m(a_m: Array, b_m: Array) -> float:
    return float(polyline.project(a_m, b_m)[1].mean() + polyline.project(b_m, a_m)[1].mean()) / 2


def measure(
    profile: Profile, recording: Film, hidden_from: float | None, *, predicted: bool
) -> Scores:
    scores: Scores = defaultdict(list)
    for estimate, true_m, true_from_believed, tracker_s, threshold_s in track(
        profile, recording, hidden_from, predicted=predicted
    ):
        score(scores, estimate, true_m, true_from_believed)
        scores["tracker_s"].append(tracker_s)
        scores["threshold_s"].append(threshold_s)
    scores["swaps"] = [float(np.count_nonzero(np.diff(scores["flipped"])))]
    scores["film_error_m"] = [float(np.mean(scores["error_m"]))]
    return scores


def summarize(scores: Scores) -> dict[str, Any]:
    def milli(key: str, *quantiles: float) -> Any:
        return np.round(1e3 * np.quantile(scores[key], quantiles), 2).tolist()

    return {
        "frames": len(scores["lost"]),
        "lost": int(sum(scores["lost"])),
        "ends_swapped": int(sum(scores["swaps"])),
        "flagged_hidden": round(float(np.mean(scores["hidden"])), 2),
        "mean_error_mm": round(1e3 * float(np.mean(scores["error_m"])), 2),
        "film_error_mm_median_worst": milli("film_error_m", 0.5, 1),
        "tip_mm_median_p99_worst": milli("tip_m", 0.5, 0.99, 1),
        "camera_frame_error_mm": round(1e3 * float(np.mean(scores["camera_error_m"])), 2),
        "camera_frame_tip_mm": milli("camera_tip_m", 0.5, 0.99, 1),
        "inside_95": round(float(np.mean(scores["inside"])), 3),
        "tracker_ms_median_p95_worst": milli("tracker_s", 0.5, 0.95, 1),
        "threshold_ms_median": milli("threshold_s", 0.5)[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="200020:200040", type=seed_range)
    parser.add_argument("--profile", default="ur5e_2f85", type=load_profile)
    options = parser.parse_args()
    totals: dict[tuple[str, bool], Scores] = defaultdict(lambda: defaultdict(list))
    for seed in options.seeds:
        recording = film(options.profile, seed)
        for hidden, start in HIDDEN.items():
            for predicted in (True, False):
                for key, values in measure(
                    options.profile, recording, start, predicted=predicted
                ).items():
                    totals[hidden, predicted][key] += values
                    if start is not None:
                        totals["any half", predicted][key] += values
    for (hidden, predicted), scores in totals.items():
        print(json.dumps({"hidden": hidden, "twin": predicted, **summarize(scores)}))


if __name__ == "__main__":
    main()
