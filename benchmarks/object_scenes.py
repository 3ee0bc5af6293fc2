"""Images of boxes and markers at known poses, ray-cast from MuJoCo and then spoiled."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hardware_profiles.bodies import add_marker
from hardware_profiles.schema.entities import Marker
from sim_bridge.world.raycast import RayCaster
from twinloop_types.geometry import Array, Pose, unit, yaw_rotation
from twinloop_types.images import Intrinsics, RgbdFrame

CAMERA = Intrinsics(640, 480, 615.0, 615.0, 319.5, 239.5)
NOISE_AT_1M_M = 0.001
_HOLES, _HOLE_BLOTS, _FLYING = 0.02, 0.01, 0.5
_STEP_M = 0.015
_SUPERSAMPLE = 4


@dataclass(frozen=True, eq=False)
class Solid:
    pose: Pose
    size_m: Array
    kind: str = "box"
    """Or a cylinder or an ellipsoid that fills that box."""


def looking_at(target_m: Array, range_m: float, tilt_rad: float, azimuth_rad: float) -> Pose:
    """An optical frame, `tilt_rad` from straight down."""
    rotation = Rotation.from_euler("xz", [np.pi + tilt_rad, azimuth_rad]).as_matrix()
    return Pose(target_m - range_m * rotation[:, 2], rotation)


def standing(size_m: Array, x_m: float, y_m: float, rotation: Array, kind: str = "box") -> Solid:
    """With its lowest corner on the table."""
    return Solid(
        Pose(np.array([x_m, y_m, np.abs(rotation[2]) @ size_m / 2]), rotation), size_m, kind
    )


def random_turn(random: np.random.Generator, tilt_rad: float = 0.0) -> Array:
    axis = unit(np.append(random.normal(size=2), 0))
    return Rotation.from_rotvec(axis * tilt_rad).as_matrix() @ yaw_rotation(random.uniform(0, 7))


def film(
    random: np.random.Generator,
    cell_from_camera: Pose,
    solids: Sequence[Solid] = (),
    markers: Sequence[tuple[Marker, Pose]] = (),
    camera: Intrinsics = CAMERA,
) -> RgbdFrame:
    """A table at z = 0, with solids and with markers at poses in the cell."""
    spec = mujoco.MjSpec()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[3, 3, 1], rgba=[0.7] * 3 + [1])
    for solid in solids:
        halves_m = solid.size_m / 2
        spec.worldbody.add_body(pos=solid.pose.position_m, quat=solid.pose.quat_wxyz).add_geom(
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{solid.kind.upper()}"),
            size=halves_m[[0, 2, 1]] if solid.kind == "cylinder" else halves_m,
            rgba=[0.3, 0.5, 0.7, 1],
        )
    for marker, pose in markers:
        add_marker(spec.worldbody, marker.printed, pose)
    # The ray caster is made for a robot's model, which has a material and something that moves.
    spec.add_material(name="unused")
    speck = spec.worldbody.add_body(pos=cell_from_camera.apply(np.array([0, 0, 9.0])))
    speck.add_geom(size=[0.001, 0, 0])
    speck.add_freejoint()
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    rgb, depth_m = RayCaster(model, data, cell_from_camera, camera).render()
    for marker, pose in markers:  # A lens averages over each pixel, and the ray caster does not.
        square_m = np.array([[x, y, 0] for x in (-1, 1) for y in (-1, 1)]) * 0.75 * marker.size_m
        corners_px = camera.pixels((cell_from_camera.inverse() @ pose).apply(square_m))
        limit_px = [camera.width_px, camera.height_px]
        left, top = corners_px.min(axis=0).clip(0, limit_px).astype(int).tolist()
        right, bottom = (corners_px.max(axis=0) + 2).clip(0, limit_px).astype(int).tolist()
        if right > left and bottom > top:
            size_px, n = (right - left, bottom - top), _SUPERSAMPLE
            centre_px = (camera.cx_px - left + 0.5) * n - 0.5, (camera.cy_px - top + 0.5) * n - 0.5
            fine = Intrinsics(
                n * size_px[0], n * size_px[1], n * camera.fx_px, n * camera.fy_px, *centre_px
            )
            patch = RayCaster(model, data, cell_from_camera, fine).render()[0]
            rgb[top:bottom, left:right] = cv2.resize(patch, size_px, interpolation=cv2.INTER_AREA)
    noisy = cv2.GaussianBlur(rgb, (0, 0), 0.6) + 4 * random.standard_normal(rgb.shape, np.float32)
    return RgbdFrame(0.0, noisy.clip(0, 255).astype(np.uint8), spoiled(random, depth_m), camera)


def spoiled(random: np.random.Generator, depth_m: Array) -> np.ndarray:
    """In millimetres, with noise, holes, and flying pixels on both sides of every step."""
    depth_m = np.where(depth_m < 4, depth_m, 4).astype(np.float32)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    near_m, far_m = cv2.erode(depth_m, cross), cv2.dilate(depth_m, cross)
    chance, share, hole = random.random((3, *depth_m.shape), np.float32)
    flying = (far_m - near_m > _STEP_M * depth_m) & (chance < _FLYING)
    seen_m = np.where(flying, near_m + share * (far_m - near_m), depth_m)
    seen_m += NOISE_AT_1M_M * seen_m**2 * random.standard_normal(depth_m.shape, np.float32)
    blots = cv2.dilate((hole < _HOLE_BLOTS / 16).astype(np.uint8), np.ones((4, 4), np.uint8))
    lost = (hole > 1 - _HOLES) | (blots > 0) | (depth_m >= 4)
    return np.where(lost, 0, np.rint(seen_m * 1e3)).astype(np.uint16)


BOX_SCENES = ("flat", "tilted", "oblong", "several", "hidden", "absent")


def box_scene(
    kind: str, seed: int, camera: Intrinsics = CAMERA
) -> tuple[RgbdFrame, Array, list[Pose]]:
    """A frame, the size to look for, and the true boxes of that size in the optical frame."""
    random = np.random.default_rng([seed, BOX_SCENES.index(kind)])
    size_m = random.uniform(0.03, 0.105, 3) if kind == "oblong" else random.uniform(0.03, 0.105)
    size_m = np.ones(3) * size_m
    tilt_rad, azimuth_rad = random.uniform(0, np.radians(55)), random.uniform(0, 7)
    view = looking_at(np.zeros(3), random.uniform(0.6, 1.2), tilt_rad, azimuth_rad)
    lean_rad = random.uniform(0.1, 0.8) if kind == "tilted" else 0.0
    x_m, y_m = random.uniform(-0.07, 0.07, 2)
    boxes = [standing(size_m, x_m, y_m, random_turn(random, lean_rad))]
    others: list[Solid] = []
    if kind in ("several", "absent"):
        # Look-alikes: round things of the same size, and boxes with one or all sides 15% off.
        shapes = [("cylinder", size_m), ("ellipsoid", size_m), ("box", size_m * 0.85)]
        shapes += [("box", size_m * 1.15), ("box", size_m * random.permutation([1, 1, 1.3]))]
        shapes += [("box", size_m)] * 3 * (kind == "several")
        pitch_m = 1.65 * size_m[0]
        solids = [
            standing(
                sides_m,
                (place // 3 - 1) * pitch_m,
                (place % 3 - 1) * pitch_m,
                random_turn(random),
                shape,
            )
            for place, (shape, sides_m) in zip(random.permutation(9), shapes, strict=False)
        ]
        others, boxes = solids[:5], solids[5:]
    if kind == "hidden":  # A bar, as a finger or a link would be, across or beside the box.
        sight = unit(view.position_m - boxes[0].pose.position_m)
        rotation = view.rotation @ yaw_rotation(random.uniform(0, 7))
        aside_m = rotation[:, 0] * random.uniform(0, 0.6) * size_m[0]
        centre_m = boxes[0].pose.position_m + sight * 0.15 + aside_m
        others = [Solid(Pose(centre_m, rotation), np.array([0.35 * size_m[0], 0.2, 0.01]))]
    frame = film(random, view, boxes + others, camera=camera)
    return frame, size_m, [view.inverse() @ box.pose for box in boxes]


def plate(size_m: float, dictionary: str = "DICT_4X4_50") -> list[Marker]:
    """Three markers around a fixture's origin."""
    places = ((0.07, 0.0, 0.0), (-0.05, 0.07, 1.0), (-0.05, -0.07, 2.0))
    return [
        Marker(
            id=3 + i,
            size_m=size_m,
            dictionary=dictionary,
            position_m=(x, y, 0),
            rpy_rad=(0, 0, yaw),
        )
        for i, (x, y, yaw) in enumerate(places)
    ]


def marker_scene(seed: int) -> tuple[RgbdFrame, list[Marker], Pose]:
    """A frame, the markers, and the true pose of their fixture in the optical frame."""
    random = np.random.default_rng([seed, len(BOX_SCENES)])
    markers = plate(random.uniform(0.05, 0.07), ("DICT_4X4_50", "DICT_APRILTAG_36H11")[seed % 2])
    tilt_rad, azimuth_rad = random.uniform(0, np.radians(50)), random.uniform(0, 7)
    view = looking_at(np.zeros(3), random.uniform(0.6, 1.2), tilt_rad, azimuth_rad)
    fixture = Pose(np.array([*random.uniform(-0.07, 0.07, 2), 0.03]), random_turn(random, 0.1))
    frame = film(random, view, markers=[(each, fixture @ each.pose) for each in markers])
    return frame, markers, view.inverse() @ fixture


def drawn(
    random: np.random.Generator, marker: Marker, camera_from_marker: Pose, camera: Intrinsics
) -> np.ndarray:
    """A grey image of one marker, warped by OpenCV: far quicker than casting, and apart from it."""
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, marker.dictionary))
    cells, n = codes.markerSize + 2, _SUPERSAMPLE
    paper = np.pad(codes.generateImageMarker(marker.id, 40 * cells), 40, constant_values=255)
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    corners_m = np.column_stack([square * [1, -1] * marker.size_m, np.zeros(4)])
    corners_px = camera.pixels(camera_from_marker.apply(corners_m))
    warp = cv2.getPerspectiveTransform(
        (square * 40 * cells + (len(paper) - 1) / 2).astype(np.float32),
        ((corners_px + 0.5) * n - 0.5).astype(np.float32),
    )
    size_px = camera.width_px, camera.height_px
    fine = cv2.warpPerspective(paper, warp, (n * size_px[0], n * size_px[1]), borderValue=150)
    grey = cv2.GaussianBlur(cv2.resize(fine, size_px, interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    return (20 + 0.8 * grey + 2.5 * random.standard_normal(grey.shape, np.float32)).astype(np.uint8)


def tool_poses(
    random: np.random.Generator, cell_from_camera: Pose, count: int
) -> tuple[Pose, list[Pose]]:
    """Where a marker is on a tool that points down, and poses that show it to the camera."""
    down = Pose.from_rpy((0.55, 0.1, 0.25), (np.pi, 0, 0))
    facing = Pose(
        down.position_m + np.array([0.06, 0, 0.08]), cell_from_camera.rotation * [1, -1, -1]
    )
    turns = Rotation.from_rotvec(random.uniform(-0.45, 0.45, (count, 3))).as_matrix()
    shifts_m = random.uniform(-1, 1, (count, 3)) * [0.15, 0.2, 0.12]
    return down.inverse() @ facing, [
        Pose(down.position_m + shift_m, turn @ down.rotation)
        for shift_m, turn in zip(shifts_m, turns, strict=True)
    ]
