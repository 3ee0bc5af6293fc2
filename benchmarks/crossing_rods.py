"""Scores tracing on photographs of crossing rods: python -m benchmarks.crossing_rods FOLDER

FOLDER holds sets S1, S2, … of `imgN.jpg` and `imgN_labels.png`, from the mBEST data set. The tracer
sees only a binary mask, made either from the labels or by a threshold on the photograph.
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from perception_bridge.streams.files import read_image
from perception_bridge.tracing.labels import label_ropes

THRESHOLD = 90
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}


def instance_dice(truth: np.ndarray, found: np.ndarray) -> float:
    """The mean over the best one-to-one matching. A rope that is missed or made up counts 0."""
    overlaps = np.bincount((truth.astype(int) * 256 + found).ravel(), minlength=256 * 256)
    overlaps = overlaps.reshape(256, 256)
    areas = overlaps.sum(axis=1), overlaps.sum(axis=0)
    rows, columns = (np.flatnonzero(area[1:]) + 1 for area in areas)
    dice = 2 * overlaps[np.ix_(rows, columns)] / (areas[0][rows, None] + areas[1][columns])
    return float(dice[linear_sum_assignment(dice, maximize=True)].sum() / max(dice.shape))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out", help="Of each set.")
    arguments = parser.parse_args()
    photographs = [
        path
        for rods in sorted(arguments.folder.glob("S*"))
        for path in sorted(rods.glob("img*.jpg"), key=lambda p: int(p.stem[3:]))[
            HALVES[arguments.half]
        ]
    ]
    if not photographs:
        parser.error(f"{arguments.folder} has no S*/imgN.jpg.")
    cv2.setNumThreads(1)
    for source in ("labels", "threshold"):
        scores, counted, cpu_s = {}, 0, 0.0
        for path in photographs:
            truth = read_image(path.with_name(f"{path.stem}_labels.png"))
            mask = truth > 0 if source == "labels" else read_image(path).max(axis=2) > THRESHOLD
            start_s = time.process_time()
            found = label_ropes(mask.astype(np.uint8))
            cpu_s += time.process_time() - start_s
            scores[f"{path.parent.name}/{path.stem}"] = instance_dice(truth, found)
            counted += int(found.max() == len(np.unique(truth[truth > 0])))
        result = {
            "mask": source,
            "photographs": len(scores),
            "mean_instance_dice": round(float(np.mean(list(scores.values()))), 4),
            "right_rope_count": counted,
            "under_0.9": {name: round(dice, 3) for name, dice in scores.items() if dice < 0.9},
            "cpu_ms_each": round(1e3 * cpu_s / len(scores), 1),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
