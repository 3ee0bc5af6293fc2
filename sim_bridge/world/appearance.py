"""How a cell is lit, and what is printed on its table."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from twinloop_types.geometry import Array, unit

_AMBIENT, _DIFFUSE = 0.66, 0.38
_SHININESS = 48


@dataclass(frozen=True, eq=False)
class Appearance:
    to_light: Array = field(default_factory=lambda: unit(np.array([0.45, -0.3, 0.85])))
    shadow: float = 0.0
    """The share of its light that a place loses in a cast shadow."""
    gloss: float = 0.0
    """A highlight's brightness, as a share of white."""
    table_rgb: NDArray[np.uint8] | None = None
    """Stretched over the table: x across the columns, and y down the rows."""

    def brightness(self, facing: Array) -> Array:
        """`facing` is the cosine between a normal and the way to the light."""
        return _AMBIENT + _DIFFUSE * facing

    def highlight(self, mirroring: Array) -> Array:
        """In levels. The cosine is to the normal that would mirror the light into the lens."""
        return 255 * self.gloss * np.exp(_SHININESS * (mirroring.clip(0, 1) - 1))

    def shaded(self, rgb: Array, normals: Array, to_light: Array, to_lens: Array) -> np.ndarray:
        """Packed colours. `rgb` and `to_lens` have shape (3, 1) or, like `normals`, (3, n)."""
        levels = rgb * self.brightness(to_light.astype(np.float32) @ normals)
        if self.gloss:
            halfway = to_light[:, None] + to_lens
            halfway = (halfway / np.linalg.norm(halfway, axis=0)).astype(np.float32)
            levels += self.highlight((halfway * normals).sum(axis=0))
        return packed(levels)


def packed(levels: Array) -> NDArray[np.uint32]:
    """From shape (3, n). A pixel in one word is written much faster than three bytes."""
    red, green, blue = levels.clip(0, 255).astype(np.int32).view(np.uint32)
    return np.asarray(red | green << 8 | blue << 16, np.uint32)


PLAIN = Appearance()
