"""The plant under an exported controller, in one process. A twin shadows it, for the record."""

from collections.abc import Mapping

from qualification.host import LocalCell
from qualification.recording import Recorder
from qualification.runner import Turn
from sim_bridge.plant.plant import Readings
from sim_bridge.twin.shadow import Shadow
from skill_executor.context import Wait
from skill_executor.controller import Controller
from skill_executor.packs.library import open_bundle
from skill_executor.steps.run_policy import RunController, controller_step
from twinloop_types.motion import TwinState
from twinloop_types.outcomes import Progress

_WARM_UP_S = 0.5


class ControllerCell(LocalCell):
    _controller: Controller | None = None

    def start_skill(self, skill: str, parameters: Mapping[str, str]) -> None:
        bundle, profile = open_bundle(skill), self.executor.context.profile
        step = controller_step(bundle.pack.plan(bundle.pack.bind(parameters)).procedure)
        assert isinstance(step, RunController)
        self._controller = Controller(profile, bundle.policies.local[step.policy], step)
        self._controller.lockstep, self._controller.pictures = True, self.executor.context.pictures
        self.twin, self.vision = Shadow(profile), None
        self.play_setpoints(self._controller.feedback)
        self._began_s = self.now_s

    def turn(self, recorder: Recorder | None) -> Wait[Turn]:
        truths, _, _ = yield from super().turn(recorder)
        assert self._controller
        progress = Progress("run_controller", 1, None, self.now_s - self._began_s)
        return Turn(truths, progress, self._controller.result)

    def tick(self) -> TwinState:
        state, controller = super().tick(), self._controller
        assert controller
        if self.now_s - self._began_s >= _WARM_UP_S and not controller.result:
            controller.start()
        self.command(controller.tick(self.now_s))
        return state

    def deliver(self, readings: Readings) -> None:
        super().deliver(readings)
        assert self._controller
        self.report(self._controller.feedback, readings)
        if readings.wrench:
            self._controller.observe_wrench(readings.wrench, self.now_s)
