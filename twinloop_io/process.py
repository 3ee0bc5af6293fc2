"""Settings that every twinloop process makes for itself. Safe to import before numpy."""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1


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


def ask_for_priority(niceness: int = -10) -> None:
    """Over ordinary processes, where the user may. Call before any thread is started."""
    if os.getpriority(os.PRIO_PROCESS, 0) == 0:  # Any other is somebody's choice.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, niceness)
            if os.getsid(0) == os.getpid():  # Linux may weigh sessions first, and only then theirs.
                Path("/proc/self/autogroup").write_text(str(niceness))
