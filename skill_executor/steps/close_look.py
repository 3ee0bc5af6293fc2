"""The step `look_closely`."""

import math
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from hardware_profiles.schema.camera import CameraName
from hardware_profiles.schema.entities import EntityName
from hardware_profiles.shapes.visible import surface_of
from skill_executor.context import Context, Wait
from skill_executor.parts import touch
from skill_executor.parts.beliefs import (
    SIGMAS,
    adopt,
    beliefs,
    believed_pose,
    held,
    known_poses,
    look,
)
from skill_executor.steps.base import Distance, Force, Step
from skill_executor.steps.surroundings import look_around
from skill_executor.steps.travel import go_home, pads_heading_rad
from skill_executor.steps.viewpoints import look_from
from twinloop_types.entities import Sighting
from twinloop_types.estimates import PARTS, POSITION_95_SIGMAS, Look, Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import Grip

_TURN_RAD = math.radians(120)
"""Between the first view and the last. The further, the better the mount's error cancels."""
_LOOKS = 2
_CORNERS = 200


class LookClosely(Step):
    """Bring a carried camera over an entity, and find it from there."""

    FEELS: ClassVar[tuple[Force, ...]] = ()
    NEEDS: ClassVar[tuple[str, ...]] = ("camera", "carried_camera")
    REFERENCES: ClassVar[tuple[str, ...]] = ("entity",)
    entity: EntityName
    camera: CameraName | None = None
    views: Annotated[int, Field(ge=1, le=6), NOT_A_FLAG] = 2
    heading_rad: Annotated[float, Field(ge=-math.tau, le=math.tau), NOT_A_FLAG] | None = None
    """Of the pads in the first view. Otherwise the hand's present one."""
    clear_m: Annotated[float, Field(ge=0.03, le=0.5), NOT_A_FLAG] = 0.06
    within_m: Distance | None = None
    """It fails unless the 95% region of the position is this small."""
    optional: bool = False
    """With no carried camera it does nothing, and is not refused."""

    def needs(self) -> tuple[str, ...]:
        return () if self.optional else self.NEEDS

    def run(self, context: Context) -> Wait[None]:
        if self.optional and not any(each.link for each in context.profile.cameras.values()):
            return
        name, camera = self.entity, self._camera(context)
        if held(context, name):
            raise FaultError(FaultCode.BAD_GOAL, f"the {name} is held, and moves with the camera")
        yield from touch.leave_if_empty(context)
        pose = yield from self._roughly(context, camera)
        try:
            seen = yield from self._closely(context, camera, pose)
        except FaultError as error:
            if self.within_m or error.fault.code is not FaultCode.SENSOR_STALE:
                raise
            yield from go_home(context)  # The other cameras will have to do.
            seen = (yield from look(context, [name]))[name]
        before = beliefs(context).fresh.get(name, seen)
        off_m = math.dist(before.pose.position_m, seen.pose.position_m)
        if before.sigma_m < seen.sigma_m and off_m < SIGMAS * seen.sigma_m:
            seen = before  # One view from a camera that is not calibrated says little.
        if self.within_m and not (sure_m := POSITION_95_SIGMAS * seen.sigma_m) <= self.within_m:
            message = f"the {name} is placed only to {sure_m * 1e3:.1f} mm"
            raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)
        yield from adopt(context, {name: seen})

    def _camera(self, context: Context) -> str:
        name = self.camera or str(context.profile.maybe_carried_camera)
        if not ((camera := context.profile.cameras.get(name)) and camera.link):
            message = f"the profile has no camera {name} that the arm carries"
            raise FaultError(FaultCode.BAD_GOAL, message)
        return name

    def _roughly(self, context: Context, camera: str) -> Wait[Pose]:
        """Where it is believed to be, or is seen from home, or else from over its start area."""
        name, spec = self.entity, context.job.scene.get(self.entity)
        loose = not context.entities[name].fixed and name not in beliefs(context).fresh
        if loose or not believed_pose(context, name):
            yield from go_home(context)
            try:
                yield from adopt(context, (yield from look(context, [name])))
            except FaultError as error:
                start = spec and spec.start
                unseen = error.fault.code is FaultCode.OBJECT_NOT_SEEN
                if not (unseen and start and start.x_m and start.y_m):
                    raise
                yield from look_around(context)
                area_m = self._area_m(context, start.x_m, start.y_m)
                yield from look_from(context, camera, area_m, self._headings(context), self.clear_m)
                yield from adopt(context, (yield from look(context, [name])))
        yield from look_around(context)
        return beliefs(context).poses.get(name) or context.entities[name].placed

    def _area_m(self, context: Context, x_m: tuple[float, ...], y_m: tuple[float, ...]) -> Array:
        """The corners of a box that holds it wherever it starts."""
        vertices_m = surface_of(context.entities[self.entity].shape).vertices_m
        reach_m = float(np.linalg.norm(vertices_m[:, :2], axis=1).max()) * np.array([-1, 1])
        heights_m = context.profile.cell.table_height_m + np.array([0, np.ptp(vertices_m[:, 2])])
        return np.reshape(np.meshgrid(x_m + reach_m, y_m + reach_m, heights_m), (3, -1)).T

    def _headings(self, context: Context) -> list[float]:
        if self.heading_rad is not None:
            return [self.heading_rad]
        return [pads_heading_rad(context) + turn_rad for turn_rad in (0, _TURN_RAD, -_TURN_RAD)]

    def _closely(self, context: Context, camera: str, pose: Pose) -> Wait[Sighting]:
        name, gripper = self.entity, context.profile.maybe_gripper
        if gripper and context.contact.purchase is Purchase.NONE:  # Closed fingers would hide it.
            yield from context.do(Grip(gripper.max_gap_m))
        vertices_m = surface_of(context.entities[name].shape).vertices_m
        vertices_m = vertices_m[:: len(vertices_m) // _CORNERS + 1]
        headings_rad, turn_rad = self._headings(context), _TURN_RAD / max(self.views - 1, 1)
        turn_rad *= -1 if self._winding_rad(context) > 0 else 1
        # Every view is of the same place, so that each has it at the same spot in its image.
        points_m = pose.apply(vertices_m)
        for view in range(self.views):
            before_rad = pads_heading_rad(context)
            yield from look_from(context, camera, points_m, headings_rad, self.clear_m)
            if view and math.sin(pads_heading_rad(context) - before_rad) * turn_rad < 0:
                turn_rad = -turn_rad
            seen = yield from self._view(context, camera, pose, adds=view > 0)
            headings_rad = [pads_heading_rad(context) + way * turn_rad for way in (1, -1)]
        return seen

    def _winding_rad(self, context: Context) -> float:
        """How far the hand has turned from its heading at home, seen from above."""
        profile, tool = context.profile, context.twin.cell_from_tool
        home = context.kinematics.forward(profile.arm.per_joint("home_rad"))
        return float(np.cross(home.rotation[:, 0], tool.rotation[:, 0])[2])

    def _view(self, context: Context, camera: str, near: Pose, *, adds: bool) -> Wait[Sighting]:
        name = self.entity
        asked = Look(
            PARTS, (name,), {name: near}, known_poses(context, [name]), cameras=(camera,), adds=adds
        )
        for _ in range(_LOOKS):
            answer = yield from context.see(asked)
            if seen := next((each for each in answer.seen if each.name == name), None):
                exact = context.entities[name].shape.exact
                return replace(seen, pose=exact.nearest(seen.pose, near))
        message = f"the {camera} camera does not see the {name}: {answer.lost[name]}"
        raise FaultError(FaultCode.OBJECT_NOT_SEEN, message)
