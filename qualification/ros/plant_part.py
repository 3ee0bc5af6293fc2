"""The plant's node, with the scenes that tasks draw."""

from collections.abc import Callable, Mapping
from functools import partial

from qualification.tasks.loading import idle_scene, task_of
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import Scene
from sim_bridge.ros.plant_part import PlantPart


class StagedPlantPart(PlantPart):
    def staged(
        self, skill: str, seed: int, fault: str, given: Mapping[str, str]
    ) -> tuple[Scene, Callable[[], Plant]]:
        profile = self._profile
        if skill:
            task = task_of(skill)
            scene = task.stage(profile, seed, given)
        else:
            task, scene = idle_scene(profile, seed)
        return scene, partial(Plant, profile, scene, task.fault(fault), task.INJECTOR)
