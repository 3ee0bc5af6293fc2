"""Runs one node: `python -m twinloop_runtime.ros.node_main ROLE --ros-args ...`."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable

from twinloop_io.output import explain_error
from twinloop_io.process import ask_for_priority, prepare_libraries, weigh_session
from twinloop_runtime.isolation import claim_graph
from twinloop_runtime.processes import StopFlag
from twinloop_runtime.ros.announcing import announce_often
from twinloop_runtime.ros.early_parameters import early_parameters
from twinloop_runtime.table import PARTS
from twinloop_types.errors import InputError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main() -> int:
    # Our own handlers: rclpy's would close the context before a hold could be sent.
    stop, launcher = StopFlag(), os.getppid()
    for number in _SIGNALS:
        signal.signal(number, stop.set)
    role = sys.argv[1] if len(sys.argv) > 1 else ""
    if role not in PARTS:
        print(f"Give the node's role first: {', '.join(PARTS)}.", file=sys.stderr)
        return 2
    prepare_libraries()
    try:
        given = early_parameters(role, sys.argv)
        robot, share = given.get("robot", "sim"), given.get("share_graph_with_real_robot", False)
        with claim_graph("sim" if role == "plant" else robot, share=share is True):
            announce_often()
            _run(role, lambda: stop.is_set() or os.getppid() != launcher, robot, share)
    except Exception as error:
        message, status = explain_error(error)
        print(f"{role}: {message}", file=sys.stderr)
        return status
    finally:
        for number in _SIGNALS:  # Python drops handlers as it exits, and launch may signal again.
            signal.signal(number, signal.SIG_IGN)
    return 0


def _run(role: str, stopping: Callable[[], bool], robot: str, share: bool) -> None:
    gc.disable()  # What the imports make is never garbage, now or in the control loop.
    import rclpy

    from twinloop_runtime.ros.managed_node import ManagedNode

    module, name = PARTS[role].split(":")
    part_class = getattr(importlib.import_module(module), name)
    gc.freeze()
    gc.enable()
    if role == "twin":  # Its commands must not wait for a browser on the same machine.
        ask_for_priority()
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        node = ManagedNode(role, part_class, stopping)
        if role == "twin" and not node.on_plant:  # It would starve a plant on a small machine.
            weigh_session()
        if (node.robot, node.shares_graph) != (robot, share):
            raise InputError(
                "robot and share_graph_with_real_robot are read before ROS starts, and were read "
                "otherwise after. Give each once, as in `-p robot:=external`."
            )
        node.run()
        node.destroy_node()
    finally:
        rclpy.shutdown()
        gc.unfreeze()  # Or OMPL's bindings would report their types as leaked, at the exit.


if __name__ == "__main__":
    sys.exit(main())
