"""Listens to a cell for the console, in a thread of its own. It publishes nothing.

Its priority is not lowered: it shares the interpreter's lock with the thread that sends a stop.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from twinloop import msg

from hardware_profiles.schema import Profile
from sim_bridge.world.outlines import listed
from twinloop_console.drawing import Drawing, matching, seen_rope
from twinloop_console.ros.goals import Goals
from twinloop_console.ros.scene_feed import SceneFeed
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.entities import sightings_from_msg
from twinloop_io.ros.node import Inbox
from twinloop_runtime.ros.command_node import command_node
from twinloop_runtime.table import PARTS
from twinloop_types import holds
from twinloop_types.errors import InputError
from twinloop_types.estimates import RopeEstimate
from twinloop_types.motion import TwinMode, TwinState

PERIOD_S, STALE_S, HISTORY_S = 0.2, 1.0, 60.0
_RESTART_S = 2.0
"""After a silence this long, it may be another cell."""
_RETRY_S = 5.0
_LEVELS = ("OK", "WARN", "ERROR", "STALE")

Json = dict[str, Any]


class _Listener:
    def __init__(self, node: Node, given_profile: str | None) -> None:
        self._node, self._given = node, given_profile
        self._spinner = SingleThreadedExecutor(context=node.context)
        self._spinner.add_node(node)
        self._states = Inbox(node, msg.TwinState, names.TWIN_STATE, qos.sensor(1))
        self._ropes = Inbox(node, msg.RopeEstimate, names.ROPE, qos.sensor(1))
        self._contacts = Inbox(node, msg.ContactEstimate, names.CONTACT, qos.sensor(16))
        self._sightings = Inbox(node, msg.Items, names.SIGHTINGS, qos.sensor(1))
        self._reports = Inbox(node, DiagnosticArray, "/diagnostics", qos.sensor(256))
        self._parameters = node.create_client(
            GetParameters, f"{names.node_name('twin')}/get_parameters"
        )
        prefix = node.get_namespace().rstrip("/")
        self._roles = {f"{prefix}/{names.node_name(role)}": role for role in PARTS}
        self.goals = Goals(node)
        self.feed: SceneFeed | None = None
        self._drawing: Drawing | None = None
        self._twin: TwinState | None = None
        self._rope: RopeEstimate | None = None
        self._heard_s = dict.fromkeys(("twin", "rope", "contact"), -math.inf)
        self._health: dict[str, tuple[float, Json]] = {}
        self._history: deque[list[float | None]] = deque(maxlen=round(HISTORY_S / PERIOD_S))
        self._fingerprint = self._purchase = self._problem = ""
        self._robot = self._mode = ""
        self._cells = 0
        self._rope_delay_s = math.nan
        self._asked: Any = None
        self._asked_s = self._sought_s = -math.inf

    def rest(self, until_s: float) -> None:
        """Only replies wake it; topics wait for the next poll."""
        while (left_s := until_s - time.monotonic()) > 0:
            self._spinner.spin_once(timeout_sec=left_s)

    def poll(self, now_s: float) -> None:
        self._spinner.spin_once(timeout_sec=0)
        self.goals.poll(now_s)
        self._hear_twin(now_s)
        self._hear_senses(now_s)
        self._hear_health(now_s)
        if self._fresh("twin", now_s):
            self._identify(now_s)
        if self.feed:
            self.feed.poll(now_s)
            rope = self._rope if self._fresh("rope", now_s) else None
            for each in self.feed.pictures.values():
                each.poll(now_s, rope, self._twin)

    def _fresh(self, stream: str, now_s: float) -> bool:
        return now_s - self._heard_s[stream] < STALE_S

    def _hear_twin(self, now_s: float) -> None:
        node, before = self._node, self._cells
        self._cells = node.count_publishers(node.resolve_topic_name(names.TWIN_STATE))
        if self._cells != before:  # A real cell may take a simulated one's place with no pause.
            self._forget_cell()
        for digest, state in self._states.read(
            lambda message: (message.profile_fingerprint, messages.twin_state_from_msg(message))
        ):
            if digest != self._fingerprint or now_s - self._heard_s["twin"] > _RESTART_S:
                self._forget_cell()
            self._fingerprint, self._twin, self._heard_s["twin"] = digest, state, now_s

    def _forget_cell(self) -> None:
        if self.feed:
            self.feed.close()
        self.feed, self._robot, self._problem = None, "", ""
        self._asked_s = self._sought_s = -math.inf

    def _hear_senses(self, now_s: float) -> None:
        for age_s, rope in self._ropes.read(lambda m: (m.age_s, messages.rope_from_msg(m))):
            # However old a slow camera's images are, this is when one last came.
            self._rope, self._rope_delay_s, self._heard_s["rope"] = rope, age_s, now_s
        for seen in self._sightings.read(sightings_from_msg):
            if self.feed:
                self.feed.see(seen, now_s)
        felt = [each for each in self._contacts.drain() if each.age_s < STALE_S]
        if felt:
            self._purchase, self._heard_s["contact"] = felt[-1].purchase, now_s
        errors, forces_n = [math.nan] * 2, [math.nan] * 3
        twin, last = self._twin, self._history[-1] if self._history else None
        if twin and twin.mode is not TwinMode.WAITING and self._fresh("twin", now_s):
            errors = [1e3 * twin.lag_rad, 1e3 * twin.rope_error_m]
        if felt:  # The peak since the last poll, so that a knock is not missed.
            rows_n = [(each.wrist_load_n, each.normal_n, each.shear_n) for each in felt]
            forces_n = np.fmax.reduce(rows_n).tolist()
        elif last and self._fresh("contact", now_s):
            forces_n = [math.nan if each is None else each for each in last[3:]]
        self._history.append(listed([now_s, *errors, *forces_n], 2))

    def _hear_health(self, now_s: float) -> None:
        for status in (each for report in self._reports.drain() for each in report.status):
            if role := self._roles.get(status.name):
                level = status.level[0] if isinstance(status.level, bytes) else status.level
                values = {pair.key: pair.value for pair in status.values}
                told = {"role": role, "level": _LEVELS[min(level, 3)], "message": status.message}
                self._health[role] = now_s, told | {"values": values}

    def _identify(self, now_s: float) -> None:
        """What robot it is, and then which profile has the twin's fingerprint."""
        if not self._robot:
            if now_s - self._asked_s > _RETRY_S:
                if self._parameters.service_is_ready():
                    request = GetParameters.Request(names=["robot", "mode"])
                    self._asked, self._asked_s = self._parameters.call_async(request), now_s
            elif self._asked.done() and len(values := self._asked.result().values) == 2:
                self._robot, self._mode = (value.string_value for value in values)
            return
        told = self._health["twin"][1]["values"] if "twin" in self._health else {}
        if self.feed or told.get("fingerprint") != self._fingerprint:
            return
        if now_s - self._sought_s > _RETRY_S:
            self._sought_s, candidates = now_s, filter(None, (self._given, told.get("profile")))
            try:
                if not (self._drawing and self._drawing.fingerprint == self._fingerprint):
                    profile = matching(candidates, self._mode, self._fingerprint)
                    self._drawing = Drawing(profile, self._fingerprint)
                self.feed, self._problem = SceneFeed(self._node, self._drawing), ""
            except InputError as error:
                self._problem = str(error)

    def to_json(self, now_s: float) -> Json:
        node, twin, feed, rope = self._node, self._twin, self.feed, self._rope
        drawing = feed.drawing if feed else None
        if rope and self._fresh("rope", now_s):
            seen = seen_rope(rope) | {"delay_s": listed(self._rope_delay_s, 2)}
        else:
            seen = None
        if self._robot == "external" and now_s - self._health.get("plant", [0.0])[0] > HISTORY_S:
            self._health.pop("plant", None)  # Left by an earlier, simulated cell.
        return {
            "twin_heard_s": self._heard_s["twin"] if twin else None,
            "cell": {
                "where": f"{node.get_namespace()} in ROS domain {node.context.get_domain_id()}",
                "count": self._cells,
                "robot": self._robot,
                "mode": self._mode,
                "profile": drawing and drawing.profile.name,
                "fingerprint": self._fingerprint,
                "problem": self._problem,
                "cameras": [
                    {"name": name, "problem": each.problem}
                    for name, each in (feed.pictures if feed else {}).items()
                ],
            },
            "twin": twin
            and {
                "mode": twin.mode.value,
                "fault": twin.fault and str(twin.fault),
                "hindrance": twin.hindrance and str(twin.hindrance),
                "by_campaign": twin.fault == holds.BY_CAMPAIGN,
            },
            "scene": drawing and drawing.scene,
            "arms": drawing and twin and drawing.arms(twin),
            "seen": seen,
            "items": feed.solids(now_s) if feed else [],
            "purchase": self._purchase if self._fresh("contact", now_s) else None,
            "health": [
                self._health[role][1] | {"age_s": round(now_s - self._health[role][0], 1)}
                for role in PARTS
                if role in self._health
            ],
            "history": [*self._history],
            **self.goals.to_json(now_s),
        }


class Watch:
    """Other threads read only whole snapshots, and judge their age when they read them."""

    def __init__(self, namespace: str, profile: str | None) -> None:
        self._namespace, self._profile = namespace, profile
        self._snapshot: Json = {}
        self.started, self.ending = threading.Event(), threading.Event()
        self.failure: Exception | None = None

    def latest(self) -> Json:
        snapshot = self._snapshot
        heard_s = snapshot["twin_heard_s"]
        age_s = None if heard_s is None else round(time.monotonic() - heard_s, 2)
        return snapshot | {"age_s": age_s, "live": age_s is not None and age_s < STALE_S}

    def state(self, scene: str, since_s: float) -> Json:
        state = self.latest()
        state["history"] = [row for row in state["history"] if row[0] > since_s]
        if state["scene"] and state["scene"]["id"] == scene:
            del state["scene"]
        return state

    def picture(self, camera: str) -> bytes:
        feed = self._listener.feed
        shown = feed.pictures.get(camera) if feed else None
        return shown.picture(time.monotonic()) if shown else b""

    def profile(self, digest: str) -> Profile | None:
        feed = self._listener.feed
        return feed.drawing.profile if feed and feed.drawing.fingerprint == digest else None

    def label(self, goal_id: str, label: str) -> None:
        self._listener.goals.labels[goal_id] = label

    def listen(self) -> None:
        try:
            with command_node("console_watch", self._namespace) as node:
                self._listener = listener = _Listener(node, self._profile)
                while not self.ending.is_set():
                    now_s = time.monotonic()
                    listener.poll(now_s)
                    self._snapshot = listener.to_json(now_s)
                    self.started.set()
                    listener.rest(now_s + PERIOD_S)
        except Exception as error:
            self.failure = error
        self.started.set()


@contextmanager
def watching(namespace: str, profile: str | None) -> Iterator[Watch]:
    """Whatever ends its thread is raised at the end."""
    watch = Watch(namespace, profile)
    (thread := threading.Thread(target=watch.listen, daemon=True)).start()
    try:
        watch.started.wait()
        if not watch.failure:
            yield watch
    finally:
        watch.ending.set()
        thread.join()
    if watch.failure:
        raise watch.failure
