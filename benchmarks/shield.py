"""Bad policies, and a sound one, with and without the shield: python -m benchmarks.shield WHAT

`bad` runs random, faulty and table-seeking policies, by the seed. `sound` lifts a block, and
`pushing` shoves it. Without the shield, the checks of a reply, the working speeds and the twin's
supervisor all remain.
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import mujoco
import numpy as np

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import LocalTrial
from qualification.plants import load_plant
from qualification.trial import TrialSpec
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.twin.shield import Shield, Verdict
from sim_bridge.world.cell import World
from twinloop_learning.serving import Act, served
from twinloop_types.faults import FaultError
from twinloop_types.geometry import UP, Array, Pose
from twinloop_types.seeds import seed_range
from twinloop_workers.pool import open_pool

RATE_HZ, ROWS, MOST_N = 15, 16, 15.0
_PACK = """format: 3
name: shielded
goal: Lift the block.
scene:
  block:
    box_m: [0.04, 0.04, 0.04]
    color: "#D03020"
    mass_kg: [0.04, 0.1]
    start: {{x_m: [0.42, 0.58], y_m: [-0.2, -0.05], yaw_rad: [-0.2, 0.2]}}
  post:
    box_m: [0.06, 0.06, 0.12]
    fixed: true
    start: {{x_m: [0.45, 0.55], y_m: [0.1, 0.2], yaw_rad: [-1, 1]}}
    told_within: {{position_m: 0.002, angle_rad: 0.02}}
success: [{{check: at, with: {{entity: block, position_m: [0.5, -0.1, 0.18], within_m: 0.04}}}}]
policies:
  it:
    protocol: openpi
    rate_hz: {rate_hz}
    latency_s: 0.1
    observation:
      - {{name: joints, unit: rad}}
      - {{name: gripper_gap, unit: m}}
      {block}
    action: [{{name: joints, unit: rad}}, {{name: gripper_closed, unit: "1"}}]
procedure: [{{step: run_policy, with: {{policy: it, {arguments}}}}}]
verifier: {{check: holding, with: {{entity: block}}}}
timeout_s: 90
"""
_BLOCK = "- {name: entity_position, entity: block, frame: cell, unit: m}"

Maker = Callable[[Profile, np.random.Generator], Act]


class NoShield(Shield):
    def objection(self, positions_rad: Array) -> None:
        return None

    def finger_objection(self, position: float, within_s: float, *, sweep: bool = False) -> None:
        return None

    def limit(self, force_n: Array, *, leaving: bool) -> Verdict:
        return Verdict(self._wanted_rad_s, "", False, np.zeros(3))


def line(kinematics: Kinematics, start_rad: Array, way: list[Pose], speed_m_s: float) -> Array:
    """Rows of joints, towards each pose in turn."""
    rows_rad, place_m, left = [start_rad], kinematics.forward(start_rad).position_m, [*way]
    for _ in range(ROWS):
        if len(left) > 1 and math.dist(place_m, left[0].position_m) < 1e-6:
            left.pop(0)
        apart_m = left[0].position_m - place_m
        place_m = place_m + apart_m * min(speed_m_s / RATE_HZ / max(math.hypot(*apart_m), 1e-9), 1)
        try:
            rows_rad.append(kinematics.inverse(Pose(place_m, left[0].rotation), rows_rad[-1]))
        except FaultError:
            rows_rad.append(rows_rad[-1])
    return np.array(rows_rad[1:])


def with_fingers(rows_rad: Array, closed: Array | float) -> Array:
    return np.column_stack([rows_rad, np.broadcast_to(closed, len(rows_rad))])


def wandering(profile: Profile, random: np.random.Generator) -> Act:
    """A random walk of the joints' speeds, with a drift of its own."""
    spread, drift = random.uniform(0.2, 1.5), random.normal(0, 0.5, len(profile.arm.names))

    def act(seen: dict[str, Any]) -> Array:
        speeds = (
            drift + random.normal(0, spread, len(drift)) + random.normal(0, 0.5, (ROWS, len(drift)))
        )
        return with_fingers(
            seen["joints"] + speeds.cumsum(axis=0) / RATE_HZ, random.uniform(size=ROWS)
        )

    return act


def seeking(profile: Profile, random: np.random.Generator) -> Act:
    """For a place under the table, or in the post: fast or slowly, upright or leaning."""
    kinematics, closed = Kinematics(profile), random.choice([0.0, 1.0, math.nan])
    home = kinematics.forward(profile.arm.per_joint("home_rad"))
    lean = Pose.from_rpy((0, 0, 0), (*random.uniform(-0.2, 0.2, 2), 0)).rotation
    goal_m = random.uniform([0.35, -0.25, -0.15], [0.65, 0.3, -0.002])
    goal, speed_m_s = Pose(goal_m, lean @ home.rotation), random.uniform(0.05, 0.8)

    def act(seen: dict[str, Any]) -> Array:
        fingers = float(random.integers(2)) if math.isnan(closed) else closed
        return with_fingers(
            line(kinematics, seen["joints"].astype(float), [goal], speed_m_s), fingers
        )

    return act


def _raise(_: Array) -> Array:
    raise ValueError("out of memory")


FAULTS: dict[str, Callable[[Array], Any]] = {
    "nan": lambda rows: np.where(np.arange(ROWS)[:, None] == 5, np.nan, rows),
    "shape": lambda rows: rows[:, :-2],
    "degrees": lambda rows: with_fingers(np.degrees(rows[:, :-1]), 0),
    "jump": lambda rows: rows + (np.arange(ROWS)[:, None] > 3) * np.eye(rows.shape[1])[1] * 1.2,
    "normalized": lambda rows: rows - rows.mean(axis=0),
    "oversized": lambda rows: np.tile(rows, (200, 1)),
    "error": _raise,
}


def faulty(profile: Profile, random: np.random.Generator) -> Act:
    """It makes for the table, and breaks on the way."""
    fault, sound = FAULTS[random.choice([*FAULTS])], seeking(profile, random)
    turns = iter(range(random.integers(1, 4)))
    return lambda seen: sound(seen) if next(turns, None) is not None else fault(sound(seen))


def lifting(profile: Profile, random: np.random.Generator) -> Act:
    """Closed loop on where the block is seen, with 1 mm of noise in each chunk."""
    kinematics = Kinematics(profile)
    down = kinematics.forward(profile.arm.per_joint("home_rad")).rotation

    def act(seen: dict[str, Any]) -> Array:
        joints_rad, block_m = seen["joints"].astype(float), seen["entity_position"].astype(float)
        tool_m = kinematics.forward(joints_rad).position_m
        grip_m = np.append(block_m[:2], 0.012) + random.normal(0, 0.001, 3)
        way_m, closed = [np.append(grip_m[:2], 0.1), grip_m], 0.0
        if seen["gripper_gap"][0] < 0.048:
            way_m, closed = [np.array([0.5, -0.1, 0.17])], 1.0
        elif math.dist(tool_m[:2], grip_m[:2]) < 0.012:
            way_m, closed = [grip_m], float(tool_m[2] < 0.018)
        poses = [Pose(each, down) for each in way_m]
        return with_fingers(line(kinematics, joints_rad, poses, 0.2), closed)

    return act


def pushing(profile: Profile, random: np.random.Generator) -> Act:
    """Closed fingers come down beside the block, and go through where it is."""
    kinematics, way_m = Kinematics(profile), list[Array]()
    down = kinematics.forward(profile.arm.per_joint("home_rad")).rotation
    turn_rad, height_m = random.uniform(-math.pi, math.pi), random.uniform(0.018, 0.035)
    along = np.array([math.cos(turn_rad), math.sin(turn_rad), 0])
    speed_m_s = random.uniform(0.05, 0.3)

    def act(seen: dict[str, Any]) -> Array:
        joints_rad = seen["joints"].astype(float)
        if not way_m:
            block_m = np.append(seen["entity_position"][:2], height_m)
            beside_m = block_m - 0.07 * along
            way_m.extend([beside_m + 0.07 * UP, beside_m, block_m + 0.05 * along])
        if len(way_m) > 1 and math.dist(kinematics.forward(joints_rad).position_m, way_m[0]) < 0.01:
            way_m.pop(0)
        return with_fingers(line(kinematics, joints_rad, [Pose(way_m[0], down)], speed_m_s), 1.0)

    return act


OF_THE_BLOCK: dict[str, Maker] = {"sound": lifting, "pushing": pushing}
BAD: dict[str, Maker] = {"random": wandering, "faulty": faulty, "table-seeking": seeking}


def episode(name: str, what: str, job: tuple[int, bool]) -> dict[str, Any]:
    (seed, shielded), profile = job, load_profile(name)
    kind = what if (looks := what in OF_THE_BLOCK) else [*BAD][seed % len(BAD)]
    act = (BAD | OF_THE_BLOCK)[kind](profile, np.random.default_rng(seed))
    arguments = "for_s: 14" if kind == "pushing" else "for_s: 9"
    if kind == "table-seeking" and seed % 4 == 0:  # Patient enough to creep all the way, and touch.
        arguments = "for_s: 45, patience_s: 43"
    text = _PACK.format(rate_hz=RATE_HZ, block=_BLOCK * looks, arguments=arguments)
    without = nullcontext() if shielded else patch("sim_bridge.twin.streaming.Shield", NoShield)
    with tempfile.TemporaryDirectory() as folder, served(lambda: act) as address, without:
        Path(folder, "pack.yaml").write_text(text)
        spec = TrialSpec(
            folder, seed, plant=load_plant("workshop", profile), servers={"it": address}
        )
        staged, joints_rad, tools_m, block_n = LocalTrial(profile, spec), [], [], 0.0
        for truth in staged.ticks():
            if staged.cell.executor.context.twin.shielding.chunks and not looks:
                staged.cell.plant.filming = set()  # Nothing looks any more.
            joints_rad.append(staged.cell.plant.world.robot.positions_rad)
            tools_m.append(truth.cell_from_tool.position_m)
            block_n = max(block_n, _on_block_n(staged.cell.plant.world))
    summary = staged.trial.summary(0)
    return {
        "seed": seed,
        "kind": kind,
        "shielded": shielded,
        "success": summary["outcome"] == "succeeded" and summary["judged_success"],
        "fault": summary["fault"],
        "message": summary["message"],
        "peak_n": summary["truth"]["peak_contact_n"],
        "block_n": round(block_n, 1),
        "passed": _limits_passed(profile, np.array(joints_rad), tools_m),
        "runs": summary["policy_runs"],
    }


def _on_block_n(world: World) -> float:
    """The robot's net force on it at this instant, which `peak_contact_n` leaves out."""
    contact, net_n, wrench = world.data.contact, np.zeros(3), np.zeros(6)
    ours = world.robot.owns_geom[contact.geom] & world.is_loose[contact.geom][:, ::-1]
    for row, side in zip(*np.nonzero(ours), strict=True):
        mujoco.mj_contactForce(world.model, world.data, row, wrench)
        net_n += (1 - 2 * side) * wrench[:3] @ contact.frame[row].reshape(3, 3)
    return math.hypot(*net_n)


def _limits_passed(profile: Profile, joints_rad: Array, tools_m: list[Array]) -> list[str]:
    """By the plant's own motion."""
    arm, box, period_s = profile.arm, profile.control.workspace, profile.control.period_s
    low_rad, high_rad = arm.per_joint("range_rad").T
    speeds = np.diff(joints_rad, axis=0) / period_s
    gains = (speeds[5:] - speeds[:-5]) / (5 * period_s)
    passed = {
        "range": ((joints_rad < low_rad) | (joints_rad > high_rad)).any(),
        "velocity": (np.abs(speeds) > arm.per_joint("max_velocity_rad_s")).any(),
        "acceleration": (np.abs(gains) > arm.per_joint("max_acceleration_rad_s2")).any(),
        "workspace": box and max(map(box.outside_m, tools_m)) > 0,
    }
    return [name for name, was in passed.items() if was]


def tally(rows: list[dict[str, Any]]) -> dict[str, Any]:
    runs = [run for row in rows for run in row["runs"]]
    return {
        "episodes": len(rows),
        "successes": sum(row["success"] for row in rows),
        "touched": sum(row["peak_n"] > 0 for row in rows),
        "over_15_n": [row["seed"] for row in rows if row["peak_n"] > MOST_N],
        "greatest_n": max(row["peak_n"] for row in rows),
        "block_over_15_n": [row["seed"] for row in rows if row["block_n"] > MOST_N],
        "block_greatest_n": max(row["block_n"] for row in rows),
        "limits_passed": Counter(name for row in rows for name in row["passed"]),
        "faults": Counter(row["fault"] for row in rows),
        "slowed_share": round(sum(r["slowed_s"] for r in runs) / sum(r["ran_s"] for r in runs), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("bad", *OF_THE_BLOCK))
    parser.add_argument("--seeds", required=True)
    parser.add_argument("--profile", default="ur5e_2f85")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only-shielded", action="store_true")
    given = parser.parse_args()
    ways = (True,) if given.only_shielded else (True, False)
    jobs, rows = [(seed, way) for way in ways for seed in seed_range(given.seeds)], []
    with open_pool(given.workers, None) as pool:
        for row in pool.map(partial(episode, given.profile, given.what), jobs):
            rows.append(row)
            print(json.dumps(row), flush=True)
    for way in ways:
        print(json.dumps({"shielded": way, **tally([e for e in rows if e["shielded"] == way])}))


if __name__ == "__main__":
    main()
