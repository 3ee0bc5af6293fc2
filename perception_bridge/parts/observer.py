"""Answers a look for entities by name."""

from functools import cached_property

from hardware_profiles.schema import Profile
from perception_bridge.arm import ArmShape
from perception_bridge.parts.finder import Finder
from perception_bridge.shots import Shot
from twinloop_types.entities import Entity, Sighting
from twinloop_types.estimates import PARTS, Sightings

_MOST_HOLDERS = 3


class PartObserver:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def observe(self, shot: Shot) -> Sightings:
        unknown = "the cell has no such entity"
        problem = shot.registration.problem
        found: dict[str, Sighting | str] = dict.fromkeys(shot.look.entities, problem or unknown)
        if not problem:
            found |= self._found(shot)
        return Sightings(
            stamp_s=shot.stamp_s,
            observer=PARTS,
            seen=tuple(each for each in found.values() if isinstance(each, Sighting)),
            registered=shot.registered,
            lost={name: each for name, each in found.items() if isinstance(each, str)},
            misplaced=tuple(shot.registration.misplaced),
        )

    @cached_property
    def _arm(self) -> ArmShape:
        return ArmShape(self._profile)

    def _found(self, shot: Shot) -> dict[str, Sighting | str]:
        look = shot.look
        solid = [each for each in shot.entities.values() if each.shape.solids]
        wanted = [each for each in solid if each.name in look.entities]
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
            return {each.name: str(error) for each in wanted}

        def find(entity: Entity) -> Sighting | str:
            seen = finder.find(entity, look.hints.get(entity.name) or entity.pose)
            if isinstance(seen, Sighting):
                finder.account_for(entity.at(seen.pose))
            return seen

        # Fixtures first, since parts may stand in them.
        found = {each.name: find(each) for each in sorted(wanted, key=lambda each: not each.fixed)}
        if lost := [each for each in wanted if isinstance(found[each.name], str)]:
            astray = shot.registration.misplaced
            holders = [
                each
                for each in others
                if each.fixed and each.shape.surface and (not each.pose or each.name in astray)
            ]
            if [each for each in holders[:_MOST_HOLDERS] if isinstance(find(each), Sighting)]:
                found |= {each.name: find(each) for each in lost}
        return found
