"""Tries a grasp in the twin's physics: the robot's own gripper closes, and the part is loaded."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import mujoco
import numpy as np

from hardware_profiles.bodies import add_entity
from hardware_profiles.schema import Profile
from sim_bridge.world.bodies import Body
from sim_bridge.world.cell import TIMESTEP_S, cell_spec, set_physics
from sim_bridge.world.health import overflow_as_warning, trouble
from sim_bridge.world.robot import Robot
from skill_executor.grasping.candidates import Candidate, GraspSearch, distinct
from skill_executor.grasping.part import PartModel
from twinloop_types.entities import Entity
from twinloop_types.geometry import GRAVITY_M_S2, Array

SQUEEZE_M = 0.01
"""Past the width that was planned. Fingers that were sent further are slower to open again."""
_START_M, _HARMLESS_M = 0.006, 0.002
_ERRORS_M = np.array([[0, 2, 1], [0, -2, -1], [0, 1, -1], [0, -1, 1], [0, 0, 0]]) / 1000
"""Of the part, in the tool's frame. A poor grasp may hold by chance at one or two of them."""
_CLOSING_S, _LOADED_S = 0.2, 0.2
_ROUNDS, _PER_ROUND, _FEW, _STEADY_M = 4, 16, 4, 0.006
_LOAD_M_S2 = 1.5 * GRAVITY_M_S2
_DRAG_S = 0.004
"""While the fingers close, this stands in for the table's friction."""


class Squeeze:
    """With the part at its heaviest and most slippery, and a little off from the plan."""

    def __init__(self, profile: Profile, entity: Entity, part: PartModel) -> None:
        spec, entity = cell_spec(profile), replace(entity, mass_kg=part.mass_kg, markers=())
        add_entity(spec, replace(entity, shape=replace(entity.shape, surface=None)))
        set_physics(spec, profile.physics)
        self._model = model = spec.compile()
        self._data = data = mujoco.MjData(model)
        model.opt.gravity, model.opt.timestep = np.zeros(3), TIMESTEP_S
        self._robot, self._body = Robot(profile, model, data), Body(model, data, entity)
        model.opt.timestep = TIMESTEP_S / profile.physics.substeps
        model.geom_friction[self._robot.pads, 0] = part.friction
        self._profile, self._points_m = profile, part.points_m[::20]

    def best_of(
        self,
        search: GraspSearch,
        downs: list[Array],
        handicap: Callable[[Candidate], float],
        *,
        picky: bool = False,
    ) -> Iterator[Candidate | None]:
        """The few best, the best first, with None after each tick's work.

        It searches on until the best holds the part steady. A try can only add to a cost, so it is
        always the cheapest grasp that is tried next. If `picky`, it searches once, and gives only
        those that hold it steady.
        """
        grasps: list[Candidate] = []
        drifts_m: dict[Candidate, list[float]] = defaultdict(list)

        def cost(grasp: Candidate) -> float:
            drift_m = max(drifts_m[grasp], default=0.0)
            return grasp.cost + handicap(grasp) + drift_m / _HARMLESS_M

        def best_first() -> Iterator[None]:
            grasps.sort(key=cost)
            while grasps and len(tried_m := drifts_m[grasps[0]]) < len(_ERRORS_M):
                tried_m.append(self.drift_m(grasps[0], downs, _ERRORS_M[len(tried_m)]))
                grasps.sort(key=cost)
                yield

        for _ in range(1 if picky else _ROUNDS):
            yield from search.batches()
            grasps += distinct([*grasps, *search.ranked])[len(grasps) :][:_PER_ROUND]
            yield from best_first()
            if not grasps or max(drifts_m[grasps[0]]) < _STEADY_M:
                break
        for _ in range(min(_FEW, len(grasps))):
            yield from best_first()
            best = grasps.pop(0)
            if (drift_m := max(drifts_m[best])) < _STEADY_M or not picky:
                yield replace(best, drift_m=drift_m)

    def drift_m(self, grasp: Candidate, downs: list[Array], error_m: Array) -> float:
        """The furthest that a point of the part moves. `downs` are in its frame."""
        model, data, robot, body = self._model, self._data, self._robot, self._body
        gripper, home_rad = self._profile.gripper, self._profile.arm.per_joint("home_rad")
        mujoco.mj_resetData(model, data)
        robot.place(home_rad, gripper.position(min(grasp.width_m + _START_M, grasp.opening_m)))
        tool = robot.cell_from_tool
        planned = tool.shifted(tool.rotation @ error_m) @ grasp.part_from_tool.inverse()
        body.place(planned)
        closed = gripper.position(max(grasp.width_m - SQUEEZE_M, 0.0))
        dofs = model.body_dofadr[body.id] + np.arange(6)
        phases = [(np.zeros(3), _CLOSING_S), *((down, _LOADED_S) for down in downs)]
        for down, duration_s in phases:
            weight_n = _LOAD_M_S2 * model.body_mass[body.id] * planned.rotation @ down
            data.xfrc_applied[body.id, :3] = weight_n
            for _ in range(round(duration_s / TIMESTEP_S)):
                if not down.any():
                    data.qvel[dofs] *= 1 - TIMESTEP_S / _DRAG_S
                robot.drive(home_rad, closed)
                with overflow_as_warning(data):
                    mujoco.mj_step(model, data, self._profile.physics.substeps)
        moved_m = body.pose.apply(self._points_m) - planned.apply(self._points_m)
        return np.inf if trouble(data) else float(np.linalg.norm(moved_m, axis=1).max())
