"""A node that is told to stop still answers the goal that it had."""

import rclpy
from rclpy.action import ActionClient
from twinloop.action import Move

from twinloop_io.ros.actions import serve
from twinloop_io.ros.part import Health, Part
from twinloop_runtime.ros import managed_node


def test_a_result_is_sent_though_the_machine_gives_the_node_no_time(probe, monkeypatch):
    goals, sent, results = [], [], []
    client = ActionClient(probe, Move, "/last")

    class EndsItsGoal(Part):
        def __init__(self, node, profile, fingerprint):
            self._node = node

        def connect(self):
            serve(self._node, Move, "/last", goals.append)

        def tick(self, now_s):
            pass

        def health(self):
            return Health("OK", "idle")

        def wind_down(self):
            while goals:
                goals.pop().end(Move.Result(outcome="cancelled"), succeeded=False)
            return True

    def stopping():
        assert node.age_s < 60, "waited 60 s for the goal to be taken"
        probe.spin()
        if not sent and client.server_is_ready():
            sent.append(client.send_goal_async(Move.Goal()))
        if sent and sent[0].done() and not results:
            results.append(sent[0].result().get_result_async())
            return False
        return bool(results)

    monkeypatch.setattr(managed_node, "_LINGER_S", 0.0)
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        node = managed_node.ManagedNode("executor", EndsItsGoal, stopping)
        node.run()
        assert probe.result(results[0], "the result", 5).result.outcome == "cancelled"
        node.destroy_node()
    finally:
        rclpy.shutdown()
