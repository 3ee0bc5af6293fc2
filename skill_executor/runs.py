"""One goal, from admission to its result. However it ends, the arm is left at rest."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from py_trees.common import Status

from hardware_profiles.drift import TOUCH, felt_drift
from skill_executor.admission import Admitted
from skill_executor.context import Context, Wait
from skill_executor.guards import ask, crash
from skill_executor.job import Job
from skill_executor.packs.plan import steps_in
from skill_executor.steps.feeling import table_seems
from skill_executor.steps.surroundings import forget_surroundings
from skill_executor.tree import Journal, build_tree
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.motion import ForgetTouch, Grip, Halt, MoveAlong, MovePlanned, TwinMode
from twinloop_types.outcomes import Outcome, Progress, SkillResult

READY_S = 10.0
_MOST_RUNS = 100


class Run(ABC):
    def __init__(self, context: Context) -> None:
        self.result: SkillResult | None = None
        self._context, self._journal = context, Journal(context.now_s, step="wait_for_cell")
        self._cancelled = False
        self._objections: list[Fault] = []
        """Why the goal is rejected after all. `_work` lists them only before any motion."""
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

    @abstractmethod
    def _check_cell(self) -> None:
        """Raise a FaultError unless the cell is fit for this goal."""

    @abstractmethod
    def _work(self) -> Wait[None]:
        """Carry the goal out, or raise a FaultError."""

    def _tidy(self) -> None:  # noqa: B027
        """End whatever was interrupted now, and not in the middle of the next goal."""

    @property
    def _elapsed_s(self) -> float:
        return self._context.now_s - self._journal.started_s

    def _live(self) -> Wait[None]:
        if fault := (yield from self._wait_for_cell()):
            self.result = SkillResult.rejected([fault], self._elapsed_s)
            return
        outcome, fault = yield from self._work_unless_cancelled()
        with suppress(Exception):  # A step's clean-up must not keep the halt from going out.
            self._tidy()
        self._context.begin_recovery()
        self._context.speed_scale, self._context.force_limited = 1.0, False
        if self._objections:
            self.result = SkillResult.rejected(self._objections, self._elapsed_s)
            return
        if outcome in (Outcome.FAILED, Outcome.CANCELLED):
            try:
                yield from self._context.do(Halt())
            except FaultError as error:  # The stop is unconfirmed, so this is no clean cancel.
                outcome, fault = Outcome.FAILED, fault or error.fault
        if fault and fault.code.recoverable and (sign := table_seems(self._context)):
            fault = Fault(fault.code, f"{fault.message}; {sign}")
        policy_runs, self._context.policy_runs = tuple(self._context.policy_runs[-_MOST_RUNS:]), []
        result = SkillResult(outcome, fault, tuple(self._journal.recoveries), self._elapsed_s)
        self.result = replace(result, warnings=self._warnings(), policy_runs=policy_runs)

    def _warnings(self) -> tuple[str, ...]:
        return ()

    def _wait_for_cell(self) -> Wait[Fault | None]:
        """A cell that is still starting gets a moment; a latched fault gets none."""
        while not self._cancelled:
            try:
                self._check_cell()
            except FaultError as error:
                twin = self._context.latest_twin
                if twin and twin.mode is TwinMode.HELD:
                    return Fault(error.fault.code, f"{error}; clear the cause, then resume")
                if error.fault.code in (FaultCode.SHADOW_MODE, FaultCode.WRIST_NOT_ZEROED):
                    return error.fault
                if self._elapsed_s > READY_S:
                    return Fault(FaultCode.NOT_READY, f"waited {READY_S:g} s for the cell: {error}")
                yield
            else:
                break
        return None

    def _work_unless_cancelled(self) -> Wait[tuple[Outcome, Fault | None]]:
        work = self._work()
        while not self._cancelled:
            try:
                next(work)
            except StopIteration:
                return Outcome.SUCCEEDED, None
            except FaultError as error:
                return Outcome.FAILED, error.fault
            except Exception as error:  # Such as from a step's own clean-up.
                return Outcome.FAILED, crash(self._journal.step, error).fault
            yield
        return Outcome.CANCELLED, None


class SkillRun(Run):
    def __init__(self, context: Context, admitted: Admitted) -> None:
        super().__init__(context)
        pack, self._plan, self._speed_scale = admitted.pack, admitted.plan, admitted.speed_scale
        context.policies, context.surrogates = admitted.policies, admitted.surrogates
        self._entities = admitted.entities
        courses = [[*steps_in(each)] for each in (self._plan.procedure, *self._plan.recoveries)]
        scene = context.profile.cell.entities | pack.scene
        context.job = Job(scene, pack.surfaces.pad_friction[0], courses)
        self._tree = build_tree(pack, self._plan, context, self._journal)
        self._limits, self._timeout_s = pack.limits, pack.timeout_s / self._speed_scale

    def _check_cell(self) -> None:
        self._context.check_arm()
        self._context.check_unhindered()
        self._context.check_conditions()
        if self._context.profile.maybe_gripper and math.isnan(self._context.twin.gap_m):
            raise FaultError(FaultCode.SENSOR_STALE, "the gripper is not reporting its position")

    def _work(self) -> Wait[None]:
        yield from forget_surroundings(self._context)
        self._context.begin_goal()
        self._context.force_limited = bool(self._limits.max_load_n or self._limits.max_pull_n)
        self._context.speed_scale = self._speed_scale
        attempt = self._attempt()
        while self._elapsed_s <= self._timeout_s:
            self._check_limits()
            try:
                next(attempt)
            except StopIteration:
                return
            yield
        message = f"the skill's {self._timeout_s:g} s ran out in {self._journal.step}"
        raise FaultError(FaultCode.TIMED_OUT, message)

    def _warnings(self) -> tuple[str, ...]:
        context = self._context
        if context.latest_twin and math.isfinite(felt_m := context.latest_twin.felt_m):
            context.drift[TOUCH] = felt_drift(context.profile, felt_m)
        return tuple(filter(None, context.drift.values()))

    def _tidy(self) -> None:
        self._tree.stop(Status.INVALID)

    def _attempt(self) -> Wait[None]:
        twin, within_m = self._context.twin, self._context.profile.cell.table_within_m
        if (twin.doubt_m > within_m or not math.isnan(twin.felt_m)) and not self._context.gripping:
            yield from self._context.do(ForgetTouch())  # Anything may have changed since.
        yield from self._context.load_scene(self._entities)
        self._objections = self._undeclared() or (yield from self._unmet_preconditions())
        while not self._objections:
            self._tree.tick_once()
            if self._tree.status is Status.SUCCESS:
                return
            if self._tree.status is Status.FAILURE and (fault := self._journal.fault):
                raise FaultError(fault.code, fault.message)
            yield

    def _undeclared(self) -> list[Fault]:
        """The twin could not keep the arm clear of them."""
        remedy = "`twinloop declare` it, or in simulation use `up --scene`"
        return [
            Fault(FaultCode.PRECONDITION_UNMET, f"nobody has said where {each.name} is; {remedy}")
            for each in self._entities
            if each.told_within and not self._context.told.pose(each.name)
        ]

    def _unmet_preconditions(self) -> Wait[list[Fault]]:
        unmet = []
        for check in self._plan.preconditions:
            self._journal.step = "preconditions"
            try:
                objection = yield from ask(check, self._context)
            except FaultError as error:
                if not error.fault.code.recoverable:
                    raise
                objection = str(error)  # What cannot be seen to hold does not.
            if objection:
                unmet.append(Fault(FaultCode.PRECONDITION_UNMET, f"{check.name}: {objection}"))
        return unmet

    def _check_limits(self) -> None:
        if not (contact := self._context.latest_contact):
            return
        for what, force_n, limit_n in (
            ("the load on the wrist", contact.wrist_load_n, self._limits.max_load_n),
            ("the pull on what is held", contact.shear_n, self._limits.max_pull_n),
        ):
            if limit_n is not None and force_n > limit_n:
                message = f"{what} is {force_n:.1f} N, and the pack allows {limit_n:g} N"
                raise FaultError(FaultCode.LIMIT_EXCEEDED, message)


class MoveRun(Run):
    """A commissioning move: of the fingers if a gap is given, and then of the arm."""

    def __init__(
        self, context: Context, move: MovePlanned | MoveAlong | None, gap_m: float | None
    ) -> None:
        super().__init__(context)
        self._move, self._gap_m = move, gap_m

    def _check_cell(self) -> None:
        self._context.check_arm()
        if self._move:
            self._context.check_unhindered()

    def _work(self) -> Wait[None]:
        self._journal.step = "move"
        yield from forget_surroundings(self._context)
        if self._gap_m is not None:
            yield from self._context.do(Grip(self._gap_m))
        try:
            if self._move:
                yield from self._move_arm(self._move)
        except FaultError as error:
            if error.fault.code is not FaultCode.CELL_UNCONFIRMED or self._gap_m is not None:
                raise
            self._objections = [error.fault]
        self._context.check_arm()

    def _move_arm(self, move: MovePlanned | MoveAlong) -> Wait[None]:
        """A rope in the fingers may snag on the way, which no rehearsal foresees."""
        context, rope = self._context, self._context.profile.cell.rope
        with_rope = context.profile.maybe_gripper and rope.may_fill(context.twin.gap_m)
        most_n = self._pull_n() + rope.max_tension_n / 2 if with_rope else math.inf
        speed = context.profile.control.commissioning_speed
        for _ in context.do(replace(move, speed=speed)):
            if (pull_n := self._pull_n()) > most_n:
                message = f"what the fingers hold resists with {pull_n:.1f} N"
                raise FaultError(FaultCode.SNAGGED, message)
            yield

    def _pull_n(self) -> float:
        contact = self._context.latest_contact
        forces_n = (contact.shear_n, contact.wrist_load_n) if contact else ()
        return max(filter(math.isfinite, forces_n), default=0.0)
