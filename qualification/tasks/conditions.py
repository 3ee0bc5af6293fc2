"""The judge of a pack's `success`, from the plant's truth."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import ConvexHull

from hardware_profiles.schema import Cell
from hardware_profiles.shapes.visible import surface_of
from qualification.judge import Criterion, Goal
from qualification.tasks.measures import STILL_M, has_moved, in_bore_m, let_go
from sim_bridge.plant.truth import Truth
from skill_executor.conditions import (
    At,
    Condition,
    Emptied,
    Force,
    Inside,
    Released,
    Still,
    Through,
    Upright,
)
from twinloop_types.entities import ROBOT, ROPE, TOOL, Entity
from twinloop_types.geometry import IDENTITY, Array, Pose, turn_rad
from twinloop_types.shapes import Shape

_TOUCHING_M = 0.001
"""A part that rests against a wall is this far into it, at most."""


class Conditions(Criterion):
    def __init__(
        self,
        start: Truth,
        cell: Cell,
        goal: Goal,
        conditions: Sequence[Condition],
        entities: Mapping[str, Entity],
    ) -> None:
        super().__init__(start, cell, goal)
        self._conditions, self._entities = conditions, entities

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        objections = (self._objection(each, truth, ended) for each in self._conditions)
        return next(filter(None, objections), None)

    def frame(self, name: str | None, truth: Truth) -> Pose:
        """Of the tool, an entity, ENTITY/FRAME, or with no name the cell."""
        if name in (None, TOOL):
            return truth.cell_from_tool if name else IDENTITY
        entity, _, part = str(name).partition("/")
        pose = truth.entities[entity].pose
        return pose @ self._entities[entity].frames[part] if part else pose

    def _objection(self, condition: Condition, truth: Truth, ended: Truth) -> str | None:
        match condition:
            case At():
                return self._at(condition, truth)
            case Inside():
                return self._inside(condition, truth)
            case Emptied(container=container, into=into):
                parts = (name for name, each in self._entities.items() if each.heap == container)
                insides = (Inside(entity=name, container=into) for name in parts)
                return next(filter(None, (self._inside(each, truth) for each in insides)), None)
            case Upright(entity=name, within_rad=most_rad):
                symmetry = self._entities[name].shape.symmetry
                pose = self.frame(name, truth)
                up = symmetry.nearest_to_point(pose, pose.position_m).rotation[2, 2]
                if not (tilt_rad := math.acos(np.clip(up, -1, 1))) <= most_rad:
                    return f"the {name} is tilted by {math.degrees(tilt_rad):.0f}°"
            case Released(entity=name):
                if name == ROPE:
                    return let_go(truth)
                if ROBOT in truth.entities[name].touching:
                    return f"the robot still touches the {name}"
            case Still(entity=name):
                if self._moves(name, truth, ended):
                    return f"the {name} is still moving"
            case Through():
                return self._through(condition, truth)
            case Force(entity=name, min_n=least_n, max_n=most_n):
                force_n = truth.peak_tension_n if name else truth.peak_contact_n
                if not least_n <= force_n <= most_n:
                    return f"the force reached {force_n:.1f} N, and not {least_n:g} to {most_n:g} N"
        return None

    def _at(self, at: At, truth: Truth) -> str | None:
        pose, wanted = self.frame(at.entity, truth), self.frame(at.frame, truth) @ at.offset
        shape = Shape(()) if at.entity == TOOL else self._entities[at.entity].shape
        if at.within_rad is None:
            poses = [pose, shape.exact.nearest_to_point(pose, wanted.position_m)]
        else:
            poses = [shape.exact.nearest(pose, wanted)]
        off_m = min(math.dist(each.position_m, wanted.position_m) for each in poses)
        if not off_m <= at.within_m:
            return f"the {at.entity} is {off_m * 1e3:.1f} mm from {at.place}"
        off_rad = turn_rad(shape.symmetry.nearest(pose, wanted).rotation, wanted.rotation)
        if at.within_rad is not None and not off_rad <= at.within_rad:
            return f"the {at.entity} is turned {math.degrees(off_rad):.1f}° from {at.place}"
        return None

    def _inside(self, inside: Inside, truth: Truth) -> str | None:
        name, container = inside.entity, inside.container
        pose = self.frame(container, truth).inverse() @ self.frame(name, truth)
        points_m, walls_m = pose.apply(self._points_m(name)), self._points_m(container)
        lines = ConvexHull(walls_m[:, :2]).equations
        if not (out_m := (points_m[:, :2] @ lines[:, :2].T + lines[:, 2]).max()) <= _TOUCHING_M:
            return f"the {name} reaches {out_m * 1e3:.0f} mm outside the {container}"
        # In a container with no floor, it stands on the table as the walls do.
        if not walls_m[:, 2].min() < points_m[:, 2].min() + _TOUCHING_M < walls_m[:, 2].max():
            return f"the {name} is not between the {container}'s foot and its rim"
        return None

    def _through(self, through: Through, truth: Truth) -> str | None:
        frame = self.frame(through.frame, truth)
        arcs_m, length_m = in_bore_m(
            truth.rope_points_m, frame.position_m, frame.rotation[:, 0], through.radius_m
        )
        if len(arcs_m) != 1:
            return f"the rope passes through {through.frame} {len(arcs_m)} times"
        if not (shorter_m := min(arcs_m[0], length_m - arcs_m[0])) >= through.each_side_m:
            return f"one side has only {shorter_m * 1e3:.0f} mm of rope"
        return None

    def _moves(self, name: str, truth: Truth, ended: Truth) -> bool:
        if name != ROPE:
            return has_moved(self.frame(name, truth), self.frame(name, ended))
        return (
            not np.linalg.norm(truth.rope_points_m - ended.rope_points_m, axis=1).max() <= STILL_M
        )

    def _points_m(self, name: str) -> Array:
        return surface_of(self._entities[name].shape).vertices_m
