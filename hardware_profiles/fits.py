"""Where a part goes closely into another entity: the hole's depth, outline and clearance."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from hardware_profiles.shapes.sections import RAYS, WAYS, radii_m, section_m
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.shapes import Surface

CLOSE_M = 0.001
"""A fit with less clearance than this has its collision model and its contact made to suit."""
_TRUE, _FINEST_M = 1 / 50, 1e-6
_MOST_FRAMES = 16
_LEVELS, _HALVINGS = 12, 8
_ABOVE_M = 0.0002
_WALL_M = 0.004
"""What is further than this from the part is no wall of its hole."""


@dataclass(frozen=True, eq=False)
class Fit:
    """In the frame of the part when it is home, which it comes to along -z."""

    foot_m: float
    """The height of the part's lowest point."""
    mouth_m: float
    """The height up to which walls are all round it."""
    middle_m: Array
    """The x and y of the part's end."""
    end_m: Array
    """The outline of that end, about its middle."""
    hole_m: Array
    """The outline of the mouth, about the same."""
    clearance_m: float
    """Across, where it is least. It is negative if the part is too large."""

    @property
    def gaps_m(self) -> Array:
        """Between the part and the wall, in each direction."""
        return np.asarray(np.hypot(*self.hole_m.T) - np.hypot(*self.end_m.T))


def true_within_m(clearance_m: float) -> float:
    """How near its mesh a collision model must be, for that clearance to be true to a tenth."""
    return round(max(abs(clearance_m) * _TRUE, _FINEST_M), 7)


def close_fits(entities: Mapping[str, Entity]) -> dict[str, float]:
    """The least clearance of each entity that has one, with a loose part at another's frame."""
    found: dict[str, float] = {}
    for holder, part in permutations(entities.values(), 2):
        if part.fixed or not (part.shape.surface and holder.shape.surface):
            continue
        for frame in [*holder.frames.values()][:_MOST_FRAMES]:
            fit = fit_of(part.shape.surface, holder.shape.surface, frame.inverse())
            for name in (holder.name, part.name) if fit and abs(fit.clearance_m) < CLOSE_M else ():
                assert fit
                found[name] = min(found.get(name, CLOSE_M), fit.clearance_m, key=abs)
    return found


def fit_of(part: Surface, holder: Surface, part_from_holder: Pose) -> Fit | None:
    """None if no walls are all round the part."""
    foot_m = float(part.vertices_m[:, 2].min())
    top_m = min(part_from_holder.apply(holder.vertices_m)[:, 2].max(), part.vertices_m[:, 2].max())
    if top_m < foot_m + 2 * _ABOVE_M:
        return None

    def walls(height_m: float) -> tuple[Array, Array, Array] | None:
        own_m = section_m(part, IDENTITY, height_m)
        if not len(own_m):
            return None
        middle_m = (own_m.min(axis=(0, 1)) + own_m.max(axis=(0, 1))) / 2
        inner_m = radii_m(own_m, middle_m, outermost=True)
        outer_m = radii_m(section_m(holder, part_from_holder, height_m), middle_m)
        near = np.abs(outer_m - inner_m) < _WALL_M
        return (middle_m, inner_m, outer_m) if near.mean() > 0.5 and (outer_m > 0).all() else None

    heights_m = np.linspace(foot_m + _ABOVE_M, top_m - _ABOVE_M / 100, _LEVELS).tolist()
    if not (found := {each_m: at for each_m in heights_m if (at := walls(each_m))}):
        return None
    low_m = max(found)
    high_m = min([float(top_m), *(each_m for each_m in heights_m if each_m > low_m)])
    for _ in range(_HALVINGS):
        half_m = (low_m + high_m) / 2
        low_m, high_m = (half_m, high_m) if walls(half_m) else (low_m, half_m)
    gaps_m = [
        (outer_m - inner_m).reshape(2, RAYS // 2).sum(0) for _, inner_m, outer_m in found.values()
    ]
    tightest = int(np.nanargmin(np.nanmin(gaps_m, axis=1).round(6)))
    middle_m, inner_m, outer_m = [*found.values()][tightest]
    end_m, hole_m = WAYS * inner_m[:, None], WAYS * outer_m[:, None]
    return Fit(foot_m, low_m, middle_m, end_m, hole_m, float(np.nanmin(gaps_m)))
