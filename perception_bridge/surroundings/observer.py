"""Finds what stands over the table and is not the robot, the rope or an entity, as boxes."""

import math
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import KDTree

from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.arm import ArmShape
from perception_bridge.objects.box_guesses import CORNERS
from perception_bridge.objects.depth import MAD_TO_SIGMA
from perception_bridge.parts.clusters import connected
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.parts.model import told_off_m
from perception_bridge.parts.observer import PartObserver
from perception_bridge.parts.view import View, view_of
from perception_bridge.rope.segmentation import colored_like
from perception_bridge.shots import Shot
from perception_bridge.surroundings.bounds import box_around, grouped
from perception_bridge.surroundings.known import in_box, in_entity
from twinloop_types.entities import MOST_UNDECLARED, OBSTACLE, UNDECLARED, Entity, Sighting
from twinloop_types.estimates import SURROUNDINGS, Sightings
from twinloop_types.geometry import Array, Mask

_LOWEST_M, _SIGMAS = 0.0025, 4.5
"""What is higher than both, once smoothed, is not the table."""
_KNOWN_M, _ARM_M = 0.005, 0.008
"""How far from where it is believed a known thing may be seen, noise apart."""
_BEHIND_M = 0.02
"""The most that a thing is taken to go on behind what is seen of it."""
_EDGE_PX, _OVER_M = 2.0, 0.002
"""What smoothing takes from its sides and its top."""
_ALOFT_M, _CARRIED_M = 0.03, 0.03
_SAMPLES = np.reshape(np.meshgrid(*[np.linspace(-0.35, 0.35, 7)] * 2, [0.0]), (3, -1)).T
_HIDDEN_M, _SOME, _MOST = 0.01, 0.15, 0.6
_WHOLE = np.s_[:, :]


class SurroundingsObserver:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._cell, self._parts = profile, profile.cell, PartObserver(profile)

    def observe(self, shot: Shot) -> Sightings:
        """The entities that the look names are looked for, answered for, and left out."""
        look = shot.look
        answer = Sightings(stamp_s=shot.stamp_s, observer="", seen=(), registered=shot.registered)
        answer = self._parts.observe(shot) if look.entities else answer
        poses = {**look.believed, **{each.name: each.pose for each in answer.seen}}
        entities = (each.at(poses.get(name, each.pose)) for name, each in shot.entities.items())
        known = [each for each in entities if each.pose and each.shape.solids]
        standing = [(surface_of(each.shape), each.placed) for each in known]
        view = view_of(shot.frames, shot.cell_from_camera, self._cell, standing)
        if not (view and shot.registered):
            return replace(answer, observer=SURROUNDINGS, registered=False)
        boxes = self._boxes(view, shot, known)
        return replace(answer, observer=SURROUNDINGS, seen=(*answer.seen, *boxes))

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _boxes(self, view: View, shot: Shot, known: list[Entity]) -> list[Sighting]:
        smooth, raised = _raised(view)
        raised &= ~self._accounted_for(view, shot, known, raised)
        things_m = connected(smooth, raised, self._cell)
        things_m = [each for each in things_m if not self._is_carried(view, shot, each)]
        groups_m = grouped([_with_hidden_side(view, each) for each in things_m], MOST_UNDECLARED)
        seen = [self._box(view, shot, each) for each in groups_m]
        kept = [
            each
            for each in shot.look.remembered
            if _may_remain(view, each, seen)
            and not _is_known(view, shot, known, each.pose.position_m[None])[0]
        ]
        boxes = kept + [box for box in seen if not any(_holds(each, box) for each in kept)]
        if len(boxes) > MOST_UNDECLARED:
            corners_m = [_corners_m(each) - [0, 0, self._cell.table_height_m] for each in boxes]
            groups_m = grouped(corners_m, MOST_UNDECLARED)
            boxes = [self._box(view, shot, each, margins=False) for each in groups_m]
        return [replace(box, name=UNDECLARED.format(at)) for at, box in enumerate(boxes, 1)]

    def _accounted_for(self, view: View, shot: Shot, known: list[Entity], raised: Mask) -> Mask:
        """With a rim, where pixels fly between a thing and what is behind it."""
        mask = raised & np.isfinite(view.depth_m)
        points_m = view.points_m(_WHOLE, mask, view.depth_m)
        inside = _is_known(view, shot, known, points_m)
        if twin := shot.twin:
            self._arm.place(twin.measured_rad, twin.gap_m, shot.registration.cell_from_robot)
            inside |= self._arm.contains(points_m, _ARM_M + _noise_m(view))
        mask[mask] = inside
        # A lone pixel has flown there from something else.
        mask = cv2.blur(mask.view(np.uint8) * np.uint8(9), (3, 3)) * mask >= 3
        rimmed = cv2.dilate((mask | self._rope_colored(view, shot)).view(np.uint8), np.ones((5, 5)))
        return rimmed > 0

    def _rope_colored(self, view: View, shot: Shot) -> Mask:
        """For a rope of a declared colour that the tracker has lost."""
        mask = colored_like(shot.frame, self._cell.rope)
        stride = round(len(mask) / len(view.depth_m))
        return mask[::stride, ::stride] > 0

    def _is_carried(self, view: View, shot: Shot, points_m: Array) -> bool:
        """In the air and on the robot, as its cables are, and whatever it holds."""
        lowest_m = points_m[points_m[:, 2].argmin()]
        under_m = np.linspace(lowest_m - [0, 0, view.heights_m(lowest_m)], lowest_m, 8)[1:-1]
        aloft = view.heights_m(lowest_m) > _ALOFT_M and (view.beyond_m(under_m) > _HIDDEN_M).any()
        return bool(aloft and shot.twin and self._arm.contains(points_m, _CARRIED_M).any())

    def _box(self, view: View, shot: Shot, points_m: Array, margins: bool = True) -> Sighting:
        up_m = np.array([0, 0, self._cell.table_height_m])
        middle_m = points_m.mean(axis=0) + up_m
        sigma_m = float(worst_sigma(covariance_at(shot.registration.camera, middle_m)[:3, :3]))
        margin_m = 2 * sigma_m + _EDGE_PX * view.pixel_m(middle_m)
        pose, size_m = box_around(points_m, margin_m * margins, _OVER_M * margins)
        return Sighting(name=OBSTACLE, pose=pose.shifted(up_m), size_m=size_m, sigma_m=sigma_m)


def _raised(view: View) -> tuple[View, Mask]:
    """The view with less noise, and its pixels that are over the table."""
    table_m = view.background_m
    nearer = cv2.patchNaNs(np.asarray(1 / view.depth_m - 1 / table_m, np.float32), 0)
    per_nearer_m = table_m * np.float32(1 / np.linalg.norm(view.table))
    raised = np.zeros(nearer.shape, bool)
    # The wide median shows what is flat, and the narrow one what is thin.
    for width_px, sigmas in ((5, _SIGMAS), (3, 2 * _SIGMAS)):
        smooth = cv2.medianBlur(nearer, width_px)
        noise = MAD_TO_SIGMA * np.median(np.abs(smooth[_on_table(view)]))
        raised |= (smooth > sigmas * noise) & (smooth * per_nearer_m > _LOWEST_M)
    return replace(view, depth_m=1 / (smooth + 1 / table_m)), raised


def _on_table(view: View) -> tuple[np.ndarray, ...]:
    depth_m, table_m = view.depth_m[::5, ::5], view.background_m[::5, ::5]
    return tuple(
        5 * each for each in np.nonzero(abs(depth_m - table_m) < 4 * view.sigma_m(table_m))
    )


def _noise_m(view: View) -> float:
    """The most that it displaces a point in the work area."""
    return 2 * float(np.median(view.sigma_m(view.background_m[::16, ::16])))


def _is_known(view: View, shot: Shot, known: list[Entity], points_m: Array) -> Mask:
    margin_m, inside = _KNOWN_M + _noise_m(view), np.zeros(len(points_m), bool)
    for entity in known:
        inside |= in_entity(entity, points_m, margin_m + told_off_m(entity))
    for box in shot.look.handled:
        inside |= in_box(box, points_m, margin_m)
    if (rope := shot.rope) and rope.found:
        reach_m = rope.size.diameter_m + margin_m
        inside |= KDTree(rope.points_m).query(points_m, distance_upper_bound=reach_m)[0] < math.inf
    return inside


def _with_hidden_side(view: View, points_m: Array) -> Array:
    """With heights over the table, and with each point again, some way into its shadow."""
    sights_m = points_m - view.cell_from_camera.position_m
    points_m = np.c_[points_m[:, :2], view.heights_m(points_m)]
    to_table = points_m[:, 2] / np.maximum(-sights_m[:, 2], 1e-6)
    share = np.minimum(to_table, _BEHIND_M / np.maximum(np.hypot(*sights_m.T[:2]), 1e-6))
    return np.vstack([points_m, points_m + share[:, None] * sights_m])


def _may_remain(view: View, box: Sighting, seen: list[Sighting]) -> bool:
    """Whether so much of its place is hidden that this look says less of it than the last."""
    points_m = box.pose.apply(_SAMPLES * box.size_m)
    beyond_m = view.beyond_m(points_m)
    sights_m = points_m - view.cell_from_camera.position_m
    shares = np.nan_to_num(beyond_m, neginf=0) / view.range_m(points_m)
    itself = np.isfinite(beyond_m) & in_box(box, points_m + shares[:, None] * sights_m)
    hidden = ~(beyond_m > -_HIDDEN_M) & ~itself
    in_part = any(in_box(box, each.pose.position_m) for each in seen)
    return bool(hidden.mean() > (_SOME if in_part else _MOST))


def _holds(outer: Sighting, inner: Sighting) -> bool:
    return bool(in_box(outer, _corners_m(inner), _KNOWN_M).all())


def _corners_m(box: Sighting) -> Array:
    return box.pose.apply(CORNERS * box.size_m)
