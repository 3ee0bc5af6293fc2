"""The room that a gripper takes, measured from the profile's model."""

import numpy as np

from hardware_profiles.collisions import posed
from hardware_profiles.description.meshes import clipped, geom_points_m, hull
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.schema import Profile
from twinloop_types.geometry import Array, Pose

_GAPS = 9
_SLICES_M = np.array([-40, 10, 18, 25, 32, 39, 46, 53, 60, 66, 72, 90, 200]) / 1000
"""Back from the fingertips."""


class Hand:
    """In the tool's frame: the fingers travel along x, and z points out of them.

    The gripper is cut into slices across z. Each is taken as two boxes, mirrored about the middle
    of the pads. At the palm the two meet.
    """

    def __init__(self, profile: Profile) -> None:
        gripper, model = profile.gripper, mounted_spec(profile).compile()
        self.least_gap_m, self.max_gap_m = gripper.opening[-1][1], gripper.max_gap_m
        self.force_n = gripper.force_n
        bodies = {int(model.jnt_bodyid[model.joint(profile.arm.names[-1]).id])}
        for body, parent in enumerate(model.body_parentid):
            bodies |= {body} if parent in bodies else set()
        solid = (model.geom_contype | model.geom_conaffinity) > 0
        geoms = np.flatnonzero(np.isin(model.geom_bodyid, list(bodies)) & solid).tolist()
        shapes_m = {geom: hull(geom_points_m(model, geom)) for geom in geoms}
        pads = [model.geom(name).id for name in gripper.pad_geoms]
        self._gaps_m = np.linspace(self.least_gap_m, self.max_gap_m, _GAPS)
        tips_m, slices_m = [], []
        for gap_m in self._gaps_m:
            data = posed(model, {gripper.joint: gripper.position(gap_m)})
            site = data.site(profile.arm.tool_site)
            tool_from_cell = Pose(site.xpos, site.xmat.reshape(3, 3)).inverse()
            placed_m = {
                geom: tool_from_cell.apply(
                    points_m @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
                )
                for geom, points_m in shapes_m.items()
            }
            pads_m = np.concatenate([placed_m[pad] for pad in pads])
            tip_m = np.append((pads_m.min(axis=0) + pads_m.max(axis=0))[:2] / 2, pads_m[:, 2].max())
            tips_m.append(tip_m)
            slices_m.append(_slices_m([each_m - tip_m for each_m in placed_m.values()]))
        self._tips_m, self._slices_m = np.array(tips_m), np.array(slices_m)
        self.pad_width_m, self.pad_length_m = np.ptp(pads_m, axis=0)[1:].tolist()

    def tip_m(self, gap_m: Array | float) -> Array:
        """The point between the ends of the pads. A linkage draws it back as it opens."""
        return self._at(self._tips_m, gap_m)

    def slices_m(self, gap_m: Array) -> Array:
        """For each gap and slice, from the tip: least |x|, greatest |x|, greatest |y| and z."""
        return self._at(self._slices_m, gap_m)

    def _at(self, table: Array, gap_m: Array | float) -> Array:
        place = np.interp(gap_m, self._gaps_m, np.arange(_GAPS))
        weights = np.maximum(1 - np.abs(np.subtract.outer(place, np.arange(_GAPS))), 0)
        return np.tensordot(weights, table, 1)


def hand_of(profile: Profile) -> Hand:
    """It takes a tenth of a second to measure, so the last is kept."""
    if not (_last and _last[0][0] is profile):
        _last[:] = [(profile, Hand(profile))]
    return _last[0][1]


_last: list[tuple[Profile, Hand]] = []


def _slices_m(shapes_m: list[Array]) -> Array:
    rows = []
    for front_m, back_m in zip(-_SLICES_M[:-1], -_SLICES_M[1:], strict=True):
        parts_m = [clipped(each_m, front_m - each_m[:, 2]) for each_m in shapes_m]
        parts_m = [clipped(each_m, each_m[:, 2] - back_m) for each_m in parts_m]
        if not (parts_m := [each_m for each_m in parts_m if len(each_m)]):
            rows.append([0.0, 0.0, 0.0, back_m])
            continue
        inner_m = min(max(each_m[:, 0].min(), -each_m[:, 0].max(), 0) for each_m in parts_m)
        all_m = np.concatenate(parts_m)
        rows.append([inner_m, *np.abs(all_m[:, :2]).max(axis=0), all_m[:, 2].max()])
    return np.array(rows)
