"""What the arm and the gripper report."""

import math
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from hardware_profiles.schema import Profile
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.snapshot import Message, Snapshot
from twinloop_runtime.doctor.timing import (
    check_pauses,
    check_rate,
    has_two_senders,
    longest_pause_s,
)
from twinloop_types.signals import JointSample
from twinloop_types.text import listed

_ARM_SLACK_RAD = 0.01
_GRIPPER_SLACK = 0.05
"""Of the stroke."""

Readings = dict[str, list[tuple[Message, float]]]
"""By joint: each message that has it, and its position there."""


def check_arm(profile: Profile, topic: str, snapshot: Snapshot) -> Iterator[Check]:
    arm, readings = profile.arm, _readings(snapshot.messages[topic])
    ranges = {}
    for joint in arm.joints:
        low, high = joint.range_rad
        if joint.continuous:
            low, high = min(low, -math.pi), max(high, math.tau)
        ranges[joint.name] = low - _ARM_SLACK_RAD, high + _ARM_SLACK_RAD
    yield from _check_joints("arm.joints", "range_rad", topic, ranges, readings, snapshot)
    if streams := [[pair[0] for pair in readings[name]] for name in ranges if name in readings]:
        slowest, ended_s = min(streams, key=len), snapshot.ended_s
        yield from check_rate("arm.state_rate_hz", topic, slowest, arm.state_rate_hz, ended_s)
        timeout_s = profile.control.state_timeout_s
        yield from check_pauses("control.state_timeout_s", topic, slowest, timeout_s, ended_s)


def check_gripper(profile: Profile, topic: str, snapshot: Snapshot) -> Iterator[Check]:
    gripper, readings = profile.gripper, _readings(snapshot.messages[topic])
    low, high = sorted(gripper.to_driver(gripper.opening[end][0]) for end in (0, -1))
    slack = _GRIPPER_SLACK * gripper.stroke
    ranges = {gripper.joint: (low - slack, high + slack)}
    yield from _check_joints("gripper.joint", "gripper.opening", topic, ranges, readings, snapshot)
    if stream := [message for message, _ in readings.get(gripper.joint, [])]:
        key, rate_hz = "gripper.state_rate_hz", gripper.state_rate_hz
        # Under the arm's controller manager, it is repeated at the arm's rate.
        yield from check_rate(key, topic, stream, rate_hz, snapshot.ended_s, faster_will_do=True)
        yield from check_pauses(key, topic, stream, longest_pause_s(rate_hz), snapshot.ended_s)


def check_speed_scaling(topic: str, percent: float) -> Check:
    key, text = "arm.speed_scaling_topic", f"Speed scaling is {percent:g}"
    if percent == 0:
        remedy = "Clear any protective stop, start the robot's program and raise its speed slider."
        return Check(key, topic, "error", f"{text}%: the robot is stopped.", remedy)
    if not 1 < percent <= 100.5:
        cause = "which looks like a fraction" if 0 < percent <= 1 else "outside 0 to 100"
        remedy = f"Publish it in percent, or remove {key}."
        return Check(key, topic, "error", f"{text}, {cause}; twinloop reads percent.", remedy)
    return Check(key, topic, "ok", f"{text}%.")


def check_program_running(topic: str, running: bool) -> Check:
    key = "arm.program_running_topic"
    if running:
        return Check(key, topic, "ok", "The robot's program is running.")
    remedy = "Start the robot's external-control program."
    return Check(key, topic, "error", "The robot's program is not running.", remedy)


def _readings(messages: list[Message]) -> Readings:
    readings: Readings = defaultdict(list)
    for message in messages:
        if isinstance(sample := message.content, JointSample):
            positions = sample.positions_rad.tolist()
            if len(positions) != len(sample.names):  # The twin passes over such a message.
                positions = [math.nan] * len(sample.names)
            for name, position in zip(sample.names, positions, strict=True):
                readings[name].append((message, position))
    return dict(readings)


def _check_joints(
    key: str,
    range_key: str,
    topic: str,
    ranges: dict[str, tuple[float, float]],
    readings: Readings,
    snapshot: Snapshot,
) -> Iterator[Check]:
    problems = []
    if missing := [name for name in ranges if name not in readings]:
        problems.append(_missing(key, missing, set(readings) - set(ranges), set(readings)))
    present = [name for name in ranges if name in readings]
    for name in present:
        if problem := _bad_position(name, readings[name], ranges[name], range_key):
            problems.append(problem)
    if doubled := [name for name in present if has_two_senders([m for m, _ in readings[name]])]:
        nodes = listed({end.node for end in snapshot.publishers[topic]})
        problems.append(
            (
                f"More than one publisher reports {listed(doubled)}. The publishers: {nodes}.",
                "Stop all but the driver's; a joint_state_publisher left running is often one.",
            )
        )
    for text, remedy in problems:
        yield Check(key, topic, "error", text, remedy)
    if not problems:
        split = len({frozenset(pair[0] for pair in readings[name]) for name in present}) > 1
        how = ", split over several messages, which twinloop merges by name" if split else ""
        yield Check(key, topic, "ok", f"Reported and in range{how}: {', '.join(present)}.")


def _missing(key: str, missing: list[str], spare: set[str], seen: set[str]) -> tuple[str, str]:
    remedy = f"Correct {key} and the model's joint names, or the driver's (its prefix, for one)."
    if key == "gripper.joint":
        remedy += " If the gripper reports on a topic of its own, set gripper.state_topic."
    for name in missing:
        for near in get_close_matches(name, spare, n=1, cutoff=0.7):
            remedy += f" {name} may be {near}."
    return f"Not reported: {listed(missing)}. Seen: {listed(seen, 24) or 'none'}.", remedy


def _bad_position(
    name: str, readings: list[tuple[Message, float]], bounds: tuple[float, float], range_key: str
) -> tuple[str, str] | None:
    low, high = bounds
    positions = [position for _, position in readings if math.isfinite(position)]
    if not positions:
        return f"{name} has no finite position.", "Have the driver send one for each name."
    worst = max(positions, key=lambda position: max(low - position, position - high))
    if low <= worst <= high:
        return None
    text = f"{name} is at {worst:.4g}, outside {low:.3g} to {high:.3g}"
    if abs(worst) > math.tau and low <= math.radians(worst) <= high:
        return f"{text}; it may be in degrees.", "Have the driver publish radians (or metres)."
    return f"{text}.", f"Check the driver's units and zero, or correct {range_key}."
