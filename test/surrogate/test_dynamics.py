"""The network against closed forms, conservation laws, finite differences and MuJoCo."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from surrogates import FRICTION

from benchmarks.surrogate_physics import row_of_ten, slopes
from sim_bridge.surrogate.graph import build_graph
from sim_bridge.surrogate.motion import STEP_S, Motion
from sim_bridge.surrogate.proximity import find_contacts
from sim_bridge.surrogate.scenes import KINDS, draw_scene, undriven
from sim_bridge.surrogate.scope import beyond_scope
from sim_bridge.surrogate.solids import Solid, box, tapered
from sim_bridge.surrogate.stepping import match_shape, play, side_by_side
from sim_bridge.surrogate.teacher import teach

from support import SEED


def cube(edge_m=0.1, mass_kg=0.3):
    return Solid.uniform(box(np.full(3, edge_m)), mass_kg, 0.5)


def state(position_m, velocity_m_s=(0, 0, 0), turn_rad=(0, 0, 0), spin_rad_s=(0, 0, 0)):
    quat = Rotation.from_rotvec(turn_rad).as_quat(scalar_first=True)
    return np.concatenate([position_m, quat, velocity_m_s, spin_rad_s])


def played(surrogate, solids, states, steps):
    return play(surrogate.weights, undriven(solids, np.array([states]), steps))[0]


def test_a_wedge_has_the_textbook_centre_and_inertia():
    wedge = Solid.uniform(tapered(np.array([0.3, 0.2, 0.1]), (1.0, 0.0)), 2.0, 0.5)
    assert wedge.vertices_m[:, 2].min() == pytest.approx(-0.1 / 3)
    x, y, z = 0.3**2 / 12, 0.2**2 / 24, 0.1**2 / 18
    assert wedge.inertia_kgm2 == pytest.approx(2.0 * np.array([y + z, x + z, x + y]))


@pytest.mark.parametrize(
    ("turns_rad", "reach_m"),
    [
        ([(0, 0, 0), (0, 0, np.pi / 4)], 0.05 + 0.05 * 2**0.5),  # An edge against a face.
        ([(0, np.pi / 4, 0), (0, 0, np.pi / 4)], 0.1 * 2**0.5),  # Two edges that cross.
    ],
)
@pytest.mark.parametrize("gap_m", [0.004, -0.001, 0.02])
def test_the_nearest_points_are_as_far_apart_as_geometry_says(turns_rad, reach_m, gap_m):
    bodies, pairs = side_by_side([cube(), cube()], 1)
    places_m = (0, 0, 1), (reach_m + gap_m, 0.01, 1.01)
    states = [state(at_m, turn_rad=turn) for at_m, turn in zip(places_m, turns_rad, strict=True)]
    motion = Motion.of(np.array(states)).with_table()
    contacts = find_contacts(bodies, motion, pairs)
    if gap_m > 0.01:
        assert not len(contacts.bodies)
        return
    like = torch.zeros(3, 3, 3, dtype=torch.float64)
    graph = build_graph(bodies, motion.tensors(like), contacts, like)
    assert graph.gap_m.min().item() == pytest.approx(gap_m, abs=1e-9)


def test_shape_matching_finds_the_rotation_that_a_decomposition_does():
    random, vertices_m = np.random.default_rng(SEED), box(np.array([0.1, 0.06, 0.04]))
    placed_m = Rotation.random(rng=random).apply(vertices_m) + random.normal(0, 3e-4, (8, 3))
    unmix = np.linalg.pinv(vertices_m).T
    left, _, right = np.linalg.svd(placed_m.T @ unmix)
    matched = match_shape(torch.tensor(placed_m), torch.tensor(unmix))
    assert matched.numpy() == pytest.approx(left @ right, abs=1e-6)


def test_a_cube_slides_as_far_as_coulomb_says_whichever_way_it_faces(surrogate):
    starts = [
        [state((5 * turn, 0, 0.05), (np.cos(turn), np.sin(turn), 0), (0, 0, turn))]
        for turn in (0.0, 2.0)
    ]
    states = play(surrogate.weights, undriven([cube()], np.array(starts), 60))[:, :, 0]
    slid_m = np.linalg.norm(states[:, -1, :2] - states[:, 0, :2], axis=1)
    assert slid_m == pytest.approx([1 / (2 * FRICTION * 9.81)] * 2, rel=0.08)
    assert slid_m[0] == pytest.approx(slid_m[1], abs=0.001)
    assert states[:, -1, 2] == pytest.approx([0.05] * 2, abs=0.001)


def test_a_collision_in_the_air_keeps_the_momentum_and_loses_energy(surrogate):
    masses_kg = np.array([0.3, 0.1])
    starts = [state((0, 0, 2), (1, 0, 0), (0, 0, 0.2)), state((0.14, 0.02, 2.01))]
    states = played(surrogate, [cube(mass_kg=each) for each in masses_kg], starts, 20)
    velocities_m_s = states[-1, :, 7:10] + [0, 0, 9.81 * 20 * STEP_S]
    assert masses_kg @ velocities_m_s == pytest.approx([0.3, 0, 0], abs=1e-5)
    assert velocities_m_s[1, 0] > 0.5
    assert masses_kg @ (velocities_m_s**2).sum(axis=1) < 0.3


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_agree_with_finite_differences(surrogate, kind):
    scene = draw_scene(surrogate.card.calibration, KINDS.index(kind), 1, SEED + 1)
    exact, differenced = slopes(surrogate.weights, scene, 16, SEED)
    assert np.linalg.norm(exact - differenced) < 0.002 * np.linalg.norm(differenced)


def test_a_struck_row_of_ten_comes_to_rest_where_mujoco_has_it(surrogate):
    scene = row_of_ten(surrogate, range(SEED, SEED + 1))
    scene = replace(scene, drives_m_s2=scene.drives_m_s2[:, :60])
    ours, theirs = play(surrogate.weights, scene)[0], teach(surrogate.card.calibration, scene)[0]
    assert (theirs[-1, :3, 0] - theirs[0, :3, 0]).min() > 0.004
    assert ours[-1, :, :3] == pytest.approx(theirs[-1, :, :3], abs=0.002)
    assert np.abs(ours[-1, :, 7:10]).max() < 0.005


def test_the_teacher_slides_by_its_calibration_and_drives_as_it_is_told(surrogate):
    calibration = surrogate.card.calibration
    slid = teach(calibration, undriven([cube()], np.array([[state((0, 0, 0.05), (1, 0, 0))]])))
    assert slid[0, -1, 0, 0] == pytest.approx(1 / (2 * FRICTION * 9.81), rel=0.05)
    scene = draw_scene(calibration, KINDS.index("push"), 2, SEED)
    told_m_s = scene.starts[:, :1, 7] + STEP_S * scene.drives_m_s2[..., 0].cumsum(axis=1)
    assert teach(calibration, scene)[:, 1:, 0, 7] == pytest.approx(told_m_s, abs=0.001)


def test_the_scenes_vary_in_number_shape_and_mass(surrogate):
    scenes = [draw_scene(surrogate.card.calibration, number, 1, SEED) for number in range(60)]
    free = [[solid for solid in scene.solids if not solid.driven] for scene in scenes]
    assert {len(each) for each in free} == {1, 2, 3, 4, 5, 6}
    solids = [solid for each in free for solid in each]
    assert len({(len(solid.vertices_m), solid.is_box) for solid in solids}) == 3
    assert max(each.mass_kg for each in solids) > 8 * min(each.mass_kg for each in solids)


@pytest.mark.parametrize(
    ("solids", "speed_m_s", "reason"),
    [
        ([cube(), cube(0.06)], 1, None),
        ([cube(0.3)], 1, "an edge is 0.3 m, and the surrogate learned from 0.025 to 0.12 m"),
        ([cube(), cube(0.03)], 1, "the ratio of sizes is 3.33"),
        ([cube(), cube(mass_kg=6)], 1, "the ratio of masses is 20"),
        ([cube(), replace(cube(), friction=2)], 1, "a friction between bodies is 2"),
        ([cube()], 5, "a speed is 5 m/s"),
        ([replace(cube(), driven=True), cube()], 2, "the push's speed is 2 m/s"),
    ],
)
def test_a_scene_unlike_its_lessons_has_the_reason(surrogate, solids, speed_m_s, reason):
    states = np.array([state((0, 0, 0), (speed_m_s, 0, 0))] * len(solids))
    said = beyond_scope(surrogate.card.scope, solids, states)
    assert [each[: len(reason)] for each in said] == [reason] if reason else not said
