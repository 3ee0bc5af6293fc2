"""Rounds the corners of a planned path, as widely as there is room for."""

from dataclasses import replace
from itertools import pairwise

from hardware_profiles.schema import Profile
from sim_bridge.planning.legs import Leg
from sim_bridge.planning.paths import BlendedPath
from sim_bridge.planning.search import Search
from twinloop_types.work import Work

_BLENDS_M = (0.2, 0.05, 0.01)


def rounded(profile: Profile, search: Search, legs: list[Leg]) -> Work[BlendedPath]:
    for index, (before, after) in enumerate(pairwise(legs[:])):
        for blend_m in _BLENDS_M:
            corner = BlendedPath(profile, [replace(before, blend_m=blend_m), after])
            yield
            if all(search.is_clear(*ends) for ends in pairwise(corner.corner_rad(1))):
                legs[index] = corner.legs[0]
                break
    return BlendedPath(profile, legs)
