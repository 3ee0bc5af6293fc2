"""Hosts one part as a lifecycle node, reports its health, and swaps its profile."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.lifecycle import TransitionCallbackReturn
from twinloop.srv import SwapProfile

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from twinloop_cli.table import MODES
from twinloop_types.errors import InputError
from twinloop_types.ros import names, qos
from twinloop_types.ros.basic import header
from twinloop_types.ros.node import CellNode
from twinloop_types.ros.part import Health, Part

_WIND_DOWN_S = 2.0
_LINGER_S = 0.2
"""For the last hold or result to leave before its publisher is destroyed."""
_PREPARED_S = 30.0
_ACTION_GRIPPERS = ("gripper_command", "parallel_gripper_command")
_ENTITIES = ("publisher", "subscription", "client", "service", "timer", "waitable")
_SUCCESS, _FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class ManagedNode(CellNode):
    """Configuring loads the profile, activating connects, and deactivating winds down."""

    def __init__(self, role: str, part_class: type[Part], stopping: Callable[[], bool]) -> None:
        super().__init__(role, stopping)
        self._part_class = part_class
        self._profile_name: str = self.setting("profile", "ur5e_2f85", "A shipped name or a file.")
        self._mode = self.choice("mode", *MODES)
        self._autostart = self.setting("autostart", True, "Configure and activate at once.")
        self._part: Part | None = None
        self._fingerprint = ""
        self._entities: list[tuple[str, Any]] = []
        self._active = False
        self._retire_by_s: float | None = None
        self._prepared: tuple[str, Profile, Part, float] | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.reliable(10))
        self.create_service(SwapProfile, f"~/{names.SWAP_PROFILE}", self._swap)
        self.every(1.0, self._report)
        if not part_class.sets_time:
            self.start_ticking(self._tick)

    def run(self) -> None:
        if self._autostart:
            self._adopt(self._profile_name, *self._build(self._profile_name))  # Raises if refused.
            self.trigger_configure()
            self.trigger_activate()
        while self._active or not self.stopping():
            if self.stopping():
                self._retire_by_s = self._retire_by_s or time.monotonic() + _WIND_DOWN_S
            if self._active and self._part and self._part.sets_time:
                self._tick(self.now_s)
            else:
                self.spinner.spin_once(timeout_sec=0.05)
            self._retire_when_ready()

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        try:
            if self._part is None:
                self._adopt(self._profile_name, *self._build(self._profile_name))
        except InputError as error:
            self.get_logger().error(str(error))
            return _FAILURE
        return _SUCCESS

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        if self._active:  # Still winding down.
            return _FAILURE
        self._connect()
        return _SUCCESS

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        self._retire_by_s, self._prepared = time.monotonic() + _WIND_DOWN_S, None
        return _SUCCESS

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        if self._active:
            return _FAILURE
        self._part = None
        return _SUCCESS

    def on_shutdown(self, state: object) -> TransitionCallbackReturn:
        return self.on_deactivate(state) if self._active else _SUCCESS

    def _tick(self, now_s: float) -> None:
        if self._prepared and time.monotonic() > self._prepared[3]:
            self._prepared = None
        if self._active and self._part and not (self.paused and not self._part.sets_time):
            self._part.tick(now_s)

    @property
    def paused(self) -> bool:
        return self._prepared is not None

    def _build(self, name: str) -> tuple[Profile, Part]:
        profile = load_profile(name)
        if self._mode != "profile":
            control = profile.control.model_copy(update={"mode": self._mode})
            profile = profile.model_copy(update={"control": control})
        played = self._playable(profile) if self.simulated else profile
        return profile, self._part_class(self, played, fingerprint(profile))

    def _playable(self, profile: Profile) -> Profile:
        """So that every shipped robot can be simulated on a machine without control_msgs."""
        gripper = profile.maybe_gripper
        if not (gripper and gripper.driver in _ACTION_GRIPPERS) or find_spec("control_msgs"):
            return profile
        if self._part_class.sets_time:
            self.get_logger().warning(
                f"control_msgs is not installed, so the gripper is played as forward_position, "
                f"not as {gripper.driver}."
            )
        gripper = gripper.model_copy(update={"driver": "forward_position"})
        return profile.model_copy(update={"maybe_gripper": gripper})

    def _adopt(self, name: str, profile: Profile, part: Part) -> None:
        self._profile_name, self._part, self._fingerprint = name, part, fingerprint(profile)
        self.set_period(profile.control.period_s)

    def _connect(self) -> None:
        before = self._all_entities()
        if self._part:
            self._part.connect()
        self._entities = [entity for entity in self._all_entities() if entity not in before]
        self._active, self._retire_by_s = True, None

    def _disconnect(self) -> None:
        self.inboxes.clear()
        for kind, entity in self._entities:
            if kind == "waitable":
                entity.destroy()
            else:
                getattr(self, f"destroy_{kind}")(entity)
        self._entities, self._active, self._retire_by_s = [], False, None

    def _all_entities(self) -> list[tuple[str, Any]]:
        return [(kind, entity) for kind in _ENTITIES for entity in getattr(self, f"{kind}s")]

    def _retire_when_ready(self) -> None:
        if self._retire_by_s is None or self._part is None:
            return
        if self._part.wind_down():
            self._retire_by_s = min(self._retire_by_s, time.monotonic() + _LINGER_S)
        if time.monotonic() >= self._retire_by_s:
            self._disconnect()

    def _swap(
        self, request: SwapProfile.Request, response: SwapProfile.Response
    ) -> SwapProfile.Response:
        prepared, self._prepared = self._prepared, None
        if request.stage == SwapProfile.Request.DISCARD:
            return response
        if not (self._active and self._part) or self._retire_by_s:
            response.error = f"the {self.role} is not active"
        elif self._part.busy:
            response.error = f"the {self.role} is busy; wait until the cell is idle"
        elif request.stage == SwapProfile.Request.PREPARE:
            try:
                profile, part = self._build(request.profile)
                self._prepared = request.profile, profile, part, time.monotonic() + _PREPARED_S
                response.fingerprint = fingerprint(profile)
            except InputError as error:
                response.error = str(error)
        elif prepared:
            prepared[2].take_over(self._part)
            self._disconnect()
            self._adopt(*prepared[:3])
            self._connect()
            response.fingerprint = self._fingerprint
        else:
            response.error = f"the {self.role} has no profile prepared"
        return response

    def _report(self) -> None:
        health = self._part.health() if self._active and self._part else Health("WARN", "inactive")
        if mismatches := [problem for inbox in self.inboxes if (problem := inbox.mismatch())]:
            health = Health("ERROR", "; ".join(mismatches), health.values)
            self.get_logger().error(f"{health.message}.", throttle_duration_sec=10.0)
        values = {"profile": self._profile_name, "fingerprint": self._fingerprint, **health.values}
        status = DiagnosticStatus(
            level=getattr(DiagnosticStatus, health.level),
            name=self.get_fully_qualified_name(),
            message=health.message,
            hardware_id=self._fingerprint[:12],
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        self._diagnostics.publish(DiagnosticArray(header=header(self.now_s), status=[status]))
