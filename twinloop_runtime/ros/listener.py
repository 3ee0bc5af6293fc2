"""Takes a snapshot of the graph and of the traffic on a profile's topics. It changes nothing."""

import importlib
import time
from contextlib import suppress
from posixpath import dirname, join
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile

from hardware_profiles.schema import Profile
from sim_bridge.ros.settings_reader import SettingsReader
from twinloop_io.ros import qos
from twinloop_io.ros.basic import pose_from_msg
from twinloop_io.ros.drift import DriftInbox
from twinloop_io.ros.node import Inbox
from twinloop_runtime.doctor import links
from twinloop_runtime.doctor.frames import FrameSampler
from twinloop_runtime.doctor.snapshot import (
    Endpoint,
    Frames,
    Snapshot,
)
from twinloop_runtime.doctor.wiring import connected
from twinloop_runtime.doctor.wrist import TCP_POSE
from twinloop_runtime.ros.command_node import command_node
from twinloop_runtime.ros.tap import Tap, own_qos

DISCOVERY_S = 5.0
_POLL_S = 0.01
_SURVEY_S = 0.25


def _endpoint(node: str, message_type: str, quality: QoSProfile) -> Endpoint:
    policies = (quality.reliability, quality.durability)
    return Endpoint(node, message_type, *(policy.name.lower() for policy in policies))


def own_ends(profile: Profile) -> dict[str, Endpoint]:
    """What a cell with this profile would make, by the profile's key."""
    return {
        key: _endpoint("twinloop", link.type, own_qos(profile, link))
        for key, link in links.links(profile, "/").items()
    }


def listen(
    profile: Profile, namespace: str, listen_s: float, discovery_s: float = DISCOVERY_S
) -> Snapshot:
    """Waits at most `discovery_s` for every link to show, then listens for `listen_s`."""
    wanted = links.links(profile, namespace)
    with command_node("doctor") as node:
        snapshot = Snapshot(namespace, node.context.get_domain_id(), ours=own_ends(profile))
        _record(node, profile, snapshot, listen_s, discovery_s)
    snapshot.importable_actions = {
        link.type for link in wanted.values() if link.role == "action" and _importable(link.type)
    }
    return snapshot


def _record(
    node: Node, profile: Profile, snapshot: Snapshot, listen_s: float, discovery_s: float
) -> None:
    wanted = links.links(profile, snapshot.namespace).values()
    snapshot.frames = {name: Frames() for name in profile.cameras}
    samplers = {name: FrameSampler(e, snapshot.frames[name]) for name, e in profile.cameras.items()}
    parts = {link.topic: link for link in wanted if link.camera}
    taps: dict[str, Tap] = {}
    commanded = {link.part: link.topic for link in wanted if link.role != "listen"}
    readers = {part: SettingsReader(node, topic) for part, topic in commanded.items()}
    managers = [_Manager(node, at) for at in {dirname(dirname(t)) for t in commanded.values()}]
    tcp = Inbox(node, PoseStamped, join(snapshot.namespace, TCP_POSE), qos.sensor(1))
    drifts = DriftInbox(node)
    spinner = SingleThreadedExecutor(context=node.context)
    spinner.add_node(node)
    survey_s = time.monotonic()
    deadline_s = survey_s + discovery_s + listen_s
    while True:
        now_s, snapshot.ended_s = time.monotonic(), time.time()
        for topic, tap in taps.items():
            for message in tap.drain():
                if part := parts.get(topic):
                    samplers[part.camera].add(part.stream, message, now_s)
        if now_s > deadline_s:
            break
        if now_s >= survey_s:
            _survey(node, snapshot)
            for pose in tcp.read(lambda message: pose_from_msg(message.pose)):
                snapshot.base_from_tcp = pose.rotation
            for drift in drifts.take():
                snapshot.drift |= drift
            for reader in readers.values():
                reader.poll()
            for manager in managers:
                manager.poll()
            complete = True
            for link in wanted:
                ends = connected(link, snapshot)
                if ends and link.role == "listen" and link.topic not in taps:
                    taps[link.topic] = Tap(node, profile, link, ends)
                complete &= bool(ends and (link.role != "listen" or taps[link.topic].messages))
            if complete:
                deadline_s = min(deadline_s, now_s + listen_s)
            for sampler in samplers.values():
                sampler.sample(now_s)
            survey_s = time.monotonic() + _SURVEY_S
        spinner.spin_once(timeout_sec=0)
        time.sleep(_POLL_S)
    snapshot.settings = {part: reader.settings for part, reader in readers.items()}
    for manager in managers:
        snapshot.controller_states |= manager.states
    snapshot.messages = {topic: tap.messages for topic, tap in taps.items()}
    for sampler in samplers.values():
        sampler.finish(now_s)


class _Manager:
    """Asks a controller manager which controllers are active, if its messages are installed."""

    def __init__(self, node: Node, namespace: str) -> None:
        self._namespace = namespace
        self._client: Any = None
        self._reply: Any = None
        with suppress(ImportError):
            service = importlib.import_module("controller_manager_msgs.srv").ListControllers
            name = join(namespace, "controller_manager/list_controllers")
            self._client = node.create_client(service, name)

    def poll(self) -> None:
        if self._client and not self.states and self._client.service_is_ready():
            self._reply = self._client.call_async(self._client.srv_type.Request())

    @property
    def states(self) -> dict[str, str]:
        listed = self._reply.result().controller if self._reply and self._reply.done() else ()
        return {join(self._namespace, each.name): each.state for each in listed}


def _survey(node: Node, snapshot: Snapshot) -> None:
    """A topic keeps its last ends, so that a driver that dies shows as a stream that stopped."""
    snapshot.nodes = [join(at, name) for name, at in node.get_node_names_and_namespaces()]
    for topic, _ in node.get_topic_names_and_types():
        for found, ask in (
            (snapshot.publishers, node.get_publishers_info_by_topic),
            (snapshot.subscribers, node.get_subscriptions_info_by_topic),
        ):
            if ends := ask(topic):
                found[topic] = [_endpoint(e.node_name, e.topic_type, e.qos_profile) for e in ends]


def _importable(action_type: str) -> bool:
    package, _, name = action_type.split("/")
    with suppress(ImportError):
        return hasattr(importlib.import_module(f"{package}.action"), name)
    return False
