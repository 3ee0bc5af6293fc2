"""Each test gets a ROS domain of its own, on loopback, and real rclpy."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from twinloop_cli.isolation import private_graph


@pytest.fixture(autouse=True)
def domain():
    with private_graph():
        yield


class Probe(Node):
    def __init__(self, name, context):
        super().__init__(name, context=context)
        self._spinner = SingleThreadedExecutor(context=context)
        self._spinner.add_node(self)

    def collect(self, message_type, topic, qos=10):
        received = []
        self.create_subscription(message_type, topic, received.append, qos)
        return received

    def until(self, condition, what, timeout_s=60):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, f"waited {timeout_s} s for {what}"
            self._spinner.spin_once(timeout_sec=0.02)

    def result(self, future, what, timeout_s=60):
        self.until(future.done, what, timeout_s)
        return future.result()


@pytest.fixture
def probe(domain, request):
    """Under its default name, the plant takes this node for a driver if it acts as one."""
    context = rclpy.Context()
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"],
        context=context,
        signal_handler_options=rclpy.SignalHandlerOptions.NO,
    )
    node = Probe(getattr(request, "param", "probe"), context)
    yield node
    node.destroy_node()
    rclpy.shutdown(context=context)


class Background(subprocess.Popen):
    """A command in a process group of its own, as a terminal would run it."""

    def __init__(self, command, folder):
        folder.mkdir()
        self._out, self._err = folder / "out", folder / "err"
        self._mark = f"TWINLOOP_TEST_MARK={folder}"
        with self._out.open("w") as out, self._err.open("w") as err:
            super().__init__(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env={**os.environ, "TWINLOOP_TEST_MARK": str(folder)},
                start_new_session=True,
            )

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    def ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def family(self):
        """The live processes that this one started, however they were reparented."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._mark.encode() in (process / "environ").read_bytes().split(b"\0"):
                    found[int(process.name)] = (process / "cmdline").read_text().split("\0")
        return found


@pytest.fixture
def background(domain, tmp_path):
    started = []

    def start(*command):
        started.append(Background(list(map(str, command)), tmp_path / f"process{len(started)}"))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        for pid in process.family():
            os.kill(pid, signal.SIGKILL)
        print(process.log)
