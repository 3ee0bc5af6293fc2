"""Admits one goal at a time, runs its tree, and leaves the arm at rest however it ends."""

from collections.abc import Mapping

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from hardware_profiles.schema import Profile
from skill_executor.context import Context, Wait
from skill_executor.pack import load_pack
from skill_executor.tree import Journal, build_tree
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.motion import Halt, MotionRequest, TwinMode
from twinloop_types.outcomes import Outcome, Progress, SkillResult

_READY_S = 10.0


class SkillRun:
    """One goal, from admission to its result."""

    def __init__(self, context: Context, skill: str, parameters: Mapping[str, str]) -> None:
        self.result: SkillResult | None = None
        self._context, self._journal = context, Journal(context.now_s, step="wait_for_cell")
        pack = load_pack(skill)
        self._tree: Behaviour = build_tree(pack, pack.bind(parameters), context, self._journal)
        self._timeout_s = pack.timeout_s
        self._cancelled = False
        self._life = self._live()

    @property
    def progress(self) -> Progress:
        journal = self._journal
        attempt = len(journal.recoveries) + 1
        return Progress(journal.step, attempt, journal.recovering_from, self._elapsed_s)

    def cancel(self) -> None:
        self._cancelled = True

    def tick(self) -> None:
        next(self._life, None)

    @property
    def _elapsed_s(self) -> float:
        return self._context.now_s - self._journal.started_s

    def _live(self) -> Wait[None]:
        if fault := (yield from self._wait_for_cell()):
            self._finish(Outcome.REJECTED, fault)
            return
        outcome, fault = yield from self._run_tree()
        self._context.gripping = False
        if outcome is not Outcome.SUCCEEDED:
            try:
                yield from self._context.do(Halt())
            except FaultError as error:  # The stop is unconfirmed, so this is no clean cancel.
                outcome, fault = Outcome.FAILED, fault or error.fault
        self._finish(outcome, fault)

    def _wait_for_cell(self) -> Wait[Fault | None]:
        """A cell that is still starting gets a moment; a latched fault gets none."""
        while not self._cancelled:
            try:
                self._context.check_conditions()
            except FaultError as error:
                twin = self._context.latest_twin
                if twin and twin.mode is TwinMode.HELD:
                    return Fault(error.fault.code, f"{error}; clear the cause, then resume")
                if self._elapsed_s > _READY_S:
                    return Fault(
                        FaultCode.NOT_READY, f"waited {_READY_S:g} s for the cell: {error}"
                    )
                yield
            else:
                break
        return None

    def _run_tree(self) -> Wait[tuple[Outcome, Fault | None]]:
        while not self._cancelled:
            if self._elapsed_s > self._timeout_s:
                message = f"the skill's {self._timeout_s:g} s ran out in {self._journal.step}"
                return Outcome.FAILED, Fault(FaultCode.TIMED_OUT, message)
            self._tree.tick_once()
            if self._tree.status is Status.SUCCESS:
                return Outcome.SUCCEEDED, None
            if self._tree.status is Status.FAILURE:
                return Outcome.FAILED, self._journal.fault
            yield
        return Outcome.CANCELLED, None

    def _finish(self, outcome: Outcome, fault: Fault | None) -> None:
        self.result = SkillResult(outcome, fault, tuple(self._journal.recoveries), self._elapsed_s)


class Executor:
    def __init__(self, profile: Profile, *, external: bool) -> None:
        self.context = Context(profile)
        """Hosts put the latest state and estimates here."""
        self._external = external
        self._run: SkillRun | None = None

    def start(
        self, skill: str, parameters: Mapping[str, str], now_s: float
    ) -> SkillRun | SkillResult:
        """The run, or at once the result of a goal that is rejected."""
        self.context.now_s = now_s
        if self._run and not self._run.result:
            fault = Fault(FaultCode.BUSY, "another skill is running; wait for it or cancel it")
        elif self._external and not self.context.profile.cell.confirmed:
            fault = Fault(
                FaultCode.CELL_UNCONFIRMED,
                "check the profile's table, eyelet and tool against the real cell, "
                "then set cell.confirmed to true",
            )
        else:
            try:
                self._run = SkillRun(self.context, skill, parameters)
            except InputError as error:
                fault = Fault(FaultCode.BAD_GOAL, str(error))
            else:
                return self._run
        return SkillResult(Outcome.REJECTED, fault)

    def tick(self, now_s: float) -> list[MotionRequest]:
        self.context.now_s = now_s
        if self._run:
            self._run.tick()
        requests, self.context.outbox = self.context.outbox, []
        return requests
