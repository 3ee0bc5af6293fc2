"""A push in MuJoCo, with the twin's solver settings: the table, both cubes and the fingers."""

from collections.abc import Generator
from dataclasses import replace

import mujoco
import numpy as np

from hardware_profiles.bodies import add_entity
from sim_bridge.twin.rehearsal import REHEARSAL_STEP_S
from sim_bridge.world.bodies import Body, add_pairs
from sim_bridge.world.cell import set_physics
from sim_bridge.world.health import overflow_as_warning, trouble
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_tasks.push_object.planning.problem import SETTLE_S, Push, PushProblem
from twinloop_types.geometry import Pose
from twinloop_types.work import at_once

_STEPS_A_PIECE = 500
"""About half a control period's work."""
_HAND_KG = 5.0
_SERVO_N_M, _SERVO_LAG_S = 2e5, 0.015


class PushModel:
    """Compiled once for a problem. The fingers ride on a slide, which a servo drives."""

    def __init__(self, problem: PushProblem) -> None:
        self._problem, spec = problem, mujoco.MjSpec()
        spec.worldbody.add_geom(
            name="table",
            type=mujoco.mjtGeom.mjGEOM_PLANE,
            pos=[0, 0, problem.table_height_m],
            size=[1, 1, 0.1],
            friction=[problem.table_friction, 0, 0],
            priority=1,
        )
        first = problem.first.entity(ITEM, problem.masses_kg[0])
        struck = problem.struck.entity(STRUCK, problem.masses_kg[1])
        cubes = [first, replace(struck, friction_with={ITEM: problem.cube_friction})]
        for cube in cubes:
            add_entity(spec, cube)
        add_pairs(spec, cubes, problem.physics, problem.table_contact)
        _add_pusher(spec, problem)
        set_physics(spec, problem.physics)
        spec.option.timestep = REHEARSAL_STEP_S / problem.physics.substeps
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._cubes = [Body(self._model, self._data, cube) for cube in cubes]

    def roll(self, push: Push) -> Generator[None, None, tuple[Pose, Pose] | None]:
        """Where the first cube and the struck one stop, or None if the physics went wrong."""
        problem, model, data = self._problem, self._model, self._data
        start, pusher = problem.start(push), model.body("pusher")
        pusher.pos, pusher.quat = start.position_m, start.quat_wxyz
        mujoco.mj_resetData(model, data)
        times_s = np.arange(0, problem.duration_s(push) + SETTLE_S, REHEARSAL_STEP_S)
        travels_m, ctrl = problem.travel_m(push, times_s).tolist(), data.ctrl
        for step in range(0, len(travels_m), _STEPS_A_PIECE):
            with overflow_as_warning(data):
                for ctrl[0] in travels_m[step : step + _STEPS_A_PIECE]:
                    mujoco.mj_step(model, data, problem.physics.substeps)
            yield
        return None if trouble(data) else (self._cubes[0].pose, self._cubes[1].pose)


def rollout(problem: PushProblem, push: Push) -> tuple[Pose, Pose] | None:
    """`PushModel.roll`, at once."""
    return at_once(PushModel(problem).roll(push))


def _add_pusher(spec: mujoco.MjSpec, problem: PushProblem) -> None:
    pusher = spec.worldbody.add_body(name="pusher")
    pusher.add_joint(name="stroke", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[1, 0, 0])
    for finger in problem.fingers:
        pusher.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=finger.middle_m,
            size=finger.size_m / 2,
            mass=_HAND_KG / len(problem.fingers),
            friction=[problem.finger_friction, 0, 0],
            priority=1,
        )
    servo = spec.add_actuator(target="stroke", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=_SERVO_N_M, kv=_SERVO_N_M * _SERVO_LAG_S)
