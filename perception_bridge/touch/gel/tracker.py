"""Contact, shear, slip and loss at one finger, from this image and earlier ones."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from perception_bridge.touch.gel.image import GelImage, split
from twinloop_types.geometry import Array


@dataclass(frozen=True, eq=False)
class GelReading:
    contact: bool
    normal: float
    """How far the gel is indented: unitless, and 0 at rest."""
    shear_px: Array
    """The markers' mean displacement (x, y) from rest."""
    slipping: bool
    lost: bool


class GelTracker:
    def __init__(self) -> None:
        self.rest()

    def rest(self) -> None:
        """Take the next image as the untouched gel, and forget the grasp."""
        self._rest: GelImage | None = None
        self._held, self._shear_px = False, 0.0

    def update(self, rgb: np.ndarray) -> GelReading:
        image = split(rgb)
        rest = self._rest = self._rest or image
        nearest = KDTree(image.markers_px).query(rest.markers_px)[1]
        moved_px = image.markers_px[nearest] - rest.markers_px
        moved_px = moved_px[np.linalg.norm(moved_px, axis=1) < rest.pitch_px / 2]
        shear_px = moved_px.mean(axis=0) if len(moved_px) else np.zeros(2)
        change = (image.shading - rest.shading)[image.clear & rest.clear]
        normal = float(change.std(axis=0).mean()) if len(change) else 0.0
        size_px = float(np.linalg.norm(shear_px))
        contact = normal > 0.012 or size_px > 0.01 * rest.pitch_px
        slipping = contact and self._shear_px - size_px > 0.02 * rest.pitch_px
        self._held, self._shear_px = self._held or contact, size_px
        return GelReading(contact, normal, shear_px, slipping, self._held and not contact)
