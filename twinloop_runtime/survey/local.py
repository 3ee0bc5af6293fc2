"""A survey, or another measuring run, of a simulated cell in this process."""

from collections.abc import Callable
from typing import Generic, TypeVar

from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from qualification.tasks.task import Task
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.faults import NO_FAULT
from sim_bridge.plant.plant import Readings
from skill_executor.context import Context
from twinloop_runtime.survey.measuring import MeasuringRun
from twinloop_types.outcomes import SkillResult

RunT = TypeVar("RunT", bound=MeasuringRun)


class MeasuredCell(LocalCell, Generic[RunT]):
    """The run reads its camera itself, so frames are made only for it, and nothing else looks."""

    def __init__(
        self,
        profile: Profile,
        seed: int,
        task: Task,
        plant: PlantSpec,
        new_run: Callable[[Context], RunT],
    ) -> None:
        super().__init__(profile, seed, NO_FAULT, task, plant=plant)
        self.vision, self.plant.filming = None, set()
        self.run = new_run(self.executor.context)

    def measure(self, each_tick: Callable[[], None] = lambda: None) -> SkillResult:
        senses = self.run.senses
        while not self.run.result:
            self.tick()
            self.run.tick()
            name = senses.camera_name
            self.plant.filming = {name} if name and senses.wanted else set()
            each_tick()
        return self.run.result

    def deliver(self, readings: Readings) -> None:
        super().deliver(readings)
        if (senses := self.run.senses).wanted:
            senses.frames += readings.frames
            senses.wrenches += [readings.wrench] if readings.wrench else []
