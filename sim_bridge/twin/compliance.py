"""The twin while the tool is pressed on something: posed like the robot, and not simulated.

The real surface is never quite where the twin's is, so its physics would only fight the robot.
"""

import math
from functools import partial

import numpy as np

from hardware_profiles.bodies import geom_name
from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.paths import BlendedPath, sweep
from sim_bridge.twin.admittance import shared_damping, stable_damping, why_not_compliant
from sim_bridge.twin.approach import approach_of
from sim_bridge.twin.clearances import geoms_of
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.robot_admittance import RobotAdmittance
from sim_bridge.twin.yielding import Bearing, Yielding
from twinloop_types.entities import TABLE
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.motion import Comply
from twinloop_types.work import at_once

_LONGEST_M, _LONGEST_S = 0.5, 3600.0
_DEEPER_M = 0.0003
_PUSHES = 12
_PRESSED_N, _LEFT_M = 1.0, 0.005
_TURNING_S = 0.2
"""For so long, in effect, a force rises as fast as the arm is stiff before it is eased."""


class Compliance:
    def __init__(self, profile: Profile, kinematics: Kinematics, model: TwinModel) -> None:
        self._profile, self._kinematics, self._model = profile, kinematics, model
        self.bearing: Bearing | None = None
        """From a compliant motion until the next one of another kind."""
        self.last: Yielding | None = None
        self._pressed: Bearing | None = None
        self._held: dict[str, Pose] = {}
        self._touching: set[str] = set()
        self._allowed_m = 0.0

    def begin(
        self, move: Comply, line: BlendedPath, servo_delay_s: float, robot: RobotAdmittance | None
    ) -> Yielding:
        """Rehearses its line, on which it may meet nothing but what it declares."""
        self._check(move)
        world, kinematics, start_rad = self._model.world, self._kinematics, line.knots_rad[0]
        if not self.bearing:
            tool_from_cell = world.robot.cell_from_tool.inverse()
            self._held = {body.entity.name: tool_from_cell @ body.pose for body in world.held()}
            self._touching = set()
        compliance = kinematics.compliance(start_rad, move.cell_from_task)
        damped = partial(stable_damping, self._profile, compliance, holding=bool(self._held))
        damping = damped(move.stiffness, move.damping, servo_delay_s)
        relaxing = damped(np.repeat([0, math.inf], 3), np.zeros(6), servo_delay_s)
        if robot := robot if robot and robot.axes_for(move).any() else None:
            damping = shared_damping(self._profile, damping, servo_delay_s, robot.inertia_s)
        self._touching |= set(move.touching)
        self._allowed_m = self._other_contact(start_rad)[0] + _DEEPER_M
        try:
            for pose_rad in sweep(line.knots_rad[::2]):
                if hit := self.collision(pose_rad):
                    raise FaultError(FaultCode.WOULD_COLLIDE, f"that motion would bring {hit}")
        finally:
            self._other_contact(start_rad)
        least_s = self._least_s(move, line, compliance)
        self.moves_to(start_rad)
        self.bearing = self.bearing or Bearing(start_rad, self.tare_while_pressed)
        self.bearing.positions_rad = start_rad
        self.last = Yielding(
            self._profile, kinematics, move, self.bearing, damping, relaxing, least_s, robot
        )
        return self.last

    @property
    def tare_while_pressed(self) -> Array | None:
        return self._pressed.tare if self._pressed else None

    def moves_to(self, positions_rad: Array) -> None:
        """Until the tool has left what it was pressed on, the wrist cannot be tared again."""
        if self._pressed:
            left, tool = map(self._kinematics.forward, (self._pressed.positions_rad, positions_rad))
            if math.dist(left.position_m, tool.position_m) > _LEFT_M:
                self._pressed = None

    def collision(self, positions_rad: Array) -> str | None:
        """Poses the twin, and names a contact that nobody declared."""
        depth_m, what = self._other_contact(positions_rad)
        return what if depth_m > self._allowed_m else None

    def release(self, positions_rad: Array) -> None:
        """The robot cannot be inside what it has touched, so that is moved until it is not."""
        if not self.bearing:
            return
        is_pressed = self.last and math.hypot(*self.last.wrench[:3]) > _PRESSED_N
        self._pressed, self.bearing, model = self.bearing if is_pressed else None, None, self._model
        for _ in range(_PUSHES):
            self._other_contact(positions_rad)
            contact, (own, met) = model.world.data.contact, self._sides()
            expected = np.flatnonzero((own & met[:, ::-1]).any(axis=1) & (contact.dist < 0))
            if not len(expected):
                return
            deepest = expected[contact.dist[expected].argmin()]
            side = int(met[deepest, 1])
            name = geom_name(model.world.model, contact.geom[deepest, side])
            normal = (1 - 2 * side) * contact.frame[deepest, :3]
            model.give_way(name, normal, -float(contact.dist[deepest]))

    def _least_s(self, move: Comply, line: BlendedPath, compliance: Array) -> float:
        """For its line: by the joints' speed, and by any undeclared surface that it nears."""
        control = self._profile.control
        least_s = line.length_rad / control.joint_speed_rad_s
        for stretch in at_once(approach_of(self._model, line, move.touching)).stretches:
            normals = np.array(stretch.normals) @ move.cell_from_task.rotation
            gives_m_n = np.einsum("ni,ij,nj->n", normals, compliance[:3, :3], normals).min()
            speed_m_s = min(control.touch_speed_m_s, gives_m_n * control.max_touch_n / _TURNING_S)
            least_s = max(least_s, stretch.closing_m / max(speed_m_s, 1e-5))
        return least_s

    def _check(self, move: Comply) -> None:
        control = self._profile.control
        if why := why_not_compliant(self._profile, move.max_force_n):
            raise FaultError(FaultCode.PROFILE_UNFIT, why)
        unknown = [each for each in move.touching if each not in (TABLE, *self._model.entities)]
        line_m = math.dist(move.cell_from_tool.position_m, move.cell_from_task.position_m)
        force_n = math.hypot(*move.wrench[:3])
        for fine, wanted in (
            (not unknown, f"something that the twin knows to touch, and not {unknown!r:.60}"),
            (line_m < _LONGEST_M, f"a task frame and a goal within {_LONGEST_M:g} m"),
            (0 < move.speed_m_s <= control.tool_speed_m_s, "a speed up to control.tool_speed_m_s"),
            (force_n < move.max_force_n, "a target force that is under its max_force_n"),
            (0 < move.max_travel_m <= _LONGEST_M, f"a max_travel_m up to {_LONGEST_M:g}"),
            (0 <= move.for_s <= _LONGEST_S and 0 <= move.ramp_s <= _LONGEST_S, "times from 0"),
            (move.until_n > 0 and np.isfinite(move.wrench).all(), "finite forces"),
            ((move.stiffness >= 0).all(), "no negative stiffness"),
            (((move.damping >= 0) & np.isfinite(move.damping)).all(), "no negative damping"),
        ):
            if not fine:
                raise FaultError(FaultCode.BAD_GOAL, f"a compliant motion needs {wanted}")

    def _other_contact(self, positions_rad: Array) -> tuple[float, str]:
        """The deepest, of the robot or what it holds."""
        world = self._model.world
        self._model.pose_holding(positions_rad, self._held)
        pairs, (own, met) = world.data.contact.geom, self._sides()
        moving = own | world.robot.owns_geom[pairs]
        meant = (own & (met | own)[:, ::-1]).any(axis=1)
        is_rope = (pairs >= world.rope.geoms.start) & (pairs < world.rope.geoms.stop)
        counts = moving.any(axis=1) & ~meant & ~is_rope.any(axis=1)
        return self._model.contacts.deepest(world.data, counts)

    def _sides(self) -> tuple[Mask, Mask]:
        """Of each side of each contact: that it is the hand or held; and that it is declared."""
        world = self._model.world
        own = world.robot.in_hand | geoms_of(world, self._held)
        met = geoms_of(world, self._touching)
        return own[world.data.contact.geom], (met & ~own)[world.data.contact.geom]
