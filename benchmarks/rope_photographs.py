"""Ropes in real photographs, from one click: python -m benchmarks.rope_photographs MBEST WIRES

The photographs have no depth, so each is given a flat one, and colour alone finds the rope. Its
width is told, as its diameter would be. The click is a quarter of the way along it.
"""

import argparse
import csv
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from perception_bridge.rope.footage import FootageObserver
from perception_bridge.rope.learning import Clues
from perception_bridge.rope.search import Wanted
from perception_bridge.tracing.trace import trace_strands
from twinloop_types import polyline
from twinloop_types.geometry import Array
from twinloop_types.images import Intrinsics, RgbdFrame

_FOCAL_PX, _SHRINK = 1000.0, 4
_WIRES_PX = {"black": 5.0, "red": 5.0, "white": 5.0}
Photograph = tuple[str, np.ndarray, Array, float]
"""A name, the image, the rope's centreline and its width."""


def _read(path: Path, mode: int) -> np.ndarray:
    if (image := cv2.imread(str(path), mode)) is None:
        raise SystemExit(f"{path} is not an image.")
    return image


def rods(folder: Path, half: int) -> Iterator[Photograph]:
    """The first rod of every other photograph."""
    sets = (
        sorted(e.glob("img*.jpg"), key=lambda p: int(p.stem[3:])) for e in sorted(folder.glob("S*"))
    )
    for path in (path for each in sets for path in each[half::2]):
        rgb = _read(path, cv2.IMREAD_COLOR_RGB)
        labels = _read(path.with_name(f"{path.stem}_labels.png"), cv2.IMREAD_GRAYSCALE)
        # Another rod may cut its label in two, so it is traced in the union.
        strands = trace_strands(labels)
        own = [(labels[*each.pixels_px.astype(int).T[::-1]] == 1).sum() for each in strands]
        strand = strands[int(np.argmax(own))]
        yield f"{path.parent.name}/{path.stem}", rgb, strand.pixels_px, strand.width_px


def wires(folder: Path) -> Iterator[Photograph]:
    with (folder / "hanging_loops.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["annotation"] == "0"]
    for name, width_px in _WIRES_PX.items():
        rgb = _read(folder / "photos" / f"{name}0.jpg", cv2.IMREAD_COLOR_RGB)
        rgb = cv2.resize(rgb, None, fx=1 / _SHRINK, fy=1 / _SHRINK, interpolation=cv2.INTER_AREA)
        line_px = np.array(
            [[row["u_px"], row["v_px"]] for row in rows if row["wire"] == name], float
        )
        yield name, rgb, polyline.spread(line_px / _SHRINK, 400), width_px


def score(photograph: Photograph, pictures: Path | None) -> tuple[float, float]:
    """The shares of the true centreline that is found, and of the found one that is true."""
    name, rgb, true_px, width_px = photograph
    height, width = rgb.shape[:2]
    lens = Intrinsics(width, height, _FOCAL_PX, _FOCAL_PX, width / 2, height / 2)
    frame = RgbdFrame(0.0, rgb, np.full((height, width), 1000, np.uint16), lens)
    clues = Clues(Wanted((0, np.inf), (width_px / _FOCAL_PX,) * 2))
    seen = FootageObserver(clues, np.rint(true_px[len(true_px) // 4]).astype(int)).observe(frame)
    seen_px = lens.pixels(seen.points_m)
    if pictures:
        drawn = cv2.polylines(rgb.copy(), [seen_px.astype(np.int32)], False, (0, 255, 0), 2)
        cv2.imwrite(str(pictures / f"{name.replace('/', '_')}.jpg"), drawn[..., ::-1])
    if not seen.found:
        return 0.0, 0.0
    found, true = (
        polyline.project(*pair)[1] < width_px for pair in ((seen_px, true_px), (true_px, seen_px))
    )
    return round(float(found.mean()), 2), round(float(true.mean()), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mbest", type=Path)
    parser.add_argument("wires", type=Path)
    parser.add_argument("--tuning", action="store_true", help="The rods that shaped the design.")
    parser.add_argument("--pictures", type=Path, help="A folder to draw each result in.")
    options = parser.parse_args()
    scores = {e[0]: score(e, options.pictures) for e in rods(options.mbest, not options.tuning)}
    missed = {name: each for name, each in scores.items() if min(each) < 0.9}
    found, true = np.mean(list(scores.values()), axis=0).round(2).tolist()
    print(json.dumps({"rods": len(scores), "found": found, "true": true, "missed": missed}))
    print(json.dumps({each[0]: score(each, options.pictures) for each in wires(options.wires)}))


if __name__ == "__main__":
    main()
