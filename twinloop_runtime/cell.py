"""A running cell, as a Python program or a command sees it. It imports without ROS."""

import math
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from twinloop_io.ros import names
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE, checked_namespace
from twinloop_types.errors import CellError, InputError
from twinloop_types.faults import Fault
from twinloop_types.geometry import Pose
from twinloop_types.motion import TwinMode, TwinState
from twinloop_types.outcomes import Progress, Purpose, SkillResult

if TYPE_CHECKING:
    from hardware_profiles.schema import Profile
    from twinloop_runtime.ros.client import CellClient


class RefusedError(CellError):
    """The cell answered, and said no."""

    def __init__(self, what: str, reason: str) -> None:
        super().__init__(f"Not {what}: {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class CellState:
    """What the twin last reported. A value is None while its sensor has not been heard."""

    mode: TwinMode
    fault: Fault | None
    """The latched fault; while waiting, what is waited for."""
    hindrance: Fault | None
    """Why the arm may not move now, though nothing is latched."""
    joints_rad: list[float] | None
    cell_from_tool: Pose | None
    gap_m: float | None

    @classmethod
    def of(cls, state: TwinState) -> Self:
        heard = state.mode is not TwinMode.WAITING
        return cls(
            state.mode,
            state.fault,
            state.hindrance,
            state.measured_rad.tolist() if heard else None,
            state.cell_from_tool if heard else None,
            state.gap_m if math.isfinite(state.gap_m) else None,
        )


class LiveCell:
    """A running cell, from `connect`. Each call waits for its answer. Use it from one thread."""

    def __init__(self, client: "CellClient") -> None:
        self._client = client

    def state(self) -> CellState:
        """The twin's next report."""
        return CellState.of(self._client.twin_state())

    def drift(self) -> list[str]:
        """How the cell has drifted from its profile's survey, each with its amount and remedy."""
        return self._client.drift()

    def run(
        self,
        skill: str | Path,
        parameters: Mapping[str, object] | None = None,
        *,
        commission: bool = False,
        record: str | Path | None = None,
        every_image: bool = False,
        profile: "Profile | str | Path" = DEFAULT_PROFILE,
        on_progress: Callable[[Progress], None] = lambda _: None,
        cancel: Callable[[], bool] = lambda: False,
    ) -> SkillResult:
        """Runs a skill to its end. `record` is a new folder for a bag, and needs `profile`."""
        from skill_executor.packs.library import resolve

        found = resolve(str(skill))
        given = {name: str(value) for name, value in (parameters or {}).items()}
        purpose = Purpose.COMMISSIONING if commission else Purpose.SERVICE
        with _cancelled_by_ctrl_c(cancel) as cancelled:
            send = partial(
                self._client.execute_skill, found, given, cancel=cancelled, purpose=purpose
            )
            if not record:
                return send(on_progress)
            from hardware_profiles.loading import load_profile
            from twinloop_runtime.ros.recorded_run import recorded_run

            own = load_profile(profile) if isinstance(profile, str | Path) else profile
            return recorded_run(
                self._client, Path(record), own, found, given, send, on_progress, every_image
            )

    def move(
        self,
        joints_rad: Sequence[float] = (),
        *,
        relative: bool = False,
        gap_m: float | None = None,
        cancel: Callable[[], bool] = lambda: False,
    ) -> SkillResult:
        """Sets the fingers' gap, and then moves the joints at commissioning speed."""
        positions_rad = [float(each) for each in joints_rad]
        if not positions_rad and gap_m is None:
            raise InputError("There is nothing to move. Give joints_rad, gap_m or both.")
        gap_m = None if gap_m is None else float(gap_m)
        with _cancelled_by_ctrl_c(cancel) as cancelled:
            return self._client.move(positions_rad, cancelled, relative=relative, gap_m=gap_m)

    def declare(self, poses: Mapping[str, Pose | None]) -> None:
        """Tells the cell where entities are, by name. None is for one that has been taken away."""
        from twinloop_runtime.ros.declaring import declare

        declare(self._client, poses)

    def stop(self) -> CellState:
        """Brakes the arm, and holds it until `resume`. This is not an emergency stop."""
        self._ask(names.STOP, "stopped")
        return CellState.of(self._client.twin_state("twin to hold", TwinMode.HELD))

    def resume(self) -> None:
        """Clears a latched fault and resynchronizes the twin with the robot. Nothing moves."""
        self._ask(names.RESUME, "resumed")

    def zero_wrist(self) -> None:
        """Takes the wrist's present reading for no load. Nothing may be touching the tool."""
        self._ask(names.ZERO_WRIST, "zeroed")

    def _ask(self, service: str, what: str) -> None:
        done, reason = self._client.trigger(service)
        if not done:
            raise RefusedError(what, reason)


@contextmanager
def connect(namespace: str = "/", *, anywhere: bool = False) -> Iterator[LiveCell]:
    """Joins the ROS domain in ROS_DOMAIN_ID. Leaving changes nothing in the cell.

    While a simulation runs in that domain on this machine, only this machine is reached, unless
    `anywhere` is set. Set it to be sure that a stop reaches a real cell.
    """
    namespace = checked_namespace(namespace)
    require_ros(anywhere=anywhere)
    from twinloop_runtime.ros import client

    with client.connect(namespace) as connected:
        yield LiveCell(connected)


@contextmanager
def _cancelled_by_ctrl_c(cancel: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
    """KeyboardInterrupt comes once the goal has ended, so the arm does not outrun its caller."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # The caller has a way.
        yield cancel
        return
    with stop_requests() as interrupt:
        yield lambda: interrupt.is_set() or cancel()
    if interrupt.is_set():
        raise KeyboardInterrupt
