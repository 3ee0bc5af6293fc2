import base64
import gzip
import json
import re
import signal
from pathlib import Path

import pytest
from PIL import Image
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from support import COMMAND, assert_threaded

pytestmark = pytest.mark.task("thread_rope")


def test_the_demo_threads_through_a_slip_and_reaches_no_driver(probe, background, tmp_path):
    probe.create_publisher(JointState, "/joint_states", 10)
    commands = probe.collect(
        JointTrajectory, "/scaled_joint_trajectory_controller/joint_trajectory"
    )
    demo, nodes = background(*COMMAND, "demo", "--out", tmp_path / "demo", "--json"), set()
    probe.until(
        lambda: nodes.update(probe.get_node_names()) or demo.poll() is not None, "the demo", 400
    )
    assert demo.returncode == 0
    trial = json.loads(demo.output)
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    assert [recovery["fault"] for recovery in trial["recoveries"]] == ["grasp_slipped"]
    assert_threaded(trial["truth"])
    assert demo.log.index("grasp_slipped") < demo.log.index("regrasp")
    with Image.open(trial["animation"]) as animation:
        assert animation.n_frames > 50
    page = Path(trial["replay"]).read_text()
    replay = json.loads(
        gzip.decompress(base64.b64decode(re.search('data-replay="(.*?)"', page)[1]))
    )
    assert [mark["kind"] for mark in replay["marks"]].count("recovery") == 1
    assert replay["frames"][-1]["trueRope"][0] == pytest.approx(
        trial["truth"]["rope_points_m"][0], abs=0.002
    )
    assert (nodes, commands, demo.family()) == ({"probe"}, [], {})


@pytest.mark.parametrize("how", ["ctrl_c", "kill"])
def test_an_interrupted_demo_leaves_an_aborted_record_and_no_process(
    probe, background, state_folder, how
):
    demo = background("env", "ROS_AUTOMATIC_DISCOVERY_RANGE=OFF", *COMMAND, "demo")  # Overruled.
    probe.until(lambda: "s  grasp" in demo.log, "the first grasp", 120)
    assert len(demo.family()) == 6
    getattr(demo, how)()
    assert demo.wait(30) == {"ctrl_c": 130, "kill": -signal.SIGKILL}[how]
    probe.until(lambda: not demo.family(), "the nodes to exit", 0 if how == "ctrl_c" else 20)
    (record,) = (json.loads(path.read_text()) for path in state_folder.glob("trials/*.json"))
    assert (record["outcome"], record["judged_success"]) == ("aborted", False)
    assert "Traceback" not in demo.log
    assert "leaked" not in demo.log
