"""A short-lived node for one command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.node import Node

from twinloop_io.ros import names


@contextmanager
def command_node(role: str, namespace: str = "/") -> Iterator[Node]:
    """It writes no log file, and leaves signals to the command."""
    context = rclpy.Context()
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"],
        context=context,
        signal_handler_options=rclpy.SignalHandlerOptions.NO,
    )
    node = Node(
        f"{names.node_name(role)}_{os.getpid()}",
        namespace=namespace,
        context=context,
        start_parameter_services=False,
        enable_rosout=False,
    )
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown(context=context)
