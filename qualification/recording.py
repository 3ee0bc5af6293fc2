"""One trial as a ROS 2 bag in MCAP, of standard messages only, so that any tool opens it.

Its topics are under /twinloop/trial, so that playing it beside a live cell moves nothing.
"""

import json
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml
from qualification.fixtures_event import fixtures_event, fixtures_in
from qualification.ledger.files import PROFILE_FILE
from qualification.tasks.task import Aim
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.truth import EntityState, Truth
from sim_bridge.world.outlines import entity_solids, listed, pose_row
from twinloop_io.bags import TRIAL_PREFIX, typestore
from twinloop_io.files import writable_folder, write_atomically
from twinloop_io.image_codecs import swap_red_and_blue
from twinloop_types.entities import ANCHOR, OBSTACLE, Entity, Sighting, Told
from twinloop_types.errors import InputError
from twinloop_types.estimates import ContactEstimate, RopeEstimate
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.motion import TwinState
from twinloop_types.outcomes import Progress

IMAGE_PERIOD_S = 1.0
_TRUTH_PERIOD_S = 0.1
_JPEG_QUALITY = 80
_FLOAT32 = 7
_RESULT = (
    *("skill", "seed", "injected_fault", "outcome", "fault", "message", "recoveries"),
    *("judged_success", "judge_objection", "failed_gates"),
)


def image_topic(camera: str) -> str:
    return "image/compressed" if camera == MAIN_CAMERA else f"cameras/{camera}/image/compressed"


def _message(kind: str, *fields: Any) -> Any:
    return typestore().types[kind.replace("/", "/msg/")](*fields)


class Recorder:
    """Its host sets `now_s`, and shows it whatever is new. It also keeps the peak force."""

    def __init__(self, folder: Path, profile: Profile, *, every_image: bool = False) -> None:
        self._image_period_s = 0.0 if every_image else IMAGE_PERIOD_S
        self.now_s = 0.0
        self.peak_force_n: float | None = None
        self._folder, self._profile = folder, profile
        self._connections: dict[str, Any] = {}
        self._said: dict[tuple[str, str], object] = {}
        self._seen: dict[str, Sighting] = {}
        self._last_s: dict[str, float] = {}
        self._scenery: set[str] = set()
        self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with self._writing():
            self._writer.open()

    def event(self, kind: str, **values: object) -> None:
        """Unless it is what was last said of this kind."""
        self._say("events", kind, values)

    def fixtures(self, pose_of: Callable[[str], Pose | None], topic: str = "events") -> None:
        self._say(topic, "fixtures", fixtures_event(pose_of))

    def plant(self, scene: Scene) -> None:
        """Which it is, with the table, the obstacles and the shapes that the profile may lack."""
        cell = (scene.plant.profile or self._profile).cell
        own = {each.name for each in cell_entities(cell) if each.kind != OBSTACLE}
        entities = scene.entities
        self._scenery = {n for n, each in entities.items() if each.fixed} - {*scene.told, *own}
        unlike = cell.entities if scene.plant.profile else ()
        values = {
            "name": scene.plant.name,
            "errors": dict(scene.errors.amounts),
            "table_height_m": cell.table_height_m + scene.errors["table_height"],
            "obstacles": entity_solids(entities[name] for name in sorted(self._scenery)),
            "solids": {n: entity_solids([entities[n].at(None)]) for n in unlike if n in entities},
        }
        self._say("plant/setting", "plant", values)

    def aim(self, aim: Aim | None, start: Truth) -> None:
        """With the place of its entity among the plant's `items`."""
        if aim:
            names = [*_besides_fixtures(start, self._scenery)]
            index = names.index(aim.entity) if aim.entity in names else None
            more = {"target_m": listed(aim.target_m, 6), "index": index}
            self._say("task", "aim", aim._asdict() | more)

    def goal(self, parameters: Mapping[str, object], scene: Iterable[Entity] = ()) -> None:
        """With the shapes of the pack's scene, so that a replay needs no pack.

        Each has a topic of its own, so that a bag which was recorded without it still replays.
        """
        self._say("given", "goal", {"parameters": dict(parameters)})
        if solids := {each.name: entity_solids([each.at(None)]) for each in scene}:
            self._say("task", "shapes", {"solids": solids})

    def beliefs(self, told: Told, seen: Sequence[Sighting]) -> None:
        """Each entity as it was last seen, or else as declared; and what else the look found."""
        self.fixtures(told.pose)
        self._seen |= {each.name: each for each in seen if each.name in told.entities}
        names = [*self._profile.cell.entities, *(each.name for each in told.scene)]
        declared = {n: Sighting(name=n, pose=pose) for n in names if (pose := told.pose(n))}
        others = [each for each in seen if each.name not in self._seen]
        self._items([*(declared | self._seen).values(), *others], "events")

    def progress(self, progress: Progress) -> None:
        cause = progress.recovering_from and str(progress.recovering_from)
        self.event("step", step=progress.step, attempt=progress.attempt, recovering_from=cause)

    def twin(self, state: TwinState) -> None:
        header, names, none = self._header(state.stamp_s), [*self._profile.arm.names], np.empty(0)
        for topic, joints_rad in (("joints", state.measured_rad), ("twin_joints", state.twin_rad)):
            self._write(
                topic, _message("sensor_msgs/JointState", header, names, joints_rad, none, none)
            )
        tool = state.cell_from_tool
        pose = _message(
            "geometry_msgs/Pose",
            _message("geometry_msgs/Point", *tool.position_m),
            _message("geometry_msgs/Quaternion", *tool.quat_xyzw),
        )
        self._write("tool", _message("geometry_msgs/PoseStamped", header, pose))
        for name in ("gap_m", "gap_command_m", "lag_rad", "rope_error_m"):
            self._write(name, _message("std_msgs/Float64", getattr(state, name)))
        if self._due("twin_rope", state.stamp_s, _TRUTH_PERIOD_S):
            self._write("twin_rope", self._cloud(state.rope_points_m, state.stamp_s))
        self.event("twin", mode=state.mode.value, fault=state.fault and str(state.fault))

    def contact(self, contact: ContactEstimate) -> None:
        for name in ("wrist_load_n", "normal_n", "shear_n"):
            self._write(name, _message("std_msgs/Float64", getattr(contact, name)))
        self.event("purchase", purchase=contact.purchase.value)
        if math.isfinite(contact.wrist_load_n):
            self.peak_force_n = max(self.peak_force_n or 0.0, round(contact.wrist_load_n, 3))

    def rope(self, rope: RopeEstimate) -> None:
        self._write("rope", self._cloud(rope.points_m, rope.stamp_s))
        layout, seen = _message("std_msgs/MultiArrayLayout", [], 0), rope.visible.astype(np.uint8)
        self._write("rope_visible", _message("std_msgs/UInt8MultiArray", layout, seen))
        sigma_m = rope.sigma_m.astype(np.float32)
        self._write("rope_sigma_m", _message("std_msgs/Float32MultiArray", layout, sigma_m))
        self._write("rope_diameter_m", _message("std_msgs/Float64", rope.size.diameter_m))

    def truth(self, truth: Truth) -> None:
        if "truth" not in self._last_s:
            poses = {name: each.pose for name, each in truth.entities.items()}
            if math.isfinite(truth.anchor_pull_n):
                poses[ANCHOR] = IDENTITY.shifted(truth.rope_points_m[-1])
            self.fixtures(poses.get, "plant/events")
        self._say("plant/fault", "fault", {"begun": truth.fault_begun})
        if self._due("truth", truth.scene_s, _TRUTH_PERIOD_S):
            layout = _message("std_msgs/MultiArrayLayout", [], 0)
            self._write("plant/qpos", _message("std_msgs/Float64MultiArray", layout, truth.qpos))
            self._write("plant/rope", self._cloud(truth.rope_points_m, self.now_s))
            others = (
                Sighting(name=each.kind or name, pose=each.pose, size_m=each.size_m)
                for name, each in _besides_fixtures(truth, self._scenery).items()
            )
            self._items(others, "plant/events")

    def conclude(self, summary: Mapping[str, object]) -> None:
        """With a trial's summary, or a skill's name and result."""
        self.event("result", **{key: summary[key] for key in _RESULT if key in summary})

    def wants_image(self) -> bool:
        """True once in each period, so that the others need not be decoded."""
        return self._due("image", self.now_s, self._image_period_s)

    def image(self, rgb: NDArray[np.uint8], camera: str = MAIN_CAMERA) -> None:
        quality = (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY)
        data = cv2.imencode(".jpg", swap_red_and_blue(rgb), quality)[1].ravel()
        header = self._header(self.now_s, self._profile.cameras[camera].frame)
        form = "rgb8; jpeg compressed bgr8"
        self._write(
            image_topic(camera), _message("sensor_msgs/CompressedImage", header, form, data)
        )

    def close(self) -> None:
        if self._writer.storage:
            with self._writing():
                self._writer.close()

    def _items(self, items: Iterable[Sighting], topic: str) -> None:
        each = [
            {"shape": item.name, "pose": pose_row(item.pose), "size_m": listed(item.size_m)}
            for item in items
        ]
        self._say(topic, "items", {"items": each})

    def _say(self, topic: str, kind: str, values: Mapping[str, object]) -> None:
        if self._said.get((topic, kind)) != values:
            self._said[topic, kind] = values
            self._write(topic, _message("std_msgs/String", json.dumps({"event": kind, **values})))

    def _due(self, what: str, now_s: float, period_s: float) -> bool:
        if due := now_s - self._last_s.get(what, -math.inf) >= period_s - 1e-6:
            self._last_s[what] = now_s
        return due

    def _header(self, stamp_s: float, frame: str = "") -> Any:
        time = _message("builtin_interfaces/Time", *divmod(round(max(stamp_s, 0) * 1e9), 10**9))
        return _message("std_msgs/Header", time, frame or self._profile.frame)

    def _cloud(self, points_m: Array, stamp_s: float) -> Any:
        fields = [
            _message("sensor_msgs/PointField", axis, 4 * index, _FLOAT32, 1)
            for index, axis in enumerate("xyz")
        ]
        data = np.ascontiguousarray(points_m, "<f4").ravel().view(np.uint8)
        shape = (1, len(points_m), fields, False, 12, len(data))
        return _message("sensor_msgs/PointCloud2", self._header(stamp_s), *shape, data, True)

    def _write(self, topic: str, message: Any) -> None:
        kind = message.__msgtype__
        with self._writing():
            if topic not in self._connections:
                added = self._writer.add_connection(
                    TRIAL_PREFIX + topic, kind, typestore=typestore()
                )
                self._connections[topic] = added
            data = typestore().serialize_cdr(message, kind)
            self._writer.write(self._connections[topic], round(self.now_s * 1e9), data)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with suppress(OSError):
                self._writer.abort()
            raise InputError(
                f"{self._folder}: cannot record the trial ({error.strerror}). "
                "Free some space, and resume or run it again."
            ) from error


def _besides_fixtures(truth: Truth, scenery: Collection[str]) -> dict[str, EntityState]:
    """The entities that are no obstacles, and that the `fixtures` event does not place."""
    poses = {name: each.pose for name, each in truth.entities.items()}
    fixtures = fixtures_in(fixtures_event(poses.get))
    return {
        name: each
        for name, each in truth.entities.items()
        if name not in fixtures and name not in scenery and each.kind != OBSTACLE
    }


@contextmanager
def new_recording(
    folder: Path, profile: Profile, *, every_image: bool = False
) -> Iterator[Recorder]:
    """Outside a campaign. What was recorded is kept, however the run ends."""
    if os.path.lexists(folder):
        raise InputError(f"{folder}: it exists. Choose another --record.")
    writable_folder(folder.parent)
    with closing(Recorder(folder, profile, every_image=every_image)) as recorder:
        write_atomically(folder / PROFILE_FILE, profile_yaml(profile).encode())
        yield recorder


def first_difference(first: Path, second: Path) -> str | None:
    """Where two bags part, message by message and bit for bit; None if they never do.

    Topics that the first lacks are left out, since a later release may record more.
    """
    with Reader(first) as one, Reader(second) as other:
        streams = (
            (
                (time_ns, link.topic, bytes(data))
                for link, time_ns, data in bag.messages()
                if link.topic in one.topics
            )
            for bag in (one, other)
        )
        for a, b in zip_longest(*streams):
            if a != b:
                time_ns, topic, _ = a or b
                return f"{topic} at {time_ns / 1e9:.2f} s"
    return None
