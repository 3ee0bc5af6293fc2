"""Answers a look for entities by name."""

from collections.abc import Container
from functools import cached_property

import numpy as np

from hardware_profiles.containers import lies_in
from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.cell_errors import TABLE_HEIGHT, TABLE_SLOPE
from perception_bridge.landmarks import REACH_SIGMA_M
from perception_bridge.parts.finder import Finder
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.shots import Shot
from twinloop_types.entities import TABLE, Entity, Sighting
from twinloop_types.estimates import PARTS, Look, Sightings
from twinloop_types.geometry import IDENTITY, Array

_MOST_HOLDERS = 3
_NO_POINTS: Array = np.empty((0, 3))


class PartObserver:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def observe(self, shot: Shot) -> Sightings:
        unknown = "the cell has no such entity"
        problem = shot.registration.problem
        found: dict[str, Sighting | str] = dict.fromkeys(shot.look.entities, problem or unknown)
        rest_m = _NO_POINTS
        if not problem:
            registered = self._from_registration(shot)
            seen, rest_m = self._found(shot, registered)
            found |= seen | registered
        return Sightings(
            stamp_s=shot.stamp_s,
            observer=PARTS,
            seen=tuple(each for each in found.values() if isinstance(each, Sighting)),
            registered=shot.registered,
            lost={name: each for name, each in found.items() if isinstance(each, str)},
            misplaced=tuple(shot.registration.misplaced),
            unrecognized_m=rest_m,
        )

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _from_registration(self, shot: Shot) -> dict[str, Sighting | str]:
        """The datum, and the table's middle as it truly lies in the robot's frame, if asked for."""
        cell, registration, found = self._profile.cell, shot.registration, []
        if errors := registration.errors:
            sigmas = np.sqrt(np.diag(errors.covariance))
            found.append(
                Sighting(
                    name=TABLE,
                    pose=errors.robot_from_level @ IDENTITY.shifted(cell.middle_m),
                    sigma_m=max(float(sigmas[TABLE_HEIGHT]), REACH_SIGMA_M),
                    sigma_rad=float(sigmas[TABLE_SLOPE].max()),
                )
            )
        if cell.datum and registration.datum_off_m is not None:
            pose = shot.entities[cell.datum].placed.shifted(registration.datum_off_m)
            camera = covariance_at(registration.camera, pose.position_m)
            sigma_m = float(worst_sigma(camera[:3, :3]))
            found.append(Sighting(name=cell.datum, pose=pose, sigma_m=sigma_m))
        return {each.name: each for each in found if each.name in shot.look.entities}

    def _found(self, shot: Shot, but: Container[str]) -> tuple[dict[str, Sighting | str], Array]:
        """With points on whatever else is in the heaps that were searched."""
        look, rest_m = shot.look, _NO_POINTS
        solid = [each for each in shot.entities.values() if each.shape.solids]
        wanted = [each for each in solid if each.name in look.entities and each.name not in but]
        if not wanted:
            return {}, rest_m
        others = [e.at(look.believed.get(e.name, e.pose)) for e in solid if e not in wanted]
        if shot.twin:
            self._arm.place(
                shot.twin.measured_rad, shot.twin.gap_m, shot.registration.cell_from_robot
            )
        is_arm = self._arm.contains if shot.twin else None
        try:
            finder = Finder(
                shot.frames, shot.registration.camera, self._profile.cell, others, is_arm
            )
        except ValueError as error:
            return {each.name: str(error) for each in wanted}, rest_m

        def find(entity: Entity) -> Sighting | str:
            seen = finder.find(entity, look.hints.get(entity.name) or entity.pose)
            if isinstance(seen, Sighting):
                finder.account_for(entity.at(seen.pose))
            elif entity.fixed and entity.pose and entity.name not in shot.registration.misplaced:
                # A large part in a small fixture would otherwise leave neither recognized.
                finder.account_for(entity, found=False)
            return seen

        # Fixtures first, since parts may stand in them.
        found = {each.name: find(each) for each in wanted if each.fixed}
        for container in finder.known:
            if heap := [each for each in wanted if _lies_in(each, container, look)]:
                found |= finder.find_heaped(heap, look.hints, container)
                for each in heap:
                    if isinstance(seen := found[each.name], Sighting):
                        finder.account_for(each.at(seen.pose))
                rest_m = np.vstack([rest_m, finder.unrecognized_m(container)])
                wanted = [each for each in wanted if each not in heap]
        found |= {each.name: find(each) for each in wanted if not each.fixed}
        if lost := [each for each in wanted if isinstance(found[each.name], str)]:
            astray = shot.registration.misplaced
            holders = [
                each
                for each in others
                if each.fixed and each.shape.surface and (not each.pose or each.name in astray)
            ]
            if [each for each in holders[:_MOST_HOLDERS] if isinstance(find(each), Sighting)]:
                found |= {each.name: find(each) for each in lost}
        return found, rest_m


def _lies_in(part: Entity, container: Entity, look: Look) -> bool:
    """Whether it was dropped into that, and is not thought to have left."""
    hint = look.hints.get(part.name)
    return part.heap == container.name and (not hint or lies_in(part.at(hint), container))
