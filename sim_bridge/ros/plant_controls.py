"""Reset, pause and step through simulation_interfaces, where that is installed."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from twinloop_io.ros.node import CellNode

_MAX_STEPS = 100_000


class PlantControls:
    """A step is one control period."""

    def __init__(self, node: CellNode, reset: Callable[[], None]) -> None:
        self._node, self._reset = node, reset
        self.paused = False
        self._steps_left, self._stepped = 0, Future()
        if not importlib.util.find_spec("simulation_interfaces"):
            return
        services = importlib.import_module("simulation_interfaces.srv")
        self._msg = importlib.import_module("simulation_interfaces.msg")
        for service, name, callback in (
            (services.GetSimulatorFeatures, "get_simulator_features", self._on_features),
            (services.ResetSimulation, "reset_simulation", self._on_reset),
            (services.GetSimulationState, "get_simulation_state", self._on_get),
            (services.SetSimulationState, "set_simulation_state", self._on_set),
            (services.StepSimulation, "step_simulation", self._on_step),
        ):
            node.create_service(service, name, callback, callback_group=ReentrantCallbackGroup())

    def may_step(self) -> bool:
        if self._steps_left:
            self._steps_left -= 1
            return True
        if not self._stepped.done():
            self._stepped.set_result(None)
        return not self.paused

    def _on_features(self, _: Any, response: Any) -> Any:
        names = ("RESET", "RESET_STATE", "STATE_GETTING", "STATE_SETTING", "STATE_PAUSE")
        features = [
            *(f"SIMULATION_{n}" for n in names),
            "STEP_SIMULATION_SINGLE",
            "STEP_SIMULATION_MULTIPLE",
        ]
        response.features.features = [getattr(self._msg.SimulatorFeatures, n) for n in features]
        return response

    def _on_reset(self, request: Any, response: Any) -> Any:
        if request.scope == request.SCOPE_TIME:
            return self._answer(response, "FEATURE_UNSUPPORTED", "time only ever rises")
        self._reset()
        return self._answer(response, "OK")

    def _on_get(self, _: Any, response: Any) -> Any:
        states = self._msg.SimulationState
        response.state.state = states.STATE_PAUSED if self.paused else states.STATE_PLAYING
        return self._answer(response, "OK")

    def _on_set(self, request: Any, response: Any) -> Any:
        states, wanted = self._msg.SimulationState, request.state.state
        if wanted not in (states.STATE_PLAYING, states.STATE_PAUSED, states.STATE_STOPPED):
            return self._answer(response, "FEATURE_UNSUPPORTED", "play, pause or stop")
        if wanted == states.STATE_STOPPED:
            self._reset()
        self.paused = wanted != states.STATE_PLAYING
        return self._answer(response, "OK")

    async def _on_step(self, request: Any, response: Any) -> Any:
        if not self.paused or self._steps_left or request.steps > _MAX_STEPS:
            cause = f"pause first, and ask for one run of at most {_MAX_STEPS} steps at a time"
            return self._answer(response, "OPERATION_FAILED", cause)
        self._steps_left, self._stepped = request.steps, Future(executor=self._node.executor)
        await self._stepped
        return self._answer(response, "OK")

    def _answer(self, response: Any, result: str, message: str = "") -> Any:
        response.result.result = getattr(self._msg.Result, f"RESULT_{result}")
        response.result.error_message = message
        return response
