"""Builds a pack's behaviour tree. Nothing in it reads a clock but the context's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Selector
from py_trees.composites import Sequence as InOrder

from skill_executor.context import Context, Wait
from skill_executor.pack import Branch, CheckCall, Pack, RecoveryBranch, StepCall, Values
from twinloop_types.faults import Fault, FaultCode, FaultError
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
            self._context.check_conditions()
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


class _Claim(Behaviour):
    """Succeeds by taking on the pending fault, if it is this branch's and the budgets allow."""

    def __init__(
        self, branch: RecoveryBranch, budget: int, context: Context, journal: Journal
    ) -> None:
        super().__init__(" or ".join(branch.faults))
        self._branch, self._budget, self._context, self._journal = branch, budget, context, journal
        self._used = 0

    def update(self) -> Status:
        journal, fault = self._journal, self._journal.fault
        spent = self._used >= self._branch.attempts or len(journal.recoveries) >= self._budget
        if fault is None or fault.code not in self._branch.faults:
            return Status.FAILURE
        if spent:
            journal.fault = Fault(fault.code, f"{fault.message}, and no retry is left")
            return Status.FAILURE
        self._used += 1
        elapsed_s = self._context.now_s - journal.started_s
        journal.recoveries.append(Recovery(fault, journal.step, elapsed_s))
        journal.fault, journal.recovering_from = None, fault
        self._context.gripping = False
        return Status.SUCCESS


class _UntilVerified(Behaviour):
    """The root: tries the task, and after each successful recovery tries it again."""

    def __init__(self, task: Behaviour, recoveries: Behaviour) -> None:
        super().__init__("until verified")
        self._task, self._recoveries, self._active = task, recoveries, task
        self.children = [task, recoveries]
        task.parent = recoveries.parent = self

    def tick(self) -> Iterator[Behaviour]:
        yield from self._active.tick()
        self.status = self._active.status
        if self._active is self._task and self.status is Status.FAILURE:
            self._active = self._recoveries
            yield from self._active.tick()  # In the same tick, so that the halt is not delayed.
            self.status = self._active.status
        if self._active is self._recoveries and self.status is Status.SUCCESS:
            self._active, self.status = self._task, Status.RUNNING
        yield self

    def update(self) -> Status:
        return self.status


def build_tree(pack: Pack, values: Values, context: Context, journal: Journal) -> Behaviour:
    def node(entry: StepCall | Branch) -> Behaviour:
        if isinstance(entry, StepCall):
            return _Leaf(entry.step, entry.build(values).run, context, journal)
        check = entry.unless.build(values)
        done = _Leaf(entry.unless.check, check.objection, context, journal, announced=False)
        return Selector(f"unless {done.name}", memory=True, children=[done, in_order(entry.do)])

    def in_order(entries: Sequence[StepCall | Branch], *first: Behaviour) -> Behaviour:
        return InOrder("in order", memory=True, children=[*first, *map(node, entries)])

    def recovery(branch: RecoveryBranch) -> Behaviour:
        halt = _Leaf("halt", lambda context: context.do(Halt()), context, journal)
        return in_order(branch.do, _Claim(branch, pack.retry_budget, context, journal), halt)

    verify = _Leaf("verify", _verifier(pack.verifier, values), context, journal)
    return _UntilVerified(
        InOrder(pack.name, memory=True, children=[in_order(pack.procedure), verify]),
        Selector("recover", memory=True, children=[*map(recovery, pack.recoveries)]),
    )


def _verifier(call: CheckCall, values: Values) -> Callable[[Context], Wait[None]]:
    def verify(context: Context) -> Wait[None]:
        if objection := (yield from call.build(values).objection(context)):
            raise FaultError(FaultCode.NOT_VERIFIED, objection)

    return verify
