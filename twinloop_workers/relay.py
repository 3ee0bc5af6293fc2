"""Ray's driver: it turns the messages on a pipe into tasks, and their ends into messages."""

import logging
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from twinloop_types.errors import InputError
from twinloop_workers.jobs import Lost
from twinloop_workers.software import software

_KNOCK_S = 10.0
_REPORT_S = 1.0


def relay(pipe: Connection, host: str, port: int) -> None:
    if not os.environ.get("TWINLOOP_DEBUG"):
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        ray = _joined(host, port)
        pipe.send(("joined",))
        _Driver(ray, pipe).serve()
    except InputError as error:
        pipe.send(("refused", str(error)))


def _joined(host: str, port: int) -> Any:
    try:  # Ray would try a closed port for minutes.
        socket.create_connection((host.strip("[]"), port), _KNOCK_S).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"--ray: nothing answers at {host}:{port} ({getattr(error, 'strerror', 0) or error}). "
            "Check the address, or start a cluster as docs/workers.md says."
        ) from error
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    try:
        ray.init(f"{host}:{port}", log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise InputError(
            f"--ray: cannot join the cluster at {host}:{port} ({_gist(error.__cause__ or error)}). "
            "Run this on one of its nodes, with the same Ray, Python and token."
        ) from error
    return ray


class _Driver:
    def __init__(self, ray: Any, pipe: Connection) -> None:
        self._ray, self._pipe = ray, pipe
        # Whoever sent a job counts its tries.
        self._task = ray.remote(num_cpus=1, max_retries=0)(_task())
        self._tasks: dict[int, Any] = {}
        self._events: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()

    def serve(self) -> None:
        self._check_nodes()
        threading.Thread(target=self._listen, daemon=True).start()
        due_s = 0.0
        try:
            while True:
                if time.monotonic() >= due_s:
                    self._pipe.send(("cpus", int(self._ray.cluster_resources().get("CPU", 0))))
                    due_s = time.monotonic() + _REPORT_S
                with suppress(queue.Empty):
                    self._handle(*self._events.get(timeout=_REPORT_S))
        finally:
            for task in self._tasks.values():
                self._ray.cancel(task)
            if tasks := [*self._tasks.values()]:  # So that they remove their scratch files.
                self._ray.wait(tasks, num_returns=len(tasks), timeout=1.0)

    def _check_nodes(self) -> None:
        """Before any job, so that a campaign loses no trial to it. Each job checks again."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        checks = [
            self._task.options(
                num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], True)
            ).remote(software(), b"", b"")
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        ]
        for check in checks:
            self._outcome(check.future())

    def _listen(self) -> None:
        """In a thread, or two large messages that cross would block both ends."""
        with suppress(EOFError, OSError):
            while True:
                self._events.put(self._pipe.recv())
        self._events.put(("closed", -1))

    def _handle(self, kind: str, number: int, *rest: Any) -> None:
        if kind == "closed":
            raise EOFError
        if kind == "start":
            self._tasks[number] = task = self._task.remote(software(), *rest)
            task.future().add_done_callback(lambda done: self._events.put(("done", number, done)))
        elif kind == "cancel" and number in self._tasks:
            self._ray.cancel(self._tasks[number])
        elif kind == "done":
            del self._tasks[number]
            self._pipe.send(("ended", number, self._outcome(*rest)))

    def _outcome(self, future: Any) -> bytes | Lost:
        try:
            outcome = future.result()
        except self._ray.exceptions.RayError as error:  # A job's own errors are in its outcome.
            return Lost(_gist(error))
        if isinstance(outcome, str):
            raise InputError(outcome)
        return outcome


def _task() -> Callable[[Mapping[str, str], bytes, bytes], bytes | str]:
    """A nested function travels whole, so it runs even where twinloop is absent or older."""

    def twinloop_job(wanted: Mapping[str, str], work: bytes, job: bytes) -> bytes | str:
        import socket

        import ray

        try:
            from twinloop_io.process import prepare_libraries
            from twinloop_workers.jobs import perform
            from twinloop_workers.software import departures
        except ImportError:
            others = ["no twinloop, or one too old for a cluster"]
        else:
            others = departures(wanted)
        if others:
            return (
                f"The Ray node {socket.gethostname()} ({ray.util.get_node_ip_address()}) has "
                f"{', and '.join(others)}. Install the same there, or stop that node."
            )
        prepare_libraries()
        return work and perform(work, job)

    return twinloop_job


def _gist(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()).partition('. ')[0]:.200}"
