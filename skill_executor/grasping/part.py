"""What grasp planning needs to know of a part."""

from functools import lru_cache

import numpy as np

from hardware_profiles.shapes.balance import centre_of_mass_m
from hardware_profiles.shapes.surfaces import Samples
from hardware_profiles.shapes.visible import surface_of
from twinloop_types.geometry import Array
from twinloop_types.shapes import Shape

_SPACING_M, _COUNT = 0.0016, (2500, 8000)


@lru_cache(maxsize=64)
def samples_of(shape: Shape) -> Samples:
    surface = surface_of(shape)
    return Samples(surface, int(np.clip(Samples(surface, 1).area_m2 / _SPACING_M**2, *_COUNT)))


class PartModel:
    """In the part's frame. Give its greatest mass, and its least friction with the pads."""

    def __init__(self, shape: Shape, mass_kg: float, friction: float) -> None:
        self.mass_kg, self.friction = mass_kg, friction
        samples = samples_of(shape)
        self.points_m, self.normals = samples.points_m, samples.normals
        self.centre_m = centre_of_mass_m(shape)

    def thickness_m(self, points_m: Array, outwards: Array) -> Array:
        """From points on the surface, inwards to the first that faces the other way."""
        offsets_m = points_m[:, None] - self.points_m
        depths_m = np.vecdot(offsets_m, outwards[:, None])
        in_line = np.vecdot(offsets_m, offsets_m) - depths_m**2 < 0.003**2
        opposed = (outwards @ self.normals.T < -0.5) & (depths_m > 0)
        return depths_m.min(axis=1, where=in_line & opposed, initial=1.0)
