"""From one camera's frames, and the twin's states, to the rope in the cell's frame."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.camera_pose import CameraPose
from perception_bridge.history import TwinHistory
from perception_bridge.registrar import Registration
from perception_bridge.rope.fit import Scenery
from perception_bridge.rope.learning import Clues
from perception_bridge.rope.look import RopeLook
from perception_bridge.rope.masker import RopeMasker
from perception_bridge.rope.motion import Carried
from perception_bridge.rope.search import Wanted
from perception_bridge.rope.tracker import RopeTracker
from perception_bridge.rope.view import bare_view
from perception_bridge.rope.wires import wire_points_m
from perception_bridge.streams.clock import Exposure
from twinloop_types.estimates import RopeEstimate
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState

_LENS_M = 0.01


class RopeObserver:
    def __init__(self, profile: Profile, camera: CameraPose, twin: TwinHistory) -> None:
        self._profile, self._camera, self._twin = profile, camera, twin
        self._arm = ArmShape(profile)
        self._registered_at: Registration | None
        self.forget()

    def expect(self, near_m: Array) -> None:
        self._tracker.expect(self._camera.cell_from_camera.inverse().apply(near_m))

    @property
    def following(self) -> bool:
        return not self._tracker.lost

    def covered(self, frame: RgbdFrame) -> NDArray[np.uint8]:
        """Not 0 on the pixels that the rope may cover, by where it last was."""
        if frame.mask is not None:
            return frame.mask
        mask, lens = np.zeros(frame.depth_mm.shape, np.uint8), frame.intrinsics
        if (nodes_m := self._tracker.nodes_m) is not None and (nodes_m[:, 2] > _LENS_M).all():
            width_px = self._profile.cell.rope.diameter_m[1] * lens.fx_px / nodes_m[:, 2].mean()
            line_px = np.rint(bare_view(frame).pixels(nodes_m)).astype(np.int32)
            cv2.polylines(mask, [line_px], False, (255,), math.ceil(width_px))
        return mask

    def observe(
        self,
        frame: RgbdFrame,
        exposure: Exposure,
        guide: RopeEstimate | None = None,
        *,
        may_search: bool = True,
    ) -> RopeEstimate:
        """`frame` has been corrected by the camera's registration. With another camera's estimate
        as a `guide`, this one need see only some of the rope."""
        camera = self._camera
        registration, pose = camera.registration, self._camera.cell_from_camera
        if self._registered_at and camera.registered and self._registered_at is not registration:
            # A new registration may trade the camera's place against its scale.
            self._tracker.move(registration.camera.pose.inverse() @ self._registered_at.camera.pose)
        self._registered_at = registration if camera.registered else None
        view, carried = replace(bare_view(frame), wires_m=self._wires_m()), None
        if twin := self._twin.state_at(exposure.likely_s):
            camera_from_robot = camera.cell_from_camera.inverse() @ registration.cell_from_robot
            self._arm.place(twin.measured_rad, twin.gap_m, camera_from_robot)
            view = replace(view, is_arm=self._arm.contains)
            carried = self._carried(twin, exposure.likely_s)
        noise_m = registration.noise_at_1m_m or camera.declared.depth_noise_at_1m_m
        table = np.append(pose.rotation[2], pose.position_m[2] - self._profile.cell.table_height_m)
        scenery = Scenery(noise_m, table if camera.registered else None)
        if guide:
            sigma_m = np.hypot(guide.sigma_m, camera.sigma_m(guide.points_m))
            optical_m, carried = pose.inverse().apply(guide.points_m), None
            self._tracker.adopt(replace(guide, points_m=optical_m, sigma_m=sigma_m))
        view = self.masker.view(frame, view, table, exposure.likely_s, may_search=may_search)
        track = self._tracker.update(
            view, scenery, exposure.likely_s, carried, may_search=may_search
        )
        if track is None:
            lost = self._tracker.lost
            return RopeEstimate(stamp_s=exposure.earliest_s, registered=camera.on_datum, lost=lost)
        self.masker.learn(view, track)
        points_m = pose.apply(track.points_m)
        return replace(
            track,
            stamp_s=exposure.earliest_s,
            points_m=points_m,
            sigma_m=np.hypot(track.sigma_m, camera.sigma_m(points_m)),
            registered=camera.on_datum,
        )

    def forget(self) -> None:
        """The cell has been rearranged, perhaps with another rope."""
        rope = self._profile.cell.rope
        self._tracker = RopeTracker(wanted := Wanted(rope.length_m, rope.diameter_m))
        hint = RopeLook.guessed(rope.rgb) if rope.color else None
        self.masker = RopeMasker(self._tracker, Clues(wanted, hint, sought=False))
        self._predicted_m: Array | None = None
        self._registered_at = None

    def _wires_m(self) -> Array:
        """Where the camera sees them."""
        camera = self._camera
        points_m: list[Array] = [np.empty((0, 3))]
        for entity in camera.entities.values():
            if entity.fixed and entity.pose and entity.shape.solids:
                told_m = entity.pose.position_m[None]
                seen = entity.pose.shifted((told_m - camera.towards_datum(told_m))[0])
                points_m.append(
                    (camera.cell_from_camera.inverse() @ seen).apply(wire_points_m(entity.shape))
                )
        return np.vstack(points_m)

    def _carried(self, twin: TwinState, time_s: float) -> Carried | None:
        before_m, self._predicted_m = (
            self._predicted_m,
            self._twin.carried_rope_m(twin.measured_rad, time_s),
        )
        if before_m is None or self._predicted_m is None:
            return None
        in_cell_m = (before_m, self._predicted_m, twin.cell_from_tool.position_m)
        return Carried(*map(self._camera.cell_from_camera.inverse().apply, in_cell_m))
