"""Results go to standard output, and everything else to standard error."""

import json
import os
import re
import sys
import traceback
from typing import Any

from twinloop_types.errors import CellError, InputError


def _inert(text: str) -> str:
    """Text may come from a stranger's pack, and must not drive the terminal."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def note(text: str) -> None:
    print(_inert(text), file=sys.stderr, flush=True)


def answer(document: dict[str, Any], text: str, *, as_json: bool) -> None:
    print(json.dumps(document, allow_nan=False) if as_json else _inert(text), flush=True)


def explain_error(error: Exception) -> tuple[str, int]:
    """What to tell the user, and the exit status."""
    if isinstance(error, InputError | CellError):
        return str(error), 2 if isinstance(error, InputError) else 1
    if os.environ.get("TWINLOOP_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, ModuleNotFoundError):
        return f"{error}. Finish installing twinloop, as docs/install.md says.", 2
    return f"Internal error: {error!r}. Set TWINLOOP_DEBUG=1 to see where.", 1
