"""Each test, or each module that shares a cell, gets a ROS domain of its own on loopback."""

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
from rclpy.qos import qos_profile_sensor_data
from twinloop.msg import TwinState

from twinloop_runtime.isolation import private_graph

from ros_support import TWIN_STATE
from support import COMMAND, write_profile


@pytest.fixture(scope="session")
def warm(tmp_path_factory):
    """Gives a state folder the session's cache. Without it, two nodes of a cell parse twinloop."""
    cache = tmp_path_factory.mktemp("cache")

    def warm(state_folder):
        state_folder.mkdir(exist_ok=True)
        (state_folder / "cache").symlink_to(cache)

    return warm


@pytest.fixture(autouse=True)
def domain(request, warm, state_folder):
    warm(state_folder)
    if "shared_cell" in request.fixturenames:
        yield
        return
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
            self.spin()

    def once(self, message_type, topic):
        """The next message, from a topic that is too fast to follow."""
        received = []
        reader = self.create_subscription(
            message_type, topic, received.append, qos_profile_sensor_data
        )
        self.until(lambda: received, topic)
        self.destroy_subscription(reader)
        return received[0]

    def spin(self):
        self._spinner.spin_once(timeout_sec=0.02)

    def twin(self, mode="ready", namespace=""):
        """The twin's states from now on, once one of them has this mode."""
        states = self.collect(TwinState, namespace + TWIN_STATE, 1)
        self.until(lambda: states and states[-1].mode == mode, f"the twin to be {mode}")
        return states

    def call(self, service_type, name, /, **fields):
        client = self.create_client(service_type, name)
        self.until(client.service_is_ready, name)
        return self.result(client.call_async(service_type.Request(**fields)), name)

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

    def __init__(self, command, folder, **environment):
        folder.mkdir()
        environment = {**os.environ, **environment, "TWINLOOP_TEST_MARK": str(folder)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Every node would compile every module.
        self._out, self._err = folder / "out", folder / "err"
        self._mark = f"TWINLOOP_TEST_MARK={folder}"
        with self._out.open("w") as out, self._err.open("w") as err:
            super().__init__(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=environment,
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

    def signal_family(self, number):
        for pid in self.family():
            with suppress(ProcessLookupError):
                os.kill(pid, number)


def end(processes):
    """All at once, but by SIGTERM first: a killed node leaves its shared memory behind."""
    for process in processes:
        process.signal_family(signal.SIGCONT)
        process.signal_family(signal.SIGTERM)
    deadline_s = time.monotonic() + 3  # A command whose cell was killed would wait far longer.
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline_s - time.monotonic(), 0))
        process.signal_family(signal.SIGKILL)
        process.wait()
        print(process.log)


@pytest.fixture
def background(domain, tmp_path):
    started = []

    def start(*command):
        started.append(Background(list(map(str, command)), tmp_path / f"process{len(started)}"))
        return started[-1]

    yield start
    end(started)


@pytest.fixture(scope="module")
def shared_cell(request, warm, tmp_path_factory):
    """One lockstep cell for a module, with the profile overrides in its `SHARED_PROFILE`."""
    warm(folder := tmp_path_factory.mktemp("shared"))
    path = write_profile(folder, request.module.SHARED_PROFILE)
    command = [*COMMAND, "up", "--profile", path, "--clock", "lockstep", "--seed", "1001"]
    with private_graph():
        cell = Background(command, folder / "cell", TWINLOOP_HOME=str(folder), TWINLOOP_DEBUG="1")
        cell.profile_path = path
        yield cell
        end([cell])
