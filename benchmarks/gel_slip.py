"""Scores lost objects on real gel video: python -m benchmarks.gel_slip FOLDER [--perturb [NAME...]]

FOLDER holds videos/ and index.csv, with the columns file, object, trial and slip (1 if lost).

For each object in turn, the three `Thresholds` are chosen on the other objects and scored on it.
That holds out the thresholds, not the design: the detector, with its fixed constants and the grid
below, was made while looking at all of these clips. Only new recordings can test it blind.
"""

import argparse
import csv
import itertools
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_bridge.streams.video import Video
from perception_bridge.touch.gel.events import GelEvents
from perception_bridge.touch.gel.gauge import Gauge, Measure
from perception_bridge.touch.gel.grasp import GelGraspMonitor, Thresholds
from perception_bridge.touch.gel.image import split

Row = dict[str, str]
Frames = list[np.ndarray]
Measures = list[Measure | None]

GRID = [
    Thresholds(touch_load=touch, gone_fraction=gone, hold_frames=hold)
    for touch, gone, hold in itertools.product(
        (0.00125, 0.0025, 0.005, 0.01, 0.02), (0.1, 0.25, 0.4, 0.55, 0.7), (4, 8, 12, 16, 24)
    )
]


def each(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Frames], Frames]:
    return lambda frames: [change(rgb) for rgb in frames]


def turned(rgb: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    # Enlarged, so that no corner is empty.
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 10, 1.22)
    return cv2.warpAffine(rgb, turn, (width, height))


def gained(rgb: np.ndarray, *gains: float) -> np.ndarray:
    return cv2.transform(rgb, np.diag(np.broadcast_to(gains, 3)))


def flickering(frames: Frames) -> Frames:
    gains = np.random.default_rng(200_000).uniform(0.85, 1.15, len(frames))
    return [gained(rgb, gain) for rgb, gain in zip(frames, gains, strict=True)]


def noisy(frames: Frames) -> Frames:
    random = np.random.default_rng(200_001)
    pool = 4 * random.standard_normal(4 * frames[0].size, np.float32)
    starts = random.integers(3 * frames[0].size, size=len(frames))
    noises = (pool[start : start + frames[0].size].reshape(frames[0].shape) for start in starts)
    return [cv2.add(a, b, dtype=cv2.CV_8U) for a, b in zip(frames, noises, strict=True)]


def recompressed(frames: Frames) -> Frames:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "copy.avi"
        height, width = frames[0].shape[:2]
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"XVID"), 25, (width, height))
        for rgb in frames:
            writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        writer.release()
        return list(Video(path).frames())


def jpeg(rgb: np.ndarray) -> np.ndarray:
    encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 40])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def dropped(frames: Frames) -> Frames:
    return list(
        itertools.compress(frames, np.random.default_rng(200_002).random(len(frames)) > 0.3)
    )


PERTURBATIONS: dict[str, Callable[[Frames], Frames]] = {
    "mirrored_turned_dim_tinted": each(
        lambda rgb: gained(turned(cv2.transpose(rgb))[..., ::-1].copy(), 0.7, 0.5, 0.6)
    ),
    "cropped_half_size": each(lambda rgb: cv2.pyrDown(rgb[len(rgb) // 5 :, rgb.shape[1] // 5 :])),
    "dropped_frames_stale_start": lambda frames: [frames[len(frames) // 2]] * 4 + dropped(frames),
    "flicker_and_noise": lambda frames: noisy(flickering(frames)),
    "recompressed_mpeg4": recompressed,
    "jpeg_quality_40": each(jpeg),
    "starts_at_frame_35": lambda frames: frames[35:],
}


def measured(frames: Iterable[np.ndarray]) -> Measures:
    """The part of `GelTracker.update` that no threshold affects."""
    gauge = Gauge(first_is_rest=False)
    measures: Measures = []
    for rgb in frames:
        try:
            measures.append(gauge.measure(split(rgb)))
        except ValueError:
            measures.append(None)
    return measures


def is_lost(measures: Measures, thresholds: Thresholds) -> bool:
    grasp, events = GelGraspMonitor(thresholds, first_is_rest=False), GelEvents()
    for measure in measures:
        events.add(grasp.update(measure) if measure else None)
    return events.lost_frame is not None


def score(pairs: Iterable[tuple[bool, bool]]) -> dict[str, Any]:
    """From pairs of the label and the answer."""
    truth, said = np.array(list(pairs)).T
    return {
        "balanced_accuracy": round(float(said[truth].mean() + (~said[~truth]).mean()) / 2, 3),
        "lost_found": f"{said[truth].sum()}/{truth.sum()}",
        "false_alarms": f"{said[~truth].sum()}/{(~truth).sum()}",
    }


def report(rows: list[Row], said: dict[str, bool]) -> dict[str, Any]:
    trials: dict[tuple[str, str, bool], bool] = defaultdict(bool)
    for row in rows:
        trials[row["object"], row["trial"], row["slip"] == "1"] |= said[row["file"]]
    return {
        "per_video": score((row["slip"] == "1", said[row["file"]]) for row in rows),
        "per_trial": score((key[2], lost) for key, lost in trials.items()),
        "wrong": [row["file"] for row in rows if said[row["file"]] != (row["slip"] == "1")],
    }


def leave_one_object_out(rows: list[Row], clips: dict[str, Measures]) -> dict[str, Any]:
    answers = [{file: is_lost(clip, point) for file, clip in clips.items()} for point in GRID]
    places = np.array(list(itertools.product(range(5), repeat=3)))
    said: dict[str, bool] = {}
    chosen = {}
    for name in sorted({row["object"] for row in rows}):
        others = [row for row in rows if row["object"] != name]
        scores = np.array([report(others, a)["per_video"]["balanced_accuracy"] for a in answers])
        # Of the points that tie, the one nearest their middle; the shipped one gets no favour.
        best = np.flatnonzero(scores == scores.max())
        pick = best[np.linalg.norm(places[best] - places[best].mean(axis=0), axis=1).argmin()]
        chosen[name] = asdict(GRID[pick])
        said |= {row["file"]: answers[pick][row["file"]] for row in rows if row["object"] == name}
    return {**report(rows, said), "chosen": chosen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--perturb", nargs="*", choices=PERTURBATIONS, help="All, if none is named."
    )
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with (arguments.folder / "index.csv").open(encoding="utf-8-sig") as index:
        rows = list(csv.DictReader(index))

    def measure_all(change: Callable[[Frames], Frames]) -> dict[str, Measures]:
        videos = {row["file"]: Video(arguments.folder / "videos" / row["file"]) for row in rows}
        return {file: measured(change(list(video.frames()))) for file, video in videos.items()}

    def show(name: str, clips: dict[str, Measures], **more: float) -> None:
        said = {file: is_lost(clip, Thresholds()) for file, clip in clips.items()}
        skipped = sum(clip.count(None) for clip in clips.values())
        line = {"test": name, **report(rows, said), "skipped_frames": skipped, **more}
        print(json.dumps(line), flush=True)

    if arguments.perturb is not None:
        for name in arguments.perturb or PERTURBATIONS:
            show(f"{name} (in-sample)", measure_all(PERTURBATIONS[name]))
        return
    start_s = time.process_time()
    clips = measure_all(list)
    frame_ms = 1e3 * (time.process_time() - start_s) / sum(map(len, clips.values()))
    show("shipped thresholds (in-sample)", clips, cpu_ms_per_frame=round(frame_ms, 1))
    print(json.dumps({"test": "leave one object out", **leave_one_object_out(rows, clips)}))


if __name__ == "__main__":
    main()
