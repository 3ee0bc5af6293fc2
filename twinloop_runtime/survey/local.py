"""A survey of a simulated cell, in this process."""

from collections.abc import Callable

from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from qualification.tasks.task import Task
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.faults import NO_FAULT
from sim_bridge.plant.plant import Readings
from twinloop_runtime.survey.run import SurveyRun
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.outcomes import SkillResult


class SurveyedCell(LocalCell):
    """A survey reads the camera itself, so frames are made only for it, and nothing else looks."""

    def __init__(self, profile: Profile, seed: int, task: Task, plant: PlantSpec) -> None:
        super().__init__(profile, seed, NO_FAULT, task, plant=plant)
        self.vision, self.plant.filming = None, set()
        self.run = SurveyRun(self.executor.context)

    def survey(self, each_tick: Callable[[], None] = lambda: None) -> SkillResult:
        while not self.run.result:
            self.tick()
            self.run.tick()
            self.plant.filming = {MAIN_CAMERA} if self.run.senses.wanted else set()
            each_tick()
        return self.run.result

    def deliver(self, readings: Readings) -> None:
        super().deliver(readings)
        if (senses := self.run.senses).wanted:
            senses.frames += readings.frames
            senses.wrenches += [readings.wrench] if readings.wrench else []
