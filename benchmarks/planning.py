"""The planner on MotionBenchMaker's problems: python -m benchmarks.planning FOLDER

FOLDER has a folder for each kind of scene, with sceneN.yaml and requestN.yaml. Each scene goes
through `profile import`. Problems 1 to 5 of each kind are for development.
"""

import argparse
import json
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import yaml
from ompl import base, geometric, util

from hardware_profiles.importers.apply import import_file
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import follow_couplings, mounted_spec
from hardware_profiles.schema import Profile
from sim_bridge.planning.offline import plan_between
from sim_bridge.planning.search import Effort
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array
from twinloop_types.seeds import seed_range

_DENSE_RAD = 0.001
_BASELINE_S = 30.0


class Checker:
    """The robot with its fingers open, in the scene as its file gives it."""

    def __init__(self, profile: Profile, scene: dict[str, Any]) -> None:
        spec = mounted_spec(profile)
        for each in scene["world"]["collision_objects"]:
            for shape, pose in zip(each["primitives"], each["primitive_poses"], strict=True):
                sides_m, is_box = np.array(shape["dimensions"]), shape["type"] == "box"
                spec.worldbody.add_body().add_geom(
                    type=mujoco.mjtGeom.mjGEOM_BOX if is_box else mujoco.mjtGeom.mjGEOM_CYLINDER,
                    size=sides_m / 2 if is_box else [sides_m[1], sides_m[0] / 2, 0],
                    pos=pose["position"],
                    quat=np.roll(pose["orientation"], 1),
                )
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._data.joint(profile.gripper.joint).qpos = profile.gripper.opening[0][0]
        follow_couplings(self._model, self._data)
        self.ranges_rad = profile.arm.per_joint("range_rad")

    def is_free(self, positions_rad: Any) -> bool:
        self._data.qpos[:7] = positions_rad
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        return not self._data.ncon

    def is_valid(self, positions_rad: Array) -> bool:
        low_rad, high_rad = self.ranges_rad.T
        inside = ((low_rad <= positions_rad) & (positions_rad <= high_rad)).all()
        return bool(inside) and self.is_free(positions_rad)

    def collides(self, path_rad: list[Array]) -> bool:
        return not all(
            self.is_valid(each)
            for start, end in pairwise(path_rad)
            for each in np.linspace(start, end, 2 + int(np.abs(end - start).max() / _DENSE_RAD))
        )


def plain(checker: Checker, start_rad: Array, goal_rad: Array) -> tuple[float, list[Array]]:
    """RRT-Connect with OMPL's defaults, and no smoothing."""
    joints, bounds = base.RealVectorStateSpace(7), base.RealVectorBounds(7)
    bounds.low, bounds.high = checker.ranges_rad.T.tolist()
    joints.setBounds(bounds)
    setup = geometric.SimpleSetup(joints)
    setup.setStateValidityChecker(lambda state: checker.is_free(state[0:7]))
    start, goal = joints.allocState(), joints.allocState()
    start[0:7], goal[0:7] = start_rad.tolist(), goal_rad.tolist()
    setup.setStartAndGoalStates(start, goal)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    setup.setup()
    began_s = time.thread_time()
    setup.solve(_BASELINE_S)
    spent_s = time.thread_time() - began_s
    states = setup.getSolutionPath().getStates() if setup.haveExactSolutionPath() else []
    return spent_s, [np.array(each[0:7]) for each in states]


def ends_rad(request: dict[str, Any]) -> tuple[Array, Array]:
    goal = sorted(
        request["goal_constraints"][0]["joint_constraints"], key=lambda e: e["joint_name"]
    )
    start = request["start_state"]["joint_state"]["position"][:7]
    return np.array(start, float), np.array([each["position"] for each in goal], float)


def floorless(profile: Profile) -> Profile:
    """The problems have no table, eyelet or workspace."""
    cell = profile.cell.model_copy(update={"table_height_m": -5.0, "eyelet": None, "clips": None})
    control = profile.control.model_copy(update={"workspace": None})
    return profile.model_copy(update={"cell": cell, "control": control})


def length_rad(path_rad: list[Array]) -> float:
    return float(np.linalg.norm(np.diff(path_rad, axis=0), axis=1).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", default="6:101", type=seed_range)
    parser.add_argument("--repeats", default=3, type=int, help="Seeds for each problem.")
    options, robot = parser.parse_args(), floorless(load_profile("fr3_hand"))
    util.setLogLevel(util.LOG_NONE)
    counts, rows, failures = Counter[str](), [], []
    for path in sorted(options.folder.glob("*/scene*.yaml")):
        if int(path.stem.removeprefix("scene")) not in options.problems:
            continue
        request = yaml.safe_load(path.with_name(path.name.replace("scene", "request")).read_text())
        checker, ends = Checker(robot, yaml.safe_load(path.read_text())), ends_rad(request)
        counts["problems"] += 1
        if not all(map(checker.is_valid, ends)):
            continue
        counts["valid"] += 1
        profile = import_file(robot, path)[0]
        for seed in range(options.repeats):
            counts["runs"] += 1
            util.RNG.setSeed(1 + counts["runs"])
            plain_s, plain_rad = plain(checker, *ends)
            counts["plain_solved"] += bool(plain_rad)
            counts["plain_collides"] += checker.collides(plain_rad)
            try:
                plan = plan_between(profile, *ends, Effort(seed=seed))
            except FaultError as error:
                failures.append(f"{path.parent.name}/{path.stem}: {error}")
                continue
            counts["solved"] += 1
            counts["collides"] += checker.collides(plan.path_rad)
            shorter = length_rad(plan.path_rad) / length_rad(plain_rad) if plain_rad else np.nan
            rows.append((plan.plan_s, plain_s, shorter, plan.checks, plan.duration_s))
    (ours_s, plain_s, shorter, checks, duration_s), late = np.nanpercentile(rows, [50, 95], axis=0)
    figures = {
        "median_time_ratio": ours_s / plain_s,
        "p95_time_ratio": late[0] / late[1],
        "median_length_ratio": shorter,
        "median_checks": checks,
        "p95_checks": late[3],
        "median_plan_ms": ours_s * 1e3,
        "median_duration_s": duration_s,
    }
    rounded = {name: round(float(value), 2) for name, value in figures.items()}
    print(json.dumps({**counts, **rounded, "failures": failures}, indent=1))


if __name__ == "__main__":
    main()
