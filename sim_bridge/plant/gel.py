"""The plant's gel cameras. An image is drawn from the contact forces, and from nothing else.

The gel covers the pad's face. It is linear, with the stiffness that the profile's scales declare,
and does not change the contact itself.
"""

import cv2
import numpy as np

from hardware_profiles.schema import GelSensor
from sim_bridge.plant.force_sensors import pad_contacts
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.cell import World
from twinloop_types.geometry import Array
from twinloop_types.signals import GelFrame

_MARKERS_ON_SHORT_SIDE = 8
_MARKER_RADIUS = 0.16
"""Of the markers' pitch."""
_MARKER_DARKNESS = 0.7
_BARE_RGB = np.array([120.0, 135.0, 150.0], np.float32)
_LAMPS_RAD = np.radians([90, 210, 330])
"""Red, green and blue light the gel from three sides, so that each colour shows one slope."""
_DENT_SPREAD_M = 0.0015
_DRAG_SPREAD_M = 0.006
"""Shear drags the gel well beyond the dent."""
_BULGE_M_PER_N = 1e-5
_SHADING_SHRINK = 4
_STEPS = np.linspace(0, 1, 9)[:, None, None]


class PlantGel:
    def __init__(self, sensor: GelSensor, seed: int, world: World) -> None:
        self._sensor, self._world = sensor, world
        self._random = random = random_stream(seed, Stream.GEL)
        # Drawn with the fingertip down, and turned at the end.
        size_px = (sensor.width_px, sensor.height_px)
        self._size_px = np.array(size_px[::-1] if sensor.quarter_turns % 2 else size_px)
        self._face_m = 2 * world.model.geom_size[world.robot.pads[0], 1:]
        self._pitch_px = min(size_px) / _MARKERS_ON_SHORT_SIDE
        counts = (self._size_px // self._pitch_px).astype(int)
        grid = np.indices(counts).reshape(2, -1).T - (counts - 1) / 2
        self._markers_px = (grid + random.normal(0, 0.02, (2, *grid.shape))) * self._pitch_px
        pool = 2 * 3 * sensor.width_px * sensor.height_px
        self._noise = random.normal(0, sensor.noise_levels, pool).astype(np.float32)

    def read(self, finger: int, now_s: float = 0.0) -> GelFrame:
        places_m, forces_n = _filled_in(*pad_contacts(self._world, finger))
        image = self._shading(places_m, forces_n[:, 0])
        rest_px = self._markers_px[finger]
        moved_px = rest_px + self._moves_px(rest_px, places_m, forces_n) + (self._size_px - 1) / 2
        image *= self._marker_shadows(moved_px)[..., None]
        start = self._random.integers(len(self._noise) - image.size)
        image += self._noise[start : start + image.size].reshape(image.shape)
        rgb = np.rot90(np.clip(image + 0.5, 0, 255).astype(np.uint8), self._sensor.quarter_turns)
        return GelFrame(finger, np.ascontiguousarray(rgb), now_s)

    def _shading(self, places_m: Array, normals_n: Array) -> np.ndarray:
        profiles, slopes = [], []
        for axis, count in enumerate(self._size_px // _SHADING_SHRINK):
            pixels_m = ((np.arange(count) + 0.5) / count - 0.5) * self._face_m[axis]
            apart = (pixels_m - places_m[:, axis, None]) / _DENT_SPREAD_M
            profiles.append(np.exp(-(apart**2) / 2))
            slopes.append(-apart * profiles[-1])
        across = (profiles[1].T * normals_n) @ slopes[0]
        along = (slopes[1].T * normals_n) @ profiles[0]
        log_light = across[..., None] * np.cos(_LAMPS_RAD) + along[..., None] * np.sin(_LAMPS_RAD)
        contrast = normals_n.sum() / self._sensor.normal_n_per_unit
        log_light *= contrast / max(log_light.std(axis=(0, 1)).mean(), 1e-12)
        light = _BARE_RGB * np.exp(np.clip(log_light, -0.6, 0.6), dtype=np.float32)
        return cv2.resize(light, self._size_px.tolist())

    def _moves_px(self, markers_px: Array, places_m: Array, forces_n: Array) -> Array:
        px_per_m = self._size_px / self._face_m
        apart_m = markers_px[:, None] / px_per_m - places_m
        nearness = 1 / np.sqrt(1 + (apart_m**2).sum(axis=2) / _DRAG_SPREAD_M**2)
        drag_px = nearness / nearness.mean(axis=0) @ forces_n[:, 1:] / self._sensor.shear_n_per_px
        outwards = np.einsum("mca,mc,c->ma", apart_m / _DRAG_SPREAD_M, nearness**3, forces_n[:, 0])
        bulge_px = outwards * _BULGE_M_PER_N * px_per_m
        # A calibrated scale would take the bulge's mean out, so it is not put in.
        return drag_px + bulge_px - bulge_px.mean(axis=0)

    def _marker_shadows(self, markers_px: Array) -> np.ndarray:
        x, y = (
            np.exp(-((apart_px / (_MARKER_RADIUS * self._pitch_px)) ** 2), dtype=np.float32)
            for apart_px in (
                np.arange(size_px) - markers_px[:, axis, None]
                for axis, size_px in enumerate(self._size_px)
            )
        )
        x[x < 1e-4] = y[y < 1e-4] = 0  # Products of such tails underflow, which is slow.
        return 1 - _MARKER_DARKNESS * np.minimum(2 * y.T @ x, 1)


def _filled_in(places_m: Array, forces_n: Array) -> tuple[Array, Array]:
    """MuJoCo gives only the corners of a contact. Spread their load along the lines between."""
    loaded = forces_n[:, 0] > 1e-3
    places_m, forces_n = places_m[loaded], forces_n[loaded]
    if len(places_m) < 2:
        return places_m, forces_n
    first, second = np.triu_indices(len(places_m), 1)
    between_m = (places_m[first] * (1 - _STEPS) + places_m[second] * _STEPS).reshape(-1, 2)
    shares_n = (forces_n[first] * (1 - _STEPS) + forces_n[second] * _STEPS).reshape(-1, 3)
    return between_m, shares_n * forces_n[:, 0].sum() / shares_n[:, 0].sum()
