import signal
import subprocess
import sys

from twinloop_runtime.processes import stop_requests

STORM = """
import signal
from twinloop_runtime.processes import stop_requests
with stop_requests() as stop:
    signal.signal(signal.SIGALRM, signal.getsignal(signal.SIGTERM))
    signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
    for _ in range(200_000):
        stop.set()
        stop.wait(0)
    signal.setitimer(signal.ITIMER_REAL, 0)
"""


def test_a_signal_that_interrupts_another_does_not_deadlock():
    """When a parent with several threads dies, Linux signals its children once for each."""
    assert subprocess.run([sys.executable, "-c", STORM], timeout=60, check=False).returncode == 0


def test_a_hangup_stays_ignored_under_nohup():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stop_requests() as stop:
            signal.raise_signal(signal.SIGHUP)
            assert not stop.is_set()
            signal.raise_signal(signal.SIGTERM)
            assert stop.is_set()
    finally:
        signal.signal(signal.SIGHUP, before)
