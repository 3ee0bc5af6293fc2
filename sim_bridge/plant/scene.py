"""Draws the cell, and the threading scene, with every hidden value, from a seed.

Reported figures rest on these draws. Each concern has its own random stream, so a new hidden
value belongs in a new stream, where it leaves the existing scenes as they are.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.schema import Cell, Profile
from sim_bridge.world.calibrated_rope import calibrated
from sim_bridge.world.cell import TIMESTEP_S, add_table, set_physics
from sim_bridge.world.health import trouble
from sim_bridge.world.rope import SEGMENTS, Rope, RopeMaterial, add_rope
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, heading_rad, unit, yaw_rotation
from twinloop_types.layout import Item, Layout

EYELET_AREA_M = (0.3, 0.2)
"""Along x and y, centred on the profile's eyelet."""
EYELET_TURN_RAD = np.radians(30)
TIP_TURN_RAD = np.radians(60)
TIP_AHEAD_M = (0.08, 0.16)
TIP_ASIDE_M = 0.08
TOLD_ERROR_M = 0.002
TOLD_ERROR_RAD = np.radians(1)
CAMERA_ERROR_M = (0.002, 0.005)
CAMERA_ERROR_RAD = np.radians(0.5)
SERVO_LAG_S = (0.02, 0.06)
TABLE_FRICTION = (0.9, 1.3)
"""A rubber mat. On a slicker table too many ropes of the class spring straight."""
_NOWHERE = Pose(np.array([20.0, 0.0, 0.0]), np.eye(3))
"""For what the profile does not have."""
_SETTLE_S = 1.6
_CURVES, _PLACES = 40, 25
_STRAIGHT, _STRAIGHT_REDRAWS = 0.88, 3
"""A rope that relaxes straighter than this is laid again; the stiffest stay straight anyway."""


class NoRoomError(InputError):
    """One seed's start does not fit on the table."""


class Stream(IntEnum):
    ROPE = 1
    EYELET = 2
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


def random_stream(seed: int, stream: Stream) -> np.random.Generator:
    return np.random.default_rng([seed, stream])


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    seed: int
    rope: RopeMaterial
    rope_points_m: Array
    """At rest on the table, tip first. Empty if the scene has no rope."""
    pad_friction: float
    table_friction: float
    cell_from_eyelet: Pose
    bore_radius_m: float
    cell_from_camera: Pose
    servo_lag_s: float
    told_cell_from_eyelet: Pose
    """With `told_layout` and `goal`, all that the rest of the cell is given."""
    told_layout: Layout = field(default_factory=Layout)
    goal: Mapping[str, str] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    anchor_stiffness_n_m: float = 0.0
    item: Item | None = None
    item_mass_kg: float = 0.0
    struck: Item | None = None
    """A second item, for the first to be pushed against."""
    struck_mass_kg: float = 0.0
    struck_friction: float = 0.0
    """With the first."""
    item_contact: Mapping[str, float] = field(default_factory=dict)
    """Parameters as in a contact calibration, for each item on the table."""
    actuators: Mapping[str, float] = field(default_factory=dict)
    """Parameters as in an actuator calibration. If there are any, they replace `servo_lag_s`."""


def draw_scene(profile: Profile, seed: int, *, eyelet_as_declared: bool = False) -> Scene:
    """With `eyelet_as_declared`, the told pose is the profile's and needs no announcing."""
    cell, scene = profile.cell, draw_cell(profile, seed, eyelet_as_declared=eyelet_as_declared)
    if cell.maybe_eyelet:
        return replace(scene, rope_points_m=lay_rope(cell, scene, scene.cell_from_eyelet))
    curve_m = _random_curve(cell, scene.rope, random_stream(seed, Stream.CURVE))
    return replace(scene, rope_points_m=_NOWHERE.apply(curve_m))


def draw_cell(profile: Profile, seed: int, *, eyelet_as_declared: bool) -> Scene:
    """What every task shares. The rope is not yet laid."""
    cell, rope_class = profile.cell, profile.cell.rope
    random = random_stream(seed, Stream.ROPE)
    rope = RopeMaterial(
        length_m=random.uniform(*rope_class.length_m),
        diameter_m=random.uniform(*rope_class.diameter_m),
        modulus_pa=float(np.exp(random.uniform(*np.log(rope_class.modulus_pa)))),
        density_kg_m3=random.uniform(*rope_class.density_kg_m3),
    )
    pad_friction = random.uniform(*rope_class.pad_friction)
    table_friction = random.uniform(*TABLE_FRICTION)
    if fitted := profile.calibration.rope:
        values = fitted.draw(random_stream(seed, Stream.CALIBRATED_ROPE))
        rope, pad_friction = calibrated(rope, values), values["pad_friction"]

    random = random_stream(seed, Stream.EYELET)
    bore_radius_m = random.uniform(*cell.eyelet.bore_m) / 2 if cell.maybe_eyelet else 0.0
    offset_m = np.append(random.uniform(-0.5, 0.5, 2) * EYELET_AREA_M, 0.0)
    turn = yaw_rotation(random.uniform(-EYELET_TURN_RAD, EYELET_TURN_RAD))
    error = told_error(random)
    declared = cell.eyelet.pose if cell.maybe_eyelet else _NOWHERE
    eyelet = (
        declared @ error.inverse()
        if eyelet_as_declared
        else Pose(declared.position_m + offset_m, turn @ declared.rotation)
    )

    random = random_stream(seed, Stream.HARDWARE)
    mounting_error = Pose(
        unit(random.normal(size=3)) * random.uniform(*CAMERA_ERROR_M),
        Rotation.from_rotvec(unit(random.normal(size=3)) * CAMERA_ERROR_RAD).as_matrix(),
    )
    camera = profile.camera.optical_pose.pose if profile.maybe_camera else _NOWHERE
    actuator, contact = profile.calibration.actuator, profile.calibration.contact
    return Scene(
        seed=seed,
        rope=rope,
        rope_points_m=np.empty((0, 3)),
        pad_friction=pad_friction,
        table_friction=table_friction,
        cell_from_eyelet=eyelet,
        bore_radius_m=bore_radius_m,
        cell_from_camera=camera @ mounting_error,
        servo_lag_s=random.uniform(*SERVO_LAG_S),
        told_cell_from_eyelet=eyelet @ error,
        item_contact=contact.draw(random_stream(seed, Stream.CONTACT)) if contact else {},
        actuators=actuator.draw(random_stream(seed, Stream.ACTUATORS)) if actuator else {},
    )


def told_error(random: np.random.Generator) -> Pose:
    """How far off a person declares a fixture, in its own frame."""
    return Pose(
        unit(random.normal(size=3)) * TOLD_ERROR_M * random.uniform() ** (1 / 3),
        yaw_rotation(random.uniform(-TOLD_ERROR_RAD, TOLD_ERROR_RAD)),
    )


def lay_rope(
    cell: Cell, scene: Scene, eyelet: Pose, fits: Callable[[Array], bool] = lambda _: True
) -> Array:
    """Before the eyelet, or whatever takes its part.

    A curve relaxes first and is placed afterwards, so the drawn heading is the real one.
    """
    rope, friction, seed = scene.rope, scene.table_friction, scene.seed
    random = random_stream(seed, Stream.CURVE)
    for attempt in range(_CURVES if cell.in_work_area(eyelet.position_m[None])[0] else 0):
        curve_m = _settle(cell, rope, friction, _random_curve(cell, rope, random))
        straight = np.linalg.norm(curve_m[0] - curve_m[-1]) > _STRAIGHT * rope.length_m
        if _doubles_back(curve_m) or (straight and attempt < _STRAIGHT_REDRAWS):
            continue
        from_tip_m = curve_m - [*curve_m[0, :2], 0]
        for _ in range(_PLACES):
            heading = heading_rad(eyelet.rotation[:, 0]) + random.uniform(-1, 1) * TIP_TURN_RAD
            ahead_m, aside_m = random.uniform(*TIP_AHEAD_M), random.uniform(-1, 1) * TIP_ASIDE_M
            tip_m = eyelet.apply(np.array([-ahead_m, aside_m, 0])) * [1, 1, 0]
            turn = yaw_rotation(heading - heading_rad(curve_m[0] - curve_m[1]))
            points_m = Pose(tip_m, turn).apply(from_tip_m)
            before_eyelet = eyelet.inverse().apply(points_m)[:, 0].max() <= -TIP_AHEAD_M[0] / 2
            if before_eyelet and cell.in_work_area(points_m).all() and fits(points_m):
                return points_m
    raise NoRoomError(
        f"Seed {seed}: no room for a {rope.length_m:.2f} m rope before the eyelet. "
        "In the profile, widen cell.work_x_m and cell.work_y_m or move cell.eyelet."
    )


def _random_curve(cell: Cell, rope: RopeMaterial, random: np.random.Generator) -> Array:
    """The heading is a sum of half-waves, which leaves the free ends unbent."""
    along = (np.arange(SEGMENTS) + 0.5) / SEGMENTS
    bend_rad = random.choice([-1, 1]) * random.uniform(0.8, 1.8)
    amplitudes_rad = np.array([bend_rad, *(random.normal(size=2) * [0.6, 0.4])])
    headings_rad = amplitudes_rad @ np.cos(np.pi * np.outer([1, 2, 3], along))
    steps = np.stack([np.cos(headings_rad), np.sin(headings_rad), 0 * along], axis=1)
    points_m = np.vstack([np.zeros(3), np.cumsum(steps, axis=0)]) * rope.length_m / SEGMENTS
    points_m[:, 2] = cell.table_height_m + rope.diameter_m / 2
    return points_m


def _settle(cell: Cell, material: RopeMaterial, friction: float, points_m: Array) -> Array:
    spec = mujoco.MjSpec()
    add_table(spec, cell, friction)
    add_rope(spec, material, cell.rope.rgb)
    set_physics(spec)
    model = spec.compile()
    data = mujoco.MjData(model)
    rope = Rope(model, data)
    rope.lay(points_m)
    # Let go gently, as a hand would; a stiff rope that snaps free overshoots to straight.
    steps = round(_SETTLE_S / TIMESTEP_S)
    for step in range(steps):
        mujoco.mj_step(model, data)
        data.qvel *= min(1.0, 0.92 + 0.16 * step / steps)
    if cause := trouble(data):
        raise InputError(f"The rope cannot be laid: {cause}. Check cell.rope with `backend check`.")
    return rope.points_m()


def _doubles_back(points_m: Array) -> bool:
    """Whether stretches far apart along the rope lie within 40 mm of each other."""
    first, second = np.triu_indices(len(points_m), k=5)
    return bool(np.linalg.norm(points_m[first] - points_m[second], axis=1).min() < 0.04)
