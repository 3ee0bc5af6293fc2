"""How well the camera sees on a workshop plant: an item, the tool, and undeclared objects.

    python -m benchmarks.seeing --seeds 800000:800100 [--noise 3]

Each seed stages place_object, and puts the arm where it is wanted with no motion in between.
"""

import argparse
import json
import math
from collections import defaultdict
from types import SimpleNamespace
from typing import cast

import numpy as np

from benchmarks.finding import spread
from hardware_profiles.entities import cell_entities
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.arm import ArmShape
from perception_bridge.observers import FRAMES, observers_of
from perception_bridge.registrar import Registrar
from perception_bridge.shots import Shot
from perception_bridge.surroundings.known import in_box
from qualification.tasks.loading import task_named
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.building import build_world
from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.errors import WORKSHOP
from sim_bridge.plant.scene import Scene
from sim_bridge.world.robot import open_position
from twinloop_tasks.common.equipment import ITEM
from twinloop_tasks.common.items.item import ITEMS
from twinloop_types.entities import TOOL, Told
from twinloop_types.estimates import SURROUNDINGS, Look, Sightings
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState
from twinloop_types.seeds import seed_range

OVER_M = np.array([0, 0, 0.1])


class Studio:
    """A plant whose arm is put where it is wanted, and a camera that has registered at home."""

    def __init__(self, profile: Profile, scene: Scene) -> None:
        self.profile, self.scene, self.world = profile, scene, build_world(profile, scene)
        self.home_rad = self._joints_rad = profile.arm.per_joint("home_rad")
        self.gap_m = profile.gripper.max_gap_m
        """As perception is told it."""
        self._camera = PlantCamera(profile.camera, scene, self.world)
        self._kinematics, self._arm = Kinematics(profile), ArmShape(profile)
        self._registrar, self._observers = Registrar(profile), observers_of(profile)
        self._told = Told(cell_entities(profile.cell))
        self._told.tell(scene.told)
        self.registration = self._registrar.unregistered
        self.register()

    def send(self, position_m: Array | None) -> Pose:
        """The tool there, or else home. Returns where it truly goes."""
        down = self._kinematics.forward(home_rad := self.home_rad).rotation
        self._joints_rad = home_rad
        if position_m is not None:
            self._joints_rad = self._kinematics.inverse(Pose(position_m, down), home_rad)
        self.world.robot.place(self._joints_rad, open_position(self.profile))
        return self.world.robot.cell_from_tool

    def film(self) -> RgbdFrame:
        while not (frame := self._camera.deliver(1.0)):
            self._camera.expose(0.0)
        return frame

    def register(self) -> None:
        self._arm.place(self._joints_rad, self.gap_m)
        frames, links = [self.film() for _ in range(3)], self._arm.links()
        self.registration = self._registrar.updated(self.registration, frames, [], links)

    def see(self, look: Look, count: int = 1) -> Sightings:
        frames = tuple(self.registration.optics.corrected(self.film()) for _ in range(count))
        twin = cast(TwinState, SimpleNamespace(measured_rad=self._joints_rad, gap_m=self.gap_m))
        shot = Shot(look, frames, 0.0, self.registration, self._told.entities, twin)
        return self._observers[look.observer].observe(shot)

    def missed_by_m(self, seen_m: Array, name: str) -> float:
        """How far from an entity, seen from above, the tool goes when sent to where it is seen."""
        reached_m = self.send(seen_m).position_m
        self.send(None)
        return math.dist(reached_m[:2], self.scene.pose(name).position_m[:2])


def measure(studio: Studio, counts: dict[str, int], values: dict[str, list[float]]) -> None:
    scene, level = studio.scene, studio.scene.table_moved.inverse()
    if len(items := studio.see(Look(ITEMS)).seen) != 1:
        return
    counts["item_found"] += 1
    values["from_home"].append(studio.missed_by_m(items[0].pose.position_m, ITEM))

    boxes = studio.see(Look(SURROUNDINGS, handled=items), FRAMES).seen
    strays_m = [
        (level @ each.placed).apply(surface_of(each.shape).vertices_m)
        for each in scene.entities.values()
        if each.fixed and not each.told_within
    ]
    for corners_m in strays_m:
        counts["undeclared"] += 1
        counts["bounded"] += bool(np.any([in_box(b, corners_m, 1e-6) for b in boxes], axis=0).all())
    counts["false_boxes"] += sum(
        not any(in_box(box, each_m, 0.003).any() for each_m in strays_m) for box in boxes
    )

    true = level @ studio.send(items[0].pose.position_m + OVER_M)
    studio.register()
    for tool in studio.see(Look(TOOL), FRAMES).seen:
        counts["tool_found"] += 1
        values["tool_height"].append(abs(tool.pose.position_m[2] - true.position_m[2]))
    studio.send(None)
    for item in studio.see(Look(ITEMS)).seen:
        values["after_resting_over_it"].append(studio.missed_by_m(item.pose.position_m, ITEM))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="800000:800100", type=seed_range)
    parser.add_argument("--noise", type=float, help="times that declared, in place of the draw")
    parser.add_argument("--profile", default="ur5e_2f85")
    arguments = parser.parse_args()
    profile, task = load_profile(arguments.profile), task_named("place_object")
    plant = WORKSHOP.with_error("depth_noise", arguments.noise) if arguments.noise else WORKSHOP
    counts: dict[str, int] = defaultdict(int, seeds=len(arguments.seeds))
    values: dict[str, list[float]] = defaultdict(list)
    for seed in arguments.seeds:
        measure(Studio(profile, task.stage(profile, seed, {}, plant)), counts, values)
    spreads = {
        f"median_p95_max_{key}_mm": spread([1e3 * value for value in each])
        for key, each in values.items()
    }
    print(json.dumps({**counts, **spreads}))


if __name__ == "__main__":
    main()
