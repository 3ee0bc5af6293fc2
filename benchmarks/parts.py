"""Parts picked and placed from the sensors alone, on a profile with no eyelet.

python -m benchmarks.parts --seeds A:B                  # the bracket, into its nest
python -m benchmarks.parts --seeds A:B --meshes FOLDER  # each mesh, to a place within 10 mm

Every mesh gets the same pack. Seeds below 100000 are for development, and must not be reported.
"""

import argparse
import json
import math
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.skills import add_plant_option, logged_trials, summarize
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.balance import corners_m
from hardware_profiles.shapes.loading import MESH_SUFFIXES, UNITS, mesh_shape
from twinloop_types.seeds import seed_range

BRACKET = Path(__file__).parents[1] / "examples" / "load_bracket"
WITHIN_M = 0.01
_PLACE_M = (0.5, 0.15)


def without_eyelet(base: str, folder: Path) -> Profile:
    document = {"format": 1, "extends": base, "name": "no_eyelet", "cell": {"eyelet": None}}
    (path := folder / "profile.yaml").write_text(yaml.safe_dump(document))
    return load_profile(path)


def mass_kg(mesh: Path) -> float | list[float]:
    """From a table in the folder's README, if that has a row for it."""
    readme = mesh.with_name("README.md")
    row = rf"\|\s*`?{re.escape(mesh.name)}`?\s*\|\s*([\d.]+)"
    found = readme.exists() and re.search(row, readme.read_text())
    return float(found[1]) if found else [0.03, 0.2]


def placing_pack(mesh: Path, unit: str | None, folder: Path) -> Path:
    """The bracket's pack, with this part in its place, and a point on the table for the nest."""
    lowest_m = corners_m(mesh_shape(mesh.name, mesh.read_bytes(), unit))[:, 2].min()
    pack: dict[str, Any] = yaml.safe_load((BRACKET / "pack.yaml").read_text())
    part = pack["scene"]["bracket"] | {"mesh": mesh.name, "unit": unit, "mass_kg": mass_kg(mesh)}
    own = {"entity": "part"}
    place = own | {"position_m": [*_PLACE_M, round(-float(lowest_m), 4)]}
    at = {"check": "at", "with": place | {"within_m": WITHIN_M}}
    pack |= {
        "name": "place_part",
        "goal": "Put the part at its place.",
        "scene": {"part": part},
        "success": [at, {"check": "released", "with": own}],
        "procedure": [
            {"step": "find", "with": own},
            {"step": "pick", "with": own},
            {"step": "place", "with": place},
            {"step": "go_home"},
        ],
        "verifier": at,
    }
    (folder := folder / mesh.stem).mkdir()
    shutil.copyfile(mesh, folder / mesh.name)
    (folder / "pack.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(pack))))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85")
    add_plant_option(parser)
    parser.add_argument("--fault", default="none")
    parser.add_argument("--meshes", type=Path, help="A folder of meshes.")
    parser.add_argument("--only", nargs="+", help="The names of some of them, with no suffix.")
    parser.add_argument("--unit", default="m", choices=UNITS)
    parser.add_argument("--log", type=Path, help="Keeps each trial, and resumes from them.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        profile, packs = without_eyelet(options.profile, Path(scratch)), [BRACKET]
        if options.meshes:
            packs = [
                placing_pack(mesh, options.unit, Path(scratch))
                for mesh in sorted(options.meshes.iterdir())
                if mesh.suffix.lower() in MESH_SUFFIXES
                and mesh.stem in (options.only or [mesh.stem])
            ]
        for pack in packs:
            arm = [pack.name, options.profile, options.fault]
            trials = logged_trials(options, arm, profile, str(pack), options.fault)
            forces_n = [trial["truth"]["peak_contact_n"] for trial in trials]
            figures = summarize(trials) | {
                "median_peak_contact_n": round(float(np.median(forces_n)), 1),
            }
            if options.meshes:  # The judge forgives a turn that leaves the part looking the same.
                ends_m = (trial["truth"]["entities"]["part"]["position_m"] for trial in trials)
                figures["origin_at_its_place"] = sum(
                    math.dist(end_m[:2], _PLACE_M) <= WITHIN_M for end_m in ends_m
                )
            print(json.dumps({"pack": pack.name, "plant": options.plant, **figures}), flush=True)


if __name__ == "__main__":
    main()
