"""One answer to a look, from what each camera finds. All of it runs on the worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hardware_profiles.schema import Camera, Profile
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.cell_errors import pose_sigmas
from perception_bridge.fusion.poses import PoseView, fused_pose
from perception_bridge.mounted_camera import Mount, levelled, without_mount
from perception_bridge.objects.poses import apart
from perception_bridge.parts.marked import by_markers
from perception_bridge.shots import Observer, Shot
from twinloop_types.entities import TABLE, Entity, Sighting
from twinloop_types.estimates import PARTS, Sightings
from twinloop_types.geometry import IDENTITY, Array, Pose

_LEAST_IN_VIEW = 0.9
"""Of a thing, for a mounted camera's sighting to count. A sliver could be of anything."""
_SAME_PLACE_M, _SAME_PLACE_RAD = 0.02, 0.1
_MOST_VIEWS = 16
_TOOL_SIGMA_M = 0.002


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    camera: Camera
    shot: Shot
    """With its frames as they came."""


class Answers:
    def __init__(self, profile: Profile) -> None:
        self._cell = profile.cell
        self._views: dict[str, list[tuple[Pose, PoseView]]] = {}
        """By entity, with where each was taken from: since the last look that did not add."""

    def answer(self, observer: Observer, sources: Sequence[Source]) -> Sightings:
        """The sources that are registered come first."""
        first = sources[0].shot
        if first.look.observer != PARTS or not first.registered:
            shot = self._prepared(sources[0])[0]
            noise_m = shot.registration.noise_at_1m_m
            return replace(
                observer.observe(shot), depth_noise_at_1m_m=noise_m, cameras=(sources[0].name,)
            )
        look, names = first.look, first.look.entities
        self._views = {name: self._views.get(name, []) if look.adds else [] for name in names}
        unrecognized_m: Array = np.empty((0, 3))
        found: dict[str, Sighting] = {}
        lost: dict[str, list[str]] = {name: [] for name in names}
        for source in sources:
            results, rest_m = self._seen_by(observer, source, found)
            # A later camera is not asked for all, and may be placed less surely.
            if not found and rest_m is not None:
                unrecognized_m = rest_m
            for name, seen in results.items():
                if isinstance(seen, str):
                    lost[name].append(f"{source.name}: {seen}" if sources[1:] else seen)
                else:
                    found[name] = seen
        fixed = [each.shot.registered for each in sources if each.camera.is_fixed_rgbd]
        return Sightings(
            stamp_s=min(each.shot.stamp_s for each in sources),
            observer=PARTS,
            seen=tuple(found.values()),
            # What the others cannot see, a fixed camera may find once it has registered.
            registered=any(fixed) or not fixed or found.keys() == set(names),
            lost={name: "; ".join(lost[name]) for name in names if name not in found},
            misplaced=tuple({n: 0 for each in sources for n in each.shot.registration.misplaced}),
            depth_noise_at_1m_m=first.registration.noise_at_1m_m,
            cameras=tuple(each.name for each in sources if each.shot.registered),
            unrecognized_m=unrecognized_m,
        )

    def _prepared(self, source: Source) -> tuple[Shot, bool]:
        """With its frames corrected, and whether it has had to be levelled on its own table."""
        shot, registration = source.shot, source.shot.registration
        shot = replace(shot, frames=tuple(map(registration.optics.corrected, shot.frames)))
        if source.camera.is_fixed_rgbd or not (source.camera.has_depth and shot.registered):
            return shot, False
        poses = {**shot.look.hints, **shot.look.believed}
        entities = (each.at(poses.get(name, each.pose)) for name, each in shot.entities.items())
        standing = [(surface_of(e.shape), e.pose) for e in entities if e.pose and e.shape.solids]
        level = levelled(registration, shot.frames, self._cell, standing)
        return replace(shot, registration=level or registration), level is not None

    def _seen_by(
        self, observer: Observer, source: Source, found: dict[str, Sighting]
    ) -> tuple[dict[str, Sighting | str], Array | None]:
        """Each fused with its earlier views; and if it looked, what it did not recognize.

        What others have `found` tells it where to look.
        """
        look, entities, camera = source.shot.look, source.shot.entities, source.camera
        if problem := source.shot.registration.problem:
            return dict.fromkeys(look.entities, problem), None
        poses = {name: each.pose for name, each in found.items() if name in entities}
        wanted = tuple(
            name
            for name in look.entities
            if name not in found
            or (name in poses and _is_in_view(source.shot, entities[name].at(poses[name])))
        )
        if not wanted:
            return {}, None
        shot, is_level = self._prepared(source)
        hints, believed = {**look.hints, **poses}, {**look.believed, **poses}
        shot = replace(shot, look=replace(look, entities=wanted, hints=hints, believed=believed))
        mount = None
        if not camera.is_fixed_rgbd:
            mount = Mount(shot.cell_from_camera, pose_sigmas(camera), is_level)
            shot = replace(shot, registration=without_mount(shot.registration))
        answer = observer.observe(shot) if camera.has_depth else _by_markers(shot)
        results: dict[str, Sighting | str] = dict(answer.lost)
        for seen in answer.seen:
            # The table and the datum come from the first camera's registration, and are no fits.
            entity = entities.get(seen.name)
            if not (entity and entity.shape.solids and math.isfinite(seen.sigma_rad)):
                results[seen.name] = found.get(seen.name, seen)
            elif mount and not _is_in_view(shot, entity.at(seen.pose)):
                results[seen.name] = "what may be it is partly outside the image"
            else:
                view = PoseView(source.name, seen, mount)
                results[seen.name] = self._added(entity, shot.cell_from_camera, view)
        if mount and mount.levelled and TABLE in wanted:
            results[TABLE] = self._table(shot, mount)
        return results, answer.unrecognized_m

    def _added(self, entity: Entity, place: Pose, view: PoseView) -> Sighting:
        """A second view from the same place has the same errors, so it replaces the first."""

        def is_repeated(earlier_place: Pose, earlier: PoseView) -> bool:
            gap_m, gap_rad = apart(earlier_place, place)
            near = gap_m < _SAME_PLACE_M and gap_rad < _SAME_PLACE_RAD
            return near and earlier.camera == view.camera

        kept = [each for each in self._views[entity.name] if not is_repeated(*each)]
        self._views[entity.name] = views = [*kept, (place, view)][-_MOST_VIEWS:]
        reach_m = float(np.linalg.norm(np.ptp(surface_of(entity.shape).vertices_m, axis=0)))
        return fused_pose([each for _, each in views], entity.shape, reach_m)

    def _table(self, shot: Shot, mount: Mount) -> Sighting:
        """Its middle, as it lies in the robot's frame."""
        middle = IDENTITY.shifted(self._cell.middle_m)
        sigma_m, sigma_rad = mount.sigmas[[0, 3]].tolist()
        lever_m = math.dist(mount.cell_from_camera.position_m, middle.position_m)
        return Sighting(
            name=TABLE,
            pose=shot.registration.cell_from_robot.inverse() @ middle,
            sigma_m=math.hypot(sigma_m, _TOOL_SIGMA_M, sigma_rad * lever_m),
            sigma_rad=sigma_rad,
        )


def _is_in_view(shot: Shot, entity: Entity) -> bool:
    if not entity.shape.solids:
        return False
    optical = shot.cell_from_camera.inverse() @ entity.placed
    corners_m = optical.apply(surface_of(entity.shape).vertices_m)
    return shot.frame.intrinsics.share_in_view(corners_m) >= _LEAST_IN_VIEW


def _by_markers(shot: Shot) -> Sightings:
    """All that a camera without depth can place."""
    seen, lost = [], {}
    for name in shot.look.entities:
        entity = shot.entities.get(name)
        if marked := entity and by_markers(shot.cell_from_camera, shot.frame, entity):
            pose, sigma_m, sigma_rad = marked.pose, marked.sigma_m, marked.sigma_rad
            seen.append(Sighting(name=name, pose=pose, sigma_m=sigma_m, sigma_rad=sigma_rad))
        else:
            lost[name] = "the camera has no depth, and sees no marker of it"
    return Sightings(
        stamp_s=shot.stamp_s, observer=PARTS, seen=tuple(seen), registered=True, lost=lost
    )
