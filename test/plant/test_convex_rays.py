"""A converted robot's hulls are drawn by a shortcut, which must give MuJoCo's own image."""

import mujoco
import numpy as np
import trimesh

from sim_bridge.world import raycast
from twinloop_types.geometry import Pose


def test_meshes_are_drawn_as_mujoco_casts_them(profile, monkeypatch):
    spec, random = mujoco.MjSpec(), np.random.default_rng(0)
    ring = trimesh.creation.annulus(0.05, 0.1, 0.02)
    spec.add_mesh(name="ring", uservert=ring.vertices.ravel(), userface=ring.faces.ravel())
    spec.add_mesh(name="lump", uservert=random.normal(0, 0.04, 180))
    # Behind the ring's hole, at the image's edge, out of view, and beside the lens.
    places_m = [(0, 0, 0.7), (0, 0, 1), (0.05, 0, 1), (0.5, 0.35, 1), (1.5, 0, 1), (0.16, 0, 0.1)]
    for index, place_m in enumerate(places_m):
        body = spec.worldbody.add_body(pos=place_m, euler=random.uniform(0, 30, 3))
        body.add_freejoint()
        mesh = "lump" if index else "ring"
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh, rgba=[*random.random(3), 1])
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_forward(model, data)
    view = Pose.from_rpy([0, 0, 0], [0, 0, 0.3]), profile.camera.intrinsics

    rgb, depth_m = raycast.RayCaster(model, data, *view).render()
    assert model.geom_group.tolist() == [1, 0, 0, 0, 0, 1]
    monkeypatch.setattr(raycast, "convex_mesh", lambda *_: None)
    true_rgb, true_m = raycast.RayCaster(model, data, *view).render()
    assert np.isfinite(true_m).sum() > 20_000
    assert (~np.isclose(depth_m, true_m, atol=1e-4)).sum() < 5
    assert (np.abs(rgb.astype(int) - true_rgb).max(axis=2) > 1).sum() < 5
