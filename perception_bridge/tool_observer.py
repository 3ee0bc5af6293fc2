"""Finds the tool by the hand's own shape, to say how high it is over the table."""

import math
from functools import cached_property

import numpy as np

from hardware_profiles.schema import Profile
from perception_bridge.arm import HAND, ArmShape, Links
from perception_bridge.cell_errors import TOOL_LENGTH, CellErrors
from perception_bridge.parts.alignment import approach, matches_with, refine
from perception_bridge.parts.evidence import weigh
from perception_bridge.parts.fitting import Matches, best_motion
from perception_bridge.parts.view import MAX_ERROR_M, View, view_of
from perception_bridge.postures import unlike_model_m
from perception_bridge.shots import Shot
from twinloop_types.entities import TOOL, Sighting
from twinloop_types.estimates import Sightings
from twinloop_types.geometry import Pose
from twinloop_types.shapes import Surface

_SHIFTS, _HEIGHT = [0, 1, 2], [2]
_FLOOR_M = 0.0002
"""What no number of pixels averages away."""
_TIPS_M, _MOST_TIPS_SIGMA_M = 0.02, 0.001


class ToolObserver:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def observe(self, shot: Shot) -> Sightings:
        """Its `sigma_m` is that of its height."""
        found = self._found(shot)
        return Sightings(
            stamp_s=shot.stamp_s,
            observer=TOOL,
            seen=(found,) if isinstance(found, Sighting) else (),
            registered=shot.registered,
            lost={TOOL: found} if isinstance(found, str) else {},
        )

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _found(self, shot: Shot) -> Sighting | str:
        cell, errors = self._profile.cell, shot.registration.errors
        view = view_of(shot.frames, shot.cell_from_camera, cell)
        if not (view and errors and shot.twin):
            return shot.registration.problem or "the table or the arm's joints are not known"
        self._arm.place(shot.twin.measured_rad, shot.twin.gap_m)
        arm, level = self._arm.links(), shot.registration.cell_from_robot
        hand, rest = _hand_and_rest(arm)
        view = view.with_background([(rest, level @ arm.tool)] if len(rest.faces) else [])
        start = level @ arm.tool.shifted(errors.values[TOOL_LENGTH] * arm.tool.rotation[:, 2])
        near = approach(view, hand, start, MAX_ERROR_M / 2, _SHIFTS)
        fit = refine(view, hand, near, free=_SHIFTS) if near else None
        rendering = view.render(hand, fit.pose) if fit else None
        unlike_m = unlike_model_m(view, rendering, 0.0) if rendering else None
        if not (fit and rendering) or unlike_m is None:
            return "the hand is hidden, or out of view"
        if objection := weigh(view, rendering).objection(fixed=True):
            return f"beside its model, the hand {objection}"
        matches = matches_with(view, rendering, 0.0)
        if (tips_m := _tips_off_m(matches, fit.pose) if matches else None) is None:
            return "the tool's tips are hidden"
        camera_m = _camera_sigma_m(errors, fit.pose, hand)
        sigma_m = math.hypot(fit.covariance[2, 2] ** 0.5, unlike_m, tips_m, camera_m, _FLOOR_M)
        return Sighting(
            name=TOOL, pose=_over_table(view, fit.pose, cell.table_height_m), sigma_m=sigma_m
        )


def _hand_and_rest(arm: Links) -> tuple[Surface, Surface]:
    """In the tool's frame."""
    vertices_m, faces = arm.tool.inverse().apply(arm.surface.vertices_m), arm.surface.faces

    def part(on: np.ndarray) -> Surface:
        renumbered = (np.cumsum(on) - 1).astype(np.int32)
        return Surface(vertices_m[on], renumbered[faces[on[faces[:, 0]]]])

    return part(arm.of_vertex == HAND), part(arm.of_vertex != HAND)


def _tips_off_m(matches: Matches, tool: Pose) -> float | None:
    """How far the hand's lowest parts are plainly above or below where the rest puts them."""
    low = matches.points_m[:, 2] < tool.position_m[2] + _TIPS_M
    tips = Matches(*(each[low] for each in vars(matches).values()))
    motion, information = best_motion(tips, tool.position_m, _HEIGHT)
    if information[0, 0] < _MOST_TIPS_SIGMA_M**-2:
        return None
    return math.sqrt(max(motion[2] ** 2 - 4 / information[0, 0], 0.0))


def _camera_sigma_m(errors: CellErrors, tool: Pose, hand: Surface) -> float:
    return math.sqrt(errors.covariance_at(tool.apply(hand.vertices_m.mean(axis=0)))[2, 2])


def _over_table(view: View, tool: Pose, table_height_m: float) -> Pose:
    higher_m = table_height_m + float(view.heights_m(tool.position_m)) - tool.position_m[2]
    return tool.shifted(np.array([0, 0, higher_m]))
