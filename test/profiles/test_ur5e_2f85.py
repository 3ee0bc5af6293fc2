"""The shipped robot against its makers' published figures."""

import itertools

import mujoco
import numpy as np
import pytest

from sim_bridge.plant.plant import build_world
from sim_bridge.plant.scene import draw_scene
from sim_bridge.twin.kinematics import Kinematics

from support import SEED

# Universal Robots' Denavit-Hartenberg table for the UR5e: a, d, alpha. The model is built from
# URDF-style frames instead.
DH = [
    (0, 0.1625, np.pi / 2),
    (-0.425, 0, 0),
    (-0.3922, 0, 0),
    (0, 0.1333, np.pi / 2),
    (0, 0.0997, -np.pi / 2),
    (0, 0.0996, 0),
]
COUPLING_M, CLOSED_HEIGHT_M = 0.011, 0.1628


@pytest.fixture
def world(profile):
    return build_world(profile, draw_scene(profile, SEED))


def test_forward_kinematics_match_the_dh_table(profile):
    kinematics = Kinematics(profile)
    for joints in np.random.default_rng(0).uniform(-np.pi, np.pi, (50, 6)):
        frame = np.diag([-1.0, -1, 1, 1])  # UR's `base` is base_link turned half a turn.
        for angle, (a, d, alpha) in zip(joints, DH, strict=True):
            c, s, ca, sa = np.cos(angle), np.sin(angle), np.cos(alpha), np.sin(alpha)
            frame = frame @ [
                [c, -s * ca, s * sa, a * c],
                [s, c * ca, -c * sa, a * s],
                [0, sa, ca, d],
                [0, 0, 0, 1],
            ]
        tool = kinematics.forward(joints)
        assert tool.rotation == pytest.approx(frame[:3, :3], abs=1e-6)
        expected = frame @ [0, 0, COUPLING_M + CLOSED_HEIGHT_M, 1]
        assert tool.position_m == pytest.approx(expected[:3], abs=5e-5)


def test_limits_are_the_vendors(profile):
    arm = profile.arm
    assert np.degrees(arm.per_joint("range_rad")[:, 1]) == pytest.approx(
        [360, 360, 180, *[360] * 3]
    )
    assert np.degrees(arm.per_joint("max_velocity_rad_s")) == pytest.approx([180] * 6)
    assert arm.per_joint("max_effort_nm").tolist() == [150] * 3 + [28] * 3


def test_the_fingers_close_along_the_vendors_arc(profile, world):
    reaches_m = []
    for joint_rad, gap_m in profile.gripper.opening:
        world.robot.place(world.robot.positions_rad, joint_rad)
        pads = world.robot.pads
        between_m = mujoco.mj_geomDistance(world.model, world.data, *pads, 1.0, None)
        assert between_m == pytest.approx(gap_m, abs=2e-5)
        centre_m = world.robot.cell_from_tool.inverse().apply(world.data.geom_xpos[pads[0]])
        reaches_m.append(centre_m[2] + world.model.geom_size[pads[0], 2])
    assert profile.gripper.max_gap_m == pytest.approx(0.085, abs=2e-4)
    assert reaches_m[-1] == pytest.approx(0, abs=1e-4)
    assert reaches_m[-1] - reaches_m[0] == pytest.approx(0.1628 - 0.1493, abs=2e-4)
    assert 2 * world.model.geom_size[pads[0], 1] == profile.gripper.pad_width_m == 0.022


def test_every_link_collides_with_the_rope_the_table_and_the_eyelet(world):
    model, robot = world.model, world.robot.owns_geom
    links = {
        body for body in range(model.nbody) if model.body_rootid[body] == model.body("base").id
    }
    assert set(model.geom_bodyid[robot]) == links
    for own, other in itertools.product(np.flatnonzero(robot), np.flatnonzero(~robot)):
        assert model.geom_contype[other] & model.geom_conaffinity[own]


def test_only_contact_can_carry_the_rope(world):
    model = world.model
    assert model.nmocap == 0
    assert (model.eq_type == mujoco.mjtEq.mjEQ_JOINT).all()
    assert (model.jnt_bodyid[model.eq_obj1id] < world.rope.bodies.start).all()
    assert not model.body_gravcomp[world.rope.bodies].any()


def test_the_declared_tool_mass_is_the_models(profile, world):
    mass_kg = world.model.body("gripper").subtreemass[0]
    assert mass_kg == pytest.approx(profile.wrist.tool_mass_kg, abs=1e-3)


def test_the_camera_sees_the_whole_work_area(profile):
    cell, camera = profile.cell, profile.camera
    corners_m = np.array([(x, y, 0) for x in cell.work_x_m for y in cell.work_y_m])
    seen = camera.optical_pose.pose.inverse().apply(corners_m)
    assert (np.abs(seen[:, :2] / seen[:, 2:] * camera.calibration.fx_px) < [320, 240]).all()
