"""A goal that is cancelled before a late server acknowledges it must not run."""

import time

import pytest
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from twinloop.action import Move

from qualification.ros.cell_link import Call
from sim_bridge.ros.goal_sender import GoalSender
from twinloop_console.ros import calls as console_calls
from twinloop_io.ros import names
from twinloop_io.ros.actions import serve
from twinloop_runtime.ros import client as cell_client
from twinloop_types.errors import CellError


class LateServer:
    """It hears nothing until it wakes."""

    def __init__(self, probe):
        self.node, self.ran = Node("late", context=probe.context), []
        self._spinner = SingleThreadedExecutor(context=probe.context)
        self._spinner.add_node(self.node)
        self._server = serve(self.node, Move, names.MOVE, self._begin)
        self.client = ActionClient(probe, Move, names.MOVE)
        probe.until(self.client.server_is_ready, "the server")

    def _begin(self, goal):
        self.ran.append(not goal.cancel_requested)
        goal.end(Move.Result(), succeeded=False, cancelled=True)

    def wake(self):
        time.sleep(0.2)
        deadline_s = time.monotonic() + 20
        while not self.ran:
            assert time.monotonic() < deadline_s, "no goal arrived"
            self._spinner.spin_once(timeout_sec=0.02)
        return self.ran

    def close(self):
        self._server.destroy()
        self.client.destroy()
        self.node.destroy_node()


@pytest.fixture
def server(probe):
    yield (late := LateServer(probe))
    late.close()


def test_a_campaigns_goal(server):
    Call(server.client, Move.Goal()).cancel()
    assert server.wake() == [False]


@pytest.mark.parametrize("ctrl_c", [True, False], ids=["cancelled", "timed out"])
def test_a_commands_goal(probe, server, monkeypatch, ctrl_c):
    monkeypatch.setattr(cell_client, "CELL_S", 0.2)
    cell = cell_client.CellClient(probe, lambda: None)
    with pytest.raises(CellError, match="to take the goal"):
        cell.act(server.client, Move.Goal(), print, lambda: ctrl_c, 1.0)
    assert server.wake() == [False]


def test_the_consoles_goal(probe, server, monkeypatch):
    calls, call = console_calls.Calls(probe), console_calls._call
    probe.until(calls._cancel["move"].service_is_ready, "the server")
    monkeypatch.setattr(console_calls, "_call", lambda *given: call(*given[:3], 0.1))
    monkeypatch.setattr(calls, "stop", lambda: None)
    with pytest.raises(CellError, match="no reply"):
        calls._send("move", "1" * 32, Move.Goal(), "executor")
    assert server.wake() == [False]


@pytest.mark.parametrize("cancelled", [True, False], ids=["cancelled", "given up"])
def test_a_drivers_goal(probe, server, profile, cancelled):
    sender = GoalSender(probe, Move, names.MOVE, profile.control)
    probe.until(lambda: not sender.trouble() and sender._cancels.service_is_ready(), "the server")
    sender.send(Move.Goal())
    if cancelled:
        sender.cancel()
    else:
        (trouble,) = filter(None, (sender.trouble() for _ in range(60)))
        assert "did not answer a goal in 1 s" in trouble
    assert server.wake() == [False]
