"""Finding parts and registering the camera: python -m benchmarks.finding [CASE...] [--meshes DIR]

Every look is by a camera that is off its declared pose as the plant's is, and has been registered.
`covered` is the share of finds whose position and angle are both within 3 sigma. A find is false if
it is further off than that and than 5 mm or 0.1 rad, or if the part is not there.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from benchmarks.part_scenes import OWN, SEAT, Stage, mesh_part, off_by, own_part, resting
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.loading import MESH_SUFFIXES
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.objects.poses import apart
from perception_bridge.observers import frames_for
from perception_bridge.parts.finder import Finder
from perception_bridge.parts.fitting import covariance_at, worst_sigma
from perception_bridge.registrar import Registrar, Registration
from twinloop_io.output import note
from twinloop_types.entities import Entity, Sighting
from twinloop_types.geometry import Array, Pose
from twinloop_types.seeds import seed_range

WRONG_M, WRONG_RAD = 0.005, 0.1
AREA_M = np.array([[0.35, -0.35], [0.7, 0.35]])
CROWD, CROWD_GAP_M = 20, 0.005
_CAMERA_ERROR_M, _CAMERA_ERROR_RAD = (0.002, 0.005), np.radians(0.5)


@dataclass(frozen=True)
class Look:
    wanted: Entity
    poses: dict[str, Pose]
    told: list[Entity] = field(default_factory=list)
    hint: Pose | None = None


def somewhere(entity: Entity, random: np.random.Generator, drop: int = 0) -> Pose:
    place = Pose.from_rpy((*random.uniform(*AREA_M), 0), (0, 0, random.uniform(-np.pi, np.pi)))
    return place @ resting(entity.shape, 0 if entity.fixed else drop)


def scattered(entities: Sequence[Entity], random: np.random.Generator) -> dict[str, Pose]:
    """Their bounding circles keep apart. One that finds no room is left out."""
    poses, circles = {}, np.empty((0, 3))
    for entity in entities:
        for _ in range(50):
            pose = somewhere(entity, random, int(random.integers(3)))
            flat_m = pose.apply(surface_of(entity.shape).vertices_m)[:, :2]
            middle_m = (flat_m.min(axis=0) + flat_m.max(axis=0)) / 2
            radius_m = np.linalg.norm(flat_m - middle_m, axis=1).max()
            gaps_m = np.linalg.norm(circles[:, :2] - middle_m, axis=1) - circles[:, 2] - radius_m
            if gaps_m.min(initial=1) > CROWD_GAP_M:
                poses[entity.name], circles = pose, np.vstack([circles, [*middle_m, radius_m]])
                break
    return poses


def told(entity: Entity, pose: Pose, random: np.random.Generator) -> Entity:
    assert entity.told_within
    within_m, within_rad = entity.told_within
    shift = random.uniform(0, within_m) * np.exp(1j * random.uniform(0, 2 * np.pi))
    error = Pose.from_rpy((shift.real, shift.imag, 0), (0, 0, random.uniform(-1, 1) * within_rad))
    return replace(entity, pose=pose @ error)


def looks(case: str, parts: list[Entity], others: list[Entity], seed: int) -> Iterator[Look]:
    random = np.random.default_rng([seed, CASES.index(case)])
    if case in ("upright", "dropped"):
        for part in parts:
            drop = 1 + seed % 8 if case == "dropped" else 0
            yield Look(part, {part.name: somewhere(part, random, drop)})
    elif case in ("crowd", "absent"):
        for part in parts:
            unlike = [each for each in others if each.shape is not part.shape]
            crowd = [unlike[at] for at in random.permutation(len(unlike))[: CROWD - 1]]
            poses = scattered([part, *crowd], random)
            if case == "absent":
                del poses[part.name]
            yield Look(part, poses, hint=poses[crowd[0].name] if case == "absent" else None)
    else:
        nest, part = own_part("nest"), own_part("tile" if case == "sunk" else "bracket")
        at = somewhere(nest, random)
        slack = Pose.from_rpy((*random.uniform(-0.0015, 0.0015, 2), 0), (0, 0, 0))
        inside = {
            "seated": SEAT @ slack,
            "unasked": SEAT @ slack,
            "sunk": SEAT @ slack,
            "reversed": SEAT @ Pose.from_rpy((0, 0, 0), (0, 0, np.pi)),
            "askew": Pose.from_rpy((0.006, 0, 0.0112), (0, -0.24, 0)),
            "on_rim": Pose.from_rpy((0, 0.004, 0.016), (0, 0, random.uniform(0.2, 1))),
        }.get(case)
        if case == "holder":
            yield Look(nest, {"nest": at, "bracket": at @ SEAT})
            return
        known = told(nest, at, random)
        poses = {"nest": at} | ({part.name: at @ inside} if inside else {})
        yield Look(
            part, poses, [known], None if case == "unasked" else known.pose and known.pose @ SEAT
        )


CASES = (
    "upright",
    "dropped",
    "crowd",
    "absent",
    "seated",
    "unasked",
    "reversed",
    "askew",
    "on_rim",
    "empty",
    "holder",
    "sunk",
)


def miscalibrated(profile: Profile, random: np.random.Generator) -> Profile:
    error = off_by(random, random.uniform(*_CAMERA_ERROR_M), _CAMERA_ERROR_RAD)
    pose = profile.camera.optical_pose.pose @ error.inverse()
    placement = {"position_m": tuple(pose.position_m), "rpy_rad": tuple(pose.rpy_rad)}
    optical_pose = profile.camera.optical_pose.model_copy(update=placement)
    camera = profile.camera.model_copy(update={"optical_pose": optical_pose})
    return profile.model_copy(update={"maybe_camera": camera})


def placed_m(registration: Registration, camera: Pose, point_m: Array) -> Array:
    """Where a point is reported, by a camera that is truly at `camera` and has no other error."""
    optical_m = camera.inverse().apply(point_m)
    if errors := registration.errors:
        return errors.level_m(errors.calibrated.apply(optical_m))
    return registration.camera.pose.apply(optical_m)


def spread(values: Sequence[float], digits: int = 2) -> list[float]:
    return np.percentile(values, [50, 95, 100]).round(digits).tolist() if values else []


def finding(
    stage: Stage, case: str, parts: list[Entity], others: list[Entity], seeds: range
) -> None:
    profile, arm = stage.profile, stage.arm()
    links = arm.links()
    values: dict[str, list[float]] = defaultdict(list)
    counts = dict.fromkeys(("looks", "present", "found", "false", "ambiguous"), 0)
    for seed in seeds:
        registrar, done = Registrar(miscalibrated(profile, np.random.default_rng(seed))), None
        for look in looks(case, parts, others, seed):
            frames = stage.frames(look.poses, seed, frames_for([look.wanted]))
            truth = look.poses.get(look.wanted.name)
            done = done or registrar.updated(registrar.unregistered, frames, look.told, links)
            frames = [done.optics.corrected(each) for each in frames]
            started_s = time.process_time()
            seen = Finder(frames, done.camera, profile.cell, look.told, arm.contains).find(
                look.wanted, look.hint
            )
            values["cpu_s"].append(time.process_time() - started_s)
            counts["looks"] += 1
            counts["present"] += truth is not None
            outcome = _outcome(look.wanted, seen, truth, values)
            if outcome in counts:
                counts[outcome] += 1
            if outcome != "found" and (truth or outcome):
                note(f"{case}, seed {seed}, {look.wanted.name}: {outcome or seen}")
    covered = values.pop("covered", None)
    row = {"case": case, **counts, "covered": covered and round(float(np.mean(covered)), 3)}
    print(
        json.dumps(row | {f"median_p95_max_{key}": spread(each) for key, each in values.items()}),
        flush=True,
    )


def _outcome(
    part: Entity, seen: Sighting | str, truth: Pose | None, values: dict[str, list[float]]
) -> str:
    if isinstance(seen, str):
        return ""
    if truth is None:
        return "false"
    off_m = apart(part.shape.exact.nearest(seen.pose, truth), truth)[0]
    off_rad = apart(part.shape.symmetry.nearest(seen.pose, truth), truth)[1]
    values["covered"].append(off_m < 3 * seen.sigma_m and off_rad < 3 * seen.sigma_rad)
    if off_m > max(WRONG_M, 3 * seen.sigma_m) or off_rad > max(WRONG_RAD, 3 * seen.sigma_rad):
        return "false"
    if seen.sigma_m > WRONG_M or seen.sigma_rad > WRONG_RAD:
        return "ambiguous"
    values["mm"].append(off_m * 1e3)
    values["deg"].append(np.degrees(off_rad))
    values["sigma_mm"].append(seen.sigma_m * 1e3)
    return "found"


def registering(stage: Stage, seeds: range) -> None:
    """The error is that of a point of the work area, as the registered camera places it."""
    profile, nest = stage.profile, replace(own_part("nest"), told_within=(0.001, 0.01))
    links = stage.arm().links()
    for case, arm, moved_m in (
        ("arm", links, None),
        ("fixture", None, 0.0),
        ("arm and fixture", links, 0.0),
        ("arm, fixture 5 mm off", links, 0.005),
        ("arm, fixture 50 mm off", links, 0.05),
    ):
        values: dict[str, list[float]] = defaultdict(list)
        for seed in seeds:
            random = np.random.default_rng(seed)
            registrar, at = Registrar(miscalibrated(profile, random)), somewhere(nest, random)
            fixtures = [] if moved_m is None else [told(nest, at, random)]
            poses = {} if moved_m is None else {"nest": at.shifted(np.array([0, moved_m, 0]))}
            frame, started_s = stage.frames(poses, seed, 1)[0], time.process_time()
            done = registrar.updated(registrar.unregistered, [frame], fixtures, arm)
            values["cpu_s"].append(time.process_time() - started_s)
            values["registered"].append(not done.problem)
            values["noticed"].append(bool(done.misplaced))
            point_m = np.append(random.uniform(*AREA_M), 0)
            off_m = np.linalg.norm(placed_m(done, stage.camera, point_m) - point_m)
            sigma_m = worst_sigma(covariance_at(done.camera, point_m)[:3, :3])
            values["covered"].append(bool(off_m < 3 * sigma_m))
            values["mm"].append(float(off_m) * 1e3)
            values["sigma_mm"].append(float(sigma_m) * 1e3)
        counts = {key: int(sum(values.pop(key))) for key in ("registered", "noticed", "covered")}
        spreads = {f"median_p95_max_{key}": spread(each) for key, each in values.items()}
        print(
            json.dumps({"case": f"camera on {case}", "frames": len(seeds)} | counts | spreads),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=[*CASES, "camera"], metavar="|".join([*CASES, "camera"])
    )
    parser.add_argument("--seeds", default="800000:800020", type=seed_range)
    parser.add_argument("--profile", default="ur5e_2f85")
    parser.add_argument("--meshes", type=Path, help="a folder of parts to find, in place of ours")
    parser.add_argument("--unit", default="m")
    arguments = parser.parse_args()
    parts = own = [own_part(name) for name in OWN]
    if arguments.meshes:
        paths = sorted(each for each in arguments.meshes.iterdir() if each.suffix in MESH_SUFFIXES)
        parts = [mesh_part(path, arguments.unit) for path in paths]
    others = [*own, *(replace(each, name=f"{each.name} 2") for each in own)]
    others += parts if arguments.meshes else []
    stage = Stage(load_profile(arguments.profile), others)
    for case in arguments.cases:
        if case == "camera":
            registering(stage, arguments.seeds)
        else:
            finding(stage, case, parts, others, arguments.seeds)


if __name__ == "__main__":
    main()
