"""A part's pose from the fixed camera, and then from a close look by the wrist's.

    python -m benchmarks.close_look --seeds 0:22 [--views 2] [--profile ur5e_2f85_wrist]

Each seed stands the next of our own parts somewhere on a workshop plant, and runs `find` and then
`look_closely` in the whole cell. Neither camera has been calibrated.
"""

import argparse
import json
import math
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import trimesh
import yaml

from benchmarks.finding import spread
from benchmarks.part_scenes import OWN, own_part
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import surface_of
from qualification.host import LocalCell
from qualification.tasks.loading import task_of
from sim_bridge.plant.building import build_world
from sim_bridge.plant.errors import WORKSHOP
from sim_bridge.world.robot import open_position
from skill_executor.parts.beliefs import beliefs
from skill_executor.runs import Run
from twinloop_types.entities import Sighting
from twinloop_types.estimates import POSITION_95_SIGMAS
from twinloop_types.geometry import Pose, turn_rad
from twinloop_types.seeds import seed_range

PART, _STARTED_S = "part", 0.3
TARGET_M, TARGET_RAD = 0.0005, math.radians(1)


def write_pack(folder: Path, part: str, views: int) -> str:
    surface = surface_of(own_part(part).shape)
    middle_m = (surface.vertices_m.min(axis=0) + surface.vertices_m.max(axis=0)) / 2
    folder.mkdir()
    trimesh.Trimesh(surface.vertices_m - middle_m, surface.faces).export(folder / "part.stl")
    start = {"x_m": [0.35, 0.6], "y_m": [-0.3, 0.0], "yaw_rad": [-3.14, 3.14]}
    still = {"check": "still", "with": {"entity": PART}}
    pack = {
        "format": 3,
        "name": "close_look",
        "goal": "Look at the part.",
        "scene": {PART: {"mesh": "part.stl", "unit": "m", "mass_kg": 0.05, "start": start}},
        "success": [still],
        "procedure": [
            {"step": "find", "with": {"entity": PART}},
            {"step": "look_closely", "with": {"entity": PART, "views": views}},
            {"step": "wait", "with": {"for_s": 5}},
        ],
        "verifier": {"check": "upright", "with": {"entity": PART}},
        "timeout_s": 60,
    }
    (folder / "pack.yaml").write_text(yaml.safe_dump(pack))
    return str(folder)


def sightings(cell: LocalCell, pack: str) -> list[Sighting]:
    """As each of the two steps leaves it, unless that fails."""
    while cell.now_s < _STARTED_S:
        cell.tick()
    run, found = cell.executor.start(pack, {}, cell.now_s), list[Sighting]()
    assert isinstance(run, Run), run
    for step in ("look_closely", "wait"):
        while not (run.result or (run.progress and run.progress.step == step)):
            cell.tick()
        if run.result:
            print(f"seed {cell.scene.seed}: {run.result.fault}")
            break
        found.append(beliefs(cell.executor.context).fresh[PART])
    return found


def errors(profile: Profile, cell: LocalCell, seen: Sighting) -> dict[str, float]:
    """Along the table, by where the true tool goes when it is sent there. In height, over the
    true table. `cell_m` is instead against the robot's base, which no camera can see."""
    shape, context = cell.scene.entities[PART].shape, cell.executor.context
    true, twin = cell.plant.truth().entities[PART].pose, context.twin
    sent = Pose(seen.pose.position_m, twin.cell_from_tool.rotation)
    robot = build_world(profile, cell.scene).robot
    robot.place(context.kinematics.inverse(sent, twin.measured_rad), open_position(profile))
    reached = robot.cell_from_tool @ sent.inverse() @ seen.pose
    true = shape.exact.nearest(true, reached)
    height_m = (cell.scene.table_moved.inverse() @ true).position_m[2]
    off_m = [*(reached.position_m - true.position_m)[:2], seen.pose.position_m[2] - height_m]
    return {
        "position_m": math.hypot(*off_m),
        "angle_rad": turn_rad(shape.symmetry.nearest(true, reached).rotation, reached.rotation),
        "cell_m": math.dist(seen.pose.position_m, true.position_m),
        "sigma_m": seen.sigma_m,
        "sigma_rad": seen.sigma_rad,
    }


def summary(rows: list[dict[str, float]]) -> dict[str, object]:
    of = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    inside = of["position_m"] <= POSITION_95_SIGMAS * of["sigma_m"]
    inside &= of["angle_rad"] <= POSITION_95_SIGMAS * of["sigma_rad"]
    return {
        "found": len(rows),
        "on_target": int(((of["position_m"] <= TARGET_M) & (of["angle_rad"] <= TARGET_RAD)).sum()),
        "inside_95_region": int(inside.sum()),
        **{
            f"median_p95_max_{key.replace('_m', '_mm').replace('_rad', '_deg')}": spread(
                list(1e3 * values if key.endswith("_m") else np.degrees(values))
            )
            for key, values in of.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--views", default=2, type=int)
    parser.add_argument("--profile", default="ur5e_2f85_wrist", type=load_profile)
    options, rows = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        packs = [write_pack(Path(folder, str(n)), e, options.views) for n, e in enumerate(OWN)]
        for seed in options.seeds:
            pack = packs[seed % len(packs)]
            cell = LocalCell(options.profile, seed, task=task_of(pack), plant=WORKSHOP)
            for step, seen in zip(("find", "look_closely"), sightings(cell, pack), strict=False):
                rows[step].append(row := errors(options.profile, cell, seen))
                which = {"seed": seed, "part": OWN[seed % len(OWN)], "step": step}
                print(json.dumps(which | {k: round(v, 5) for k, v in row.items()}), flush=True)
    for step, each in rows.items():
        print(json.dumps({"step": step, "seeds": len(options.seeds), **summary(each)}))


if __name__ == "__main__":
    main()
