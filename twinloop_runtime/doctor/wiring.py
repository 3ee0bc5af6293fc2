"""Whether twinloop would connect: names, types and QoS."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from hardware_profiles.schema.camera import CLOUD, COMPRESSED_IMAGE, IMAGE
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.links import DRIVER_TYPES, Link
from twinloop_runtime.doctor.snapshot import Endpoint, Snapshot
from twinloop_types.text import listed

_IMAGES = (IMAGE, COMPRESSED_IMAGE)
_FEEDBACK = "/_action/feedback"
_NOT_DRIVERS = ("_ros2cli_", "rosbag2_recorder", "twinloop_twin", "twinloop_doctor")
_POLICIES = (
    ("reliability", "best_effort", "reliable"),
    ("durability", "volatile", "transient_local"),
)
"""A publisher that offers the first value cannot serve a subscriber that asks for the second."""


def peers(link: Link, snapshot: Snapshot) -> list[Endpoint]:
    """The other ends under this link's name, of whatever type."""
    return _candidates(link, snapshot).get(link.topic, [])


def connected(link: Link, snapshot: Snapshot) -> list[Endpoint]:
    return [end for end in peers(link, snapshot) if link.type in ("", end.type)]


def check_wiring(link: Link, snapshot: Snapshot) -> Iterator[Check]:
    if link.role == "action" and link.type not in snapshot.importable_actions:
        yield Check(
            f"{link.part}.driver",
            link.topic,
            "error",
            f"This driver needs {link.type}, which cannot be imported here.",
            f"Source a ROS 2 workspace that has {link.type.partition('/')[0]}, as the robot's "
            f"driver's does, or set {link.part}.driver to one that uses a topic.",
        )
    found, ends = peers(link, snapshot), connected(link, snapshot)
    if not found:
        yield _absent(link, snapshot)
        return
    if not ends:
        yield _wrong_type(link, found)
        return
    nodes, types = listed({end.node for end in ends}), listed({end.type for end in ends})
    unknown = " A plug-in's type and QoS are not checked." if link.role == "plug_in" else ""
    yield Check(link.key, link.topic, "ok", f"{types}, with {nodes}.{unknown}")
    if link.role in ("listen", "command"):
        yield from _qos(link, snapshot.ours[link.key], ends)


def _candidates(link: Link, snapshot: Snapshot) -> dict[str, list[Endpoint]]:
    """All that could be the other end of such a link, by name."""
    if link.role == "listen":
        ends = snapshot.publishers
    else:
        # Only a server publishes an action's feedback, and its type needs no import to be read.
        ends = {
            topic.removesuffix(_FEEDBACK): [
                replace(end, type=end.type.removesuffix("_FeedbackMessage")) for end in servers
            ]
            for topic, servers in snapshot.publishers.items()
            if topic.endswith(_FEEDBACK)
        }
        for topic, takers in snapshot.subscribers.items():
            drivers = [end for end in takers if not end.node.startswith(_NOT_DRIVERS)]
            ends[topic] = ends.get(topic, []) + drivers
    return {topic: found for topic, found in ends.items() if found and "/_action/" not in topic}


def _absent(link: Link, snapshot: Snapshot) -> Check:
    candidates = _candidates(link, snapshot)
    verb = {"listen": "publishes", "action": "serves"}.get(link.role, "takes commands on")
    device = "camera" if link.camera else link.part
    source = "your segmentation" if link.stream == "mask" else f"the {device}'s driver"
    remedy = f"Start {source}, or correct {link.key}."
    if elsewhere := {
        topic.removesuffix(f"/{link.name}") or "/"
        for topic in candidates
        if topic.endswith(f"/{link.name}")
    }:
        remedy += f" It exists in another namespace: try --namespace {listed(elsewhere)}."
    if near := get_close_matches(link.topic, candidates, cutoff=0.8):
        remedy += f" Similar names: {listed(near)}."
    types = {topic: {end.type for end in ends} for topic, ends in candidates.items()}
    if alike := {topic for topic in types if link.type in types[topic]}:
        remedy += f" Of type {link.type}: {listed(alike)}."
    elif link.role != "listen":
        for driver, kind in DRIVER_TYPES[link.part].items():
            if fitting := {topic for topic in types if kind in types[topic]}:
                remedy += f" {link.part}.driver {driver} would fit {listed(fitting)}."
    if link.part in ("touch", "gel", "wrist"):
        remedy += f" If the robot has no such sensor, set `{link.part}: null`."
    if "scaled_joint_trajectory_controller" in link.name:
        remedy += " From version 6.0, UR's driver has only joint_trajectory_controller."
    if link.camera and link.stream == "depth":
        remedy += " A RealSense aligns depth only with align_depth.enable:=true."
    if not candidates:
        remedy += f" Check that the driver is in ROS domain {snapshot.domain} and within reach."
    return Check(link.key, link.topic, "error", f"Nothing {verb} {link.topic}.", remedy)


def _wrong_type(link: Link, found: list[Endpoint]) -> Check:
    types = {end.type for end in found}
    remedy = f"Set {link.key} to a name whose type is {link.type}."
    if link.role != "listen":
        for driver, kind in DRIVER_TYPES[link.part].items():
            if kind in types:
                remedy = f"Set {link.part}.driver to {driver}."
    elif link.camera and link.type in _IMAGES and types & set(_IMAGES):
        packed = "compressedDepth" if link.stream == "depth" else "compressed"
        remedy = (
            f"Set {link.part}.{link.stream}_transport to {'raw' if IMAGE in types else packed}."
        )
    elif link.camera and link.stream == "depth" and CLOUD in types:
        remedy = f"Give this name as {link.part}.cloud_topic, and set {link.key} to null."
    message = f"Its type is {listed(types)}, and twinloop uses {link.type}."
    return Check(link.key, link.topic, "error", message, remedy)


def _qos(link: Link, ours: Endpoint, ends: list[Endpoint]) -> Iterator[Check]:
    for policy, weak, strong in _POLICIES:
        clash, theirs = (strong, weak) if link.role == "listen" else (weak, strong)
        nodes = {end.node for end in ends if getattr(end, policy) == theirs}
        if nodes and getattr(ours, policy) == clash:
            remedy = f"Set `qos: {{/{link.name}: {{{policy}: {theirs}}}}}` in the profile."
            if theirs == "volatile":
                remedy += " A value sent before twinloop starts is then missed."
            yield Check(
                "qos",
                link.topic,
                "error",
                f"QoS {policy} does not match: {listed(nodes)} is {theirs} and twinloop is "
                f"{clash}, so no message would pass.",
                remedy,
            )
