"""A console beside a command that runs a cell, in a process whose end changes nothing."""

import json
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from twinloop_io.output import note
from twinloop_io.process import die_with_parent
from twinloop_runtime.table import console_command
from twinloop_types.errors import CellError

_START_S, _EXIT_S = 60.0, 5.0


@contextmanager
def console_beside(namespace: str, *, open_browser: bool = False) -> Iterator[str]:
    """Prints its link, and yields it. It is on this process's ROS graph, and ends with it."""
    with subprocess.Popen(
        [*console_command(namespace), "--json", *["--open"] * open_browser],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=die_with_parent,  # noqa: PLW1509
    ) as child:
        try:
            assert child.stdout
            spoke = select.select([child.stdout], [], [], _START_S)[0]
            said = json.loads((spoke and child.stdout.readline()) or "{}")
            if "url" not in said:
                raise CellError("The console did not start. Run `twinloop console` to see why.")
            note(f"Console: {said['url']}")
            yield said["url"]
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_EXIT_S)
            child.kill()
