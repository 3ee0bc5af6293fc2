"""Hosts one part as a lifecycle node, reports its health, and swaps its profile."""

import time
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.lifecycle import TransitionCallbackReturn
from twinloop.srv import SwapProfile

from twinloop_io.output import explain_error
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import header
from twinloop_io.ros.node import CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_runtime.isolation import simulation_here
from twinloop_runtime.ros.hosted import Hosted
from twinloop_runtime.table import DEFAULT_PROFILE, MODES
from twinloop_types.errors import CellError

_WIND_DOWN_S = 2.0
_LINGER_S = 0.2
"""For the last hold or result to leave before its publisher is destroyed."""
_LAST_SPINS = 50
"""A goal's result takes several spins to send. Counted, since a busy machine may give no time."""
_SWAP_S = 30.0
"""How long a prepared profile is kept, and then the one that it replaced."""
_SUCCESS, _FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class ManagedNode(CellNode):
    """Configuring loads the profile, activating connects, and deactivating winds down."""

    def __init__(self, role: str, part_class: type[Part], stopping: Callable[[], bool]) -> None:
        super().__init__(role, stopping)
        self.on_plant |= simulation_here()
        self._part_class = part_class
        self._profile_name = self.setting("profile", DEFAULT_PROFILE, "A shipped name or a file.")
        self._mode = self.choice("mode", *MODES)
        self._autostart = self.setting("autostart", True, "Configure and activate at once.")
        self._hosted: Hosted | None = None
        self._active = False
        self._retire_by_s: float | None = None
        self._lingering = False
        self._prepared: Hosted | None = None
        self._replaced: Hosted | None = None
        self._swap_lapses_s = 0.0
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.reliable(10))
        self.create_service(SwapProfile, f"~/{names.SWAP_PROFILE}", self._swap)
        self.every(1.0, self._report)
        if not part_class.sets_time:
            self.start_ticking(self._tick)

    def run(self) -> None:
        if self._autostart:  # Outside the transitions, which would swallow a refusal.
            self._configure()
            self.trigger_configure()
            self._activate()
            self.trigger_activate()
        while self._active or not self.stopping():
            if self.stopping():
                self._retire_by_s = self._retire_by_s or time.monotonic() + _WIND_DOWN_S
            if time.monotonic() > self._swap_lapses_s:
                self._prepared = self._replaced = None
            if self._active and self._part_class.sets_time:
                self._tick(self.now_s)
            else:
                self.spinner.spin_once(timeout_sec=0.05)
            self._retire_when_ready()

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        return self._attempt(self._configure)

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        return self._attempt(self._activate)

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        self._retire_by_s = time.monotonic() + _WIND_DOWN_S
        self._prepared = self._replaced = None
        return _SUCCESS

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        return self._attempt(self._clean_up)

    def on_shutdown(self, state: object) -> TransitionCallbackReturn:
        return self.on_deactivate(state) if self._active else _SUCCESS

    @property
    def paused(self) -> bool:
        return self._prepared is not None

    def _attempt(self, transition: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            if self._retire_by_s:
                raise CellError(f"The {self.role} is still winding down. Try again.")
            transition()
        except Exception as error:  # rclpy would drop it without a word.
            self.get_logger().error(explain_error(error)[0])
            return _FAILURE
        return _SUCCESS

    def _configure(self) -> None:
        self._hosted = self._hosted or self._build(self._profile_name)

    def _activate(self) -> None:
        if self._hosted and not self._active:
            self._hosted.connect()
            self._active = True

    def _clean_up(self) -> None:
        self._hosted = None

    def _build(self, name: str) -> Hosted:
        hosted = Hosted(self, self._part_class, name, self._mode)
        hosted.part.check_graph(self._hosted.part if self._hosted else None)
        return hosted

    def _tick(self, now_s: float) -> None:
        if self._active and self._hosted and (self._part_class.sets_time or not self.paused):
            self._hosted.part.tick(now_s)

    def _retire_when_ready(self) -> None:
        if self._retire_by_s is None or self._hosted is None:
            return
        wound_down = self._hosted.part.wind_down()
        if not self._lingering and (wound_down or time.monotonic() >= self._retire_by_s):
            for _ in range(_LAST_SPINS):
                self.spinner.spin_once(timeout_sec=0)
            self._lingering, self._retire_by_s = True, time.monotonic() + _LINGER_S
        if self._lingering and time.monotonic() >= self._retire_by_s:
            self._hosted.disconnect()
            self._active, self._lingering, self._retire_by_s = False, False, None

    def _swap(
        self, request: SwapProfile.Request, response: SwapProfile.Response
    ) -> SwapProfile.Response:
        try:
            response.fingerprint = self._take_stage(request).fingerprint
        except Exception as error:  # Whatever is wrong with the new profile, the old one runs on.
            response.error = explain_error(error)[0]
        return response

    def _take_stage(self, request: SwapProfile.Request) -> Hosted:
        """A discard after the commit goes back to the profile that was replaced."""
        running = self._hosted
        if not (self._active and running) or self._retire_by_s:
            raise CellError(f"the {self.role} is not active")
        if running.part.busy:
            raise CellError(f"the {self.role} is busy; wait until the cell is idle")
        if request.stage == SwapProfile.Request.PREPARE:
            if self._prepared:
                raise CellError(f"another swap is under way; it lapses within {_SWAP_S:g} s")
            self._prepared, self._replaced = self._build(request.profile), None
            self._swap_lapses_s = time.monotonic() + _SWAP_S
            return self._prepared
        committing = request.stage == SwapProfile.Request.COMMIT
        wanted = self._prepared if committing else self._replaced
        if wanted:
            wanted.replace(running)
            self._hosted, self._profile_name = wanted, wanted.name
        elif committing:
            raise CellError(f"the {self.role} has no profile prepared")
        self._prepared, self._replaced = None, running if committing else None
        return wanted or running

    def _report(self) -> None:
        hosted = self._hosted
        health = hosted.part.health() if self._active and hosted else Health("WARN", "inactive")
        if mismatches := [problem for inbox in self.inboxes if (problem := inbox.mismatch())]:
            health = Health("ERROR", "; ".join(mismatches), health.values)
            self.get_logger().error(f"{health.message}.", throttle_duration_sec=10.0)
        fingerprint = hosted.fingerprint if hosted else ""
        values = {"profile": self._profile_name, "fingerprint": fingerprint, **health.values}
        status = DiagnosticStatus(
            level=getattr(DiagnosticStatus, health.level),
            name=self.get_fully_qualified_name(),
            message=health.message,
            hardware_id=fingerprint[:12],
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        self._diagnostics.publish(DiagnosticArray(header=header(self.now_s), status=[status]))
