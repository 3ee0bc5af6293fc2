"""Tables crowded with things in any orientation, as a structured-light camera sees them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.part_scenes import OWN, Stage, own_part
from hardware_profiles.schema import Profile
from hardware_profiles.shapes.visible import surface_of
from perception_bridge.parts.model import model_of
from perception_bridge.parts.render import render
from twinloop_types.entities import Entity
from twinloop_types.geometry import Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Shape, Surface

_MIDDLE_M, _APART_M = np.array([0.62, 0.02]), 0.004
_DISPARITY_STEP = 0.00285
"""Of 1 / depth in metres: an eighth of a pixel, as a Kinect has."""
_RAGGED_PX, _DEPTH_SCALE = 0.7, 0.01


def lobed(seed: int) -> Entity:
    """A free-form thing of 8 to 20 cm, like a toy or a casting: a body with a few lobes."""
    random, ball = np.random.default_rng(seed), trimesh.creation.icosphere(4)
    reaches = np.zeros(len(ball.vertices))
    for lobe in range(random.integers(3, 7)):
        axes = (
            random.uniform(0.3, 0.6, 3)
            if not lobe
            else random.uniform([0.4, 0.15, 0.15], [0.8, 0.35, 0.35])
        )
        ways = Rotation.random(random_state=random).apply(ball.vertices) / axes
        off, squares = 0.95 * bool(lobe), np.vecdot(ways, ways)
        far = (
            ways[:, 0] * off + np.sqrt((ways[:, 0] * off) ** 2 + squares * (1 - off**2))
        ) / squares
        reaches = np.maximum(reaches, far)
    vertices = ball.vertices * reaches[:, None]
    vertices_m = vertices * random.uniform(0.08, 0.18) / np.ptp(vertices, axis=0).max()
    return _thing(f"lobed {seed}", Surface(vertices_m, ball.faces.astype(np.int32)))


def machined() -> list[Entity]:
    """The finder's own parts, at twice their size."""
    surfaces = {name: surface_of(own_part(name).shape) for name in OWN}
    return [_thing(name, Surface(2 * e.vertices_m, e.faces)) for name, e in surfaces.items()]


def _thing(name: str, surface: Surface) -> Entity:
    return Entity(name=name, shape=Shape((), surface))


def crowded(things: Sequence[Entity], random: np.random.Generator) -> dict[str, Pose]:
    """Each touches the table in any orientation, as near to the middle as the others let it."""
    poses, taken_m = {}, np.full((1, 3), 9.0)
    for thing in things:
        model, tree = model_of(thing.shape), KDTree(taken_m)
        turn = Rotation.random(random_state=random).as_matrix()
        points_m = model.samples[0][:1500] @ turn.T
        heading_rad = random.uniform(0, 2 * np.pi)
        way = np.array([np.cos(heading_rad), np.sin(heading_rad)])
        for out_m in np.arange(0.5, -0.01, -0.006):
            place_m = np.append(_MIDDLE_M + out_m * way, -points_m[:, 2].min())
            if tree.query(points_m + place_m, distance_upper_bound=_APART_M)[0].min() < _APART_M:
                break
        poses[thing.name] = Pose(place_m, turn) @ model.entity_from_model.inverse()
        taken_m = np.vstack([taken_m, points_m + place_m])
    return poses


def structured_light(profile: Profile) -> Profile:
    artefacts = {"depth_noise_grain_px": 1.2, "stereo_baseline_m": 0.075, "flying_share": 0.0}
    camera = profile.camera.model_copy(
        update={
            "artefacts": profile.camera.artefacts.model_copy(update=artefacts),
            "depth_noise_at_1m_m": 0.0013,
        }
    )
    return profile.model_copy(update={"maybe_camera": camera})


def picture(stage: Stage, poses: dict[str, Pose], seed: int) -> RgbdFrame:
    """One frame, with rounded and ragged edges, a wrong scale, and depth in steps."""
    frame, random = stage.frames(poses, seed, 1)[0], np.random.default_rng(seed)
    places = []
    for grid in np.indices(frame.depth_mm.shape)[::-1]:
        waves = cv2.GaussianBlur(random.normal(size=grid.shape), (0, 0), 2.0)
        places.append((grid + waves * _RAGGED_PX / waves.std()).astype(np.float32))
    depth_mm = cv2.remap(cv2.medianBlur(frame.depth_mm, 3), places[0], places[1], cv2.INTER_NEAREST)
    steps = np.rint(1e3 / depth_mm.clip(1) / _DISPARITY_STEP).clip(1)
    read_mm = 1e3 / (steps * _DISPARITY_STEP) * (1 + _DEPTH_SCALE * random.uniform(-1, 1))
    return replace(frame, depth_mm=np.where(depth_mm > 0, np.rint(read_mm), 0).astype(np.uint16))


def visible_share(frame: RgbdFrame, thing: Entity, camera_from_thing: Pose) -> float:
    if not (drawn := render(surface_of(thing.shape), camera_from_thing, frame.intrinsics)):
        return 0.0
    on = np.isfinite(drawn.depth_m)
    return float(
        (np.abs(frame.depth_mm[drawn.window][on] / 1e3 / drawn.depth_m[on] - 1) < 0.02).mean()
    )
