"""Which graph a cell may join is settled before ROS starts."""

import os

import pytest

from twinloop_runtime.isolation import claim_graph, private_graph, require_ros, simulation_here
from twinloop_runtime.ros.early_parameters import early_parameters
from twinloop_types.errors import InputError

REACH = "ROS_AUTOMATIC_DISCOVERY_RANGE"
SOURCED = {REACH: "SUBNET", "ROS_STATIC_PEERS": "127.0.0.1", "ROS_DISCOVERY_SERVER": "127.0.0.1"}


@pytest.fixture(autouse=True)
def sourced():
    """No test here starts ROS."""
    with private_graph():
        os.environ.update(SOURCED)
        yield


def reach():
    return {name: os.environ[name] for name in SOURCED if name in os.environ}


@pytest.mark.parametrize("robot", ["sim", "plant"])
def test_a_simulation_stays_on_loopback_unless_told_to_share(robot):
    with claim_graph(robot, share=True):
        assert (reach(), simulation_here()) == (SOURCED, False)
    with claim_graph(robot):
        assert (reach(), simulation_here()) == ({REACH: "LOCALHOST"}, True)
    assert not simulation_here()


@pytest.mark.parametrize("way_out", SOURCED)
def test_a_cell_on_the_network_and_a_simulation_refuse_each_others_domain(way_out):
    with claim_graph("sim"):
        claim_graph("external").close()  # On loopback it finds no driver that the plant does not.
        os.environ[way_out] = SOURCED[way_out]
        with pytest.raises(InputError, match="use robot plant"):
            claim_graph("external")
    with claim_graph("external"):
        assert os.environ[way_out] == SOURCED[way_out]
        with pytest.raises(InputError, match="A cell for a real robot runs"):
            claim_graph("plant")
        os.environ["ROS_DOMAIN_ID"] += "000"
        claim_graph("plant").close()


def test_only_a_stop_reaches_the_network_from_beside_a_simulation(capsys):
    require_ros()
    assert reach() == SOURCED
    with claim_graph("sim"):
        os.environ.update(SOURCED)
        require_ros(anywhere=True)
        assert reach() == SOURCED
        require_ros()
        assert reach() == {REACH: "LOCALHOST"}
    assert "stays on this machine" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words", "robot"),
    [
        ("/**: {ros__parameters: {robot: external}}", [], "external"),
        ("/left/twinloop_twin: {ros__parameters: {robot: external}}", [], "external"),
        ("left: {twinloop_twin: {ros__parameters: {robot: external}}}", [], "external"),
        ("twinloop_executor: {ros__parameters: {robot: external}}", [], None),
        ("/**: {ros__parameters: {robot: external}}", ["-p", 'robot:="plant"'], "plant"),
        ("", ["--param", "twinloop_twin:robot:=external", "-p", "x:robot:=sim"], "external"),
    ],
)
def test_the_robot_is_read_from_ros_arguments(tmp_path, text, words, robot):
    (path := tmp_path / "parameters.yaml").write_text(text)
    arguments = ["node", "twin", "--ros-args", "--params-file", str(path), *words]
    assert early_parameters("twin", arguments).get("robot") == robot


def test_a_parameters_file_reads_as_ros2_launch_writes_it(tmp_path):
    (path := tmp_path / "launch_params").write_text(
        '"/**":\n  "ros__parameters":\n    "peers": !!python/tuple\n    - "twin"\n'
        '    "share_graph_with_real_robot": !!bool "false"\n'
    )
    found = early_parameters("plant", ["--params-file", str(path)])
    assert found == {"peers": ["twin"], "share_graph_with_real_robot": False}
