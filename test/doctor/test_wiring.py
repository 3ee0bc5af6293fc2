"""`doctor` on topics, types and QoS."""

from dataclasses import replace

import pytest

from hardware_profiles.schema.values import Qos
from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.doctor.links import links
from twinloop_runtime.doctor.report import report
from twinloop_runtime.doctor.snapshot import Endpoint, Snapshot

from doctor.snapshots import (
    COLOR,
    COMMANDS,
    DEPTH,
    JOINTS,
    RUNNING,
    TAXELS,
    WRENCH,
    changed,
    only,
    problems,
    rewrite,
)


def test_a_healthy_cell_has_no_problem(profile, cell):
    assert problems(profile, cell) == []


def test_an_empty_graph_lacks_every_topic(profile):
    empty = Snapshot(importable_actions={link.type for link in links(profile, "/").values()})
    assert [check.key for check in problems(profile, empty)] == list(profile.topics())


def test_parts_that_are_not_declared_are_not_sought(profile, cell):
    absent = {f"maybe_{part}": None for part in ("gripper", "camera", "wrist", "touch")}
    checks = examine(profile.model_copy(update=absent), cell)
    found = {(check.key.split(".")[0], check.status) for check in checks}
    assert found == {("arm", "ok"), ("control", "ok")}


def test_an_absent_topic_is_given_candidates(profile, cell):
    cell.publishers["/left/joint_states"] = cell.publishers.pop(JOINTS)
    cell.publishers["/q"] = cell.publishers["/left/joint_states"]
    text = only(profile, cell, "arm.state_topic")
    assert "--namespace /left." in text
    assert "JointState: /left/joint_states, /q." in text


def test_a_recorder_is_not_a_controller(profile, cell):
    cell.subscribers[COMMANDS] = [replace(cell.subscribers[COMMANDS][0], node="rosbag2_recorder")]
    assert "Nothing takes commands" in only(profile, cell, "arm.command_topic")


def test_a_command_topic_of_another_type_names_the_driver_that_fits(profile, cell):
    cell.subscribers[COMMANDS] = [Endpoint("driver", "std_msgs/msg/Float64MultiArray")]
    assert "arm.driver to forward_position" in only(profile, cell, "arm.command_topic")
    assert problems(changed(profile, "arm", driver="vendor_plug_in"), cell) == []


def test_an_action_is_found_by_name_and_needs_its_package(profile, cell):
    kind = "control_msgs/action/FollowJointTrajectory"
    cell.publishers["/arm/follow/_action/feedback"] = [Endpoint("arm", f"{kind}_FeedbackMessage")]
    profile = changed(profile, "arm", driver="trajectory_action", command_topic="arm/follow")
    assert "has control_msgs" in only(profile, cell, "arm.driver")
    cell.importable_actions.add(kind)
    assert problems(profile, cell) == []
    misnamed = changed(profile, "arm", command_topic="elsewhere")
    assert "/arm/follow." in only(misnamed, cell, "arm.command_topic")


@pytest.mark.parametrize(
    ("side", "topic", "policy", "value"),
    [
        ("publishers", COLOR, "reliability", "best_effort"),
        ("publishers", RUNNING, "durability", "volatile"),
        ("subscribers", COMMANDS, "durability", "transient_local"),
    ],
)
def test_a_qos_clash_names_an_override_that_ends_it(profile, cell, side, topic, policy, value):
    ends = getattr(cell, side)
    ends[topic] = [replace(ends[topic][0], **{policy: value})]
    assert f"qos: {{{topic}: {{{policy}: {value}}}}}" in only(profile, cell, "qos")
    overrides = {topic[1:]: Qos(**{policy: value})}
    assert problems(profile.model_copy(update={"qos": overrides}), cell) == []


def test_a_best_effort_sensor_needs_no_override(profile, cell):
    cell.publishers[WRENCH] = [replace(cell.publishers[WRENCH][0], reliability="best_effort")]
    assert problems(profile, cell) == []


def test_the_report_leads_with_the_worst_and_counts_the_rest(profile, cell):
    rewrite(cell, DEPTH, frame="")
    rewrite(cell, TAXELS, frame="palm")
    checks = examine(profile, cell)
    lines = report(checks).splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["error", "Fix:", "warning", "Fix:"]
    assert lines[-1].startswith(f"errors: 1, warnings: 1, ok: {len(checks) - 2} ")
