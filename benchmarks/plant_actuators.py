"""Actuator calibration in the plant: python -m benchmarks.plant_actuators WHAT --seeds A:B

Each seed's plant is moved through the twin, recorded as a driver's bag, and calibrated from that.
  ranges      how often the hidden values are inside their ranges
  deviations  how far a joint is off, in mid-motion, when the twin faults
  faults      false faults, in moves with late ticks and speed scaling, and in a skill trial
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from hardware_profiles.calibration.actuator import ActuatorCalibration, Chain, quantities_of
from hardware_profiles.calibration.kinds import Calibrations
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.batch import run_trial
from qualification.host import LocalCell
from qualification.trial import TrialSpec
from sim_bridge.calibration.actuator.calibrate import calibrate_actuator
from sim_bridge.plant.plant import Plant, Readings
from sim_bridge.plant.scene import Scene, draw_cell
from sim_bridge.twin.commands import Commands
from sim_bridge.twin.twin import Twin
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_types.geometry import Array
from twinloop_types.motion import Command, Halt, MotionRequest, MoveJoints, TwinMode, TwinState
from twinloop_types.seeds import seed_range
from twinloop_types.signals import JointSample, Trajectory

WORN = {
    "delay_s": (0.0, 0.03),
    "lag_s": (0.02, 0.06),
    "rise_s": (0.0, 0.01),
    "friction_rad": (0.0, 0.002),
    "backlash_rad": (0.0, 0.003),
}
WORN_SAG_RAD, WORN_SETTLED_RAD = 0.002, 0.02
UNWORN = {"load_friction": 0.0, "max_speed_rad_s": 30.0, "max_acceleration_rad_s2": 3000.0}
MOVES, REACH_RAD = 8, 0.35
STORE: Any = get_typestore(Stores.ROS2_JAZZY)


class ActuatorRig:
    """A twin and a plant with no sensors, each with a profile of its own."""

    def __init__(self, profile: Profile, plant: Plant) -> None:
        self.profile, self.plant, self.twin = profile, plant, Twin(profile)
        self.heard: list[tuple[float, JointSample | Trajectory]] = []
        self.now_s, self.error_rad = 0.0, np.zeros(len(profile.arm.names))
        """`error_rad` is added to what the plant reports."""
        self.state = self.tick()

    def tick(self, late_steps: int = 0, *, deaf: bool = False) -> TwinState:
        """A deaf twin gets no joint states in this tick."""
        readings: list[Readings] = []
        for _ in range(round(self.profile.control.period_s / TIMESTEP_S) + late_steps):
            self.now_s += TIMESTEP_S
            readings.append(self.plant.step(self.now_s))
            self.heard += [(self.now_s, sample) for sample in readings[-1].joints]
        feedback = self.twin.feedback
        feedback.program_running = self.plant.program_running
        feedback.observe_speed_scaling(100 * self.plant.speed_scaling, self.now_s)
        for sample in (sample for each in readings for sample in each.joints if not deaf):
            error_rad = self.error_rad if sample.names == self.profile.arm.names else 0.0
            seen = replace(sample, positions_rad=sample.positions_rad + error_rad)
            feedback.observe_joints(seen, self.now_s)
        self.twin.tick(self.now_s)
        self._send(self.twin.commands(self.now_s))
        self.state = self.twin.simulate()
        return self.state

    def ask(self, command: Command) -> None:
        self.twin.request(MotionRequest(self.state.request_id + 1, command), self.now_s)

    @property
    def busy(self) -> bool:
        return self.state.mode in (TwinMode.MOVING, TwinMode.BRAKING)

    def move(self, positions_rad: Array, speed: float) -> None:
        self.ask(MoveJoints(positions_rad, speed))
        self.tick()
        while self.busy:
            self.tick()

    def _send(self, commands: Commands) -> None:
        if commands.trajectory:
            self.heard.append((self.now_s, commands.trajectory))
            self.plant.command_arm(commands.trajectory, self.now_s)


def write_bag(
    path: Path, profile: Profile, heard: Iterable[tuple[float, JointSample | Trajectory]]
) -> Path:
    def made(kind: str, *fields: Any) -> Any:
        return STORE.types[kind.replace("/", "/msg/")](*fields)

    def point(each: Any) -> Any:
        time = made("builtin_interfaces/Duration", *divmod(round(each.time_s * 1e9), 10**9))
        rates = each.velocities_rad_s, each.accelerations_rad_s2, np.empty(0)
        return made("trajectory_msgs/JointTrajectoryPoint", each.positions_rad, *rates, time)

    header = made("std_msgs/Header", made("builtin_interfaces/Time", 0, 0), "")
    links: dict[str, Any] = {}
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        for time_s, each in heard:
            if isinstance(each, Trajectory):
                topic, kind = profile.arm.command_topic, "trajectory_msgs/JointTrajectory"
                message = made(kind, header, [*each.names], [*map(point, each.points)])
            else:
                topic, values = profile.arm.state_topic, (each.positions_rad, *[np.empty(0)] * 2)
                message = made("sensor_msgs/JointState", header, [*each.names], *values)
            kind = message.__msgtype__
            if topic not in links:
                links[topic] = bag.add_connection(topic, kind, typestore=STORE)
            bag.write(links[topic], round(time_s * 1e9), STORE.serialize_cdr(message, kind))
    return path


def bare(profile: Profile) -> Profile:
    return profile.model_copy(update=dict.fromkeys(("maybe_camera", "maybe_wrist", "maybe_touch")))


def calibrated(profile: Profile, calibration: ActuatorCalibration) -> Profile:
    return profile.model_copy(update={"maybe_calibration": Calibrations(actuator=calibration)})


def scene_of(profile: Profile, seed: int) -> Scene:
    return draw_cell(profile, seed, (0.9, 1.3))


def worn_plant(profile: Profile, seed: int) -> tuple[Plant, dict[str, float]]:
    """A six-joint arm whose every joint has a delay, friction, backlash and sag of its own."""
    random, names = np.random.default_rng([seed, 1]), profile.arm.names
    chain: Chain = [(name, 1) for name in names[1:4]]
    hidden = {
        f"{joint}.{name}": UNWORN.get(
            name, random.uniform(*WORN.get(name, (-WORN_SAG_RAD, WORN_SAG_RAD)))
        )
        for joint in names
        for name in quantities_of(joint, chain)
    }
    scene = replace(scene_of(profile, seed), actuators=hidden)
    holder = ActuatorCalibration.model_construct(sag_chain=tuple(chain))
    section = Calibrations.model_construct(actuator=holder)
    return Plant(profile.model_copy(update={"maybe_calibration": section}), scene), hidden


def pose_near_home(profile: Profile, random: np.random.Generator) -> Array:
    home_rad = profile.arm.per_joint("home_rad")
    return home_rad + random.uniform(-REACH_RAD, REACH_RAD, len(home_rad))


def calibrate_plant(profile: Profile, plant: Plant, seed: int) -> ActuatorCalibration:
    """At the speed of `twinloop move`."""
    rig, random = ActuatorRig(profile, plant), np.random.default_rng([seed, 2])
    for _ in range(MOVES):
        rig.move(pose_near_home(profile, random), profile.control.commissioning_speed)
    with tempfile.TemporaryDirectory() as folder:
        bag = write_bag(Path(folder) / "moves", profile, rig.heard)
        calibration = calibrate_actuator([bag], [], lambda _: None, profile=profile).calibration
    assert isinstance(calibration, ActuatorCalibration)
    return calibration


def tolerant(profile: Profile) -> Profile:
    control = profile.control.model_copy(update={"settled_rad": WORN_SETTLED_RAD})
    return profile.model_copy(update={"control": control})


def ranges(profile: Profile, seeds: range) -> dict[str, Any]:
    found: dict[str, list[tuple[bool, float, bool]]] = defaultdict(list)

    def note(group: str, calibration: ActuatorCalibration, hidden: Mapping[str, float]) -> None:
        for name, value in hidden.items():
            quantity, each = name.rpartition(".")[2], calibration.parameters.get(name)
            if quantity not in UNWORN:
                low, high = each.range if each else (0.0, 0.0)
                key = "sag_rad" if quantity.startswith("sag") else quantity
                identified = bool(each and each.identified)
                found[f"{group} {key}"].append((low <= value <= high, high - low, identified))

    for seed in seeds:
        scene = scene_of(profile, seed)
        lags = {f"{joint}.lag_s": scene.servo_lag_s for joint in profile.arm.names}
        note("stock", calibrate_plant(profile, Plant(profile, scene), seed), lags)
        plant, hidden = worn_plant(profile, seed)
        note("worn", calibrate_plant(tolerant(profile), plant, seed), hidden)
    return {
        key: {
            "inside": f"{sum(inside)}/{len(inside)}",
            "median_width": float(f"{np.median(widths):.2g}"),
            "identified": sum(identified),
        }
        for key, rows in found.items()
        for inside, widths, identified in [zip(*rows, strict=True)]
    }


def caught(profile: Profile, plant: Plant, joint: int, speed: float, how: str) -> float:
    """How far the joint is off at the fault. It stops, or runs ahead at half its speed again."""
    rig, unit = ActuatorRig(profile, plant), np.eye(len(profile.arm.names))[joint]
    rig.ask(MoveJoints(profile.arm.per_joint("home_rad") + 1.5 * unit + 0.1 * (1 - unit), speed))
    start_rad = plant.world.robot.positions_rad
    while (plant.world.robot.positions_rad - start_rad)[joint] < 0.3:
        rig.tick()
    start_rad = plant.world.robot.positions_rad
    while not rig.state.fault:
        gone_rad = unit * (plant.world.robot.positions_rad - start_rad)
        rig.error_rad = gone_rad * {"held": -1.0, "pushed": 0.5}[how]
        rig.tick()
    return float(np.abs(rig.error_rad).max())


def deviations(profile: Profile, seeds: range) -> dict[str, Any]:
    sizes_rad = defaultdict(list)
    for seed in seeds:
        scene = scene_of(profile, seed)
        fitted = calibrated(profile, calibrate_plant(profile, Plant(profile, scene), seed))
        for name, twin in (("uncalibrated", profile), ("calibrated", fitted)):
            for speed, how in ((s, h) for s in (0.25, 1.0) for h in ("held", "pushed")):
                size_rad = caught(twin, Plant(profile, scene), (0, 5)[seed % 2], speed, how)
                sizes_rad[f"{how} at speed {speed:g}, {name}"].append(size_rad)
    return {
        key: {"median_rad": round(float(np.median(each)), 3), "most_rad": round(max(each), 3)}
        for key, each in sorted(sizes_rad.items())
    }


def troubled_moves(profile: Profile, plant: Plant, seed: int) -> list[str]:
    """The faults of moves with late ticks, missing joint states, a moving slider and halts."""
    rig, random, faults = ActuatorRig(profile, plant), np.random.default_rng([seed, 3]), []
    for _ in range(MOVES):
        rig.ask(MoveJoints(pose_near_home(profile, random), random.choice([0.25, 1.0, 1.0])))
        rig.tick()
        while rig.busy:
            late, deaf, slider, halt = random.uniform(size=4) < (0.05, 0.02, 0.02, 0.003)
            plant.speed_scaling = random.uniform(0.3, 1.0) if slider else plant.speed_scaling
            if halt:
                rig.ask(Halt())
            for _ in range(random.integers(1, 5) * deaf):
                rig.tick(deaf=True)
            rig.tick(int(random.integers(5, 60)) * int(late))
        if rig.state.fault:
            faults.append(str(rig.state.fault))
            rig.twin.resume(rig.now_s)
    return faults


def faults(full: Profile, seeds: range, trials: int) -> dict[str, Any]:
    profile, outcomes = bare(full), []
    found: dict[str, list[str]] = defaultdict(list)

    class Hidden(LocalCell):
        """The plant keeps its own hidden values, and takes none from the calibration."""

        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.plant = Plant(full, replace(self.scene, actuators={}))

    for seed in seeds:
        scene = scene_of(profile, seed)
        stock = calibrate_plant(profile, Plant(profile, scene), seed)
        fitted = calibrated(profile, stock)
        found["stock"] += troubled_moves(fitted, Plant(profile, scene), seed)
        found["practice"] += troubled_moves(fitted, Plant(fitted, scene_of(fitted, seed)), seed)
        loose = tolerant(profile)
        worn = calibrated(loose, calibrate_plant(loose, worn_plant(profile, seed)[0], seed))
        found["worn"] += troubled_moves(worn, worn_plant(profile, seed)[0], seed)
        if seed - seeds.start < trials:
            skill = ("thread_rope", "place_object", "pull_rope")[seed % 3]
            for host in (Hidden, LocalCell):
                trial = run_trial(calibrated(full, stock), TrialSpec(skill, seed), host=host)
                outcomes.append([skill, host.__name__, trial["outcome"], trial["fault"]])
    return {"moves_each": MOVES * len(seeds), "faults": found, "trials": outcomes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["ranges", "deviations", "faults"])
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--trials", default=3, type=int, help="Seeds that also run a skill.")
    options, profile = parser.parse_args(), load_profile("ur5e_2f85")
    if options.what == "faults":
        figures = faults(profile, options.seeds, options.trials)
    else:
        measure = ranges if options.what == "ranges" else deviations
        figures = measure(bare(profile), options.seeds)
    for name, value in figures.items():
        print(json.dumps({name: value}))


if __name__ == "__main__":
    main()
