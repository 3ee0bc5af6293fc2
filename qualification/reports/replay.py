"""A recorded trial, as the data that a page plays."""

import base64
import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from qualification.fixtures_event import fixtures_in
from qualification.recording import image_topic
from qualification.reports.aim import aim
from qualification.reports.trial_bag import TrialBag
from sim_bridge.plant.errors import IDEAL
from sim_bridge.world.outlines import RobotOutline, entity_solids, listed, scenery, sighted
from twinloop_types import polyline
from twinloop_types.entities import OBSTACLE, Sighting
from twinloop_types.errors import InputError
from twinloop_types.estimates import REGION_95_SIGMAS
from twinloop_types.geometry import IDENTITY, Array

MAX_BYTES = 4_000_000
_PERIOD_S, _MOST_FRAMES, _LEAST_FRAMES = 0.1, 1500, 10
_MOST_IMAGES, _IMAGE_PX = 60, 320
_SEEN_POINTS = 34
_MOST_MARKS = 300
_AIMED_RGB = [230, 159, 0]


def packed_replay(
    path: Path, profile: Profile, about: Mapping[str, Any], most_bytes: int = MAX_BYTES
) -> tuple[str, dict[str, Any]]:
    """The data, as gzip in base64, and how the trial ended. `about` adds to what the bag says.

    A long trial is thinned until it fits.
    """
    bag, share = TrialBag(path), 1.0
    try:
        ending = dict(bag.events("result")[-1][1]) if bag.events("result") else {}
        injections = bag.events("fault", "plant/fault")
        ending = {
            "outcome": "aborted",
            "simulated": (simulated := bool(bag.timed("plant/rope"))),
            "plant": _plant(bag).get("name", IDEAL.name if simulated else None),
            "injection_recorded": bool(injections),
            "injected_s": next((time_s for time_s, event in injections if event["begun"]), None),
            **ending,
            **about,
        }
        while True:
            data = _data(bag, profile, ending, share)
            text = json.dumps(data, allow_nan=False, separators=(",", ":"))
            packed = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
            if len(packed) <= most_bytes or len(data["times"]) <= _LEAST_FRAMES:
                return packed, ending | {"aim": data["aim"]}
            share *= min(0.9 * most_bytes / len(packed), 0.8)
    except (AttributeError, LookupError, TypeError, ValueError, cv2.error) as error:
        raise InputError(
            f"{path}: its messages are damaged ({error!r:.120}). Record it again."
        ) from error


def _data(
    bag: TrialBag, profile: Profile, ending: Mapping[str, Any], share: float
) -> dict[str, Any]:
    if (names := tuple(bag.at("joints", 0).name)) != profile.arm.names:
        raise InputError(
            f"The recording has the joints {', '.join(names):.200}, and {profile.name} has others. "
            "Give its own profile with --profile."
        )
    count = max(round(share * min(bag.duration_s / _PERIOD_S, _MOST_FRAMES)), 1) + 1
    times_s, robot = np.linspace(0, bag.duration_s, count), RobotOutline(profile)
    frames = [_frame(bag, robot, time_s) for time_s in times_s]
    aimed = aim(bag, profile, times_s)
    sizes_m = [each.data for _, each in bag.timed("rope_diameter_m") if each.data > 0]
    return {
        "times": listed(times_s, 2),
        "robot": robot.solids,
        "scenery": _scenery(bag, profile),
        "items": _items(bag, profile, aimed["aim"] and aimed["aim"]["index"]),
        **aimed,
        "ropeRadius": float(np.median(sizes_m or profile.cell.rope.diameter_m)) / 2,
        "frames": frames,
        "steps": _steps(bag),
        "marks": _marks(bag, ending)[:_MOST_MARKS],
        "cameras": [
            {"name": name, "images": _images(bag, name, round(share * _MOST_IMAGES))}
            for name in profile.cameras
        ],
        "forces": {
            "wrist": listed(bag.peaks("wrist_load_n", times_s), 2),
            "grip": listed(bag.peaks("normal_n", times_s), 2),
            "pull": listed(bag.peaks("shear_n", times_s), 2),
        },
        "lag": {"worst joint": listed(1e3 * bag.peaks("lag_rad", times_s), 1)},
        "ropeErrors": _rope_errors_mm(bag, times_s),
    }


def _frame(bag: TrialBag, robot: RobotOutline, time_s: float) -> dict[str, Any]:
    gap_m, seen_m = bag.at("gap_m", time_s).data, bag.points_m("rope", time_s)
    frame = {
        "robot": robot.poses(bag.at("joints", time_s).position, gap_m),
        "twin": robot.poses(bag.at("twin_joints", time_s).position, gap_m),
        "twinRope": _line(bag.points_m("twin_rope", time_s)),
        "trueRope": _line(bag.points_m("plant/rope", time_s)),
        "seenRope": [],
    }
    if len(seen_m):
        kept = np.linspace(0, len(seen_m) - 1, _SEEN_POINTS).round().astype(int)
        frame["seenRope"] = _line(seen_m[kept])
        for key, topic, scale in (
            ("visible", "rope_visible", 1),
            ("halo", "rope_sigma_m", REGION_95_SIGMAS),
        ):
            if (message := bag.at(topic, time_s)) and len(message.data) == len(seen_m):
                frame[key] = listed(scale * message.data[kept])
    return frame


def _line(points_m: Array) -> Any:
    return listed(points_m) if np.isfinite(points_m).all() else []


def _rope_errors_mm(bag: TrialBag, times_s: Array) -> dict[str, Any]:
    """The mean distance of a point from the other rope."""

    def apart_mm(topic: str, other: str, time_s: float) -> float:
        points_m, line_m = bag.points_m(topic, time_s), bag.points_m(other, time_s)
        if min(len(points_m), len(line_m)) < 2:
            return np.nan
        return 1e3 * float(polyline.project(line_m, points_m)[1].mean())

    pairs = {"twin to seen": ("twin_rope", "rope")}
    if bag.timed("plant/rope"):
        pairs["seen to true"] = ("rope", "plant/rope")
    return {
        name: listed([apart_mm(*pair, time_s) for time_s in times_s], 1)
        for name, pair in pairs.items()
    }


def _truest(bag: TrialBag, kind: str) -> list[tuple[float, dict[str, Any]]]:
    return bag.events(kind, "plant/events") or bag.events(kind)


def _plant(bag: TrialBag) -> dict[str, Any]:
    """Empty for a real robot, and in a bag from when every plant was as its profile."""
    return next((event for _, event in bag.events("plant", "plant/setting")), {})


def _scenery(bag: TrialBag, profile: Profile) -> dict[str, Any]:
    """Fixtures are drawn only where the bag puts them, since a scene may have moved them."""
    said = _truest(bag, "fixtures")
    poses = fixtures_in(said[-1][1]) if said else {}
    own = cell_entities(profile.cell)
    placed = [each.at(poses[each.name]) for each in own if each.name in poses]
    if not (plant := _plant(bag)):
        return scenery(profile.cell, [*(each for each in own if each.kind == OBSTACLE), *placed])
    cell = profile.cell.model_copy(update={"table_height_m": float(plant["table_height_m"])})
    drawn = scenery(cell, placed)
    return drawn | {"solids": [*plant["obstacles"], *drawn["solids"]]}


def _items(bag: TrialBag, profile: Profile, aimed: int | None) -> dict[str, Any]:
    """Each kind of item once, and from each time on, the kinds that there are and their poses."""
    kinds: dict[tuple[Any, ...], int] = {}
    changes, true = [], bool(bag.events("items", "plant/events"))
    for time_s, event in _truest(bag, "items"):
        placed = []
        for place, each in enumerate(event["items"]):
            if None not in each["pose"]:
                marked = place == aimed and len(event["items"]) > 1
                kind = marked, each["shape"], *np.round(each["size_m"], 3)
                placed.append({"kind": kinds.setdefault(kind, len(kinds)), "pose": each["pose"]})
        changes.append({"time": round(time_s, 2), "placed": placed})
    recorded = {
        name: each
        for _, event in bag.events("shapes", "task")
        for name, each in event["solids"].items()
    } | _plant(bag).get("solids", {})
    own, solids = {each.name: each for each in cell_entities(profile.cell)}, []
    for marked, name, *size_m in kinds:
        entity = sighted(Sighting(name=name, pose=IDENTITY, size_m=np.array(size_m)), own)
        parts = recorded.get(name) or entity_solids([entity] if entity else [])
        solids.append([each | {"rgb": _AIMED_RGB} for each in parts] if marked else parts)
    names = [name for _, name, *_ in kinds]
    return {"kinds": solids, "names": names, "changes": changes, "true": true}


def _steps(bag: TrialBag) -> list[dict[str, Any]]:
    return [
        {"time": round(time_s, 2), "name": event["step"], "attempt": event["attempt"]}
        for time_s, event in bag.events("step")
    ]


def _marks(bag: TrialBag, ending: Mapping[str, Any]) -> list[dict[str, Any]]:
    marks, attempt = [], 1
    for time_s, event in bag.events("step"):
        if event["attempt"] != attempt:
            attempt = event["attempt"]
            marks.append(
                (time_s, "recovery", f"Attempt {attempt}, after {event['recovering_from']}")
            )
    for time_s, event in bag.events("purchase"):
        if event["purchase"] in ("slipping", "lost"):
            marks.append((time_s, "touch", f"The grasp is {event['purchase']}"))
    latched = None
    for time_s, event in bag.events("twin"):
        if event["fault"] and event["fault"] != latched:
            marks.append((time_s, "fault", f"Held: {event['fault']}"))
        latched = event["fault"]
    if ending["injected_s"] is not None:
        marks.append((ending["injected_s"], "injected", "The injected fault begins"))
    if ending.get("fault"):
        marks.append((bag.duration_s, "fault", f"{ending['fault']}: {ending.get('message')}"))
    marks.sort(key=lambda mark: mark[0])
    return [
        {"time": round(min(time_s, bag.duration_s), 2), "kind": kind, "text": text}
        for time_s, kind, text in marks
    ]


def _images(bag: TrialBag, camera: str, most: int) -> list[dict[str, Any]]:
    taken, images = bag.timed(image_topic(camera)), []
    for index in np.unique(np.linspace(0, len(taken) - 1, min(most, len(taken))).astype(int)):
        time_s, message = taken[index]
        if (pixels := cv2.imdecode(message.data, cv2.IMREAD_COLOR)) is not None:
            scale = min(_IMAGE_PX / max(pixels.shape[:2]), 1.0)
            small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 70))[1]
            images.append(
                {"time": round(time_s, 2), "jpeg": base64.b64encode(jpeg.tobytes()).decode()}
            )
    return images
