"""The plant's node, with the scenes that tasks draw."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from qualification.plants import load_plant
from qualification.tasks.loading import idle_scene, task_of
from sim_bridge.plant.board import with_board
from sim_bridge.plant.errors import IDEAL
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import Scene
from sim_bridge.ros.plant_part import PlantPart


class StagedPlantPart(PlantPart):
    def staged(
        self, skill: str, seed: int, fault: str, given: Mapping[str, str], plant: str
    ) -> tuple[Scene, Callable[[], Plant]]:
        profile = self._profile
        spec = load_plant(plant or IDEAL.name, profile)
        if skill:
            task = task_of(skill)
            scene = task.stage(profile, seed, given, spec)
        else:
            task, scene = idle_scene(profile, seed, spec)
        scene = with_board(profile, scene, self._board) if self._board else scene
        return scene, partial(Plant, profile, scene, task.fault(fault), task.INJECTOR)

    @cached_property
    def _board(self) -> str:
        return self._node.setting("board", "", "The camera that is shown a calibration board.")
