"""What one look at a rope says about which rope of its class it is."""

from dataclasses import replace

import numpy as np

from hardware_profiles.calibration.rope import RopeCalibration
from hardware_profiles.schema import Cell
from sim_bridge.world.calibrated_rope import calibrated, with_twist
from sim_bridge.world.rope import RopeMaterial
from twinloop_types import polyline
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import GRAVITY_M_S2, Array

TABLE_FRICTION = 1.0
_NODES = 13
_CURVATURE_NOISE = 0.6
"""In rad/m. Left in, it would make every stiff rope look soft."""
_SHARE_OF_BOUND = 0.8
"""A rope that is let go in a curve springs back until friction can just hold it."""


def without_end_caps(points_m: Array, diameter_m: float) -> Array:
    """An estimate ends half a radius inside the outline, and a capsule chain's axis a whole one."""
    inset_m, length_m = diameter_m / 4, polyline.length_m(points_m)
    return polyline.point_at(points_m, np.linspace(inset_m, length_m - inset_m, len(points_m)))


def believed_material(
    estimate: RopeEstimate, cell: Cell, before: RopeMaterial, fitted: RopeCalibration | None = None
) -> RopeMaterial:
    """A twist stiffness that nobody measured goes with the bending stiffness."""
    found = _as_seen(estimate, cell, replace(before, twist_stiffness_nm2=None), fitted)
    return with_twist(found, wanted=bool(before.twist_stiffness_nm2))


def _as_seen(
    estimate: RopeEstimate, cell: Cell, before: RopeMaterial, fitted: RopeCalibration | None
) -> RopeMaterial:
    diameter_m = float(np.clip(estimate.size.diameter_m, *cell.rope.diameter_m))
    length_m = estimate.size.length_m - diameter_m / 2
    material = replace(
        before, diameter_m=diameter_m, length_m=float(np.clip(length_m, *cell.rope.length_m))
    )
    if fitted:
        material = calibrated(material, fitted.best)
        if fitted.parameters["sag_length_m"].identified:
            return material
    lying = estimate.points_m[:, 2].max() < cell.table_height_m + 2 * diameter_m
    if not (lying and estimate.visible.all()):
        return material
    modulus_pa = _SHARE_OF_BOUND * _stiffest_pa(estimate.points_m, material)
    return replace(material, modulus_pa=float(np.clip(modulus_pa, *cell.rope.modulus_pa)))


def _stiffest_pa(points_m: Array, material: RopeMaterial) -> float:
    """The greatest modulus at which the table's friction could hold a rope in this curve."""
    edges_m = np.diff(polyline.resample(points_m, _NODES)[:, :2], axis=0)
    step_m = material.length_m / (_NODES - 1)
    curvatures = np.abs(np.diff(np.unwrap(np.arctan2(edges_m[:, 1], edges_m[:, 0])))) / step_m
    to_end_m = step_m * np.minimum(np.arange(1, _NODES - 1), np.arange(_NODES - 2, 0, -1))
    friction_n_m = TABLE_FRICTION * GRAVITY_M_S2 * material.mass_kg / material.length_m
    stiffness_nm2 = friction_n_m * to_end_m**2 / 2 / np.maximum(curvatures - _CURVATURE_NOISE, 1e-3)
    # The outermost nodes hold almost no moment, so there noise would decide.
    return float(material.modulus_pa * stiffness_nm2[1:-1].min() / material.bending_stiffness_nm2)
