"""Hanging loops of three real wires: python -m benchmarks.wire_shapes FOLDER

Each wire has five centrelines. Each is predicted from its clamps and length, by a fit to the
others, and by a fit to a single other one.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import numpy as np

from hardware_profiles.schema.cell import RopeClass
from sim_bridge.calibration.rope.fitting import fit_rope
from sim_bridge.calibration.rope.from_sheets import measurements_from
from sim_bridge.calibration.rope.measurements import Measurements

_IN_CLAMP_M = 0.01


def loops_of(rows: list[dict[str, str]], path: Path) -> Measurements:
    """Through the CSV that a user would write. The wire runs along +x in both clamps."""
    lines = ["shape,x,y,z,held"]
    for name in dict.fromkeys(row["annotation"] for row in rows):
        points = [
            (float(row["x_m"]), -float(row["y_down_m"]))
            for row in rows
            if row["annotation"] == name
        ]
        (first_x, first_z), (last_x, last_z) = points[0], points[-1]
        points = [(first_x - _IN_CLAMP_M, first_z), *points, (last_x + _IN_CLAMP_M, last_z)]
        lines += [
            f"{name},{x},0,{z},{int(not 1 < index < len(points) - 2)}"
            for index, (x, z) in enumerate(points)
        ]
    path.write_text("\n".join(lines))
    return measurements_from(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with (folder / "hanging_loops.csv").open() as loops, (folder / "wires.csv").open() as wires:
        rows = list(csv.DictReader(loops))
        masses_kg_m = {row["wire"]: float(row["mass_kg_per_m"]) for row in csv.DictReader(wires)}
    results = []
    for wire, mass_kg_m in masses_kg_m.items():
        with tempfile.TemporaryDirectory() as scratch:
            found = loops_of(
                [row for row in rows if row["wire"] == wire], Path(scratch, "loops.csv")
            )
        whole = fit_rope(found, Measurements(), RopeClass(), mass_kg_m=mass_kg_m).calibration
        singles = [
            fit_rope(
                Measurements(spans=[span]),
                Measurements(spans=[other for other in found.spans if other is not span]),
                RopeClass(),
            ).calibration.errors["shape_share"]
            for span in found.spans
        ]
        stiffness = whole.parameters["bending_stiffness_nm2"]
        results.append(
            {
                "left_out": whole.errors["shape_share"],
                "from_one": float(np.mean(singles)),
                "uncalibrated": whole.errors["before_shape_share"],
            }
        )
        print(
            json.dumps(
                {"wire": wire, **results[-1], "stiffness_nm2": [stiffness.value, *stiffness.range]}
            )
        )
    print(json.dumps({key: float(np.mean([each[key] for each in results])) for key in results[0]}))


if __name__ == "__main__":
    main()
