"""A scene: all that is true of one trial, hidden values included, and what the skill is told."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.board import PlacedBoard
from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Camera, Profile
from sim_bridge.plant.errors import IDEAL, Errors, PlantSpec
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.anchor import Tie
from sim_bridge.world.calibrated_rope import calibrated, of_class, with_twist
from sim_bridge.world.rope import RopeMaterial
from twinloop_types.entities import OBSTACLE, Entity, Poses
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Array, Pose, unit, yaw_rotation
from twinloop_types.images import MAIN_CAMERA

CAMERA_ERROR_M = (0.002, 0.005)
CAMERA_ERROR_RAD = np.radians(0.5)
SERVO_LAG_S = (0.02, 0.06)
_FINER = 1.28
"""Of a rope that has a set: more than the twin's."""


class NoRoomError(InputError):
    """One seed's start does not fit on the table."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    seed: int
    entities: Mapping[str, Entity]
    """Those that stand in the cell, as they truly are."""
    told: Poses
    """With `goal`, all that the rest of the cell is given."""
    goal: Mapping[str, str] = field(default_factory=dict)
    subject: str | None = None
    """The loose entity that injected faults act on, if they are not to act on the rope."""
    rope: RopeMaterial
    rope_points_m: Array = field(default_factory=lambda: np.empty((0, 3)))
    """At rest on the table, tip first. Empty if the scene has no rope."""
    rope_twists_rad: Array | None = None
    """Of each segment, for a rope that has a set."""
    tie: Tie | None = None
    pad_friction: float
    table_friction: float
    table_contact: Mapping[str, float] = field(default_factory=dict)
    """Parameters as in a contact calibration, for each loose entity on the table."""
    cameras: Mapping[str, Pose]
    """Each one's true optical pose: in its link's frame, or the cell's if it is fixed."""
    board: PlacedBoard | None = None
    """For a hand-eye calibration."""
    servo_lag_s: float
    actuators: Mapping[str, float] = field(default_factory=dict)
    """Parameters as in an actuator calibration. If there are any, they replace `servo_lag_s`."""
    errors: Errors = field(default_factory=Errors)
    plant: PlantSpec = IDEAL
    table_moved: Pose = IDENTITY
    """From a level table at the plant's profile's height to the true one."""

    def with_entity(self, entity: Entity, told: Pose | None = None) -> "Scene":
        """The first loose one is the subject."""
        return replace(
            self,
            entities={**self.entities, entity.name: entity},
            told={**self.told, entity.name: told},
            subject=self.subject or (None if entity.fixed else entity.name),
        )

    @property
    def cell_from_camera(self) -> Pose:
        """Of the main camera, if that is fixed."""
        return self.cameras.get(MAIN_CAMERA, IDENTITY)

    def camera_errors(self, name: str) -> Errors:
        """Each camera draws its own."""
        return self.errors if name == MAIN_CAMERA else self.plant.draw(camera_seed(self.seed, name))

    def pose(self, name: str) -> Pose:
        return self.entities[name].placed

    def told_pose(self, name: str) -> Pose:
        return self.entities[name].at(self.told[name]).placed


def draw_cell(
    profile: Profile, seed: int, table_friction: tuple[float, float], plant: PlantSpec = IDEAL
) -> Scene:
    """What every task shares: the obstacles, the hardware's errors, and a rope that is not laid."""
    rope_class = profile.cell.rope
    random = random_stream(seed, Stream.ROPE)
    rope = RopeMaterial(
        length_m=random.uniform(*rope_class.length_m),
        diameter_m=random.uniform(*rope_class.diameter_m),
        modulus_pa=float(np.exp(random.uniform(*np.log(rope_class.modulus_pa)))),
        density_kg_m3=random.uniform(*rope_class.density_kg_m3),
    )
    rope, pad_friction = of_class(rope_class, rope), random.uniform(*rope_class.pad_friction)
    friction = random.uniform(*table_friction)
    if fitted := profile.calibration.rope:
        values = fitted.draw(random_stream(seed, Stream.CALIBRATED_ROPE))
        rope, pad_friction = calibrated(rope, values), values["pad_friction"]
    errors = plant.draw(seed)
    if errors["rope_curve"] or errors["rope_twist"]:
        rope = replace(
            with_twist(rope),
            segments=round(_FINER * rope.segments),
            set_curve_rad_m=errors["rope_curve"],
            set_twist_rad_m=errors["rope_twist"],
        )

    random = random_stream(seed, Stream.HARDWARE)
    cameras = {
        name: _mounted(camera, random_stream(camera_seed(seed, name), Stream.HARDWARE))
        for name, camera in profile.cameras.items()
    }
    _ = (
        random.normal(size=3),
        random.uniform(),
        random.normal(size=3),
    )  # As `_mounted` drew for main.
    actuator, contact = profile.calibration.actuator, profile.calibration.contact
    own = cell_entities(profile.cell)
    return Scene(
        seed=seed,
        entities={each.name: each for each in own if each.kind == OBSTACLE},
        told={each.name: None for each in own if each.kind != OBSTACLE},
        rope=rope,
        pad_friction=pad_friction,
        table_friction=min(friction, errors["table_friction"]),
        table_contact=contact.draw(random_stream(seed, Stream.CONTACT)) if contact else {},
        cameras=cameras,
        servo_lag_s=random.uniform(*SERVO_LAG_S),
        actuators=actuator.draw(random_stream(seed, Stream.ACTUATORS)) if actuator else {},
        errors=errors,
        plant=plant,
    )


def camera_seed(seed: int, name: str) -> int:
    """By its name, so that adding a camera leaves the others' draws alone."""
    return seed if name == MAIN_CAMERA else (zlib.crc32(name.encode()) << 64) + seed


def _mounted(camera: Camera, random: np.random.Generator) -> Pose:
    """Off by as much as the profile says that it may be, or else as one placed by hand is."""
    way, far_m, axis = random.normal(size=3), random.uniform(*CAMERA_ERROR_M), random.normal(size=3)
    shift_m = way * camera.pose_sigma_m if camera.pose_sigma_m else unit(way) * far_m
    turn = axis * camera.pose_sigma_rad if camera.pose_sigma_rad else unit(axis) * CAMERA_ERROR_RAD
    return camera.optical_pose.pose @ Pose(shift_m, Rotation.from_rotvec(turn).as_matrix())


def told_error(random: np.random.Generator, within_m: float, within_rad: float) -> Pose:
    """How far off a person declares an entity, in its own frame."""
    return Pose(
        unit(random.normal(size=3)) * within_m * random.uniform() ** (1 / 3),
        yaw_rotation(random.uniform(-within_rad, within_rad)),
    )
