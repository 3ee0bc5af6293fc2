"""Closed forms, windows and shadows, against one MuJoCo ray a pixel."""

import mujoco
import numpy as np
import pytest
from scipy.ndimage import binary_erosion

from sim_bridge.world import raycast
from sim_bridge.world.appearance import PLAIN, Appearance
from sim_bridge.world.raycast import RayCaster, cast_rays
from twinloop_types.geometry import Pose, unit, units
from twinloop_types.images import Intrinsics

GEOM = mujoco.mjtGeom
KINDS = [GEOM.mjGEOM_BOX, GEOM.mjGEOM_CAPSULE, GEOM.mjGEOM_CYLINDER, GEOM.mjGEOM_SPHERE]
LENSES = [
    Intrinsics(320, 240, 300, 310, 160, 118),
    Intrinsics(320, 240, 200, 200, 160, 120, "plumb_bob", (-0.2, 0.05, 0.002, 0.001)),
]
ABOVE = Pose.from_rpy([0, 0, 0.8], [np.pi, 0, 0])


def compiled(spec):
    spec.worldbody.add_geom(type=GEOM.mjGEOM_PLANE, size=[0.6, 0.5, 1], rgba=[0.6, 0.6, 0.6, 1])
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_kinematics(model, data)
    return model, data


@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize("seed", range(3))
def test_a_moving_camera_among_solids_sees_what_mujoco_does(lens, seed, monkeypatch):
    monkeypatch.setattr(raycast, "_LEAST_PIXELS", 200)
    spec, random = mujoco.MjSpec(), np.random.default_rng(seed)
    for index in range(24):
        place_m = random.uniform([-0.4, -0.4, 0], [0.4, 0.4, 0.4])
        body = spec.worldbody.add_body(pos=place_m, quat=unit(random.normal(size=4)))
        if index % 3:
            body.add_freejoint()
        size_m = random.uniform(0.003, [0.05, 0.2, 0.1])
        body.add_geom(type=KINDS[index % 4], size=size_m, rgba=[*random.random(3), 1])
    for kind, x, y in zip(KINDS, [-1, 1, 0, 0], [0, 0, 1, -1], strict=True):  # Beside the lens.
        spec.worldbody.add_geom(type=kind, size=[0.02, 0.2, 0.2], pos=[0.04 * x, 0.04 * y, 0.75])
    model, data = compiled(spec)
    caster = RayCaster(model, data, Pose.from_rpy([1, 0, 1], [-2.3, 0, 1.6]), lens)
    caster.render()
    for pose in ABOVE, Pose.from_rpy([0.5, -0.6, 0.3], [-1.8, 0.2, 0.7]):
        caster.move(pose)
        rgb, depth_m = caster.render()
        model.geom_group[:] = 0
        rays = units(lens.every_ray.reshape(-1, 3))
        geoms, ranges_m, normals = cast_rays(
            model, data, pose.position_m, rays @ pose.rotation.T, 0
        )
        met = geoms >= 0
        true_m = np.where(met, ranges_m * rays[:, 2], np.inf)
        true_rgb = (
            255 * model.geom_rgba[geoms, :3] * (0.66 + 0.38 * normals @ PLAIN.to_light)[:, None]
        )
        assert met.mean() > 0.2
        assert (~np.isclose(depth_m.ravel(), true_m, atol=2e-5)).sum() < 8
        assert (caster.geoms.ravel() != geoms).sum() < 8
        assert (np.abs(rgb.reshape(-1, 3) - true_rgb.clip(0, 255))[met].max(axis=1) > 2).sum() < 8


def test_shadows_fall_where_a_ray_to_the_light_is_stopped():
    spec, lens = mujoco.MjSpec(), LENSES[0]
    for index, kind in enumerate(KINDS):
        body = spec.worldbody.add_body(pos=[0.15 * index - 0.2, -0.1, 0.2], euler=[50, 20, 0])
        body.add_geom(type=kind, size=[0.03, 0.06, 0.02])
    under = spec.worldbody.add_body(pos=[-0.2, 0, 0.02])
    under.add_geom(type=GEOM.mjGEOM_BOX, size=[0.1, 0.05, 0.02])
    model, data = compiled(spec)
    plain, depth_m = RayCaster(model, data, ABOVE, lens).render()
    rgb, _ = RayCaster(model, data, ABOVE, lens, Appearance(shadow=0.5)).render()
    points_m = ABOVE.apply(lens.every_ray * depth_m[..., None])[::3, ::3].reshape(-1, 3)
    stopped = np.array(
        [
            mujoco.mj_ray(
                model, data, each_m + 1e-4 * PLAIN.to_light, PLAIN.to_light, None, 1, -1, None
            )
            > 0
            for each_m in points_m
        ]
    ).reshape(80, -1)
    heights_m = points_m[:, 2].reshape(80, -1)
    dark, low = rgb[::3, ::3, 0] < 0.75 * plain[::3, ::3, 0], heights_m < 0.05
    assert (binary_erosion(stopped) & low & (heights_m > 0.03)).sum() > 10
    assert dark[binary_erosion(stopped) & low].all()
    assert dark[binary_erosion(~stopped, np.ones((3, 3))) & low].sum() < 5  # Sharp corners.


def test_a_highlight_lies_where_the_light_is_mirrored():
    model, data = compiled(mujoco.MjSpec())
    to_light, lens = unit(np.array([0.3, 0.1, 1])), LENSES[0]
    rgb, _ = RayCaster(model, data, ABOVE, lens, Appearance(to_light, gloss=0.3)).render()
    brightest_px = np.argwhere(rgb[..., 0] >= rgb.max() - 1).mean(axis=0)[::-1]
    mirrored_px = lens.pixels(ABOVE.inverse().apply(np.array([0.24, 0.08, 0])))
    assert brightest_px == pytest.approx(mirrored_px, abs=6)
    assert rgb.max() - rgb[-1, 0, 0] > 60
