"""A camera of the plant: off its calibration, noisy and late."""

from bisect import insort
from dataclasses import replace

import cv2
import numpy as np

from hardware_profiles.mounting import body_pose, link_of
from hardware_profiles.schema import Camera
from sim_bridge.plant.camera_artefacts import ColorArtefacts, DepthArtefacts
from sim_bridge.plant.scene import Scene, camera_seed
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.cell import World
from sim_bridge.world.raycast import RayCaster
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import MAIN_CAMERA, RgbdFrame

_HIDDEN_M = 0.03


class PlantCamera:
    def __init__(self, camera: Camera, scene: Scene, world: World, name: str = MAIN_CAMERA) -> None:
        self.name, self.rate_hz, self._has_depth = name, camera.rate_hz, camera.has_depth
        self.reported_lens = lens = camera.intrinsics
        """As calibrated, which is all that a driver knows."""
        errors, self._declared = scene.camera_errors(name), camera.artefacts
        self.delay_s = errors["camera_delay"] if camera.delay_s is None else camera.delay_s
        """From an exposure to its stamp."""
        self._body, on_body = link_of(world.model, camera.link) if camera.link else (0, IDENTITY)
        self._data, self._body_from_camera = world.data, on_body @ scene.cameras[name]
        if (times := (camera.focal_scale or 1) * (1 + errors["focal_length"])) != 1:
            lens = replace(lens, fx_px=lens.fx_px * times, fy_px=lens.fy_px * times)
        self._intrinsics = lens
        self._caster = RayCaster(world.model, world.data, self.pose, lens, world.appearance)
        self._random = random = random_stream(camera_seed(scene.seed, name), Stream.IMAGES)
        # Streams of their own, so that declaring one artefact leaves the others' draws alone.
        for_color, for_depth, self._for_dropout = random.spawn(3)
        self._color = ColorArtefacts(camera, random, for_color)
        self._depth = DepthArtefacts(camera, random, for_depth, errors)
        self._in_flight: list[tuple[float, RgbdFrame]] = []
        self._to_lose = 0

    @property
    def pose(self) -> Pose:
        """Its optical frame, as it truly is in the cell now."""
        return body_pose(self._data, self._body) @ self._body_from_camera

    def expose(self, now_s: float, hidden_m: Array | None = None) -> None:
        if self._is_lost():
            return
        if self._body:
            self._caster.move(self.pose)
        rgb, depth_m = self._caster.render()
        if hidden_m is not None:
            self._hide(rgb, depth_m, hidden_m)
        rgb = self._color.apply(rgb)
        depth_mm = self._depth.apply(depth_m) if self._has_depth else np.zeros_like(depth_m, "u2")
        due_s = now_s + self._random.uniform(*self._declared.delay_s)
        if self._in_flight and not self._declared.overtaking:
            due_s = max(due_s, self._in_flight[-1][0])
        frame = RgbdFrame(now_s + self.delay_s, rgb, depth_mm, self.reported_lens, camera=self.name)
        insort(self._in_flight, (due_s, frame), key=lambda flight: flight[0])

    def deliver(self, now_s: float) -> RgbdFrame | None:
        if self._in_flight and self._in_flight[0][0] <= now_s:
            return self._in_flight.pop(0)[1]
        return None

    def _hide(self, rgb: np.ndarray, depth_m: Array, point_m: Array) -> None:
        """With a disc that hangs between it and the lens."""
        optical_m = self.pose.inverse().apply(point_m)
        if optical_m[2] < _HIDDEN_M:
            return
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
