"""The scenes and the judge of routing."""

from functools import partial

import numpy as np

from hardware_profiles.schema import Cell, Profile
from hardware_profiles.schema.values import NonNegative, PositiveRange, Vector
from qualification.judge import Criterion, Goal
from qualification.tasks.measures import crossings, let_go
from qualification.tasks.starts import Start
from qualification.tasks.task import Given
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.equipment import Clips
from twinloop_tasks.common.layout import Layout, work_frame
from twinloop_tasks.common.staging.rope_starts import StartBefore
from twinloop_tasks.common.staging.ropes import RopeTask, true_clips
from twinloop_tasks.common.staging.task import is_clear
from twinloop_types.entities import Told
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, yaw_rotation

PAST_CLIPS_M = 0.02
_BEYOND_M = 0.15


class Routed(Criterion):
    def objection(self, truth: Truth, ended: Truth) -> str | None:
        clips, passed_m, ways = Clips.of(self.cell), [], []
        for number, clip in enumerate(true_clips(truth), 1):
            hits_m, arcs_m, signs, length_m = crossings(
                truth.rope_points_m, clip.position_m, clip.rotation[:, 0]
            )
            _, aside_m, up_m = (hits_m @ clip.rotation).T
            inside = (abs(aside_m) < clips.slot_m / 2) & (
                up_m < clips.height_m - clips.wire_radius_m
            )
            if inside.sum() != 1:
                return f"the rope lies in clip {number} {inside.sum()} times"
            if min(arcs_m[inside][0], length_m - arcs_m[inside][0]) < PAST_CLIPS_M:
                return f"an end of the rope is within {PAST_CLIPS_M * 1e3:.0f} mm of clip {number}"
            passed_m.append(arcs_m[inside][0])
            ways.append(signs[inside][0])
        if len({*ways, *np.sign(np.diff(passed_m))}) != 1:
            return "the rope does not pass the clips in turn, each the same way"
        return let_go(truth)


class RouteRope(RopeTask):
    first_clip_m: Vector
    first_clip_area_m: Vector
    """With the one above, where the first clip stands in the work frame."""
    clip_spacing_m: PositiveRange
    clip_aside_m: NonNegative
    clip_turn_deg: NonNegative

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        cell, random = profile.cell, random_stream(scene.seed, Stream.TASK)
        scene, frame, clips = self.with_eyelet_aside(cell, scene), work_frame(cell), Clips.of(cell)
        first_m = frame.apply(
            self.first_clip_m + random.uniform(-0.5, 0.5, 3) * self.first_clip_area_m
        )
        line = Pose(np.append(first_m[:2], cell.table_height_m), frame.rotation)
        poses, along_m, most_rad = [], 0.0, np.radians(self.clip_turn_deg)
        for _ in range(clips.count):
            place_m = line.apply(
                np.array([along_m, random.uniform(-1, 1) * self.clip_aside_m, 0.0])
            )
            turn = yaw_rotation(random.uniform(-most_rad, most_rad))
            poses.append(Pose(place_m, turn @ line.rotation))
            along_m += random.uniform(*self.clip_spacing_m)
        for number, pose in enumerate(poses, 1):
            scene = scene.with_entity(clips.entity(number, pose), pose @ self.told_error(random))
        return self.laid(cell, scene, line, partial(is_clear, scene))

    def drawn_to_m(self, cell: Cell, scene: Scene) -> Array:
        clips = Layout.of({name: each.pose for name, each in scene.entities.items()}.get).clips
        return np.vstack([clip.apply(np.array([[0, 0, 0], [_BEYOND_M, 0, 0]])) for clip in clips])

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return Routed(start, cell, goal)

    def start(self, profile: Profile, scene: Scene, told: Told) -> Start:
        drawn = Layout.of({name: each.pose for name, each in scene.entities.items()}.get).clips
        if len(real := Layout.of(told.pose).clips) < len(drawn):
            raise InputError(
                f"The task needs {len(drawn)} clips, and the cell has {len(real)}. "
                "Declare them in the profile's cell.clips.places."
            )
        return StartBefore(scene, told, drawn, real, "the first clip")
