"""How often a contact fit's ranges hold the truth: python -m benchmarks.contact_ranges

Each case draws every parameter from its searched span, simulates three tosses, and fits their
noisy poses alone. The simulator is the fit's own, so this tests the ranges and not the model.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.calibration.contact import Rig
from hardware_profiles.calibration.document import Values
from sim_bridge.calibration.contact.fitting import fit_contact
from sim_bridge.calibration.contact.model import box_model, roll_out
from sim_bridge.calibration.contact.posterior import unknowns, values_at
from sim_bridge.calibration.contact.toss import POSE_COLUMNS, POSITION, QUAT
from twinloop_types.errors import InputError
from twinloop_types.seeds import seeds_from

RIG = Rig(edges_m=(0.12, 0.09, 0.07), mass_kg=0.3, inertia_kgm2=(3.3e-4, 4.8e-4, 5.6e-4))
TIMES_S = np.arange(85) / 120
NOISE_M, NOISE_RAD = 0.0003, 0.003


def write_toss(path: Path, hidden: Values, random: np.random.Generator) -> Path:
    heading = random.uniform(0, 2 * np.pi)
    velocity = [*random.uniform(0.6, 1.2) * np.array([np.cos(heading), np.sin(heading)]), -0.4]
    quat = Rotation.random(random_state=random).as_quat(scalar_first=True)
    start = np.array([[0, 0, 0.14, *quat, *velocity, *random.normal(0, 2.5, 3)]])
    (states,) = roll_out([box_model(RIG, hidden)], start, TIMES_S)
    wobble = Rotation.from_rotvec(random.normal(0, NOISE_RAD, (len(states), 3)))
    seen = Rotation.from_quat(states[:, QUAT], scalar_first=True) * wobble
    positions_m = random.normal(states[:, POSITION], NOISE_M)
    rows = np.column_stack([TIMES_S, positions_m, seen.as_quat(scalar_first=True)])
    np.savetxt(path, rows, "%.6f", ",", header=",".join(("t", *POSE_COLUMNS)), comments="")
    return path


def case(seed: int) -> dict[str, tuple[bool, bool]]:
    """For each parameter: whether its range holds the truth, and whether it is identified."""
    random = np.random.default_rng(seed)
    (hidden,) = values_at(RIG, random.standard_normal((1, len(unknowns(RIG)))))
    with tempfile.TemporaryDirectory() as folder:
        *three, fourth = (write_toss(Path(folder) / f"{n}.csv", hidden, random) for n in range(4))
        fit = fit_contact(three, RIG, lambda _: None, held_out=[fourth], seed=seed)
    found = fit.calibration.parameters
    detail = {name: [round(hidden[name], 5), *each.range] for name, each in found.items()}
    print(seed, fit.summary[0], json.dumps(detail), file=sys.stderr, flush=True)
    return {
        name: (each.range[0] <= hidden[name] <= each.range[1], each.identified)
        for name, each in found.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="400120:400140", type=seeds_from)
    cases, refused = [], []
    for seed in parser.parse_args().seeds:
        try:
            cases.append(case(seed))
        except InputError as error:
            refused.append(f"{seed}: {error}")
    counts = {
        name: {
            "inside": sum(each[name][0] for each in cases),
            "identified": sum(each[name][1] for each in cases),
        }
        for name in cases[0]
    }
    share = sum(each["inside"] for each in counts.values()) / len(counts) / len(cases)
    print(json.dumps({"cases": len(cases), "inside": share, **counts, "refused": refused}))


if __name__ == "__main__":
    main()
