"""Builds a pack's behaviour tree. Nothing in it reads a clock but the context's."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from py_trees.behaviour import Behaviour
from py_trees.common import ParallelPolicy, Status
from py_trees.composites import Parallel, Selector
from py_trees.composites import Sequence as InOrder
from py_trees.decorators import Decorator

from skill_executor.context import Context, Wait
from skill_executor.guards import ask, guarded, perform, settle
from skill_executor.packs.entries import RecoveryBranch
from skill_executor.packs.plan import Named, Plan, Planned, Skippable
from skill_executor.packs.schema import Pack
from skill_executor.steps.base import Check
from twinloop_types.faults import BROADER, Fault, FaultCode, FaultError
from twinloop_types.motion import Halt
from twinloop_types.outcomes import Recovery


@dataclass
class Journal:
    """What the leaves tell each other and the executor."""

    started_s: float
    step: str = ""
    fault: Fault | None = None
    """The fault that is not yet being recovered from. No step starts while there is one."""
    recovering_from: Fault | None = None
    recoveries: list[Recovery] = field(default_factory=list)
    out_of_retries: bool = False


class _Leaf(Behaviour):
    """Runs a generator, one resumption a tick. It fails on a fault or by returning a reason."""

    def __init__(
        self,
        name: str,
        start: Callable[[Context], Wait[str | None]],
        context: Context,
        journal: Journal,
        *,
        announced: bool = True,
    ) -> None:
        super().__init__(name)
        self._start, self._context, self._journal = start, context, journal
        self._announced = announced
        self._running: Wait[str | None] | None = None

    def update(self) -> Status:
        if self._journal.fault:
            return Status.FAILURE
        if self._announced:
            self._journal.step = self.name
        try:
            self._running = self._running or self._start(self._context)
            next(self._running)
        except StopIteration as stop:
            return Status.FAILURE if stop.value else Status.SUCCESS
        except FaultError as error:
            self._journal.fault = error.fault
            return Status.FAILURE
        return Status.RUNNING

    def terminate(self, new_status: Status) -> None:
        if self._running:
            self._running.close()
        self._running = None


class _Until(Decorator):
    """Runs its steps again whenever the check objects. The pack's timeout bounds it."""

    def __init__(self, done: Behaviour, steps: Behaviour) -> None:
        once = Selector(f"unless {done.name}", memory=True, children=[done, steps])
        super().__init__(f"until {done.name}", once)
        self._done = done

    def update(self) -> Status:
        again = self.decorated.status is Status.SUCCESS and self._done.status is not Status.SUCCESS
        return Status.RUNNING if again else self.decorated.status


def _handled_by(branch: RecoveryBranch, pack: Pack) -> Collection[FaultCode]:
    listed = {code for each in pack.recoveries for code in each.faults}
    narrower = {code for code, broader in BROADER.items() if broader in branch.faults}
    return {*branch.faults, *(narrower - listed)}


class _Claim(Behaviour):
    """Succeeds by taking on the pending fault, if it is this branch's and the budgets allow."""

    def __init__(
        self, branch: RecoveryBranch, pack: Pack, context: Context, journal: Journal
    ) -> None:
        super().__init__(" or ".join(branch.faults))
        self._branch, self._context, self._journal = branch, context, journal
        self._codes, self._budget = _handled_by(branch, pack), pack.retry_budget
        self._used = 0

    def update(self) -> Status:
        journal, fault = self._journal, self._journal.fault
        spent = self._used >= self._branch.attempts or len(journal.recoveries) >= self._budget
        if fault is None or fault.code not in self._codes:
            return Status.FAILURE
        if spent:
            journal.fault = Fault(fault.code, f"{fault.message}, and no retry is left")
            journal.out_of_retries = True
            return Status.FAILURE
        self._used += 1
        elapsed_s = self._context.now_s - journal.started_s
        journal.recoveries.append(Recovery(fault, journal.step, elapsed_s))
        journal.fault, journal.recovering_from = None, fault
        self._context.begin_recovery()
        return Status.SUCCESS


class _UntilVerified(Behaviour):
    """The root: tries the task, and after each successful recovery tries it again.

    A fault in a recovery is offered to every branch, like one in the task.
    """

    def __init__(self, task: Behaviour, recoveries: Behaviour, journal: Journal) -> None:
        super().__init__("until verified")
        self._task, self._recoveries, self._active = task, recoveries, task
        self._journal, self._claimed = journal, 0
        self.children = [task, recoveries]
        task.parent = recoveries.parent = self

    def tick(self) -> Iterator[Behaviour]:
        yield from self._active.tick()
        while self._active.status is Status.FAILURE and self._may_recover():
            self._active, self._claimed = self._recoveries, len(self._journal.recoveries)
            yield from self._active.tick()  # In the same tick, so that the halt is not delayed.
        self.status = self._active.status
        if self._active is self._recoveries and self.status is Status.SUCCESS:
            self._active, self.status = self._task, Status.RUNNING
        yield self

    def update(self) -> Status:
        return self.status

    def terminate(self, new_status: Status) -> None:
        self._active.stop(Status.INVALID)

    def _may_recover(self) -> bool:
        began_one = len(self._journal.recoveries) > self._claimed
        return self._active is self._task or (began_one and not self._journal.out_of_retries)


def build_tree(pack: Pack, plan: Plan, context: Context, journal: Journal) -> Behaviour:
    leaf = partial(_Leaf, context=context, journal=journal)

    def node(entry: Planned) -> Behaviour:
        if not isinstance(entry, Skippable):
            return leaf(entry.name, partial(perform, entry))
        done = leaf(entry.unless.name, partial(_ask_at_rest, entry.unless), announced=False)
        if entry.repeats:
            return _Until(done, in_order(entry.do))
        return Selector(f"unless {done.name}", memory=True, children=[done, in_order(entry.do)])

    def in_order(entries: Sequence[Planned], *first: Behaviour) -> Behaviour:
        return InOrder("in order", memory=True, children=[*first, *map(node, entries)])

    def recovery(branch: RecoveryBranch, entries: Sequence[Planned]) -> Behaviour:
        return in_order(entries, _Claim(branch, pack, context, journal), leaf("halt", _halt))

    procedure = in_order(plan.procedure)
    if plan.throughout:
        watchers = [
            leaf(check.name, partial(_watch, check), announced=False) for check in plan.throughout
        ]
        policy = ParallelPolicy.SuccessOnSelected([procedure], synchronise=False)
        procedure = Parallel("throughout", policy, children=[*watchers, procedure])
    verify = leaf("verify", partial(_verify, plan.verifier))
    branches = [*map(recovery, pack.recoveries, plan.recoveries)]
    return _UntilVerified(
        InOrder(pack.name, memory=True, children=[procedure, verify]),
        Selector("recover", memory=True, children=branches),
        journal,
    )


def _halt(context: Context) -> Wait[None]:
    """Needs only the arm, so that a recovery can wait out a silent sensor."""
    return guarded("halt", lambda context: context.do(Halt()), context, needs_touch=False)


def _watch(check: Named[Check], context: Context) -> Wait[None]:
    while not (objection := (yield from ask(check, context))):
        yield
    raise FaultError(FaultCode.CONDITION_BROKEN, objection)


def _ask_at_rest(check: Named[Check], context: Context) -> Wait[str | None]:
    yield from settle(context)
    return (yield from ask(check, context))


def _verify(check: Named[Check], context: Context) -> Wait[None]:
    if objection := (yield from _ask_at_rest(check, context)):
        raise FaultError(FaultCode.NOT_VERIFIED, objection)
