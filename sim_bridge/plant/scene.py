"""A scene: all that is true of one trial, hidden values included, and what the skill is told.

Reported figures rest on these draws. Each concern has its own random stream, so a new hidden
value belongs in a new stream, where it leaves the existing scenes as they are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.entities import cell_entities
from hardware_profiles.schema import Profile
from sim_bridge.world.anchor import Tie
from sim_bridge.world.calibrated_rope import calibrated
from sim_bridge.world.rope import RopeMaterial
from twinloop_types.entities import OBSTACLE, Entity, Poses
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Array, Pose, unit, yaw_rotation

CAMERA_ERROR_M = (0.002, 0.005)
CAMERA_ERROR_RAD = np.radians(0.5)
SERVO_LAG_S = (0.02, 0.06)


class NoRoomError(InputError):
    """One seed's start does not fit on the table."""


class Stream(IntEnum):
    ROPE = 1
    FIXTURE = 2
    CURVE = 3
    HARDWARE = 4
    IMAGES = 5
    WRIST = 6
    TOUCH = 7
    FAULT = 8
    TASK = 9
    GOAL = 10
    ACTUATORS = 11
    CALIBRATED_ROPE = 12
    CONTACT = 13
    DAMPING = 14
    WRIST_DRIFT = 20
    TOUCH_DRIFT = 21
    WRIST_LINK = 22
    TOUCH_LINK = 23
    GEL = 24
    ENTITIES = 25
    CELL = 26
    PADS = 27


def random_stream(seed: int, stream: Stream) -> np.random.Generator:
    return np.random.default_rng([seed, stream])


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
    tie: Tie | None = None
    pad_friction: float
    table_friction: float
    table_contact: Mapping[str, float] = field(default_factory=dict)
    """Parameters as in a contact calibration, for each loose entity on the table."""
    cell_from_camera: Pose
    servo_lag_s: float
    actuators: Mapping[str, float] = field(default_factory=dict)
    """Parameters as in an actuator calibration. If there are any, they replace `servo_lag_s`."""

    def with_entity(self, entity: Entity, told: Pose | None = None) -> "Scene":
        """The first loose one is the subject."""
        return replace(
            self,
            entities={**self.entities, entity.name: entity},
            told={**self.told, entity.name: told},
            subject=self.subject or (None if entity.fixed else entity.name),
        )

    def pose(self, name: str) -> Pose:
        return self.entities[name].placed

    def told_pose(self, name: str) -> Pose:
        return self.entities[name].at(self.told[name]).placed


def draw_cell(profile: Profile, seed: int, table_friction: tuple[float, float]) -> Scene:
    """What every task shares: the obstacles, the hardware's errors, and a rope that is not laid."""
    rope_class = profile.cell.rope
    random = random_stream(seed, Stream.ROPE)
    rope = RopeMaterial(
        length_m=random.uniform(*rope_class.length_m),
        diameter_m=random.uniform(*rope_class.diameter_m),
        modulus_pa=float(np.exp(random.uniform(*np.log(rope_class.modulus_pa)))),
        density_kg_m3=random.uniform(*rope_class.density_kg_m3),
    )
    pad_friction = random.uniform(*rope_class.pad_friction)
    friction = random.uniform(*table_friction)
    if fitted := profile.calibration.rope:
        values = fitted.draw(random_stream(seed, Stream.CALIBRATED_ROPE))
        rope, pad_friction = calibrated(rope, values), values["pad_friction"]

    random = random_stream(seed, Stream.HARDWARE)
    mounting_error = Pose(
        unit(random.normal(size=3)) * random.uniform(*CAMERA_ERROR_M),
        Rotation.from_rotvec(unit(random.normal(size=3)) * CAMERA_ERROR_RAD).as_matrix(),
    )
    camera = profile.camera.optical_pose.pose if profile.maybe_camera else IDENTITY
    actuator, contact = profile.calibration.actuator, profile.calibration.contact
    own = cell_entities(profile.cell)
    return Scene(
        seed=seed,
        entities={each.name: each for each in own if each.kind == OBSTACLE},
        told={each.name: None for each in own if each.kind != OBSTACLE},
        rope=rope,
        pad_friction=pad_friction,
        table_friction=friction,
        table_contact=contact.draw(random_stream(seed, Stream.CONTACT)) if contact else {},
        cell_from_camera=camera @ mounting_error,
        servo_lag_s=random.uniform(*SERVO_LAG_S),
        actuators=actuator.draw(random_stream(seed, Stream.ACTUATORS)) if actuator else {},
    )


def told_error(random: np.random.Generator, within_m: float, within_rad: float) -> Pose:
    """How far off a person declares an entity, in its own frame."""
    return Pose(
        unit(random.normal(size=3)) * within_m * random.uniform() ** (1 / 3),
        yaw_rotation(random.uniform(-within_rad, within_rad)),
    )
