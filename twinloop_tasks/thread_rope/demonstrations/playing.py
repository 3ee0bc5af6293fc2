"""Plays a script on one seed's scene, in the plant's physics alone, and has the judge see it.

It is an offline generator, so each phase is warped onto the true rope and eyelet.
"""

import numpy as np

from hardware_profiles.schema import Profile
from hardware_profiles.schema.robot import Quirks
from qualification.judge import Judge
from qualification.tasks.loading import task_named
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import NoRoomError
from sim_bridge.twin.contacts import Contacts
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_learning.demonstrations.demonstration import Track
from twinloop_learning.demonstrations.multiplying import ROPE_EVERY, TICK_S, Episode, Failure
from twinloop_learning.demonstrations.pacing import paced
from twinloop_learning.demonstrations.phases import Kind
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.thread_rope.demonstrations.insertion import INSERT, through_m
from twinloop_tasks.thread_rope.demonstrations.script import Passage, Script
from twinloop_tasks.thread_rope.demonstrations.warping import Situation, warped
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.signals import Trajectory, TrajectoryPoint

_SETTLE_S = 0.12
_SENSORS = ("maybe_camera", "maybe_wrist", "maybe_touch", "maybe_gel")


class _FailedError(Exception):
    """With the cause and the detail of a failure."""


def play(profile: Profile, script: Script, seed: int) -> Episode | Failure:
    try:
        player = _Player(profile, seed)
        for passage in script.passages:
            player.perform(script, passage)
        return player.judged()
    except NoRoomError as error:
        return Failure("no_room", str(error))
    except FaultError as error:
        return Failure("unreachable", error.fault.message)
    except _FailedError as error:
        return Failure(*error.args)


class _Player:
    def __init__(self, profile: Profile, seed: int) -> None:
        self._profile, task = profile, task_named("thread_rope")
        self._scene = scene = task.stage(profile, seed, {})
        arm = profile.arm.model_copy(update={"quirks": Quirks()})
        self._plant = Plant(
            profile.model_copy(update={"arm": arm, **dict.fromkeys(_SENSORS)}), scene
        )
        self._world = self._plant.world
        self._kinematics, self._contacts = Kinematics(profile), Contacts(self._world)
        start = self._plant.truth()
        self._judge = Judge(start, task.criterion(start, profile.cell, scene.goal))
        self._setpoint_rad = profile.arm.per_joint("home_rad")
        self._rows: list[tuple[Pose, float, bool]] = []
        self._ropes_m: list[Array] = []
        self._kind: str = Kind.REACH

    def perform(self, script: Script, passage: Passage) -> None:
        profile, scene, world = self._profile, self._scene, self._world
        self._kind, tool = passage.kind, self._kinematics.forward(self._setpoint_rad)
        now = Situation(tool, world.rope.points_m(), scene.rope.diameter_m, scene.pose(EYELET))
        path = warped(script, passage, now, profile)
        path, joints_rad = paced(path, self._setpoint_rad, self._kinematics, profile)
        none, self._setpoint_rad = np.empty(0), joints_rad[-1]
        points = [
            TrajectoryPoint(time_s, each_rad, none, none)
            for time_s, each_rad in zip(path.times_s[1:].tolist(), joints_rad[1:], strict=True)
        ]
        self._plant.command_arm(Trajectory(profile.arm.names, tuple(points)), self._now_s)
        times_s = np.arange(TICK_S, path.times_s[-1] + _SETTLE_S, TICK_S)
        for gap_m in np.interp(times_s, path.times_s, path.gaps_m).tolist():
            self._plant.command_gripper(profile.gripper.position(gap_m))
            self._tick()
        # No later phase could put these right, so their physics is saved.
        if passage.kind == Kind.CLOSE and not world.pinches():
            raise _FailedError("not_held", "the fingers closed without the rope between them")
        if passage.kind == INSERT and not through_m(
            world.rope.points_m(), scene.pose(EYELET), scene.entities[EYELET].size_m[1] / 2
        ):
            raise _FailedError("bore_missed", "the tip did not pass through the bore")

    def judged(self) -> Episode:
        while not self._judge.decided:
            self._tick()
            self._judge.watch(self._plant.truth())
        if not self._judge.success:
            raise _FailedError("judge", self._judge.objection)
        tools, gaps_m, holding = zip(*self._rows, strict=True)
        return Episode(
            seed=self._scene.seed,
            track=Track(
                TICK_S * np.arange(len(tools)),
                np.array([tool.position_m for tool in tools]),
                np.array([tool.rotation for tool in tools]),
                np.array(gaps_m),
            ),
            holding=np.array(holding),
            ropes_m=np.array(self._ropes_m),
            cell_from_fixture=self._scene.pose(EYELET),
            told_cell_from_fixture=self._scene.told_pose(EYELET),
            cell_from_camera=self._scene.cell_from_camera,
        )

    @property
    def _now_s(self) -> float:
        return len(self._rows) * TICK_S

    def _tick(self) -> None:
        world, robot, now_s = self._world, self._world.robot, self._now_s
        for step in range(1, round(TICK_S / TIMESTEP_S) + 1):
            self._plant.step(now_s + step * TIMESTEP_S)
        if not world.healthy:
            self._judge.watch(self._plant.truth())
            raise _FailedError("judge", self._judge.objection)
        if collision := self._contacts.collision(world.data):
            raise _FailedError("collision", f"{collision}, in the phase {self._kind}")
        if len(self._rows) % ROPE_EVERY == 0:
            self._ropes_m.append(world.rope.points_m())
        holding = self._kind in (Kind.CARRY, INSERT)
        gap_m = self._profile.gripper.gap_m(robot.finger_position)
        self._rows.append((robot.cell_from_tool, gap_m, holding))
