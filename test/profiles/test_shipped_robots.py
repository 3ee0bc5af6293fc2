"""The shipped robots against their makers' published figures."""

import itertools
from dataclasses import dataclass

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hardware_profiles.loading import SHIPPED_PROFILES, load_profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.plant.building import build_world
from sim_bridge.world.raycast import RayCaster

from support import SEED, Roped

PI, RIGHT = np.pi, np.pi / 2


@dataclass(frozen=True)
class Hand:
    stroke_m: float
    pad_width_m: float
    open_height_m: float
    closed_height_m: float


@dataclass(frozen=True)
class Published:
    dh: list
    """Classical Denavit-Hartenberg rows of a, d, alpha and the angle's offset. The first and the
    last are fixed: the base's frame and the gripper's mount. The models use URDF-style frames."""
    tolerance_m: float
    ranges_rad: list
    velocities_deg_s: list
    efforts_nm: list
    hand: Hand
    tool_mass_kg: float
    driver_removes_weight: bool = False


def either_way(*limits):
    return [(-limit, limit) for limit in limits]


ROBOTIQ_2F85 = Hand(0.085, 0.022, 0.1493, 0.1628)
PUBLISHED = {
    "ur5e_2f85": Published(
        dh=[
            (0, 0, 0, PI),
            (0, 0.1625, RIGHT, 0),
            (-0.425, 0, 0, 0),
            (-0.3922, 0, 0, 0),
            (0, 0.1333, RIGHT, 0),
            (0, 0.0997, -RIGHT, 0),
            (0, 0.0996, 0, 0),
            (0, 0.011, 0, 0),
        ],
        tolerance_m=5e-5,
        ranges_rad=either_way(2 * PI, 2 * PI, PI, 2 * PI, 2 * PI, 2 * PI),
        velocities_deg_s=[180] * 6,
        efforts_nm=[150] * 3 + [28] * 3,
        hand=ROBOTIQ_2F85,
        tool_mass_kg=0.931,
        driver_removes_weight=True,
    ),
    "fr3_hand": Published(
        dh=[  # Franka's table is in Craig's convention: here each a and alpha is one row earlier.
            (0, 0, 0, 0),
            (0, 0.333, -RIGHT, 0),
            (0, 0, RIGHT, 0),
            (0.0825, 0.316, RIGHT, 0),
            (-0.0825, 0, -RIGHT, 0),
            (0, 0.384, RIGHT, 0),
            (0.088, 0, RIGHT, 0),
            (0, 0.107, 0, 0),
            (0, 0, 0, RIGHT - PI / 4),  # The hand is turned by -45 degrees, and opens along its y.
        ],
        tolerance_m=1e-6,
        ranges_rad=[
            *either_way(2.7437, 1.7837, 2.9007),
            (-3.0421, -0.1518),
            (-2.8065, 2.8065),
            (0.5445, 4.5169),
            (-3.0159, 3.0159),
        ],
        velocities_deg_s=[150] * 4 + [301, 239, 301],
        efforts_nm=[87] * 4 + [12] * 3,
        hand=Hand(0.08, 0.0175, 0.1129, 0.1129),
        tool_mass_kg=0.6544 + 2 * 0.0291,
        driver_removes_weight=True,
    ),
    "gen3_2f85": Published(
        dh=[
            (0, 0, PI, 0),
            (0, -(0.15643 + 0.12838), RIGHT, 0),  # The lengths are kortex_description's.
            (0, -(0.005375 + 0.006375), RIGHT, PI),
            (0, -(0.21038 + 0.21038), RIGHT, PI),
            (0, -(0.006375 + 0.006375), RIGHT, PI),
            (0, -(0.20843 + 0.10593), RIGHT, PI),
            (0, -(0.00017505 + 0.00017505), RIGHT, PI),
            (0, -(0.10593 + 0.061525), PI, PI),
            (0, 0, 0, 0),
        ],
        tolerance_m=5e-5,
        ranges_rad=either_way(2 * PI, 2.24, 2 * PI, 2.57, 2 * PI, 2.09, 2 * PI),
        velocities_deg_s=[80] * 4 + [70] * 3,
        efforts_nm=[39] * 4 + [9] * 3,
        hand=ROBOTIQ_2F85,
        tool_mass_kg=0.921,
    ),
}


@pytest.fixture(scope="module", params=sorted(p.stem for p in SHIPPED_PROFILES.glob("*.yaml")))
def profile(request):
    return load_profile(request.param)


@pytest.fixture
def published(profile):
    return PUBLISHED[profile.model.stem]


@pytest.fixture
def world(profile):
    return build_world(profile, Roped().stage(profile, SEED, {}))


def test_forward_kinematics_match_the_dh_table(profile, published):
    kinematics = Kinematics(profile)
    for joints in np.random.default_rng(0).uniform(-PI, PI, (50, len(profile.arm.joints))):
        frame = np.eye(4)
        for angle, (a, d, alpha, offset) in zip([0, *joints, 0], published.dh, strict=True):
            link = np.eye(4)
            link[:3, :3] = Rotation.from_euler("ZX", [angle + offset, alpha]).as_matrix()
            link[:3, 3] = a * np.cos(angle + offset), a * np.sin(angle + offset), d
            frame = frame @ link
        tool = kinematics.forward(joints)
        assert tool.rotation == pytest.approx(frame[:3, :3], abs=1e-6)
        expected = frame @ [0, 0, published.hand.closed_height_m, 1]
        assert tool.position_m == pytest.approx(expected[:3], abs=published.tolerance_m)


def test_limits_are_the_vendors(profile, published):
    arm = profile.arm
    assert arm.per_joint("range_rad") == pytest.approx(np.array(published.ranges_rad))
    velocities_deg_s = np.degrees(arm.per_joint("max_velocity_rad_s"))
    assert velocities_deg_s == pytest.approx(published.velocities_deg_s, rel=3e-3)
    assert arm.per_joint("max_effort_nm").tolist() == published.efforts_nm


def test_the_fingers_close_as_the_vendors_do(profile, published, world):
    hand, pads, reaches_m = published.hand, world.robot.pads, []
    for position, gap_m in profile.gripper.opening:
        world.robot.place(world.robot.positions_rad, position)
        between_m = mujoco.mj_geomDistance(world.model, world.data, *pads, 1.0, None)
        assert between_m == pytest.approx(gap_m, abs=2e-5)
        centre_m = world.robot.cell_from_tool.inverse().apply(world.data.geom_xpos[pads[0]])
        half_m = world.model.geom_size[pads[0]]
        assert abs(centre_m[0]) - half_m[0] == pytest.approx(gap_m / 2, abs=2e-5)
        reaches_m.append(centre_m[2] + half_m[2])
    assert profile.gripper.max_gap_m == pytest.approx(hand.stroke_m, abs=2e-4)
    assert reaches_m[-1] == pytest.approx(0, abs=1e-4)
    assert reaches_m[0] == pytest.approx(hand.open_height_m - hand.closed_height_m, abs=2e-4)
    assert 2 * half_m[1] == profile.gripper.pad_width_m == hand.pad_width_m


def test_at_home_the_robot_touches_nothing(world):
    assert not world.robot.owns_geom[world.data.contact.geom].any()


def test_at_home_the_robot_hides_none_of_the_work_area(profile, world):
    cell, camera = profile.cell, profile.camera
    pose = camera.optical_pose.pose
    _, depth_m = RayCaster(world.model, world.data, pose, camera.intrinsics).render()
    rows, columns = np.indices(depth_m.shape, float).reshape(2, -1)
    rays = camera.intrinsics.rays(columns, rows) @ pose.rotation.T
    height_m = pose.position_m[2] + rays[:, 2] * depth_m.ravel()
    x_m, y_m, _ = (pose.position_m - rays * pose.position_m[2] / rays[:, 2:]).T
    inside = (x_m == x_m.clip(*cell.work_x_m)) & (y_m == y_m.clip(*cell.work_y_m))
    assert 0.04 < height_m[inside].max() < 0.07  # The eyelet is the tallest thing in view.


def test_every_robot_stands_in_the_same_cell(profile):
    reference = load_profile("ur5e_2f85")
    assert (profile.cell, profile.camera) == (reference.cell, reference.camera)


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


def test_the_declared_tool_mass_is_the_models(profile, published, world):
    mass_kg = world.model.body("gripper").subtreemass[0]
    assert mass_kg == pytest.approx(published.tool_mass_kg, abs=1e-3)
    in_wrench_kg = 0 if published.driver_removes_weight else mass_kg
    assert profile.wrist.tool_mass_kg == pytest.approx(in_wrench_kg, abs=1e-3)


def test_the_camera_sees_the_whole_work_area(profile):
    cell, camera = profile.cell, profile.camera
    corners_m = np.array([(x, y, 0) for x in cell.work_x_m for y in cell.work_y_m])
    seen = camera.optical_pose.pose.inverse().apply(corners_m)
    assert (np.abs(seen[:, :2] / seen[:, 2:] * camera.calibration.fx_px) < [320, 240]).all()
