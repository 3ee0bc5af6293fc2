"""Finds two fingers that close on each other: their axes, their tips and the faces that grip."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.optimize import brentq

from hardware_profiles.description.linkage import Linkage
from hardware_profiles.description.meshes import Surface, clipped, geom_points_m, geom_surface, hull
from twinloop_types.geometry import Array, Pose, unit

_LEAST_STROKE_M = 0.005
_MOST_LOPSIDED = 0.1
"""Of the stroke: how far the middle between the fingers may move as they close."""
_AS_FAR_M = 0.003
_HOLLOW_M = 0.0003
_FACE_M = 0.0012
"""What is this near to a finger's innermost point is its gripping face."""
_PAD_LENGTH_M, _LEAST_PAD_WIDTH_M = (0.012, 0.04), 0.006
PAD_THICKNESS_M = 0.005
_SNAP_TRAVEL, _SNAP_REACH = np.cos(np.radians([15, 30]))
_ROWS = 9


@dataclass(frozen=True)
class Pad:
    body: int
    body_from_pad: Pose
    """At its box's centre: x out of its face, and z towards the fingertip."""


@dataclass(frozen=True)
class Fingers:
    linkage: Linkage
    palm: int
    palm_from_tool: Pose
    """Between the closed fingertips: z out of the fingers, and x their travel."""
    pads: tuple[Pad, Pad]
    pad_size_m: Array
    opening: list[list[float]]


def find_fingers(
    model: mujoco.MjModel, surfaces: Mapping[str, Surface], linkage: Linkage, wrist: int, tool: int
) -> Fingers | None:
    """`wrist` is the arm's last joint, and `tool` the site that the user named."""
    hand = _Hand(model, surfaces, linkage)
    if not hand.moving:
        return None
    world_from_axes = _axes(hand, wrist, tool)
    if world_from_axes is None or not (tips := _tips(hand, world_from_axes)):
        return None

    def faces_m(position: float) -> list[Array]:
        data = linkage.posed(model, position)
        return [
            hand.fingertip_m(data, world_from_axes, tip, side)
            for tip, side in zip(tips, (1, -1), strict=True)
        ]

    def gap_m(position: float) -> float:
        return float(sum(face[:, 0].min() for face in faces_m(position)))

    narrow, wide = sorted(linkage.span, key=gap_m)
    positions = np.linspace(wide, narrow, 2 * _ROWS)
    gaps_m = np.array([gap_m(position) for position in positions])
    opened, closed = positions[gaps_m.argmax()], positions[gaps_m.argmin()]
    if gaps_m.min() < 0 < gaps_m.max():
        closed = brentq(gap_m, opened, closed)
    middles_m = [np.subtract(*(f[:, 0].min() for f in faces_m(p))) / 2 for p in (opened, closed)]
    stroke_m = gap_m(opened) - gap_m(closed)
    if stroke_m < _LEAST_STROKE_M or np.ptp(middles_m) > _MOST_LOPSIDED * stroke_m:
        return None
    return _with_pads(hand, world_from_axes, tips, faces_m(closed), (opened, closed))


class _Hand:
    def __init__(
        self, model: mujoco.MjModel, surfaces: Mapping[str, Surface], linkage: Linkage
    ) -> None:
        self.model, self.linkage = model, linkage
        self.palm = int(model.body_parentid[model.jnt_bodyid[linkage.driven]])
        jointed = model.jnt_bodyid[[linkage.driven, *linkage.followers]]
        groups = model.body_weldid[model.geom_bodyid]
        self._geoms = {
            int(geom): geom_points_m(model, int(geom))
            for geom in np.flatnonzero(np.isin(groups, jointed) & (model.geom_contype > 0))
        }
        self._surfaces = {geom: geom_surface(model, geom, surfaces) for geom in self._geoms}
        self.moving = sorted({int(groups[geom]) for geom in self._geoms})
        """The first body of each rigid part that has a shape."""

    def points_m(self, position: float, world_from_frame: Pose) -> dict[int, Array]:
        data, frame_from_world = (
            self.linkage.posed(self.model, position),
            world_from_frame.inverse(),
        )
        parts: dict[int, list[Array]] = {body: [] for body in self.moving}
        for geom, points_m in self._geoms.items():
            pose = frame_from_world @ Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3))
            parts[self.model.body_weldid[self.model.geom_bodyid[geom]]].append(pose.apply(points_m))
        return {body: np.concatenate(each) for body, each in parts.items()}

    def fingertip_m(self, data: mujoco.MjData, world_from_axes: Pose, tip: int, side: int) -> Array:
        """Its far part, with x counted outwards from the palm's origin."""
        model, axes_from_world = self.model, world_from_axes.inverse()
        poses = {
            geom: axes_from_world @ Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3))
            for geom in self._geoms
            if model.body_weldid[model.geom_bodyid[geom]] == tip
        }
        hulls_m = {geom: pose.apply(self._geoms[geom]) for geom, pose in poses.items()}
        from_m, parts_m = max(each[:, 2].max() for each in hulls_m.values()) - _PAD_LENGTH_M[1], []
        for geom, hull_m in hulls_m.items():
            part_m: Array = clipped(hull_m, hull_m[:, 2] - from_m) * [side, 1, 1]
            # The hull of a finger whose root reaches inwards slopes in front of its true face.
            if len(part_m) and (surface := self._surfaces[geom]):
                posed = Surface(poses[geom].apply(surface.vertices), surface.faces)
                true_m = posed.above(posed.vertices[:, 2] - from_m) * [side, 1, 1]
                if len(true_m) > 3 and true_m[:, 0].min() > part_m[:, 0].min() + _HOLLOW_M:
                    part_m = hull(true_m)
            parts_m.append(part_m)
        return np.concatenate(parts_m)


def body_pose(data: mujoco.MjData, body: int) -> Pose:
    return Pose(data.xpos[body].copy(), data.xmat[body].reshape(3, 3).copy())


def _axes(hand: _Hand, wrist: int, tool: int) -> Pose | None:
    """At the palm's origin. An axis of the palm or of the named frame is taken if it is near."""
    data = hand.linkage.posed(hand.model, hand.linkage.span[0])
    palm, world = body_pose(data, hand.palm), Pose(np.zeros(3), np.eye(3))
    first_m, last_m = (
        np.array([points.mean(axis=0) for points in hand.points_m(end, world).values()])
        for end in hand.linkage.span
    )
    apart_m = [a - b for a, b in itertools.combinations(last_m - first_m, 2)]
    travel_m = max(apart_m, key=lambda each: float(each @ each), default=np.zeros(3))
    if np.linalg.norm(travel_m) < _LEAST_STROKE_M:
        return None
    named = data.site_xmat[tool].reshape(3, 3).T
    travel = _snapped(unit(travel_m), np.vstack([palm.rotation.T, named]), _SNAP_TRAVEL)
    travel *= np.sign(travel @ named.T @ [3, 2, 1]) or 1
    middle_m = (first_m + last_m).mean(axis=0) / 2
    from_palm_m, from_wrist_m = (
        each - travel * (each @ travel)
        for each in (middle_m - palm.position_m, middle_m - data.xanchor[wrist])
    )
    reach = unit(from_palm_m if np.linalg.norm(from_palm_m) > 0.02 else from_wrist_m)
    reach = _snapped(reach * np.sign(reach @ from_wrist_m), palm.rotation.T, _SNAP_REACH)
    reach = unit(reach - travel * (reach @ travel))
    if not reach.any():
        return None
    return Pose(palm.position_m, np.column_stack([travel, np.cross(reach, travel), reach]))


def _snapped(direction: Array, axes: Array, least_cosine: float) -> Array:
    cosines = axes @ direction
    best = np.abs(cosines).round(6).argmax()
    return axes[best] * np.sign(cosines[best]) if abs(cosines[best]) > least_cosine else direction


def _tips(hand: _Hand, world_from_axes: Pose) -> tuple[int, int] | None:
    """The two parts that reach furthest, the one on the side of +x first."""
    points = hand.points_m(float(np.mean(hand.linkage.span)), world_from_axes)
    ends_m = {body: each[:, 2].max() for body, each in points.items()}
    tips = [body for body in ends_m if ends_m[body] > max(ends_m.values()) - _AS_FAR_M]
    if len(tips) != 2:
        return None
    across_m = [points[tip][points[tip][:, 2] > ends_m[tip] - _PAD_LENGTH_M[0], 0] for tip in tips]
    return (tips[0], tips[1]) if across_m[0].mean() > across_m[1].mean() else (tips[1], tips[0])


def _with_pads(
    hand: _Hand,
    world_from_axes: Pose,
    tips: tuple[int, int],
    fingers_m: list[Array],
    span: tuple[float, float],
) -> Fingers | None:
    insides_m = [finger[:, 0].min() for finger in fingers_m]
    faces_m = [
        finger[finger[:, 0] < inside_m + _FACE_M]
        for finger, inside_m in zip(fingers_m, insides_m, strict=True)
    ]
    tips_m = [clipped(f, f[:, 2] - f[:, 2].max() + _PAD_LENGTH_M[0]) for f in fingers_m]
    low_m = np.max([face.min(axis=0) for face in faces_m], axis=0)
    high_m = np.min([face.max(axis=0) for face in faces_m], axis=0)
    if high_m[1] < low_m[1] - _LEAST_PAD_WIDTH_M:  # They pass each other.
        return None
    end_m = max(finger[:, 2].max() for finger in fingers_m)
    # A finger that tapers has a pad no wider than its tip.
    widths_m = [high_m[1] - low_m[1], *(np.ptp(tip[:, 1]) for tip in tips_m)]
    width_m = max(min(widths_m), _LEAST_PAD_WIDTH_M)
    size_m = np.array([PAD_THICKNESS_M, width_m, np.clip(end_m - low_m[2], *_PAD_LENGTH_M)])
    middle_m = np.array([(insides_m[0] - insides_m[1]) / 2, (low_m[1] + high_m[1]) / 2, end_m])
    tool = Pose(world_from_axes.apply(middle_m), world_from_axes.rotation)
    data = hand.linkage.posed(hand.model, span[1])
    centre_m = np.array([sum(insides_m) + size_m[0], 0, -size_m[2]]) / 2
    pads = tuple(
        Pad(
            tip,
            body_pose(data, tip).inverse()
            @ tool
            @ Pose(centre_m * [side, 1, 1], np.diag([-side, -side, 1.0])),
        )
        for tip, side in zip(tips, (1, -1), strict=True)
    )
    edges_m = np.array([[1, 0, 1], [1, 0, -1]]) * size_m / 2
    opening: list[list[float]] = []
    for position in np.linspace(*span, _ROWS).round(6).tolist():
        posed = hand.linkage.posed(hand.model, position)
        first_m, second_m = (
            (tool.inverse() @ body_pose(posed, pad.body) @ pad.body_from_pad).apply(edges_m)[:, 0]
            for pad in pads
        )
        gap_m = max(round(float(first_m.min() - second_m.max()), 5), 0.0) + 0.0
        if not opening or gap_m < opening[-1][1]:
            opening.append([position + 0.0, gap_m])
    if len(opening) < 2:
        return None
    palm_from_tool = body_pose(data, hand.palm).inverse() @ tool
    return Fingers(hand.linkage, hand.palm, palm_from_tool, (pads[0], pads[1]), size_m, opening)
