"""Planning among what a profile declares, with no cell running."""

import time
from dataclasses import dataclass

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from sim_bridge.planning.free_space import FreeSpace
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.legs import Legs
from sim_bridge.planning.rounding import rounded
from sim_bridge.planning.search import Effort, Search
from sim_bridge.world.cell import World
from sim_bridge.world.robot import open_position
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.work import at_once


@dataclass(frozen=True, eq=False)
class Plan:
    path_rad: list[Array]
    """With straight lines in the joints between them."""
    plan_s: float
    """Processor time for the search and the smoothing."""
    duration_s: float
    """With its corners rounded where there is room, at the working speeds."""
    checks: int


def plan_between(profile: Profile, start_rad: Array, goal_rad: Array, effort: Effort) -> Plan:
    """With the fingers open. Raises FaultError if there is no path."""
    for end, end_rad in (("start", start_rad), ("goal", goal_rad)):
        for joint, position_rad in zip(profile.arm.joints, end_rad, strict=True):
            if not joint.range_rad[0] <= position_rad <= joint.range_rad[1]:
                message = f"the {end}'s {position_rad:.3f} rad is beyond {joint.name}'s range"
                raise FaultError(FaultCode.UNREACHABLE, message)
    placed = [each for each in cell_entities(profile.cell) if each.pose]
    world = World(profile, placed, pad_friction=1.0, table_friction=1.0)
    world.robot.place(start_rad, open_position(profile))
    legs, space = Legs(profile, Kinematics(profile)), FreeSpace(world)
    began_s = time.thread_time()
    search = Search(profile, space, start_rad, effort)
    search.check_goal(goal_rad)
    path_rad = at_once(search.path_to([goal_rad]))
    plan_s, checks = time.thread_time() - began_s, space.checks
    path = at_once(rounded(profile, search, legs.in_joints(path_rad, 1.0)))
    return Plan(path_rad, plan_s, path.duration_s, checks)
