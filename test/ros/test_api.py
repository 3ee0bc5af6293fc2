"""`twinloop.connect`, on a running cell."""

import signal

import pytest
import twinloop

from hardware_profiles.ros.told import PoseInbox
from twinloop_io.packages import ROOT

from api_page import run_examples
from ros_support import twinloop as command

SHARED_PROFILE = "camera: null\ntouch: null\ncell: {eyelet: null}"
HOVER = """format: 3
name: hover
goal: Hover over the post.
scene:
  post:
    box_m: [0.02, 0.02, 0.02]
    fixed: true
    start: {x_m: [0.4, 0.6], y_m: [-0.1, 0.2]}
    told_within: {position_m: 0.001, angle_rad: 0}
procedure: [{step: move_to, with: {frame: post, position_m: [0, 0, 0.2]}}]
verifier: {check: at, with: {entity: tool, frame: post, position_m: [0, 0, 0.2], within_m: 0.005}}
timeout_s: 20
"""


def test_the_pages_example_runs(shared_cell, probe, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    probe.twin()
    run_examples(live=True)
    assert {"grip", "held"} <= {*capsys.readouterr().out.split()}


def test_a_declared_pose_outlives_its_sender_and_ctrl_c_cancels(
    shared_cell, probe, profile, tmp_path
):
    (tmp_path / "pack.yaml").write_text(HOVER)
    probe.twin()
    assert command("declare", "post", "--position=0.48,0.1,0.01")[0] == 0
    late = PoseInbox(probe, profile, bystander=True)
    probe.until(lambda: late.take().get("post"), "the cell to repeat the pose to a console")
    with twinloop.connect() as cell:
        assert cell.run(tmp_path).fault is None
        assert cell.state().cell_from_tool.position_m == pytest.approx([0.48, 0.1, 0.21], abs=0.002)
        cell.declare({"post": twinloop.Pose.from_rpy((0.48, -0.4, 0.01), (0, 0, 0))})
        with pytest.raises(KeyboardInterrupt):
            cell.run(tmp_path, on_progress=lambda _: signal.raise_signal(signal.SIGINT))
        state = cell.state()
        assert (state.mode, state.cell_from_tool.position_m[1] > -0.3) == ("ready", True)
        with pytest.raises(twinloop.InputError, match="Give metres"):
            cell.declare({"post": twinloop.Pose.from_rpy((480, 100, 10), (0, 0, 0))})
        cell.declare({"post": None})
        assert "post" in cell.run(tmp_path).fault.message
