"""Which of a cell's pixels are rope: by colour, and by height if the table has that colour too."""

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema import Profile
from perception_bridge.camera_pose import CameraPose
from perception_bridge.rope.lifting import find_pieces
from perception_bridge.rope.relief import Relief
from perception_bridge.rope.search import Wanted, find_candidates
from perception_bridge.rope.segmentation import color_mask, narrow, rope_mask
from perception_bridge.rope.view import View
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame

_OF_TABLE = 0.25
"""A colour that so much of the table has does not tell the rope from it."""
_LEAST_PIXELS = 50


class RopeMasker:
    def __init__(self, profile: Profile, camera: CameraPose) -> None:
        self._cell, self._rope, self._camera = profile.cell, profile.cell.rope, camera
        self.forget()

    def forget(self) -> None:
        self._relief = Relief(self._rope.diameter_m[0])
        self._by_height, self._other_color = False, ""

    def mask(self, frame: RgbdFrame) -> NDArray[np.uint8]:
        """255 on the rope. `frame` has been corrected."""
        rope, (at, _) = self._rope, self._camera.probes(frame)
        if frame.mask is not None or not len(at[0]):
            return rope_mask(frame, rope.rgb, rope.diameter_m[0])
        alike = color_mask(frame.rgb[at][None], rope.rgb, any_shade=True)
        self._by_height = bool(alike.mean() > 255 * _OF_TABLE)
        if not self._by_height:
            return rope_mask(frame, rope.rgb, rope.diameter_m[0])
        if (raised := self._raised(frame)) is not None:
            # The rim of anything raised has the colour of the table behind it.
            alike = color_mask(frame.rgb, rope.rgb, any_shade=True)
            inside = np.asarray(cv2.erode(alike, np.ones((5, 5), np.uint8)), np.uint8)
            return inside & narrow(raised, self._widest_px(frame))
        mask = rope_mask(frame, rope.rgb, rope.diameter_m[0])
        return mask * (not mask[at].mean() > 255 * _OF_TABLE**2)

    def look_for_other_color(self, frame: RgbdFrame, view: View) -> None:
        """For a rope of the declared size by its height alone. Call it frame after frame."""
        relief = self._relief.latest if self._by_height else self._raised(frame)
        if self._other_color or relief is None or frame.mask is not None or not relief.any():
            return
        pieces = find_pieces(
            View(
                narrow(relief, self._widest_px(frame)), view.depth_mm, view.intrinsics, view.is_arm
            )
        )
        if ropes := find_candidates(pieces, Wanted(self._rope.length_m, self._rope.diameter_m)):
            pixels = view.pixels(max(ropes, key=lambda each: each.seen_m).points_m)
            columns, rows = (
                np.rint(pixels).astype(int).clip(0, np.subtract(relief.shape[::-1], 1)).T
            )
            rgb = np.median(frame.rgb[rows, columns], axis=0).astype(np.uint8)
            if not color_mask(rgb[None, None], self._rope.rgb, any_shade=True).any():
                self._other_color = f"#{rgb.tobytes().hex().upper()}"

    def why_unseen(self, frame: RgbdFrame, mask: NDArray[np.uint8]) -> str:
        """Empty unless the rope's colour seems to be the cause."""
        if frame.mask is not None:
            return ""
        if self._other_color:
            return (
                f"a rope of the declared size is in view, but its colour is about "
                f"{self._other_color}; correct cell.rope.color"
            )
        if self._by_height:
            noise_mm = self._camera.registration.noise_at_1m_m * 1e3
            return (
                f"the table has its colour, and depth, with {noise_mm:.1f} mm of noise at 1 m, "
                "shows no such rope by its height; use a rope or a mat of another colour"
            )
        if np.count_nonzero(mask) < _LEAST_PIXELS:
            return "nothing in view has that colour; if the rope is there, correct cell.rope.color"
        return ""

    def _widest_px(self, frame: RgbdFrame) -> float:
        range_m = float(np.median(self._camera.probes(frame)[1]))
        return self._rope.diameter_m[1] * frame.intrinsics.fx_px / range_m

    def _raised(self, frame: RgbdFrame) -> NDArray[np.uint8] | None:
        if not self._camera.registered:
            return np.zeros(frame.depth_mm.shape, np.uint8)
        return self._relief.mask(frame, self.table, self._camera.registration.noise_at_1m_m)

    @property
    def table(self) -> Array:
        """Its upward normal in the optical frame, then the camera's height over it."""
        pose = self._camera.cell_from_camera
        return np.append(pose.rotation[2], pose.position_m[2] - self._cell.table_height_m)
