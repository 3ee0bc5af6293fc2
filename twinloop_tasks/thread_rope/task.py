"""The scenes and the judge of threading."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import NonNegative
from qualification.judge import Criterion, Goal
from qualification.tasks.measures import in_bore_m, let_go
from qualification.tasks.starts import Start
from qualification.tasks.task import Given
from sim_bridge.plant.faults import Injector, until
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.equipment import EYELET, Eyelet
from twinloop_tasks.common.staging.rope_starts import StartBefore
from twinloop_tasks.common.staging.ropes import RopeTask
from twinloop_tasks.thread_rope.clearance import EACH_SIDE_M
from twinloop_types.entities import Told
from twinloop_types.geometry import Array

_FURTHEST_PULL_M = 0.2
_DEFLECTION_M, _OVERHANG_M = 0.03, 0.046


class Threaded(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        eyelet = truth.entities[EYELET]
        inside_m, length_m = in_bore_m(
            truth.rope_points_m,
            eyelet.pose.position_m,
            eyelet.pose.rotation[:, 0],
            eyelet.size_m[1] / 2,
        )
        if len(inside_m) != 1:
            return f"the rope passes through the bore {len(inside_m)} times"
        shorter_m = min(inside_m[0], length_m - inside_m[0])
        if not shorter_m >= EACH_SIDE_M:
            return f"one side has only {shorter_m * 1e3:.0f} mm of rope"
        return let_go(truth)


class _Injector(Injector):
    def missed_bore(self) -> Iterator[None]:
        """The tip is bent aside just before it would enter the bore."""
        world, eyelet = self._world, self._scene.pose(EYELET)

        def beyond_m() -> float:
            return float(eyelet.inverse().apply(world.rope.points_m()[0])[0])

        yield from self._carried_for(0.0)
        yield from until(lambda: beyond_m() < -0.014)
        yield from until(lambda: beyond_m() > -0.011)
        self.begun = True
        force_n = 3 * self._scene.rope.bending_stiffness_nm2 * _DEFLECTION_M / _OVERHANG_M**3
        aside = self._random.choice([-1, 1]) * eyelet.rotation[:, 1]
        world.data.xfrc_applied[world.rope.bodies.start, :3] = force_n * aside
        yield from until(lambda: beyond_m() > 0.012 or self._let_go())
        world.data.xfrc_applied[world.rope.bodies.start] = 0


class ThreadRope(RopeTask):
    FAULTS: ClassVar[tuple[str, ...]] = (*RopeTask.FAULTS, "missed_bore")
    INJECTOR: ClassVar[type[Injector]] = _Injector

    eyelet_area_m: tuple[NonNegative, NonNegative]
    """Along x and y, centred on the profile's eyelet."""
    eyelet_turn_deg: NonNegative

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        Eyelet.of(cell := profile.cell)
        scene = self.with_eyelet(cell, scene, self.eyelet_area_m, self.eyelet_turn_deg)
        return self.laid(cell, scene, scene.pose(EYELET), lambda _: True)

    def drawn_to_m(self, cell: Cell, scene: Scene) -> Array:
        return scene.pose(EYELET).apply(np.array([_FURTHEST_PULL_M, 0, 0]))

    def draw_declared(self, profile: Profile, scene: Scene) -> Scene:
        scene = self.with_eyelet(profile.cell, scene)
        if EYELET not in scene.entities:
            return scene
        return self.laid(profile.cell, scene, scene.pose(EYELET), lambda _: True)

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return Threaded(start, cell, goal)

    def start(self, profile: Profile, scene: Scene, told: Told) -> Start:
        real = told.pose(EYELET) or Eyelet.of(profile.cell).pose
        return StartBefore(scene, told, [scene.pose(EYELET)], [real], "the eyelet")
