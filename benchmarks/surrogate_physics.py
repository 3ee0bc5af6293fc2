"""A surrogate's gradients, and a row of ten: python -m benchmarks.surrogate_physics SURROGATE"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from sim_bridge.batch.interface import Tensor
from sim_bridge.calibration.contact.toss import POSITION, QUAT, VELOCITY, angles_rad
from sim_bridge.surrogate.files import Surrogate, read_surrogate
from sim_bridge.surrogate.motion import Motion, as_tensor
from sim_bridge.surrogate.network import Weights
from sim_bridge.surrogate.proximity import find_contacts
from sim_bridge.surrogate.scenes import KINDS, Scene, draw_scene, recorded_box, undriven
from sim_bridge.surrogate.stepping import body_drives, play, side_by_side, step
from sim_bridge.surrogate.teacher import teach
from twinloop_types.geometry import GRAVITY_M_S2, Array
from twinloop_types.seeds import seeds_from

MOST_MEDIAN_ERROR = 0.01
_NUDGE, _GRADIENT_STEPS = 1e-7, 40
_ROW_STEPS = 250


def slopes(weights: Weights, scene: Scene, steps: int, seed: int) -> tuple[Array, Array] | None:
    """Of every final position, along one change of the start: by gradient, and by differences.

    None if that change, of `_NUDGE`, changes which faces are paired at any step.
    """
    weights = {name: each.double() for name, each in weights.items()}
    like, (bodies, pairs) = weights["lead"], side_by_side(scene.solids, 1)
    start = Motion.of(scene.starts[0]).with_table().tensors(like)
    drives_m_s2 = body_drives(bodies, as_tensor(scene.drives_m_s2[:1, :steps], like))
    change = np.random.default_rng(seed).normal(size=(4, len(bodies.driven), 3))
    change *= np.array([0.01, 0.1, 0.1, 1.0])[:, None, None] * ~bodies.driven[:, None]
    move_m, turn_rad, velocity_m_s, spin_rad_s = as_tensor(change, like)
    skew = torch.linalg.cross(as_tensor(np.eye(3)[None], like), turn_rad[:, None])

    def ends(size: Tensor) -> tuple[Tensor, list[bytes]]:
        motion, paired = (
            Motion(
                start.position_m + size * move_m,
                torch.linalg.matrix_exp(size * skew) @ start.rotation,
                start.velocity_m_s + size * velocity_m_s,
                start.spin_rad_s + size * spin_rad_s,
            ),
            [],
        )
        for drive_m_s2 in drives_m_s2:
            contacts = find_contacts(bodies, motion.arrays(), pairs)
            paired.append(contacts.bodies.tobytes() + contacts.corners.tobytes())
            motion = step(weights, bodies, motion, contacts, drive_m_s2)
        return motion.position_m[~bodies.driven].mean(0), paired

    (more_m, paired), (less_m, others) = (ends(as_tensor(each * _NUDGE, like)) for each in (1, -1))
    if paired != others:
        return None
    end_m, _ = ends(size := as_tensor(0.0, like).requires_grad_())
    exact = [torch.autograd.grad(each, size, retain_graph=True)[0].item() for each in end_m]
    return np.array(exact), ((more_m - less_m) / (2 * _NUDGE)).numpy()


def gradients(surrogate: Surrogate, seeds: range) -> dict[str, dict[str, float]]:
    report = {}
    for number, kind in enumerate(KINDS):
        scenes = {seed: draw_scene(surrogate.card.calibration, number, 1, seed) for seed in seeds}
        found = [slopes(surrogate.weights, scenes[seed], _GRADIENT_STEPS, seed) for seed in seeds]
        errors = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in filter(None, found)]
        middle, high, most = np.quantile(errors, [0.5, 0.9, 1]).tolist()
        report[kind] = {"compared": len(errors), "median": middle, "90%": high, "most": most}
    return report


def row_of_ten(surrogate: Surrogate, seeds: range) -> Scene:
    """The recorded box, at 0.5 to 2 m/s, into ten that stand 1 to 10 mm apart, a little askew."""
    box = recorded_box(surrogate.card.calibration)
    starts = np.zeros((len(seeds), 11, 13))
    for start, seed in zip(starts, seeds, strict=True):
        random, (length_m, _, height_m) = np.random.default_rng(seed), box.edges_m
        turns_rad = random.uniform(-0.02, 0.02, 11)
        start[:, 0] = np.cumsum(length_m * 1.02 + random.uniform(0.001, 0.01, 11))
        start[:, 1], start[:, 2] = random.uniform(-0.02, 0.02, 11) * length_m, height_m / 2
        start[:, QUAT] = Rotation.from_rotvec(np.outer(turns_rad, [0, 0, 1])).as_quat(
            scalar_first=True
        )
        start[0, 7] = random.uniform(0.5, 2.0)
    return undriven([box] * 11, starts, _ROW_STEPS)


def struck_row(surrogate: Surrogate, seeds: range) -> dict[str, float]:
    scene = row_of_ten(surrogate, seeds)
    played, taught = play(surrogate.weights, scene), teach(surrogate.card.calibration, scene)
    apart_m = np.linalg.norm((played - taught)[..., POSITION], axis=3)
    moved_m = np.linalg.norm((taught[:, -1] - taught[:, 0])[..., POSITION], axis=2)
    speeds_m_s, rises_m = np.linalg.norm(played[..., VELOCITY], axis=3), played[..., 2]
    energies = (speeds_m_s**2 / 2 + GRAVITY_M_S2 * (rises_m - rises_m[:, :1])).sum(axis=2)
    return {
        "mean_error_mm": 1e3 * apart_m.mean(),
        "most_final_error_mm": 1e3 * apart_m[:, -1].max(),
        "mean_error_deg": np.degrees(angles_rad(played, taught).mean()),
        "mean_travel_mm": 1e3 * moved_m.mean(),
        "most_travel_mm": 1e3 * moved_m.max(),
        "most_energy_of_first": (energies[:, 1:] / energies[:, :1]).max(),
        "most_final_speed_mm_s": 1e3 * speeds_m_s[:, -1].max(),
        "most_final_sinking_mm": 1e3 * np.abs(rises_m[:, -1] - rises_m[:, 0]).max(),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("surrogate", type=Path)
    parser.add_argument("--seeds", default="631000:631025", type=seeds_from)
    options = parser.parse_args()
    surrogate = read_surrogate(options.surrogate)
    errors, row = gradients(surrogate, options.seeds), struck_row(surrogate, options.seeds)
    stable = row["most_energy_of_first"] <= 1 and row["most_final_speed_mm_s"] < 5
    stable &= row["most_final_sinking_mm"] < 1 and row["mean_error_mm"] < row["mean_travel_mm"] / 4
    met = bool(stable and all(each["median"] <= MOST_MEDIAN_ERROR for each in errors.values()))
    print(json.dumps({"gradient_errors": errors, "row_of_ten": row, "met": met}, indent=1))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
