"""Scores lost objects on real gel video: python -m benchmarks.gel_slip FOLDER [--perturb [NAME...]]

FOLDER holds videos/ and index.csv, with the columns file, object and slip (1 if lost). The objects
whose videos shaped the detector are left out. `--designed-on` scores those instead, which is for
development and says nothing about other objects.
"""

import argparse
import csv
import itertools
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_bridge.streams.video import Video
from perception_bridge.touch.gel.events import GelEvents
from perception_bridge.touch.gel.tracker import GelTracker

Frames = list[np.ndarray]

DESIGNED_ON = (
    *("bag_of_peanuts", "ball_white_thread", "blue_box", "cheese_tube", "marker_pen", "plier"),
    *("nylon_thread", "plastic_cup", "plug_3D", "tin_box", "usb_hub", "wooden_statue"),
)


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
    "as_recorded": list,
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


def events_of(frames: Frames) -> GelEvents:
    tracker, events = GelTracker(), GelEvents()
    for rgb in frames:
        try:
            events.add(tracker.update(rgb))
        except ValueError:
            events.add(None)
    return events


def score(lost: np.ndarray, said: np.ndarray) -> dict[str, Any]:
    """The interval is from Jeffreys' prior on each rate, and takes the videos as independent."""
    right, random = [said[lost], ~said[~lost]], np.random.default_rng(0)
    draws = [random.beta(each.sum() + 0.5, (~each).sum() + 0.5, 100_000) for each in right]
    return {
        "balanced_accuracy": round(float(np.mean([each.mean() for each in right])), 3),
        "interval_95": np.quantile(np.mean(draws, axis=0), [0.025, 0.975]).round(2).tolist(),
        "lost_found": f"{said[lost].sum()}/{lost.sum()}",
        "false_alarms": f"{said[~lost].sum()}/{(~lost).sum()}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--designed-on", action="store_true")
    parser.add_argument(
        "--perturb", nargs="*", choices=PERTURBATIONS, default=["as_recorded"], help="Or all."
    )
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with (options.folder / "index.csv").open(encoding="utf-8-sig") as index:
        rows = list(csv.DictReader(index))
    rows = [row for row in rows if (row["object"] in DESIGNED_ON) == options.designed_on]
    lost = np.array([row["slip"] == "1" for row in rows])
    if lost.all() or not lost.any():
        which = "that shaped the design" if options.designed_on else "new to the design"
        parser.error(f"index.csv needs a loss and a hold among objects {which}; see --designed-on")
    for name in options.perturb or PERTURBATIONS:
        start_s = time.process_time()
        videos = (Video(options.folder / "videos" / row["file"]) for row in rows)
        clips = [events_of(PERTURBATIONS[name](list(video.frames()))) for video in videos]
        frame_ms = 1e3 * (time.process_time() - start_s) / sum(clip.frames for clip in clips)
        said = np.array([clip.lost_frame is not None for clip in clips])
        line = {
            "test": name,
            "objects": sorted({row["object"] for row in rows}),
            **score(lost, said),
            "wrong": [row["file"] for row in itertools.compress(rows, said != lost)],
            "skipped_frames": sum(clip.skipped_frames for clip in clips),
            "cpu_ms_per_frame": round(frame_ms, 1),
        }
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
