"""Admits one goal at a time."""

from collections.abc import Callable, Mapping

import numpy as np

from hardware_profiles.schema import Profile
from skill_executor.context import Context
from skill_executor.runs import MoveRun, Run, SkillRun
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import MotionRequest
from twinloop_types.outcomes import Outcome, SkillResult


class Executor:
    """`start` and `move` return the run, or at once the result of a goal that is rejected."""

    def __init__(self, profile: Profile, *, external: bool) -> None:
        self.context = Context(profile)
        """Hosts put the latest state and estimates here."""
        self._external = external
        self._run: Run | None = None

    def start(self, skill: str, parameters: Mapping[str, str], now_s: float) -> Run | SkillResult:
        def admit() -> Run:
            profile = self.context.profile
            if self._external and not profile.cell.confirmed:
                raise FaultError(
                    FaultCode.CELL_UNCONFIRMED,
                    "check the profile's cell section against the real cell, "
                    "then set cell.confirmed to true",
                )
            profile.require_equipment()
            return SkillRun(self.context, skill, parameters)

        return self._admit(admit, now_s)

    def move(self, positions_rad: Array, now_s: float) -> Run | SkillResult:
        def admit() -> Run:
            names = self.context.profile.arm.names
            if len(positions_rad) != len(names) or not np.isfinite(positions_rad).all():
                raise InputError(f"Give {len(names)} finite positions, for {', '.join(names)}")
            return MoveRun(self.context, positions_rad)

        return self._admit(admit, now_s)

    def tick(self, now_s: float) -> list[MotionRequest]:
        self.context.now_s = now_s
        if self._run:
            self._run.tick()
        requests, self.context.outbox = self.context.outbox, []
        return requests

    def _admit(self, admit: Callable[[], Run], now_s: float) -> Run | SkillResult:
        self.context.now_s = now_s
        try:
            if self._run and not self._run.result:
                raise FaultError(
                    FaultCode.BUSY, "another goal is running; wait for it or cancel it"
                )
            self._run = admit()
        except InputError as error:
            return SkillResult(Outcome.REJECTED, Fault(FaultCode.BAD_GOAL, str(error)))
        except FaultError as error:
            return SkillResult(Outcome.REJECTED, error.fault)
        return self._run
