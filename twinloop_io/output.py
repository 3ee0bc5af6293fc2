"""Results go to standard output, and everything else to standard error."""

import json
import os
import re
import sys
import traceback
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from twinloop_types.errors import CellError, InputError

if TYPE_CHECKING:
    from twinloop_types.outcomes import Progress


def _inert(text: str) -> str:
    """Text may come from a stranger's pack, and must not drive the terminal."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def note(text: str) -> None:
    print(_inert(text), file=sys.stderr, flush=True)


def answer(document: dict[str, Any], text: str, *, as_json: bool) -> None:
    print(json.dumps(document, allow_nan=False) if as_json else _inert(text), flush=True)


def gates_caveat(failed: Iterable[str]) -> str:
    """To end a result with."""
    lines = list(dict.fromkeys(failed))
    return "\n  ".join(["\nThese figures rest on false physics:", *lines]) if lines else ""


def explain_error(error: Exception) -> tuple[str, int]:
    """What to tell the user, and the exit status."""
    if isinstance(error, InputError | CellError):
        return str(error), 2 if isinstance(error, InputError) else 1
    if os.environ.get("TWINLOOP_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, ModuleNotFoundError):
        return f"{error}. Finish installing twinloop, as docs/install.md says.", 2
    return f"Internal error: {error!r}. Set TWINLOOP_DEBUG=1 to see where.", 1


class ProgressLines:
    """One line a step, and one for why each recovery began."""

    def __init__(self) -> None:
        self._step, self._attempt = "", 1

    def __call__(self, progress: "Progress") -> None:
        if progress.attempt != self._attempt:
            note(f"{progress.elapsed_s:6.1f} s  ! {progress.recovering_from}")
            note(f"{'':8}  recovering: attempt {progress.attempt}")
        elif progress.step == self._step:
            return
        note(f"{progress.elapsed_s:6.1f} s  {progress.step}")
        self._step, self._attempt = progress.step, progress.attempt


def describe(result: dict[str, Any]) -> str:
    """A skill's result or a trial, in one line."""
    count = len(result["recoveries"])
    text = result["outcome"]
    if count:
        text += f" after {count} {'recovery' if count == 1 else 'recoveries'}"
    if result["fault"]:
        text += f" ({result['fault']}: {result['message']})"
    if "judged_success" in result:
        met = "threaded" if result.get("task", "thread_rope") == "thread_rope" else "goal met"
        verdict = met if result["judged_success"] else result["judge_objection"]
        text += f"; judge: {verdict}"
    return str(text)
