"""Lifecycle, diagnostics, display, profile swaps and simulation_interfaces, on one cell."""

import importlib
import os
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.utilities import get_rmw_implementation_identifier
from twinloop.msg import ContactEstimate, MotionRequest, TwinState
from twinloop.srv import SwapProfile
from visualization_msgs.msg import MarkerArray

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from twinloop_io.ros.basic import to_seconds

from ros_support import ABSENT, NEEDS_CONTROL_MSGS, NO_SENSORS, TWIN_STATE, panned, twinloop
from support import COMMAND, write_profile

SHARED_PROFILE = "camera: null"
ASIDE = panned(0.2)


@pytest.fixture
def cell(shared_cell, probe):
    """With the profile that it started with, and no fault."""
    states = shared_cell.states = probe.collect(TwinState, TWIN_STATE, 1)
    probe.until(lambda: states and states[-1].mode in ("ready", "held"), "the twin")
    first = fingerprint(load_profile(shared_cell.profile_path))
    if states[-1].profile_fingerprint != first:
        assert twinloop("profile", "use", shared_cell.profile_path)[0] == 0
    if states[-1].mode == "held":
        assert twinloop("resume")[0] == 0
    probe.until(
        lambda: (states[-1].mode, states[-1].profile_fingerprint) == ("ready", first), "the twin"
    )
    return shared_cell


def test_a_malformed_message_is_skipped(probe, cell):
    for message, topic in (
        (ContactEstimate(), "contact"),
        (MotionRequest(id=9, kind=99), "motion"),
    ):
        publisher = probe.create_publisher(type(message), f"/twinloop/{topic}", 1)
        probe.until(
            lambda p=publisher, m=message, t=topic: p.publish(m) or f"on twinloop/{t}" in cell.log,
            f"a complaint about {topic}",
        )
    assert twinloop("status")[1]["mode"] == "ready"


@pytest.mark.skipif("fastrtps" not in get_rmw_implementation_identifier(), reason="not Fast DDS")
def test_the_nodes_announce_themselves_often(probe, cell):
    # By the RTPS standard: where a domain's twentieth participant would listen, and who is sending.
    port, senders = 7400 + 250 * int(os.environ["ROS_DOMAIN_ID"]) + 10 + 2 * 20, []
    with socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as ear:
        ear.bind(("127.0.0.1", port))

        def counts():
            with suppress(BlockingIOError):
                senders.append(ear.recv(65536)[8:20])
            return map(senders.count, set(senders))

        # At Fast DDS's own pace, ten would take 27 s.
        probe.until(lambda: sum(each >= 10 for each in counts()) >= 5, "five nodes", 20)


@pytest.mark.skipif(os.geteuid() or os.nice(0), reason="it needs root, at the usual priority")
def test_only_the_twin_takes_priority(cell):
    niceness = {
        words[4]: os.getpriority(os.PRIO_PROCESS, pid) for pid, words in cell.family().items()
    }
    assert {role: value for role, value in niceness.items() if value} == {"twin": -10}


@pytest.mark.task("thread_rope")
def test_a_goal_is_not_sent_where_two_cells_would_hear_it(probe, cell, monkeypatch):
    # A cell that is not discovered hears no goal. DDS may take 3 s to announce this one again.
    monkeypatch.setattr("twinloop_runtime.ros.client._DISCOVERY_S", 7.0)
    probe.create_publisher(TwinState, "/twinloop/twin_state", 1)
    status, document, _ = twinloop("run", "thread_rope")
    assert status == 2
    assert "more than one cell" in document["error"]


def test_deactivating_the_twin_disconnects_it_and_latches_a_stop(probe, cell):
    def change(transition):
        request = {"transition": Transition(id=transition)}
        return probe.call(ChangeState, "/twinloop_twin/change_state", **request).success

    assert probe.call(GetState, "/twinloop_twin/get_state").current_state.label == "active"
    assert change(Transition.TRANSITION_DEACTIVATE)
    probe.until(lambda: not probe.count_publishers("/twinloop/twin_state"), "it to disconnect")
    assert change(Transition.TRANSITION_ACTIVATE)
    probe.until(lambda: cell.states[-1].mode == "held", "the latch")
    assert twinloop("move", ASIDE)[1]["fault"] == "stopped"
    assert twinloop("resume")[0] == 0
    assert twinloop("move", ASIDE)[0] == 0


def test_diagnostics_and_markers_show_the_cell(probe, cell):
    reports = probe.collect(DiagnosticArray, "/diagnostics")
    markers = probe.collect(MarkerArray, "/twinloop/markers", 1)
    twinloop("stop")

    def latest():
        return {report.status[0].name: report.status[0] for report in reports}

    probe.until(
        lambda: markers and len(latest()) == 5 and "stop" in latest()["/twinloop_twin"].message,
        "all",
    )
    assert {name for name, status in latest().items() if status.level != status.OK} == {
        "/twinloop_twin"
    }
    assert len({status.hardware_id for status in latest().values()}) == 1
    base = next(m for m in markers[-1].markers if m.type == m.CYLINDER and m.scale.x == 0.15)
    assert (base.header.frame_id, base.pose.position.z) == ("base_link", pytest.approx(0.05))


@pytest.mark.task("thread_rope")
def test_a_swap_needs_no_restart_and_a_failed_one_changes_nothing(
    probe, cell, background, tmp_path
):
    before, pids = cell.states[-1].profile_fingerprint, cell.family()
    # Only the plant finds fault with this one, after every other node has prepared.
    cramped = write_profile(tmp_path, "cell: {work_y_m: [0, 0.01]}", "cramped.yaml")
    status, document, _ = twinloop("profile", "use", cramped)
    assert (status, "no room" in document["error"]) == (1, True)
    assert twinloop("profile", "use", write_profile(tmp_path, "arm: {rate: 1}", "bad.yaml"))[0] == 2

    far = background(*COMMAND, "move", panned(-6))
    probe.until(lambda: cell.states[-1].mode == "moving", "the old profile to work")
    assert cell.states[-1].profile_fingerprint == before
    assert "busy" in twinloop("profile", "use", "ur5e_2f85")[1]["error"]
    far.ctrl_c()
    far.wait(30)

    arm = "arm: {driver: joint_state, command_topic: /go}"
    other = write_profile(tmp_path, NO_SENSORS + arm, "other.yaml")
    status, document, _ = twinloop("profile", "use", other)
    assert (status, document["fingerprint"]) == (
        0,
        twinloop("profile", "check", other)[1]["fingerprint"],
    )
    assert twinloop("move", ASIDE)[0] == 0
    probe.until(lambda: cell.states[-1].profile_fingerprint == document["fingerprint"], "the swap")
    assert (probe.count_publishers("/go"), cell.family()) == (1, pids)


def test_a_swap_that_fails_as_it_connects_is_undone_in_every_node(probe, cell, tmp_path):
    before = cell.states[-1].profile_fingerprint
    # Only the twin, which commits last, has this topic under another type.
    clash = write_profile(tmp_path, NO_SENSORS + "gripper: {command_topic: twinloop/rope}")
    status, document, _ = twinloop("profile", "use", clash)
    assert (status, "the old profile still runs" in document["error"]) == (1, True)
    assert twinloop("move", panned(0.1))[0] == 0
    reports = probe.collect(DiagnosticArray, "/diagnostics")
    probe.until(lambda: len({report.status[0].name for report in reports}) == 5, "every node")
    assert {report.status[0].hardware_id for report in reports} == {before[:12]}


def test_a_second_swap_cannot_slip_its_profile_into_the_first(probe, cell):
    service, stages = "/twinloop_qualification/swap_profile", SwapProfile.Request
    assert not probe.call(SwapProfile, service, stage=stages.PREPARE, profile="ur5e_2f85").error
    refusal = twinloop("profile", "use", "fr3_hand")[1]["error"]
    assert not probe.call(SwapProfile, service, stage=stages.DISCARD).error
    assert "another swap is under way" in refusal


@NEEDS_CONTROL_MSGS
def test_a_cell_whose_drivers_are_all_actions_can_be_swapped(cell, tmp_path):
    actions = "arm: {driver: trajectory_action}\ngripper: {driver: gripper_command}\n"
    for more in ("", "control: {joint_speed_rad_s: 2}"):
        path = write_profile(tmp_path, NO_SENSORS + actions + more)
        assert twinloop("profile", "use", path)[0] == 0
    assert twinloop("move", ASIDE)[0] == 0


def test_frames_are_published_where_tf2_msgs_is_installed(probe, cell):
    message = pytest.importorskip("tf2_msgs.msg", reason=f"no tf2_msgs; {ABSENT}").TFMessage
    assert twinloop("move", panned(0))[0] == 0
    frames = probe.collect(message, "/tf")
    probe.until(lambda: frames, "a transform")
    places = {each.child_frame_id: each.transform.translation for each in frames[-1].transforms}
    assert (places["twinloop_eyelet"].x, places["twinloop_tool"].y) == pytest.approx(
        (0.5, 0.1333), abs=1e-3
    )


def test_the_plant_pauses_steps_and_resets_while_time_keeps_rising(probe, cell):
    srv = pytest.importorskip(
        "simulation_interfaces.srv", reason=f"no simulation_interfaces; {ABSENT}"
    )
    state = importlib.import_module("simulation_interfaces.msg").SimulationState
    assert probe.call(srv.GetSimulatorFeatures, "/get_simulator_features").features.features
    assert twinloop("move", ASIDE)[0] == 0
    assert probe.call(srv.StepSimulation, "/step_simulation").result.result != 1
    pause = state(state=state.STATE_PAUSED)
    assert (
        probe.call(srv.SetSimulationState, "/set_simulation_state", state=pause).result.result == 1
    )
    assert probe.call(srv.GetSimulationState, "/get_simulation_state").state == pause
    paused_s = to_seconds(cell.states[-1].header.stamp)
    assert probe.call(srv.ResetSimulation, "/reset_simulation").result.result == 1
    assert probe.call(srv.StepSimulation, "/step_simulation", steps=100).result.result == 1
    probe.until(lambda: to_seconds(cell.states[-1].header.stamp) > paused_s + 1.99, "100 periods")
    assert to_seconds(cell.states[-1].header.stamp) < paused_s + 2.1
    probe.call(
        srv.SetSimulationState,
        "/set_simulation_state",
        state=state(state=state.STATE_PLAYING),
    )
    assert twinloop("resume")[0] == 0
    assert twinloop("status")[1]["joints_rad"][0] == pytest.approx(0, abs=1e-3)
    assert twinloop("move", ASIDE)[0] == 0


def test_a_swap_can_bring_another_robot(cell, tmp_path):
    (tmp_path / "gen3.yaml").write_text("extends: gen3_2f85\ncamera: null")
    assert twinloop("profile", "use", tmp_path / "gen3.yaml")[0] == 0
    goal_rad = load_profile("gen3_2f85").arm.per_joint("home_rad") + 0.05
    assert twinloop("move", ASIDE)[0] == 2
    assert twinloop("move", "--joints=" + ",".join(map(str, goal_rad)))[0] == 0


@pytest.mark.skipif(not os.path.exists("/proc/self/autogroup"), reason="Linux has no autogroups")
@pytest.mark.skipif(os.geteuid(), reason="others may weigh a session only now and then")
def test_a_session_is_weighed_as_its_leader_is():
    code = "import os, twinloop_io.process as p; print(os.nice(3)); p.weigh_session()"
    code += "; print(open('/proc/self/autogroup').read())"
    said = subprocess.check_output([sys.executable, "-c", code], start_new_session=True).split()
    assert said[0] == said[-1]
