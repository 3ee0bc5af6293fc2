"""Draws a recorded trial: an animation, and a sheet of its key moments."""

import io
import json
from pathlib import Path
from typing import Any

import cv2
import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hardware_profiles.schema import Profile
from qualification.tasks.loading import task_of
from qualification.trial import recorded_plant
from sim_bridge.plant.building import build_world
from sim_bridge.world.cell import World
from sim_bridge.world.raycast import RayCaster
from twinloop_types.geometry import Array, Pose, unit
from twinloop_types.images import Intrinsics

_HEIGHT_PX, _WIDE_PX, _CLOSE_PX, _BAR_PX = 330, 400, 440, 34
_FRAME_STRIDE, _FRAME_MS, _LAST_FRAME_MS = 2, 100, 2500
_INK, _PAPER, _ALERT, _GOOD = (236, 238, 242), (30, 33, 40), (255, 176, 72), (110, 214, 140)


class _View:
    """A camera that looks at a point. It renders large and shrinks, to smooth the edges."""

    def __init__(
        self, world: World, eye_m: Array, target_m: Array, size_px: tuple[int, int], zoom: float
    ) -> None:
        forward = unit(target_m - eye_m)
        right = unit(np.cross(forward, [0, 0, 1]))
        pose = Pose(eye_m, np.column_stack([right, np.cross(forward, right), forward]))
        self._size_px = size_px
        width, height = (side * 3 // 2 for side in size_px)
        camera = Intrinsics(width, height, zoom * width, zoom * width, width / 2, height / 2)
        self._caster = RayCaster(world.model, world.data, pose, camera, world.appearance)

    def draw(self) -> np.ndarray:
        return cv2.resize(self._caster.render()[0], self._size_px, interpolation=cv2.INTER_AREA)


def draw_trial(profile: Profile, record_path: Path) -> tuple[bytes, bytes]:
    """The animation as a GIF, at twice the real speed, and the sheet as a PNG."""
    record = json.loads(record_path.read_bytes())
    plant = recorded_plant(record, profile)
    scene = task_of(record["skill"]).stage(profile, record["seed"], record["parameters"], plant)
    world, watched = (
        build_world(profile, scene),
        scene.pose(scene.subject or profile.cell.datum or ""),
    )
    close_m = watched.apply(np.array([[0.2, -0.4, 0.2], [-0.035, 0, 0.005]]))
    wide_m = np.array([[1.6, 0.75, 0.75], [0.33, 0.03, 0.22]])
    views = (
        _View(world, wide_m[0], wide_m[1], (_WIDE_PX, _HEIGHT_PX), 1.45),
        _View(world, close_m[0], close_m[1], (_CLOSE_PX, _HEIGHT_PX), 1.2),
    )
    trace = record["trace"]

    def frame(index: int) -> Image.Image:
        world.data.qpos[:] = trace[index]["qpos"]
        mujoco.mj_kinematics(world.model, world.data)
        pixels = np.hstack([view.draw() for view in views])
        verdict = record if index == len(trace) - 1 else None
        return _captioned(pixels, trace[index], plant.name, verdict)

    last = len(trace) - 1
    frames = [frame(index) for index in (*range(0, last, _FRAME_STRIDE), last)]
    moments = [frame(index) for index in _key_moments(trace)]
    sheet = Image.new(
        "RGB", (2 * frames[0].width, -(-len(moments) // 2) * frames[0].height), _PAPER
    )
    for place, moment in enumerate(moments):
        sheet.paste(moment, (place % 2 * moment.width, place // 2 * moment.height))
    palette = sheet.quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    durations_ms = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    animation = _encoded(
        first, "gif", save_all=True, append_images=rest, duration=durations_ms, loop=0
    )
    return animation, _encoded(sheet, "png")


def _key_moments(trace: list[dict[str, Any]]) -> list[int]:
    """The start of the last recovery, the end of the insertion and of the regrasp, and the end."""
    last = len(trace) - 1
    recovering = [i for i, sample in enumerate(trace) if sample["attempt"] == trace[-1]["attempt"]]
    ends = {sample["step"]: index for index, sample in enumerate(trace)}
    return sorted({recovering[0], ends.get("insert", last), ends.get("regrasp", last), last})


def _captioned(
    pixels: np.ndarray, sample: dict[str, Any], plant: str, verdict: dict[str, Any] | None
) -> Image.Image:
    image = Image.new("RGB", (pixels.shape[1], _HEIGHT_PX + _BAR_PX), _PAPER)
    image.paste(Image.fromarray(pixels))
    pen, font, middle_px = ImageDraw.Draw(image), ImageFont.load_default(16), _HEIGHT_PX + 17
    pen.line([(_WIDE_PX, 0), (_WIDE_PX, _HEIGHT_PX)], _PAPER, 2)
    pen.text((12, middle_px), f"{sample['time_s']:.1f} s", _INK, font, "lm")
    pen.text((76, middle_px), sample["step"], _INK, font, "lm")
    pen.text((image.width - 12, middle_px), f"simulated {plant}", (150, 155, 165), font, "rm")
    if verdict:
        good = verdict["judged_success"]
        text = "threaded" if good else f"not threaded: {verdict['fault'] or verdict['outcome']}"
        pen.text((_WIDE_PX + 12, middle_px), text, _GOOD if good else _ALERT, font, "lm")
    elif sample["recovering_from"]:
        text = f"attempt {sample['attempt']}, after {sample['recovering_from']}"
        pen.text((_WIDE_PX + 12, middle_px), text, _ALERT, font, "lm")
    return image


def _encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()
