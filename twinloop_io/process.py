"""Settings that every twinloop process makes for itself. Safe to import before numpy."""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_FAVOURED_NICENESS = -10


def prepare_libraries() -> None:
    """Call before importing numpy, OpenCV or MuJoCo."""
    # Nothing here draws with GL, and a machine may have none to load.
    os.environ.setdefault("MUJOCO_GL", "disable")
    # The arrays are small: thread pools would only spin against the other nodes.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")


def die_with_parent() -> None:
    """Have Linux send this process SIGTERM when its parent ends, even by SIGKILL."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def ask_for_priority() -> None:
    """Over ordinary processes, where the user may. Call before any thread is started."""
    if os.getpriority(os.PRIO_PROCESS, 0) == 0:  # Any other is somebody's choice.
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, _FAVOURED_NICENESS)


def weigh_session() -> None:
    """Linux may share the processor between sessions first, and a niceness then counts only within
    one. This gives a session that the process leads its own."""
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(os.getpriority(os.PRIO_PROCESS, 0)))
