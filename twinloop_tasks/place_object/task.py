"""The scenes and the judge of placing."""

import math
from dataclasses import replace
from typing import ClassVar

import mujoco
import numpy as np

from hardware_profiles.collisions import posed
from hardware_profiles.schema import Cell, Profile
from qualification.judge import Criterion, Goal
from qualification.tasks.starts import Start
from qualification.tasks.task import Given
from sim_bridge.plant import faults
from sim_bridge.plant.faults import GRASP_FAULTS
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.plant.truth import Truth
from twinloop_tasks.common.equipment import ITEM, ItemClass, ItemKind
from twinloop_tasks.common.items.item import ITEMS, Item
from twinloop_tasks.common.staging.items import (
    ItemStart,
    ItemTask,
    left_standing,
    off_target_m,
    target_m,
)
from twinloop_tasks.common.staging.task import span
from twinloop_tasks.place_object.steps import DEPTH_M
from twinloop_types.entities import TABLE, Told
from twinloop_types.geometry import Pose, yaw_rotation

PLACED_M = 0.01
_LIFTED_M = 0.01
_ON_TARGET_M = 0.05


class Placed(Criterion):
    _lifted = False

    def met_at(self, start: Truth) -> bool:
        return off_target_m(start.entities[ITEM].pose, self.goal) <= PLACED_M

    def witness(self, truth: Truth) -> None:
        item = truth.entities[ITEM]
        risen_m = item.pose.position_m[2] - self.start.entities[ITEM].pose.position_m[2]
        self._lifted |= item.pinched and TABLE not in item.touching and risen_m >= _LIFTED_M

    def objection(self, truth: Truth, ended: Truth) -> str | None:
        item = truth.entities[ITEM]
        if not (off_m := off_target_m(item.pose, self.goal)) <= PLACED_M:
            return f"the object is {off_m * 1e3:.0f} mm from the target"
        if not self._lifted:
            return "the object was never lifted in a grasp on both sides"
        return left_standing(item, ended.entities[ITEM], item.clearance_m)


class PlaceObject(ItemTask):
    FAULTS: ClassVar[tuple[str, ...]] = (*faults.FAULTS, *GRASP_FAULTS)
    MOVED, WITHIN_M, FAR_M = ITEM, PLACED_M, 0.25
    WORDS: ClassVar[dict[str, str]] = {ITEM: "object"}

    def draw(self, profile: Profile, scene: Scene, given: Given) -> Scene:
        cell, random = profile.cell, random_stream(scene.seed, Stream.TASK)
        items, kind = ItemClass.of(cell), ItemKind(random.choice(list(ItemKind)))
        box_m = random.uniform(*items.box_m, 3)
        cup_m = [random.uniform(*items.cup_diameter_m)] * 2 + [random.uniform(*items.cup_height_m)]
        size_m = box_m if kind is ItemKind.BOX else np.array(cup_m)
        scene = self.with_eyelet(cell, scene)
        scene = self.aimed(cell, scene, random_stream(scene.seed, Stream.GOAL), given)
        start_m = self.somewhere(cell, scene, random, target_m(scene.goal))
        turn = yaw_rotation(random.uniform(0, math.tau))
        item = Item(kind, Pose(start_m + np.array([0, 0, size_m[2] / 2]), turn), size_m)
        scene = scene.with_entity(item.entity(ITEM, random.uniform(*items.mass_kg)))
        return replace(scene, pad_friction=random.uniform(*items.pad_friction))

    def criterion(self, start: Truth, cell: Cell, goal: Goal) -> Criterion:
        return Placed(start, cell, goal)

    def slice_labels(self, cell: Cell) -> dict[str, list[str]]:
        return {"material": [kind.value for kind in ItemKind], "start": ["near", "far"]}

    def slices(self, cell: Cell, scene: Scene) -> dict[str, str]:
        return {"material": scene.entities[ITEM].kind, "start": self.start_slice(scene)}

    def start(self, profile: Profile, scene: Scene, told: Told) -> Start:
        return ItemStart(scene, told, self.WORDS, ITEMS, _ON_TARGET_M)

    def untested(self, profile: Profile) -> str:
        masses = span(ItemClass.of(profile.cell).mass_kg, 1e3, "g")
        return f"Objects other than boxes and cups of {masses}."

    def lacks(self, profile: Profile, model: mujoco.MjModel) -> list[str]:
        """From the fingertips to the palm."""
        if not (gripper := profile.maybe_gripper):
            return []
        data = posed(model, {gripper.joint: gripper.opening[0][0]})
        site = data.site(profile.arm.tool_site)
        geom, out = np.zeros(1, np.int32), site.xmat[2::3]
        palm_m = mujoco.mj_ray(model, data, site.xpos, -out, None, True, -1, geom)
        if not (0 <= palm_m < DEPTH_M and model.body_weldid[model.geom_bodyid[geom[0]]]):
            return []
        return [
            f"needs fingers that reach {DEPTH_M * 1e3:g} mm down an item, and the palm is "
            f"{palm_m * 1e3:.0f} mm behind the tool. Add the fingers to the description"
        ]
