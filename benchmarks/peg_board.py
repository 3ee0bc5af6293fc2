"""Pegs into holes: python -m benchmarks.peg_board FOLDER --seeds A:B

FOLDER has pairs of meshes in metres, named as round_peg_8.stl and round_hole_8.stl. The plate is
told to 2 mm and 1°. With --rigid the same seeds are also run with every axis rigid.
"""

import argparse
import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.skills import add_plant_option, logged_trials, paired, summarize
from hardware_profiles.loading import load_profile
from qualification.host import LocalCell
from qualification.tasks.loading import load_for_plant
from twinloop_types.motion import Comply, MotionRequest
from twinloop_types.seeds import seed_range

PAIRS = ("round_16", "rectangular_16", "round_8")
_STEEL_KG_M3 = 8000
_PACK = """format: 3
name: peg_board
goal: Put the peg into its hole.
scene:
  peg:
    mesh: peg.stl
    unit: m
    mass_kg: {mass_kg:.4f}
    friction: 0.5
    start: {{x_m: [0.42, 0.55], y_m: [-0.2, -0.1], yaw_rad: [-3.14, 3.14]}}
  plate:
    mesh: hole.stl
    unit: m
    fixed: true
    friction: 0.5
    start: {{x_m: [0.42, 0.55], y_m: [0.0, 0.1], yaw_rad: [-0.5, 0.5]}}
    told_within: {{position_m: 0.002, angle_rad: 0.01745}}
    frames: {{bottom: {{position_m: [0, 0, 0]}}}}
success:
  - {{check: at, with: {{entity: peg, frame: plate/bottom, within_m: 0.001}}}}
  - {{check: released, with: {{entity: peg}}}}
procedure:
  - unless: {{check: holding, with: {{entity: peg}}}}
    do: [{{step: find, with: {{entity: peg}}}}, {{step: pick, with: {{entity: peg}}}}]
  - {{step: insert_part, with: {{entity: peg, frame: plate/bottom, max_force_n: 15}}}}
verifier: {{check: at, with: {{entity: peg, frame: plate/bottom, within_m: 0.001}}}}
recoveries:
  - faults: [hole_not_found, jammed, force_limit]
    attempts: 2
    do: [{{step: wait, with: {{for_s: 0}}}}]
  - faults: [grasp_missed, grasp_slipped, object_moved, object_not_seen]
    attempts: 2
    do: [{{step: release}}]
retry_budget: 3
timeout_s: 90
"""


class Rigid(LocalCell):
    """The same search and the same guards, but the tool yields to nothing."""

    def ask_twin(self, request: MotionRequest) -> None:
        if isinstance(request.command, Comply):
            rigid = replace(request.command, stiffness=np.full(6, np.inf))
            request = replace(request, command=rigid)
        super().ask_twin(request)


def write_pack(meshes: Path, pair: str, folder: Path) -> str:
    import trimesh

    form, size = pair.rsplit("_", 1)
    folder.mkdir(exist_ok=True)
    for kind in ("peg", "hole"):
        shutil.copyfile(meshes / f"{form}_{kind}_{size}.stl", folder / f"{kind}.stl")
    mass_kg = _STEEL_KG_M3 * trimesh.load_mesh(folder / "peg.stl").convex_hull.volume
    (folder / "pack.yaml").write_text(_PACK.format(mass_kg=mass_kg))
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--pairs", default=PAIRS, nargs="+")
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85", type=load_profile)
    add_plant_option(parser)
    parser.add_argument("--rigid", action="store_true")
    parser.add_argument("--log", type=Path, help="Keeps each trial, and resumes from them.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for pair in options.pairs:
            pack = write_pack(options.folder, pair, Path(scratch, pair))
            clearance_m = load_for_plant(pack, options.profile).entities["plate"].fit_m
            figures, arms = {"pair": pair, "clearance_m": clearance_m}, []
            for host in (LocalCell, Rigid)[: 1 + options.rigid]:
                arm = [pair, options.profile.name, host.__name__]
                arms.append(logged_trials(options, arm, options.profile, pack, "none", host))
                figures["rigid" if host is Rigid else "compliant"] = summarize(arms[-1])
            print(json.dumps(figures | (paired(*arms) if options.rigid else {})), flush=True)


if __name__ == "__main__":
    main()
