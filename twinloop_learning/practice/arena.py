"""One seed's plant, in which many episodes take their actions together.

The rope is held only by contact, and moves are the twin's own paths. There is no twin, camera or
executor, which makes it about ten times as fast as a trial.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import mujoco
import numpy as np

from hardware_profiles.schema import Profile
from qualification.tasks.loading import task_named
from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.interface import STATE, Batch, DivergedError, state_of
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import Legs
from sim_bridge.planning.paths import BlendedPath
from sim_bridge.plant.actuators import servo_tape_rad
from sim_bridge.plant.building import build_world
from sim_bridge.plant.scene import NoRoomError
from sim_bridge.world.cell import TIMESTEP_S
from skill_executor.learned.observation import Observation
from twinloop_learning.practice.senses import Viewpoint, seen_rope_m
from twinloop_learning.practice.task import PracticeTask
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import MoveTool

HOLD_S = 0.2
_LOOK_STEPS = 25
_LOOK_S = _LOOK_STEPS * TIMESTEP_S
_SETTLE_S = 0.25
"""After a path ends, until the cell's arm has arrived and an image has been taken."""
_OPEN_BY_M, _CLOSING_STEPS = 0.004, 120
_START_STREAM = 100


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All of an episode between two actions, given its profile and task."""

    seed: int
    state: Array
    setpoint_rad: Array
    late_rope_m: Array
    """The true rope when the latest image was taken."""
    taken: int = 0
    met: bool = False
    """Whether the goal has held for the last `HOLD_S`."""
    failure: str = ""
    """Why it cannot go on."""


class Arena:
    def __init__(
        self, profile: Profile, kind: type[PracticeTask], seed: int, backend: str = "native"
    ) -> None:
        _ = profile.gripper, profile.fixed_camera
        self._profile, self._backend = profile, backend
        self.scene = scene = task_named(kind.TASK).stage(profile, seed, {})
        self.task, self.interface = kind(profile, scene), kind.INTERFACE(profile)
        self._world, self._kinematics = build_world(profile, scene), Kinematics(profile)
        self._camera = Viewpoint.of(self._profile, scene)
        self._batches: dict[int, Batch] = {}
        ends_m = np.linalg.norm(scene.rope_points_m[[0, -1]] - self.task.aim().position_m, axis=1)
        self._way = -1 if ends_m.argmin() else 1

    @cached_property
    def start(self) -> Snapshot:
        """The open hand is set around the rope. From there on, all is physics."""
        random = np.random.default_rng([self.scene.seed, _START_STREAM])
        try:
            snapshot = self._grip(random)
            observed = self.true_observation(snapshot)
            for move in self.task.lead_in(observed.tool, observed.rope_m[0], random):
                if not snapshot.failure:
                    (snapshot,) = self._move([snapshot], [move], 0.0, [random])
        except FaultError as error:
            raise NoRoomError(f"Seed {self.scene.seed} gives no start: {error}.") from error
        if snapshot.failure:
            raise NoRoomError(f"Seed {self.scene.seed} gives no start: {snapshot.failure}.")
        return snapshot

    def observe(self, snapshot: Snapshot, random: np.random.Generator) -> Observation:
        """What the profile's perception would give."""
        rope_m = seen_rope_m(self._profile, self._camera, snapshot.late_rope_m, random)
        return Observation(rope_m, self.true_observation(snapshot).tool, self.task.aim())

    def true_observation(self, snapshot: Snapshot) -> Observation:
        rope_m = self._rope_m(snapshot.state)
        return Observation(rope_m, self._world.robot.cell_from_tool, self.task.aim(true=True))

    def act(
        self,
        snapshots: Sequence[Snapshot],
        observations: Sequence[Observation],
        actions: Sequence[Array],
        randoms: Sequence[np.random.Generator],
    ) -> list[Snapshot]:
        """What becomes of one does not depend on the others."""
        interface = self.interface
        moves = [
            MoveTool(interface.goal(*each), interface.SPEED)
            for each in zip(observations, actions, strict=True)
        ]
        moved = self._move(snapshots, moves, interface.PERIOD_S, randoms)
        return [replace(each, taken=each.taken + 1) for each in moved]

    def _grip(self, random: np.random.Generator) -> Snapshot:
        profile, world, gripper = self._profile, self._world, self._profile.gripper
        home_rad, rope_m = profile.arm.per_joint("home_rad"), self.scene.rope_points_m[:: self._way]
        grasp = self.task.grasp(self._kinematics.forward(home_rad), rope_m, random)
        grasp_rad = Legs(profile, self._kinematics).line(home_rad, grasp, 1.0).end_rad
        mujoco.mj_resetData(world.model, world.data)
        world.rope.lay(self.scene.rope_points_m)
        world.robot.place(grasp_rad, gripper.position(self.scene.rope.diameter_m + _OPEN_BY_M))
        for _ in range(_CLOSING_STEPS):
            world.robot.drive(grasp_rad, gripper.position(0.0))
            world.step()
        return Snapshot(self.scene.seed, state_of(world.model, world.data), grasp_rad, rope_m)

    def _move(
        self,
        snapshots: Sequence[Snapshot],
        moves: Sequence[MoveTool],
        least_s: float,
        randoms: Sequence[np.random.Generator],
    ) -> list[Snapshot]:
        results = [replace(each, failure="the move is out of reach") for each in snapshots]
        tapes: dict[int, tuple[Array, Array]] = {}
        for index, (snapshot, move) in enumerate(zip(snapshots, moves, strict=True)):
            with suppress(FaultError):
                tapes[index] = self._tape(snapshot, move, least_s)
        looks = self._play([each.state for each in snapshots], {n: t[0] for n, t in tapes.items()})
        camera = self._profile.camera
        for index, (_, end_rad) in tapes.items():
            if not (states := looks[index]):
                results[index] = replace(snapshots[index], failure="the simulation diverged")
                continue
            ropes_m = [self._rope_m(state) for state in states[-1 - round(HOLD_S / _LOOK_S) :]]
            late_s = randoms[index].uniform(*camera.artefacts.delay_s) + 0.5 / camera.rate_hz
            late_m = ropes_m[max(len(ropes_m) - 1 - math.ceil(late_s / _LOOK_S), 0)]
            failure = self._failure()
            met = not failure and all(map(self.task.met, ropes_m))
            results[index] = replace(
                snapshots[index],
                state=states[-1],
                setpoint_rad=end_rad,
                late_rope_m=late_m,
                met=met,
                failure=failure,
            )
        return results

    def _tape(self, snapshot: Snapshot, move: MoveTool, least_s: float) -> tuple[Array, Array]:
        """The actuators' controls at each of the solver's steps, and where the move ends."""
        profile, world = self._profile, self._world
        legs = Legs(profile, self._kinematics)
        leg = legs.line(snapshot.setpoint_rad, move.cell_from_tool, move.speed)
        path = BlendedPath(profile, [leg])
        looks = math.ceil(max(path.duration_s + _SETTLE_S, least_s) / _LOOK_S - 1e-9)
        shares = [path.share(step * TIMESTEP_S) for step in range(1, looks * _LOOK_STEPS + 1)]
        setpoints_rad = path.near_rad(np.array(shares))
        mujoco.mj_setState(world.model, world.data, snapshot.state, STATE)
        controls, servos = np.tile(world.data.ctrl, (len(shares), 1)), world.robot.servos
        controls[:, servos] = servo_tape_rad(
            profile, self.scene, controls[0, servos], setpoints_rad
        )
        return np.repeat(controls, profile.physics.substeps, axis=0), leg.end_rad

    def _play(self, states: list[Array], tapes: dict[int, Array]) -> dict[int, list[Array]]:
        """Each world's state at every look until its tape ends; none if it diverged."""
        count, rows = len(states), _LOOK_STEPS * self._profile.physics.substeps
        # A few sizes serve every count, since a device's batch is slow to open.
        size = 1 << (count - 1).bit_length()
        if size not in self._batches:
            self._batches[size] = open_batch(self._backend, self._world.model, size, threads=1)
        batch, tapes = self._batches[size], dict(tapes)
        batch.restore(np.array(states + states[:1] * (size - count)))
        looks: dict[int, list[Array]] = {index: [] for index in tapes}
        controls = np.zeros((size, rows, self._world.model.nu))
        controls[:] = next(iter(tapes.values()), controls[0])[0]
        while tapes:
            for index, tape in tapes.items():
                controls[index] = tape[:rows]
            try:
                batch.step(controls, np.isin(np.arange(size), [*tapes]))
            except DivergedError as error:
                for index in error.worlds:
                    looks[index], _ = [], tapes.pop(index)
            now = batch.states()
            for index in tapes:
                looks[index].append(now[index])
            tapes = {index: tape[rows:] for index, tape in tapes.items() if len(tape) > rows}
        return looks

    def _rope_m(self, state: Array) -> Array:
        world = self._world
        mujoco.mj_setState(world.model, world.data, state, STATE)
        mujoco.mj_kinematics(world.model, world.data)
        return world.rope.points_m()[:: self._way]

    def _failure(self) -> str:
        """In the state last looked at: what the cell's twin or executor would not go on from."""
        world = self._world
        mujoco.mj_forward(world.model, world.data)
        pairs, rope = world.data.contact.geom, world.rope.geoms
        on_rope = ((pairs >= rope.start) & (pairs < rope.stop)).any(axis=1)
        if (~on_rope & (world.robot.owns_geom[pairs].sum(axis=1) == 1)).any():
            return "the robot touches the table or a fixture"
        if not world.pinches():
            return "the rope has left the fingers"
        if world.rope_tension_n() > self._profile.cell.rope.max_tension_n:
            return "the rope is pulled too hard"
        return ""
