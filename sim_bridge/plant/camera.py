"""The plant's RGB-D camera: off its calibration, noisy and late."""

from collections import deque

import cv2
import numpy as np

from hardware_profiles.schema import Camera
from sim_bridge.plant.scene import Scene, Stream, random_stream
from sim_bridge.world.cell import World
from sim_bridge.world.raycast import RayCaster
from twinloop_types.images import RgbdFrame

LATENCY_S = (0.03, 0.08)
_COLOR_NOISE = 4.0
"""Standard deviation, in 8-bit levels."""
_HOLE_FRACTION = 0.01


class PlantCamera:
    def __init__(self, camera: Camera, scene: Scene, world: World) -> None:
        self._intrinsics = camera.intrinsics
        self._caster = RayCaster(world.model, world.data, scene.cell_from_camera, self._intrinsics)
        self._random = random = random_stream(scene.seed, Stream.IMAGES)
        self._in_flight: deque[tuple[float, RgbdFrame]] = deque()
        # Drawing a million numbers a frame would cost more than the rendering, so each frame
        # takes a randomly placed window of these pools.
        pool = 2 * self._intrinsics.width_px * self._intrinsics.height_px
        self._color_noise = np.rint(random.normal(0, _COLOR_NOISE, 3 * pool)).astype(np.int8)
        self._depth_noise = random.normal(0, camera.depth_noise_at_1m_m, pool).astype(np.float32)
        self._depth_noise[random.random(pool) < _HOLE_FRACTION] = np.nan

    def expose(self, now_s: float) -> None:
        rgb, depth_m = self._caster.render()
        noisy_rgb = cv2.add(rgb, self._window(self._color_noise, rgb), dtype=cv2.CV_8U)
        # A stereo camera's error grows with the square of the range.
        with np.errstate(invalid="ignore"):
            depth_mm = (
                depth_m * (1 + depth_m * self._window(self._depth_noise, depth_m)) * 1e3 + 0.5
            )
        depth_mm[~np.isfinite(depth_mm)] = 0
        frame = RgbdFrame(
            now_s, np.asarray(noisy_rgb, np.uint8), depth_mm.astype(np.uint16), self._intrinsics
        )
        self._in_flight.append((now_s + self._random.uniform(*LATENCY_S), frame))

    def deliver(self, now_s: float) -> RgbdFrame | None:
        if self._in_flight and self._in_flight[0][0] <= now_s:
            return self._in_flight.popleft()[1]
        return None

    def _window(self, pool: np.ndarray, like: np.ndarray) -> np.ndarray:
        start = self._random.integers(len(pool) - like.size)
        return pool[start : start + like.size].reshape(like.shape)
