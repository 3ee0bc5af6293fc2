"""Lifecycle, namespaces, diagnostics, display, profile swaps and simulation_interfaces."""

import importlib

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from twinloop.msg import TwinState
from visualization_msgs.msg import MarkerArray

from hardware_profiles.loading import load_profile
from twinloop_types.ros.basic import to_seconds

from support import COMMAND, twinloop, write_profile

HOME = "--joints=0,-1.85,2.05,-1.7708,-1.5708,-1.5708"
ASIDE = HOME.replace("=0,", "=0.2,")
ABSENT = "it comes with ROS 2, not from PyPI"


@pytest.fixture
def start(probe, background, tmp_path):
    def start(namespace="", *options, mode="ready"):
        path = write_profile(tmp_path, "camera: null")
        options += ("--profile", path, "--clock", "lockstep", "--namespace", namespace or "/")
        cell = background(*COMMAND, "up", *options)
        cell.states = probe.collect(TwinState, f"{namespace}/twinloop/twin_state", 1)
        probe.until(lambda: cell.states and cell.states[-1].mode == mode, "the twin")
        return cell

    return start


def call(probe, service_type, name, **fields):
    client = probe.create_client(service_type, name)
    probe.until(client.service_is_ready, name)
    return probe.result(client.call_async(service_type.Request(**fields)), name)


def test_two_cells_share_a_network_and_a_shadow_has_no_way_to_command(probe, start):
    start("/left")
    start("/right", "--mode", "shadow", mode="shadowing")
    assert twinloop("move", ASIDE, "--namespace", "left")[0] == 0
    assert twinloop("move", ASIDE, "--namespace", "right")[1]["fault"] == "shadow_mode"
    pans_rad = [
        twinloop("status", "--namespace", ns)[1]["joints_rad"][0] for ns in ("left", "right")
    ]
    assert pans_rad == pytest.approx([0.2, 0], abs=1e-3)
    topic = "scaled_joint_trajectory_controller/joint_trajectory"
    assert [probe.count_publishers(f"/{ns}/{topic}") for ns in ("left", "right")] == [1, 0]


def test_deactivating_the_twin_disconnects_it_and_latches_a_stop(probe, start):
    cell = start()

    def change(transition):
        request = {"transition": Transition(id=transition)}
        return call(probe, ChangeState, "/twinloop_twin/change_state", **request).success

    assert call(probe, GetState, "/twinloop_twin/get_state").current_state.label == "active"
    assert change(Transition.TRANSITION_DEACTIVATE)
    probe.until(lambda: not probe.count_publishers("/twinloop/twin_state"), "it to disconnect")
    assert change(Transition.TRANSITION_ACTIVATE)
    probe.until(lambda: cell.states[-1].mode == "held", "the latch")
    assert twinloop("move", ASIDE)[1]["fault"] == "stopped"
    assert twinloop("resume")[0] == 0
    assert twinloop("move", ASIDE)[0] == 0


def test_diagnostics_and_markers_show_the_cell(probe, start):
    start()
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


def test_a_swap_needs_no_restart_and_a_failed_one_changes_nothing(
    probe, start, background, tmp_path
):
    cell = start()
    before, pids = cell.states[-1].profile_fingerprint, cell.family()
    # Only the plant finds fault with this one, after every other node has prepared.
    cramped = write_profile(tmp_path, "cell: {work_y_m: [0, 0.01]}", "cramped.yaml")
    status, document, _ = twinloop("profile", "use", cramped)
    assert (status, "no room" in document["error"]) == (1, True)
    assert twinloop("profile", "use", write_profile(tmp_path, "arm: {rate: 1}", "bad.yaml"))[0] == 2

    far = background(*COMMAND, "move", HOME.replace("=0,", "=-3,"))
    probe.until(lambda: cell.states[-1].mode == "moving", "the old profile to work")
    assert cell.states[-1].profile_fingerprint == before
    assert "busy" in twinloop("profile", "use", "ur5e_2f85")[1]["error"]
    far.ctrl_c()
    far.wait(30)

    other = write_profile(tmp_path, "arm: {driver: joint_state, command_topic: /go}", "other.yaml")
    status, document, _ = twinloop("profile", "use", other)
    assert (status, document["fingerprint"]) == (
        0,
        twinloop("profile", "check", other)[1]["fingerprint"],
    )
    assert twinloop("move", ASIDE)[0] == 0
    probe.until(lambda: cell.states[-1].profile_fingerprint == document["fingerprint"], "the swap")
    assert (probe.count_publishers("/go"), cell.family()) == (1, pids)


def test_frames_are_published_where_tf2_msgs_is_installed(probe, start):
    message = pytest.importorskip("tf2_msgs.msg", reason=f"no tf2_msgs; {ABSENT}").TFMessage
    start()
    frames = probe.collect(message, "/tf")
    probe.until(lambda: frames, "a transform")
    places = {each.child_frame_id: each.transform.translation for each in frames[-1].transforms}
    assert (places["twinloop_eyelet"].x, places["twinloop_tool"].y) == pytest.approx(
        (0.5, 0.1333), abs=1e-3
    )


def test_the_plant_pauses_steps_and_resets_while_time_keeps_rising(probe, start):
    srv = pytest.importorskip(
        "simulation_interfaces.srv", reason=f"no simulation_interfaces; {ABSENT}"
    )
    state = importlib.import_module("simulation_interfaces.msg").SimulationState
    cell = start()
    assert call(probe, srv.GetSimulatorFeatures, "/get_simulator_features").features.features
    assert twinloop("move", ASIDE)[0] == 0
    assert call(probe, srv.StepSimulation, "/step_simulation").result.result != 1
    pause = state(state=state.STATE_PAUSED)
    assert (
        call(probe, srv.SetSimulationState, "/set_simulation_state", state=pause).result.result == 1
    )
    assert call(probe, srv.GetSimulationState, "/get_simulation_state").state == pause
    paused_s = to_seconds(cell.states[-1].header.stamp)
    assert call(probe, srv.ResetSimulation, "/reset_simulation").result.result == 1
    assert call(probe, srv.StepSimulation, "/step_simulation", steps=100).result.result == 1
    probe.until(lambda: to_seconds(cell.states[-1].header.stamp) > paused_s + 1.99, "100 periods")
    assert to_seconds(cell.states[-1].header.stamp) < paused_s + 2.1
    call(
        probe,
        srv.SetSimulationState,
        "/set_simulation_state",
        state=state(state=state.STATE_PLAYING),
    )
    assert twinloop("resume")[0] == 0
    assert twinloop("status")[1]["joints_rad"][0] == pytest.approx(0, abs=1e-3)
    assert twinloop("move", ASIDE)[0] == 0


def test_a_swap_can_bring_another_robot(start):
    start()
    assert twinloop("profile", "use", "gen3_2f85")[0] == 0
    goal_rad = load_profile("gen3_2f85").arm.per_joint("home_rad") + 0.05
    assert twinloop("move", ASIDE)[0] == 2
    assert twinloop("move", "--joints=" + ",".join(map(str, goal_rad)))[0] == 0
