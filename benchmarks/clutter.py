"""Finding parts in clutter, as `twinloop perceive part` does.

python -m benchmarks.clutter --seeds A:B                     # crowded tables, simulated
python -m benchmarks.clutter --frame DIR [--absent MESH...]  # a real frame, by the command itself

DIR has color.png, depth.png, camera_info.yaml, meshes in millimetres, and poses.csv with the rows
mesh,x_m,y_m,z_m,qx,qy,qz,qw. Absent meshes are in metres. A pose is right if the mesh's points are
on average within a tenth of its diameter of their own true places; in the simulated scenes, whose
parts may be symmetric, of the true surface, and with their middles that close too.
"""

import argparse
import csv
import json
import math
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.clutter_scenes import (
    crowded,
    lobed,
    machined,
    picture,
    structured_light,
    visible_share,
)
from benchmarks.part_scenes import Stage
from hardware_profiles.loading import load_profile
from hardware_profiles.shapes.loading import mesh_surface
from perception_bridge.parts.model import Model, model_of
from perception_bridge.parts.picture import parts_in
from twinloop_io.output import note
from twinloop_types.geometry import Pose
from twinloop_types.seeds import seed_range
from twinloop_types.shapes import Shape

WITHIN = 0.1
PRESENT, LOBED = 16, 12


def is_right(model: Model, pose: Pose, truth: Pose) -> bool:
    off = (truth @ model.entity_from_model).inverse() @ pose @ model.entity_from_model
    apart_m = model.tree.query(off.apply(model.samples[0][:500]))[0].mean()
    return bool(max(apart_m, np.linalg.norm(off.position_m)) < WITHIN * model.diameter_m)


def simulated(seeds: range) -> None:
    profile, counts = structured_light(load_profile("ur5e_2f85")), Counter[str]()
    for seed in seeds:
        random = np.random.default_rng(seed)
        things = [*machined(), *(lobed(LOBED * seed + each) for each in range(LOBED))]
        stage = Stage(profile, things)
        poses = crowded([things[at] for at in random.permutation(len(things))[:PRESENT]], random)
        frame = picture(stage, poses, seed)
        for thing in things:
            assert thing.shape.surface
            found, case = parts_in(frame, thing.shape.surface)[0], "absent"
            outcome = "reported" if found else "not reported"
            if thing.name in poses:
                truth = stage.camera.inverse() @ poses[thing.name]
                shown = visible_share(frame, thing, truth)
                case = "70% or more seen" if shown >= 0.7 else "under 70% seen"
                if found:
                    right = is_right(model_of(thing.shape), found[0].pose, truth)
                    outcome = "right" if right else "wrong"
            family = "free-form" if thing.name.startswith("lobed") else "machined"
            counts[f"{family}, {case}: {outcome}"] += 1
            note(
                f"seed {seed}, {thing.name}, {case}: {outcome} {[round(e.score, 2) for e in found]}"
            )
    print(json.dumps(dict(sorted(counts.items())), indent=1))


def by_command(folder: Path, mesh: Path, unit: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Its time is that of the whole process, with Python's start and the reading of the mesh."""
    files = {"color": "color.png", "depth": "depth.png", "camera-info": "camera_info.yaml"}
    words = [f"--{flag}={folder / name}" for flag, name in files.items()]
    words += [f"--mesh={mesh}", f"--unit={unit}", "--json"]
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "twinloop_cli.main", "perceive", "part", *words]
    answer = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    cpu_s = round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s, 1)
    scores = [round(each["score"], 2) for each in answer["parts"]]
    row = {"mesh": mesh.name, "scores": scores, "reason": answer["reason"], "cpu_s": cpu_s}
    return answer["parts"], row


def real(folder: Path, absent: list[Path]) -> None:
    for name, *values in [*csv.reader((folder / "poses.csv").read_text().splitlines())][1:]:
        parts, row = by_command(folder, folder / name, "mm")
        if parts:
            surface = mesh_surface(name, (folder / name).read_bytes(), "mm")
            truth = Pose.from_quat([*map(float, values[:3])], [*map(float, values[3:])])
            pose = Pose.from_quat(parts[0]["position_m"], parts[0]["quat_xyzw"])
            off_m = np.mean(
                [*map(math.dist, *(e.apply(surface.vertices_m) for e in (pose, truth)))]
            )
            share = off_m / Model(Shape((), surface)).diameter_m
            row |= {"off_mm": round(1e3 * off_m, 1), "of_diameter": round(share, 3)}
        print(json.dumps(row), flush=True)
    for mesh in absent:
        print(json.dumps(by_command(folder, mesh, "m")[1]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--seeds", type=seed_range)
    source.add_argument("--frame", type=Path)
    parser.add_argument("--absent", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    if options.frame:
        real(options.frame, options.absent)
    else:
        simulated(options.seeds)


if __name__ == "__main__":
    main()
