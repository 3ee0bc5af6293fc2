"""Which of a bag's topics are the camera's. ValueError says why that cannot be told."""

from collections.abc import Mapping
from typing import Any

from hardware_profiles.schema import Camera
from hardware_profiles.schema.camera import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE
from perception_bridge.streams.clouds import has_color
from twinloop_io.image_messages import DEPTH_ENCODINGS, encoding_of

TYPES = {
    "color": (IMAGE, COMPRESSED_IMAGE),
    "depth": (IMAGE, COMPRESSED_IMAGE),
    "info": (CAMERA_INFO,),
    "cloud": (CLOUD,),
    "mask": (IMAGE, COMPRESSED_IMAGE),
}
LEFT_OUT = "none"
"""In place of a topic, to do without a part that the profile declares."""

_TRANSPORTS = ("", "/compressedDepth", "/compressed")

Samples = Mapping[str, Any]
"""The first message of each topic that has one of those types, as rosbags gives it."""


def choose_topics(
    samples: Samples, camera: Camera | None, overrides: Mapping[str, str]
) -> dict[str, str]:
    """By part. An override goes before the profile; with no profile, the rest go by type."""
    given = {part: name for part, name in overrides.items() if name}
    if unknown := given.keys() - TYPES.keys():
        raise ValueError(f"a camera has no part {min(unknown)!r}; use one of {', '.join(TYPES)}")
    chosen = {part: _named(samples, part, name) for part, name in given.items() if name != LEFT_OUT}
    if {"depth", "cloud"} <= chosen.keys():
        raise ValueError("both a depth topic and a cloud topic are named; name one")
    settled = given.keys() | ({"depth", "cloud"} if chosen.keys() & {"depth", "cloud"} else set())
    if camera:
        for part, name in camera.topics.items():
            # The profile holds the calibration, so a bag may do without it.
            if part not in settled and (part != "info" or _matches(samples, part, name)):
                chosen[part] = _named(samples, part, name)
    else:
        _choose_by_type(samples, chosen, settled)
    if not chosen.keys() & {"depth", "cloud"}:
        raise ValueError("there is no depth image or point cloud to use; name or record one")
    if camera and camera.intrinsics.distortion and _is_rectified(chosen, camera.topics):
        raise ValueError(
            f"{chosen['color']} is rectified, and the profile's calibration is of the raw images; "
            "name the raw topic, or give no profile"
        )
    if not camera and "info" not in chosen:
        raise ValueError("there is no camera_info to use; name its topic, or give a profile")
    return chosen


def _is_rectified(chosen: Mapping[str, str], declared: Mapping[str, str]) -> bool:
    """By image_proc's names, unless the profile itself gives such a name to raw images."""
    return "image_rect" in chosen.get("color", "") and "image_rect" not in declared.get("color", "")


def _matches(samples: Samples, part: str, name: str) -> list[str]:
    """The topic itself, else a compressed form of it, else either in some namespace."""
    name = f"/{name.strip('/')}"
    topics = [topic for topic, first in samples.items() if first.__msgtype__ in TYPES[part]]
    for exact in (True, False):
        for wanted in (name + transport for transport in _TRANSPORTS):
            found = [topic for topic in topics if f"/{topic.lstrip('/')}".endswith(wanted)]
            if found := [topic for topic in found if not exact or len(topic) <= len(wanted)]:
                return found
    return []


def _named(samples: Samples, part: str, name: str) -> str:
    if not (found := _matches(samples, part, name)):
        kinds = " or ".join(kind.rpartition("/")[2] for kind in TYPES[part])
        raise ValueError(f"no {kinds} is recorded on {name}; name another {part} topic")
    return _only(part, found)


def _only(part: str, topics: list[str]) -> str:
    if len(topics) > 1:
        raise ValueError(f"the {part} topic could be {' or '.join(sorted(topics))}; name one")
    return topics[0]


def _choose_by_type(samples: Samples, chosen: dict[str, str], settled: set[str]) -> None:
    def candidates(kind: str) -> list[str]:
        found = [t for t in samples if _kind(samples[t]) == kind and t not in chosen.values()]
        frames = {samples[topic].header.frame_id for topic in chosen.values()}
        return [topic for topic in found if samples[topic].header.frame_id in frames] or found

    def choose(part: str, topics: list[str]) -> None:
        if topics and part not in settled:
            raw = [topic for topic in topics if topic.rpartition("/")[0] not in topics]
            chosen[part] = _only(part, raw)

    clouds = [chosen["cloud"]] if "cloud" in chosen else candidates("cloud")
    by_cloud = "cloud" in chosen or not ("depth" in chosen or candidates("depth"))
    if not (by_cloud and clouds and all(has_color(samples[topic]) for topic in clouds)):
        choose("color", candidates("color") or candidates("grey"))
    choose("cloud" if by_cloud else "depth", candidates("cloud" if by_cloud else "depth"))
    infos, seen = candidates("info"), chosen.get("color") or chosen.get("depth", "")
    beside = [topic for topic in infos if seen.startswith(topic.rpartition("/")[0] + "/")]
    choose("info", beside or infos)
    if "depth" in chosen and not ({"color", "mask"} & (settled | chosen.keys())):
        raise ValueError("there is no colour image; record one, or name a mask topic")


def _kind(message: Any) -> str:
    if message.__msgtype__ in (CAMERA_INFO, CLOUD):
        return "info" if message.__msgtype__ == CAMERA_INFO else "cloud"
    if (encoding := encoding_of(message)) in DEPTH_ENCODINGS:
        return "depth"
    return "grey" if encoding in ("mono8", "8UC1") else "color"
