import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from hardware_profiles.fits import fit_of
from hardware_profiles.loading import load_profile
from hardware_profiles.shapes.hulls import hull_planes
from hardware_profiles.shapes.loading import mesh_shape
from hardware_profiles.shapes.primitives import box_shape
from sim_bridge.gates import gate
from sim_bridge.gates.fits import fit_gates
from sim_bridge.gates.readings import read
from skill_executor.context import Context
from skill_executor.insertion.hole_search import HoleBelief
from skill_executor.parts.beliefs import beliefs
from skill_executor.parts.bounds import Bounded, by_walls
from twinloop_types.entities import Entity
from twinloop_types.geometry import IDENTITY, Pose
from twinloop_types.shapes import Surface

UP = np.eye(3)[2]


def standing(mesh):
    return Surface(mesh.vertices - mesh.bounds[0, 2] * UP, mesh.faces)


PEG = standing(trimesh.creation.cylinder(0.005, 0.04, 72))


def bush(radius_m):
    return standing(trimesh.creation.annulus(radius_m, 0.02, 0.01, 72))


@pytest.mark.parametrize("clearance_m", [0.0002, -0.0001])
def test_a_fit_is_read_off_the_meshes(clearance_m):
    fit = fit_of(PEG, bush(0.005 + clearance_m / 2), IDENTITY.shifted(-0.002 * UP))
    assert (fit.clearance_m, fit.mouth_m) == pytest.approx((clearance_m, 0.008), abs=5e-6)
    assert fit_of(PEG, bush(0.015), IDENTITY) is None


def test_the_gates_pass_at_two_time_steps_and_fail_with_the_usual_contact(profile, monkeypatch):
    def failed(rig):
        return {each.name for each in fit_gates() if not all(e.passed for e in read(each, rig))}

    rig = gate.Rig(profile)
    assert failed(rig) == failed(rig.changed("physics.substeps", 2)) == set()
    monkeypatch.setattr(gate, "harden_fits", lambda *_: None)
    assert "penetration of a peg" in failed(rig)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_touches_find_the_hole(seed):
    """Each touch is found here by stepping along its line, against the true rim."""
    random, fit = np.random.default_rng(seed), fit_of(PEG, bush(0.0051), IDENTITY)
    hole_m = random.uniform(-1, 1, 3) * [0.0025, 0.0025, 0.001]
    points_m = Rotation.from_rotvec([0, 0.14, 0]).apply(np.minimum(PEG.vertices_m, [1, 1, 0.005]))
    planes, rim_m = hull_planes(points_m), np.insert(fit.hole_m, 2, 0, axis=1)

    def touches(at_m):
        sunk_m = points_m + at_m - hole_m
        on_top = ((sunk_m[:, 2] < 0) & (np.hypot(*sunk_m[:, :2].T) > 0.0051)).any()
        return on_top or ((rim_m + hole_m - at_m) @ planes[:, :3].T + planes[:, 3] < 0).all(1).any()

    belief = HoleBelief(points_m, fit.hole_m, np.array([1.5, 0]), 0.004, 0.0018)
    while belief.spread_m > 0.0003:
        line_m = np.linspace(*belief.next_line_m(), 300)
        assert belief.touches < 10
        assert not touches(line_m[0])
        belief.touched(next(filter(touches, line_m)))
    assert belief.middle_m == pytest.approx(hole_m, abs=0.0005)


@pytest.mark.parametrize(
    ("risen_m", "rpy_rad", "doubt_rad"),
    [
        (0, (0, 0, 0), 0.05),
        (0, (0, 0, np.pi / 2), np.pi),
        (0.003, (0, 0, np.pi / 2), None),
        (0, (0.15, 0, 0), None),
    ],
)
def test_a_seated_pegs_place_is_vouched_for_whatever_its_heading_seems(risen_m, rpy_rad, doubt_rad):
    walls = trimesh.creation.annulus(0.5**0.5, 2, 0.01, 4)
    walls.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 4, [0, 0, 1]))
    walls.apply_scale([0.0162, 0.0102, 1]).apply_translation([0, 0, -0.02])
    context = Context(load_profile("ur5e_2f85"))
    hole = mesh_shape("a.stl", walls.export(file_type="stl"), "m")
    peg = Entity(name="peg", shape=box_shape((0.016, 0.01, 0.05)), fit_m=0.0002)
    context.told.load([peg, Entity(name="plate", shape=hole, fixed=True)])
    beliefs(context).seated["peg"] = "plate", IDENTITY
    seen = Bounded(Pose.from_rpy((0, 0, risen_m), rpy_rad), 0.002, 0.05)
    found = by_walls(context, "peg", seen, "plate", Bounded(IDENTITY, 0.001, 0.01))
    assert (found and found.doubt_rad) == pytest.approx(doubt_rad, abs=0.03)
