"""Helpers for the tests that run over real rclpy."""

import importlib.util
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import numpy as np
import pytest
from twinloop.msg import Poses
from twinloop.srv import StageScene

from twinloop_cli.main import main
from twinloop_io.ros import qos

from support import COMMAND

ARM_COMMANDS = "/scaled_joint_trajectory_controller/joint_trajectory"
TWIN_STATE = "/twinloop/twin_state"
NO_SENSORS = "camera: null\nwrist: null\ntouch: null\n"
HOME_RAD = np.array([0, -1.85, 2.05, -1.7708, -1.5708, -1.5708])
ABSENT = "it comes with ROS 2, not from PyPI"
NEEDS_CONTROL_MSGS = pytest.mark.skipif(
    not importlib.util.find_spec("control_msgs"), reason=f"no control_msgs; {ABSENT}"
)


def twinloop(*arguments):
    """As `support.twinloop`, but in this process, which has already paid for the imports."""
    out, err = io.StringIO(), io.StringIO()
    words = ["twinloop", *map(str, arguments), "--json"]
    with patch.object(sys, "argv", words), redirect_stdout(out), redirect_stderr(err):
        status = main()
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return status, json.loads(out.getvalue()), err.getvalue()


def panned(pan_rad):
    """The flag that moves the default arm to its home pose, turned about its base."""
    return "--joints=" + ",".join(map(str, HOME_RAD + np.eye(6)[0] * pan_rad))


def node_command(role, **parameters):
    """Starts one node alone, for a test that does not need the other four."""
    words = [*COMMAND[:3], "twinloop_runtime.ros.node_main", role]
    words += ["--ros-args", "--disable-external-lib-logs"]
    for name, value in parameters.items():
        words += ["-p", f"{name}:={json.dumps(value)}"]
    return words


def install_plug_in(folder, name, source):
    """`source` defines the class `Arm`. Put the folder on PYTHONPATH."""
    (folder / f"{name}_arm.py").write_text(
        f"from sim_bridge.ros.driver_api import TrajectoryDriver\n{source}"
    )
    (info := folder / f"{name}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[twinloop.arm_drivers]\n{name} = {name}_arm:Arm\n")


def stand_up(probe, skill, seed):
    """As an operator would: the plant gets the scene, and the cell is told of its fixtures."""
    staged = probe.call(StageScene, "/twinloop/plant/stage_scene", skill=str(skill), seed=seed)
    assert not staged.error
    probe.create_publisher(Poses, "/twinloop/poses", qos.LATCHED).publish(staged.told)
