"""What surrounds every step and check while it runs, whoever wrote it."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from skill_executor.context import Context, Wait
from skill_executor.packs.plan import Named
from skill_executor.steps.base import Check, Step
from twinloop_types.faults import FaultCode, FaultError

T = TypeVar("T")


def crash(name: str, error: BaseException) -> FaultError:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return FaultError(FaultCode.STEP_CRASHED, f"{name} raised {error!r:.300} at {place}")


def perform(step: Named[Step], context: Context) -> Wait[None]:
    operation = step.operation
    if not operation.FLOWS:
        yield from settle(context)
    yield from guarded(step.name, operation.run, context, needs_touch=operation.NEEDS_TOUCH)


def settle(context: Context) -> Wait[None]:
    """The step before may have left a motion under way."""
    return guarded("settle", Context.settle, context, needs_touch=context.gripping)


def ask(check: Named[Check], context: Context) -> Wait[str | None]:
    """The check's objection."""
    operation = check.operation
    return guarded(
        check.name, operation.objection, context, needs_touch=operation.NEEDS_TOUCH, still=True
    )


def guarded(
    name: str,
    start: Callable[[Context], Wait[T]],
    context: Context,
    *,
    needs_touch: bool,
    still: bool = False,
) -> Wait[T]:
    """Checks the cell before each resumption, and lets nothing out but a FaultError."""
    running: Wait[T] | None = None
    try:
        while True:
            if needs_touch:
                context.check_conditions()
            else:
                context.check_arm()
            queued = len(context.outbox)
            try:
                running = running or start(context)
                next(running)
            except StopIteration as stop:
                return stop.value
            finally:
                if still and len(context.outbox) > queued:
                    del context.outbox[queued:]
                    message = f"{name} sent the twin a request, and a check may not move"
                    raise FaultError(FaultCode.STEP_CRASHED, message)
            yield
    except FaultError:
        raise
    except (Exception, SystemExit) as error:
        raise crash(name, error) from error
    finally:
        if running:
            running.close()
