"""Truths and sightings that a test sets, for the shipped tasks' judges and checks."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from hardware_profiles.loading import load_profile
from qualification.tasks.starts import Tolerance
from sim_bridge.plant.truth import EntityState, Truth
from skill_executor.context import Context
from skill_executor.steps.registry import find
from twinloop_tasks.common.equipment import EYELET, ItemKind
from twinloop_tasks.common.items.item import ITEMS, Item
from twinloop_types.entities import TABLE, Sighting
from twinloop_types.estimates import ContactEstimate, Purchase, RopeEstimate, RopeSize, Sightings
from twinloop_types.geometry import IDENTITY

CELL = load_profile("ur5e_2f85").cell
EMPTY_TABLE = Truth(
    seed=0,
    plant="ideal",
    table=IDENTITY,
    scene_s=0.0,
    entities={},
    cell_from_tool=IDENTITY,
    peak_contact_n=0.0,
    rope_points_m=np.empty((0, 3)),
    robot_touches_rope=False,
    peak_tension_n=0.0,
    anchor_pull_n=np.nan,
    physics_healthy=True,
    qpos=np.empty(0),
)
X_M = np.linspace(-0.2, 0.2, 101)


def fixture(pose, size_m=(0, 0, 0)):
    return EntityState(pose=pose, fixed=True, kind="", size_m=np.array(size_m))


def standing(item, **changes):
    """On the table, with the hand just clear of it."""
    state = replace(fixture(item.pose, item.size_m), fixed=False, kind=item.shape.value)
    return replace(state, **{"touching": {TABLE}, "clearance_m": 0.021} | changes)


def straight(through_m, aside_m=0.0):
    return np.linspace([through_m, aside_m, 0], [through_m - 0.5, aside_m, 0], 26)


def truth(points_m, **changes):
    """A rope, and an eyelet at the origin whose bore is 28 mm across."""
    return replace(
        EMPTY_TABLE,
        **{
            "rope_points_m": np.array(points_m, float),
            "entities": {EYELET: fixture(IDENTITY, (0.004, 0.028, 0.028))},
            "peak_tension_n": 0.1,
        }
        | changes,
    )


def met(criterion, end, start=None, **goal):
    return criterion(start or end, CELL, goal).objection(end, end) is None


def item_of(entity):
    """From a scene's entity, or from the truth about one."""
    return Item(ItemKind(entity.kind), entity.pose, entity.size_m)


def sightings(*items, observer=ITEMS, stamp_s=0.0):
    seen = (Sighting(name=each.shape.value, pose=each.pose, size_m=each.size_m) for each in items)
    return Sightings(stamp_s=stamp_s, observer=observer, seen=tuple(seen), registered=True)


def seen_rope(
    y_m=0.0, z_m=0.0, *, hidden=X_M > 1, sigma_m=0.001, ahead_m=0.0, length_sigma_m=0.001
):
    return RopeEstimate(
        stamp_s=0,
        points_m=np.outer(X_M + ahead_m, [1, 0, 0]) + np.array([0, y_m, z_m]),
        visible=~hidden,
        sigma_m=np.full(len(X_M), sigma_m),
        size=RopeSize(0.4, length_sigma_m, 0.006, 0.0001),
    )


def start_of(profile, task, scene, poses=None):
    """As an operator is to set it up, in a cell that was told these poses or else the scene's."""
    (told := Context(profile).told).tell(scene.told if poses is None else poses)
    return task.start(profile, scene, told)


def rope_objection(start, points_m, visible=True):
    flags = np.full(len(points_m), visible)
    seen = RopeEstimate(stamp_s=0, points_m=points_m, visible=flags, registered=True)
    return start.objection(seen, Tolerance())


def finished(wait):
    """The result of a wait for which no time need pass."""
    while True:
        try:
            next(wait)
        except StopIteration as stop:
            return stop.value


class Shown(Context):
    """Its sensors show what a test sets, at once. Its eyelet is at the origin."""

    twin = contact = None

    def __init__(self, profile, *, ropes=(), tool_m=(0, 0, 0.2), purchase=Purchase.NONE):
        super().__init__(profile)
        self.ropes, self.items = list(ropes), ()
        self.told.tell({EYELET: IDENTITY})
        self.twin = SimpleNamespace(cell_from_tool=IDENTITY.shifted(np.array(tool_m)))
        self.contact = ContactEstimate(0.0, purchase, 0.0, 0.0, 0.0)

    def pause(self, duration_s):
        yield

    def see_rope(self):
        yield
        return self.ropes[-1]

    def watch_rope(self, for_s):
        yield
        return self.ropes

    def see(self, look):
        yield
        return sightings(*self.items, observer=look.observer)

    def objection(self, check, **arguments):
        return finished(find("check", check).operation(**arguments).objection(self))
