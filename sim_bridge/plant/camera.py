"""The plant's RGB-D camera: off its calibration, noisy and late."""

from bisect import insort
from dataclasses import replace

import cv2
import numpy as np

from hardware_profiles.schema import Camera
from sim_bridge.plant.camera_artefacts import ColorArtefacts, DepthArtefacts
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.cell import World
from sim_bridge.world.raycast import RayCaster
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame

_HIDDEN_M = 0.03


class PlantCamera:
    def __init__(self, camera: Camera, scene: Scene, world: World) -> None:
        self.reported_lens = lens = camera.intrinsics
        """As calibrated, which is all that a driver knows."""
        errors, self._declared = scene.errors, camera.artefacts
        if (times := (camera.focal_scale or 1) * (1 + errors["focal_length"])) != 1:
            lens = replace(lens, fx_px=lens.fx_px * times, fy_px=lens.fy_px * times)
        self._intrinsics = lens
        self._caster = RayCaster(world.model, world.data, scene.cell_from_camera, self._intrinsics)
        self._camera_from_cell = scene.cell_from_camera.inverse()
        self._random = random = random_stream(scene.seed, Stream.IMAGES)
        # Streams of their own, so that declaring one artefact leaves the others' draws alone.
        for_color, for_depth, self._for_dropout = random.spawn(3)
        self._color = ColorArtefacts(camera, random, for_color)
        self._depth = DepthArtefacts(camera, random, for_depth, errors)
        self._in_flight: list[tuple[float, RgbdFrame]] = []
        self._to_lose = 0

    def expose(self, now_s: float, hidden_m: Array | None = None) -> None:
        if self._is_lost():
            return
        rgb, depth_m = self._caster.render()
        if hidden_m is not None:
            self._hide(rgb, depth_m, hidden_m)
        rgb, depth_mm = self._color.apply(rgb), self._depth.apply(depth_m)
        due_s = now_s + self._random.uniform(*self._declared.delay_s)
        if self._in_flight and not self._declared.overtaking:
            due_s = max(due_s, self._in_flight[-1][0])
        frame = RgbdFrame(now_s, rgb, depth_mm, self.reported_lens)
        insort(self._in_flight, (due_s, frame), key=lambda flight: flight[0])

    def deliver(self, now_s: float) -> RgbdFrame | None:
        if self._in_flight and self._in_flight[0][0] <= now_s:
            return self._in_flight.pop(0)[1]
        return None

    def _hide(self, rgb: np.ndarray, depth_m: Array, point_m: Array) -> None:
        """With a disc that hangs between it and the lens."""
        optical_m = self._camera_from_cell.apply(point_m)
        column, row = np.rint(self._intrinsics.pixels(optical_m)).astype(int).tolist()
        radius_px = round(_HIDDEN_M * self._intrinsics.fx_px / optical_m[2])
        cv2.circle(rgb, (column, row), radius_px, (70, 72, 78), cv2.FILLED)
        cv2.circle(depth_m, (column, row), radius_px, (0.6 * optical_m[2],), cv2.FILLED)

    def _is_lost(self) -> bool:
        share, run = self._declared.dropout_share, self._declared.dropout_frames
        # The chance that a run begins which makes `share` of all frames lost.
        if not self._to_lose and self._for_dropout.random() < share / (run * (1 - share) + share):
            self._to_lose = run
        lost, self._to_lose = self._to_lose > 0, max(self._to_lose - 1, 0)
        return lost
