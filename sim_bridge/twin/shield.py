"""Turns the velocity that a policy wants into the nearest one from which the arm can still stop.

Each joint's range, each side of the workspace, each near surface and the force that is felt bounds
one combination of the joints' speeds. A small quadratic program keeps to them all.
"""

import math
from typing import NamedTuple

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.free_space import SEEN_M
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.twin.bounds import EASE_S, RECOIL_M_S, Bound, Projection, stoppable
from sim_bridge.twin.cautions import Cautions
from sim_bridge.twin.hazards import FACING, HazardMap, Hazards
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.pursuit import BRAKING
from sim_bridge.twin.table import held_doubt_m
from twinloop_types.geometry import UP, Array, Pose, unit
from twinloop_types.motion import Chunk

_RANGE_MARGIN_RAD, _WORKSPACE_MARGIN_M = 0.01, 0.003
_HARDEST = 0.8
"""Of the joints' accelerations."""
_TURNING_S = 0.085
"""From a touch until the arm has turned, and half as much again: friction stiffens the joints."""
_LOADING_S = 0.6
"""In which a force rises to what is allowed."""
_TURNS_BACK = 2.0
"""Times that limit. The force surges while joints cross their play, so turn seldom, and fast."""
_PRESSES, _LANDS = 0.4, 0.65
"""Of `max_force_n`. The rest is for what the force gains before the arm can answer."""
_SLIDE_M_S, _SLIDE_GAIN = 0.015, 4.0
"""The joints' errors rock a tool that moves along a surface, so that is slow too."""
_PUSH_M_S_N = 0.0005
"""For each newton of `max_force_n`. A part that jams gains about 2 N for each mm/s."""
_STRIDE_M, _MOST_STRIDES = 0.8 * SEEN_M, 10
_UPRIGHT, _GRIPPED_M = 0.95, 0.002


class Verdict(NamedTuple):
    velocity_rad_s: Array
    cause: str
    """What has slowed it, if anything."""
    stopped: bool
    """It may go no further that way."""
    yielding: Array
    """The normal of what it presses on, and may; or zeros."""


class Shield:
    def __init__(
        self, profile: Profile, kinematics: Kinematics, model: TwinModel, chunk: Chunk
    ) -> None:
        self._profile, self._control, self._model = profile, profile.control, model
        self._kinematics, self._max_force_n = kinematics, chunk.max_force_n
        self.map = HazardMap(profile, model, chunk.touching)
        self._low_rad, self._high_rad = profile.arm.per_joint("range_rad").T
        self._braking_rad_s2 = BRAKING / 2 * profile.arm.per_joint("max_acceleration_rad_s2")
        most_rad_s2 = _HARDEST * profile.arm.per_joint("max_acceleration_rad_s2")
        self._change_rad_s = most_rad_s2 * profile.control.period_s
        self._braking_m_s2 = BRAKING * profile.control.tool_acceleration_m_s2
        self._stiffness_n_m: Array = np.eye(3)
        self._fingers: tuple[float, ...] = ()
        self._push_m_s = _PUSH_M_S_N * self._max_force_n
        self._cautions = Cautions(self._braking_m_s2, self._push_m_s)

    def look(self, positions_rad: Array, fingers: tuple[float, ...]) -> Array:
        """Once a tick, first. The fingers may be at any of these. Returns the tool's Jacobian."""
        self._at_rad, self._fingers = positions_rad, fingers
        self._tool_m = self._kinematics.forward(positions_rad).position_m
        origin = Pose(self._tool_m, np.eye(3))
        self._stiffness_n_m = np.linalg.inv(
            self._kinematics.compliance(positions_rad, origin)[:3, :3]
        )
        self._levers = self._kinematics.jacobian(positions_rad, origin)
        self.map.refresh(self._tool_m)
        self._here = [self._hazards(positions_rad, each) for each in fingers]
        return self._levers

    def look_at_fingers(self, fingers: tuple[float, ...]) -> None:
        """Again, if they have been given an order since."""
        if fingers != self._fingers:
            self._fingers, self._here = fingers, [self._hazards(self._at_rad, e) for e in fingers]

    @property
    def beside_fixture(self) -> bool:
        here = self._here[0]
        beside = here.fixed & (here.near.normals[:, 2] < _UPRIGHT)
        beside &= self._model.robot.in_hand[here.near.geoms[:, 0]]
        return bool((here.rooms_m[beside] < _GRIPPED_M).any())

    def objection(self, positions_rad: Array) -> str | None:
        """To a pose that a chunk leads to. One that is no worse than the present will do."""
        beyond_rad = np.maximum(self._low_rad - positions_rad, positions_rad - self._high_rad)
        if beyond_rad.max() > 0:
            return f"take {self._profile.arm.names[beyond_rad.argmax()]} out of its range"
        if workspace := self._control.workspace:
            tool_m = self._kinematics.forward(positions_rad).position_m
            if workspace.outside_m(tool_m) > workspace.outside_m(self._tool_m):
                return "take the tool outside control.workspace"
        there, here = self._hazards(positions_rad, self._fingers[0]), self._here[0]
        allowed_m = here.near.gaps_m[~here.touchable].min(initial=0)
        if (deep := np.flatnonzero(~there.touchable & (there.near.gaps_m < allowed_m))).size:
            return f"bring {self.map.nearness.named(there.near.geoms[deep[0]])}"
        return None

    def finger_objection(
        self, position: float, within_s: float, *, sweep: bool = False
    ) -> str | None:
        """Fingers that close also reach further out. They may creep, as the arm may.

        It is judged from where they were last sent; or, for a `sweep`, from where they are.
        """
        here, there = self._here[0 if sweep else -1], self._hazards(self._at_rad, position)
        before_m: dict[int, float] = {}
        for geom, gap_m in zip(here.near.geoms[:, 1].tolist(), here.near.gaps_m, strict=True):
            before_m[geom] = min(before_m.get(geom, SEEN_M), gap_m)
        closed_m = [before_m.get(geom, SEEN_M) for geom in there.near.geoms[:, 1].tolist()]
        closed_m = np.array(closed_m) - there.near.gaps_m
        most_m = np.minimum(
            self._creep_m_s(there.near.normals) * within_s, there.depths_m + closed_m
        )
        too_near = (there.rooms_m < 0) & (closed_m > np.maximum(most_m, 1e-6)) & ~there.pushed
        too_near &= self._model.robot.owns_geom[there.near.geoms[:, 0]]
        if not too_near.any():
            return None
        return f"bring {self.map.nearness.named(there.near.geoms[too_near.argmax()])}"

    def foresee(self, moving_rad_s: Array, wanted_rad_s: Array, *, laden: bool) -> None:
        """The slow part, between two commands. If `laden`, the fingers hold something."""
        self._wanted_rad_s = wanted_rad_s
        self._nearest = Projection(self._levers, moving_rad_s, self._change_rad_s).nearest
        self._bounds = [self._ranges(), *self._workspace(), *self._surfaces(wanted_rad_s)]
        if laden and not self.map.nearness.held:
            self._bounds.append(self._set_down())
        creep_m_s, gripping = self._creep_m_s(UP[None])[0], len(self._fingers) > 1
        for bound in self._cautions.bounds(
            self._tool_m, self._here[0], creep_m_s, laden=laden, gripping=gripping
        ):
            self._bounds.append(bound._replace(rows=bound.rows @ self._levers[:3]))

    def limit(self, force_n: Array, *, leaving: bool) -> Verdict:
        """Of the velocity that was foreseen. `force_n` is what pushes the tool now, or zeros."""
        bounds, wanted_rad_s = [*self._bounds], self._wanted_rad_s
        yielding: Array = np.zeros(3)
        if force_n.any():
            pressed, yielding = self._force(force_n, leaving=leaving)
            bounds.append(pressed)
        rows, most = (np.concatenate([each[part] for each in bounds]) for part in (0, 1))
        slid, cause = self._slide(wanted_rad_s, force_n)
        wanted_rad_s = slid * wanted_rad_s
        if ((excess := rows @ wanted_rad_s - most) <= 1e-9).all():
            return Verdict(wanted_rad_s, cause, False, yielding)
        if (safe_rad_s := self._nearest(wanted_rad_s, rows, most)) is None:
            # It must recoil, and is hemmed in. A loose part can give way.
            firm = np.concatenate([np.broadcast_to(each.firm, len(each.most)) for each in bounds])
            safe_rad_s = self._nearest(0 * wanted_rad_s, rows[firm], most[firm])
        safe_rad_s = 0 * wanted_rad_s if safe_rad_s is None else safe_rad_s
        # Of those that it would pass, the one that leaves least room.
        row = int(np.where(excess > 1e-9, most, math.inf).argmin())
        pressing = force_n.any() and row == len(most) - 1
        stopped = (pressing or most[row] < self._creep_m_s(UP[None])[0] / 2) and not (
            pressing and yielding.any()
        )
        for bound in bounds:
            if row < len(bound.most):
                break
            row -= len(bound.most)
        return Verdict(safe_rad_s, bound.cause(row), bool(stopped), yielding)

    def _hazards(self, positions_rad: Array, fingers: float) -> Hazards:
        self.map.nearness.set_fingers(fingers)
        return self.map.at(positions_rad)

    def _hardness_n_m(self, normals: Array) -> Array:
        """Friction holds a tool where it touches, so it cannot give way aside."""
        return np.asarray(np.linalg.norm(normals @ self._stiffness_n_m, axis=1))

    def _creep_m_s(self, normals: Array) -> Array:
        most_n = min(self._control.max_touch_n, _LANDS * self._max_force_n)
        creep_m_s = most_n / (_TURNING_S * self._hardness_n_m(normals))
        return np.asarray(np.minimum(creep_m_s, self._control.touch_speed_m_s))

    def _closing_m_s(self, rooms_m: Array, depths_m: Array, creep_m_s: Array) -> Array:
        free_m_s = stoppable(rooms_m, self._braking_m_s2) + creep_m_s
        return np.asarray(np.minimum(free_m_s, stoppable(depths_m, self._braking_m_s2)))

    def _ranges(self) -> Bound:
        names, each = self._profile.arm.names, np.eye(len(self._at_rad))
        rooms_rad = np.array([self._high_rad - self._at_rad, self._at_rad - self._low_rad])
        most = stoppable(rooms_rad - _RANGE_MARGIN_RAD, self._braking_rad_s2).ravel()
        return Bound(
            np.vstack([each, -each]),
            most,
            lambda row: f"take {names[row % len(names)]} out of its range",
        )

    def _workspace(self) -> list[Bound]:
        if not (box := self._control.workspace):
            return []
        low_m, high_m = np.transpose([box.x_m, box.y_m, box.z_m])
        rooms_m = np.append(high_m - self._tool_m, self._tool_m - low_m) - _WORKSPACE_MARGIN_M
        rows, most = (
            np.vstack([self._levers[:3], -self._levers[:3]]),
            stoppable(rooms_m, self._braking_m_s2),
        )
        return [Bound(rows, most, lambda _: "take the tool outside control.workspace")]

    def _surfaces(self, wanted_rad_s: Array) -> list[Bound]:
        """Those that are near now, and near any pose on the way to a stop."""
        found = [(each, 0 * wanted_rad_s) for each in self._here]
        sweep_m_s = self.map.nearness.sweep_m(self._at_rad, wanted_rad_s * EASE_S) / EASE_S
        ahead_s = 2 * EASE_S + sweep_m_s / (2 * self._braking_m_s2)
        strides = min(math.ceil(sweep_m_s * ahead_s / _STRIDE_M - 1e-3), _MOST_STRIDES)
        for share in np.linspace(0, 1, strides + 1)[1:]:
            way_rad = share * ahead_s * wanted_rad_s
            found.append((self._hazards(self._at_rad + way_rad, self._fingers[-1]), way_rad))
        return [self._surface(*each) for each in found]

    def _surface(self, hazards: Hazards, way_rad: Array) -> Bound:
        near = hazards.near
        before_m = (rows := near.closing_m) @ way_rad
        creep_m_s = np.where(hazards.pushed, self._push_m_s, self._creep_m_s(near.normals))
        most = self._closing_m_s(hazards.rooms_m + before_m, hazards.depths_m + before_m, creep_m_s)
        # What is passed, or lies behind another surface, is judged from the pose before.
        kept = np.flatnonzero(
            (before_m > 0) & (near.gaps_m + before_m > 0) if way_rad.any() else most >= 0
        )
        name = self.map.nearness.named
        return Bound(
            rows[kept],
            most[kept],
            lambda row: f"bring {name(near.geoms[kept[row]])}",
            ~hazards.pushed[kept],
        )

    def _set_down(self) -> Bound:
        """A part that the twin does not have stood on something when it was gripped."""
        gripped_m = self._model.table.gripped_at_m
        room_m = (
            self._tool_m[2:] - gripped_m[2] - _GRIPPED_M - held_doubt_m(gripped_m, self._tool_m)
        )
        most = self._closing_m_s(room_m, np.ones(1), self._creep_m_s(UP[None]))
        return Bound(-self._levers[2:3], most, lambda _: "set down what it holds")

    def _force(self, force_n: Array, *, leaving: bool) -> tuple[Bound, Array]:
        here, normal, size_n = self._here[0], unit(force_n), math.hypot(*force_n)
        facing = (here.rooms_m < _GRIPPED_M) & (here.near.normals @ normal > FACING)
        row = int(np.where(facing, here.near.gaps_m, math.inf).argmin()) if facing.any() else None
        allowed_n, yielding = _PRESSES * self._max_force_n * (not leaving), np.zeros(3)
        if row is not None:
            normal = here.near.normals[row]
            yielding = normal * (here.touchable[row] and not here.pushed[row])
            allowed_n *= here.touchable[row]
            self.map.felt(here, row, self._tool_m)
        most = max(allowed_n - size_n, 0.0) / (_LOADING_S * self._hardness_n_m(normal[None]))
        if size_n > _TURNS_BACK * allowed_n:
            most = np.array([-RECOIL_M_S])
            if (row is None or here.pushed[row]) and not leaving:
                self._cautions.jammed(self._tool_m, normal)
        cause = f"press with {size_n:.0f} N" + (
            " on something undeclared"
            if row is None
            else f", with {self.map.nearness.named(here.near.geoms[row])}"
        )
        return Bound(-normal[None] @ self._levers[:3], most, lambda _: cause), yielding

    def _slide(self, wanted_rad_s: Array, force_n: Array) -> tuple[float, str]:
        """The share of it that will do along near surfaces, and why no more."""
        here = self._here[-1]
        moving_m_s, normals = here.near.levers_m @ wanted_rad_s, here.near.normals
        # A loose part that is pressed on and dragged tips up, against the hand.
        rubbed = here.fixed | (here.loose & ~here.pushed & bool(force_n.any()))
        along_m_s = np.linalg.norm(np.cross(moving_m_s, normals), axis=1) * rubbed
        most_m_s = _SLIDE_M_S + _SLIDE_GAIN * stoppable(here.rooms_m, self._braking_m_s2)
        # Friction may wedge a tool that slides.
        spare = (1 - math.hypot(*force_n) / self._max_force_n) / (1 - _PRESSES)
        shares = most_m_s * min(max(spare, 0.0), 1.0) ** 2 / np.maximum(along_m_s, 1e-9)
        if not (shares[rubbed] < 1).any():
            return 1.0, ""
        row = np.where(rubbed, shares, 1).argmin()
        return float(shares[row]), f"bring {self.map.nearness.named(here.near.geoms[row])}"
