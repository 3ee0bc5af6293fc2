"""What a streamed policy is shown, from the executor's context."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.grasping.candidates import Candidate
from skill_executor.parts.beliefs import Hold, adopt, beliefs, believed_pose, look
from skill_executor.policies.channels import CELL, TOOL
from skill_executor.policies.observing import Body, Inputs, Sensed, stale_camera, with_pictures
from skill_executor.policies.schema import Policy
from skill_executor.steps.surroundings import look_around
from twinloop_types.entities import ROPE, Entity, Sighting
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import Chunk, TwinState

_FIRST_IMAGE_S = 2.0
_LOOK_EVERY_S = 1.0
_IN_HAND_M, _DRIFT_M = 0.02, 0.005


def frames_named(policy: Policy) -> set[str]:
    """ENTITY, or ENTITY/FRAME."""
    channels = (*policy.observation, *policy.action)
    return {name for each in channels for name in (each.entity, each.frame) if name} - {CELL, TOOL}


def _centred(tool_from_part: Pose, part: Entity, gap_m: float) -> Pose:
    """The pads have brought it to their middle, unless they hold it by a narrower place."""
    across_m = tool_from_part.apply(surface_of(part.shape).vertices_m)[:, 0]
    middle_m = (across_m.min() + across_m.max()) / 2 * (np.ptp(across_m) < 1.5 * gap_m)
    return tool_from_part.shifted(np.array([-middle_m, 0, 0]))


class PolicySenses:
    """Poses are in the robot's own frame, as a policy that was trained elsewhere knows them."""

    def __init__(self, context: Context, policy: Policy) -> None:
        self._context, self._policy, self.body = context, policy, Body.of(context.profile)
        self._frames = frames_named(policy)
        self._cameras = policy.cameras
        self._last: TwinState | None = None
        self._speeds_rad_s: Array = np.zeros(len(self.body.joints))
        self._looking = self._keep_looking()

    @property
    def played_s(self) -> float:
        return self._context.twin.played_s

    def prepare(self, *, around: bool) -> Wait[None]:
        """At rest. The shield can only keep clear of what the twin knows."""
        context = self._context
        context.cameras_wanted = self._cameras
        scene = {name: each for name, each in context.job.scene.items() if name != ROPE}
        # A loose part that is not found would still be seen as an obstacle.
        sees_all = around and context.profile.maybe_camera
        named = {name.partition("/")[0] for name in self._frames}
        needed = sorted(named | {name for name in scene if scene[name].fixed or not sees_all})
        unknown = [n for n in dict.fromkeys((*needed, *scene)) if not believed_pose(context, n)]
        if unknown and context.profile.maybe_camera:
            yield from adopt(
                context, (yield from look(context, [n for n in needed if n in unknown], unknown))
            )
        for name in (name for name in needed if not believed_pose(context, name)):
            message = f"nobody has said where the {name} is; declare its pose, or add a camera"
            raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)
        if around:
            yield from look_around(context)
        with suppress(FaultError):
            yield from context.until(
                lambda: not self._stale(), _FIRST_IMAGE_S, FaultCode.SENSOR_STALE, ""
            )

    def update(self) -> None:
        """Once a tick."""
        twin, last = self._context.twin, self._last
        if last and twin.stamp_s > last.stamp_s:
            moved_rad = twin.measured_rad - last.measured_rad
            self._speeds_rad_s = moved_rad / (twin.stamp_s - last.stamp_s)
        self._last = twin
        self._carry(twin.cell_from_tool)
        next(self._looking, None)

    def close(self) -> None:
        """The policy may have moved anything loose, so later steps must look again."""
        self._context.cameras_wanted = set()
        known = beliefs(self._context)
        for name in [name for name in known.fresh if not self._context.entities[name].fixed]:
            del known.fresh[name]
        known.seated.clear()

    def sensed(self) -> tuple[Sensed, Callable[[], Inputs]]:
        """And what makes its inputs, which takes longer."""
        context, twin = self._context, self._context.twin
        undo, names = twin.correction.inverse(), {each.name for each in self._policy.observation}
        sensed = Sensed(
            joints_rad=twin.measured_rad,
            joints_rad_s=self._speeds_rad_s,
            gap_m=twin.gap_m,
            tool=undo @ twin.cell_from_tool,
            wrench=-twin.wrench if "wrench" in names and len(twin.wrench) else np.zeros(6),
            touch_n=(context.contact.normal_n, context.contact.shear_n)
            if "touch" in names
            else (0, 0),
            poses={name: undo @ self._pose(name) for name in self._frames},
        )
        return sensed, with_pictures(
            self._policy, context.profile, sensed, context.pictures, context.now_s
        )

    def send(self, chunk: Chunk) -> Wait[None]:
        return self._context.do(chunk)

    def _stale(self) -> str | None:
        context = self._context
        return stale_camera(self._policy, context.profile, context.pictures, context.now_s)

    def _pose(self, frame: str) -> Pose:
        name, _, inner = frame.partition("/")
        pose = believed_pose(self._context, name)
        assert pose
        return pose @ self._context.entities[name].frames[inner] if inner else pose

    def _carry(self, tool: Pose) -> None:
        """The nearest part is taken to be what the fingers hold, if it could be so wide."""
        context, known, gap_m = self._context, beliefs(self._context), self._context.twin.gap_m
        if context.contact.purchase not in (Purchase.HELD, Purchase.SLIPPING):
            known.hold = None
        elif known.hold:
            known.poses[known.hold.name] = tool @ known.hold.tool_from_part
        elif loose := [name for name in known.poses if not context.entities[name].fixed]:
            name = min(
                loose, key=lambda each: math.dist(known.poses[each].position_m, tool.position_m)
            )
            pose, across_m = known.poses[name], math.hypot(*context.entities[name].size_m)
            if (
                math.dist(pose.position_m, tool.position_m) < across_m + _IN_HAND_M
                and gap_m < across_m
            ):
                held = _centred(tool.inverse() @ pose, context.entities[name], gap_m)
                grasp = Candidate(held.inverse(), gap_m, self.body.gaps_m[1], 0.0, _DRIFT_M)
                known.hold = Hold(name, grasp, held, pose, None)

    def _keep_looking(self) -> Wait[None]:
        context = self._context
        named = {name.partition("/")[0] for name in self._frames}
        loose = sorted(name for name in named if not context.entities[name].fixed)
        while loose and context.profile.maybe_camera:
            yield from context.pause(_LOOK_EVERY_S)
            seen: dict[str, Sighting] = {}
            with suppress(FaultError):  # The hand hides what it reaches for.
                seen = {} if beliefs(context).hold else (yield from look(context, (), loose))
            if not beliefs(context).hold:
                beliefs(context).poses |= {name: each.pose for name, each in seen.items()}
