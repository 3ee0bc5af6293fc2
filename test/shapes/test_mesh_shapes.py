import math
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay

from hardware_profiles.loading import load_profile
from hardware_profiles.shapes import loading
from hardware_profiles.shapes.balance import centre_of_mass_m, settling
from hardware_profiles.shapes.fidelity import measure_fidelity
from hardware_profiles.shapes.loading import mesh_shape
from hardware_profiles.shapes.primitives import box_shape, cylinder_shape
from sim_bridge.gates.check import profile_jobs
from sim_bridge.world.steppers import native
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose
from twinloop_types.shapes import Solid

EXAMPLE = Path(__file__).parents[2] / "examples" / "load_bracket"
NEST = trimesh.load_mesh(EXAMPLE / "nest.stl")


def stl(vertices=NEST.vertices, faces=NEST.faces):
    return trimesh.Trimesh(vertices, faces, process=False).export(file_type="stl")


def shape_of(mesh):
    return mesh_shape("part.stl", stl(mesh.vertices, mesh.faces), "mm")


def solid_at(shape, points_mm):
    hulls = [Delaunay(solid.points_m * 1e3) for solid in shape.solids]
    return np.any([hull.find_simplex(points_mm) >= 0 for hull in hulls], axis=0)


def in_nest(points_mm):
    x, y, z = np.abs(points_mm).T
    flare = np.maximum(z - 10, 0)
    pocket = (x < 31 + flare) & (y < 21 + flare) & (z > 4)
    return (x < 45) & (y < 35) & (points_mm[:, 2] > 0) & (z < 12) & ~pocket


def assert_is_the_nest(shape):
    points_mm = np.random.default_rng(0).uniform([-47, -37, -1], [47, 37, 13], (3000, 3))
    assert (solid_at(shape, points_mm) == in_nest(points_mm)).all()


@pytest.mark.parametrize(
    ("kind", "unit"), [("obj", "mm"), ("ply", "mm"), ("glb", None), ("dae", None)]
)
def test_each_format_gives_the_same_solid(kind, unit):
    content = NEST.copy().apply_scale(1 if unit else 0.001).export(file_type=kind)
    content = content.encode() if isinstance(content, str) else content
    assert_is_the_nest(mesh_shape(f"nest.{kind.upper()}", content, unit))


@pytest.mark.parametrize(
    ("faces", "repair"),
    [
        (NEST.faces[:, ::-1], "faced inwards"),
        (np.vstack([NEST.faces[:9, ::-1], NEST.faces[9:]]), "turned 9 triangles"),
        (NEST.faces[NEST.face_normals[:, 2] > -0.9], "closed holes of 6300.0 mm²"),
    ],
)
def test_a_faulty_mesh_is_repaired_and_says_so(faces, repair):
    shape = mesh_shape("nest.stl", stl(faces=faces), "mm")
    assert_is_the_nest(shape)
    assert repair in " ".join(shape.repairs)


@pytest.mark.parametrize(
    ("name", "content", "unit", "cause"),
    [
        ("a.stl", stl(), None, "has no unit.*90 mm with `unit: mm`"),
        ("a.stl", stl(), "m", "90 m long.*90 mm with `unit: mm`"),
        ("a.stl", stl(NEST.vertices / 1000), "mm", "9e-05 m long.*90 mm with `unit: m`"),
        (
            "a.glb",
            NEST.copy().apply_scale(0.001).export(file_type="glb"),
            "mm",
            "file's own is 1 m",
        ),
        ("a.stl", stl(), "yard", "not a known unit"),
        ("a.3ds", stl(), "mm", "not a known mesh format"),
        ("a.stl", b"", "mm", "no triangles"),
        ("a.stl", stl()[:-30], "mm", "cut short"),
        ("a.ply", b"ply\nformat", "mm", "not a valid PLY"),
        ("a.stl", stl(NEST.vertices * [1, np.nan, 1]), "mm", "NaN"),
        ("a.stl", stl(NEST.vertices * [1, 1, 0]), "mm", "flat"),
        ("a.stl", stl(faces=NEST.faces[NEST.face_normals.sum(axis=1) > 0]), "mm", "solid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(name, content, unit, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        mesh_shape(name, content, unit)


def test_too_many_triangles_are_refused(monkeypatch):
    monkeypatch.setattr(loading, "MAX_TRIANGLES", 10)
    with pytest.raises(InputError, match=f"{len(NEST.faces)} triangles, and the limit is 10"):
        shape_of(NEST)


def test_a_mesh_never_opens_the_files_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = NEST.copy().apply_scale(0.001).scene().export(file_type="gltf")
    for name, content in files.items():
        Path(name).write_bytes(content)
    text = files["model.gltf"]
    header = np.array([2, 20 + len(text), len(text)], "<u4").tobytes()
    with pytest.raises(InputError, match="not a valid GLB"):
        mesh_shape("a.glb", b"glTF" + header + b"JSON" + text, None)


def test_a_broken_step_file_prints_nothing(capfd):
    pytest.importorskip("cascadio")
    with pytest.raises(InputError, match="not a valid STEP"):
        mesh_shape("a.step", b"ISO-10303-21;", None)
    assert capfd.readouterr() == ("", "")


def test_a_fine_mesh_is_reduced_and_keeps_its_form():
    shape = shape_of(NEST.subdivide().subdivide().subdivide().subdivide())
    assert len(shape.surface.faces) <= 4000
    assert max(shape.fidelity) < 5e-5
    assert_is_the_nest(shape)


def test_a_round_hole_stays_open_and_a_convex_mesh_is_one_piece():
    ring = shape_of(trimesh.creation.annulus(4, 12, 9, sections=48))
    around = np.linspace(0, 2 * np.pi, 300)
    circle = np.column_stack([np.cos(around), np.sin(around), np.cos(7 * around)])
    assert not solid_at(ring, 3.88 * circle).any()
    assert solid_at(ring, 4.02 * circle).all()
    assert len(shape_of(trimesh.creation.cone(10, 30)).solids) == 1


def test_the_gate_measures_a_filled_pocket_and_a_missing_rim():
    nest = shape_of(NEST)
    filled = [Solid(kind="convex", points_m=NEST.vertices / 1000)]
    assert measure_fidelity(filled, nest.surface) == pytest.approx((0.008, 0), abs=2e-5)
    floor = Pose.from_rpy((0, 0, 0.002), (0, 0, 0))
    slab = [Solid(kind="box", size_m=np.array([0.045, 0.035, 0.002]), pose=floor)]
    assert measure_fidelity(slab, nest.surface) == pytest.approx((0, 0.008), abs=2e-5)


def test_a_tray_holds_its_part_on_its_floor_and_inside_its_walls():
    spec = mujoco.MjSpec()
    spec.option.gravity = [9, 0, -9.81]
    part = spec.worldbody.add_body(pos=[0, 0, 0.005])
    part.add_freejoint()
    bracket = mesh_shape("bracket.stl", (EXAMPLE / "bracket.stl").read_bytes(), "mm")
    for body, shape in ((spec.worldbody, shape_of(NEST)), (part, bracket)):
        for solid in shape.solids:
            mesh = spec.add_mesh(name=str(len(spec.meshes)), uservert=solid.points_m.ravel())
            geom = body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)
            geom.solref, geom.friction = [0.005, 1], [0.2, 0, 0]
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_step(model, data, 150)
    assert data.qpos[[0, 2]] == pytest.approx([0.001, 0.004], abs=1e-4)
    whole = trimesh.load_mesh(EXAMPLE / "bracket.stl")
    assert centre_of_mass_m(bracket) == pytest.approx(whole.center_mass / 1000, abs=1e-4)


def test_a_shape_is_the_same_when_cached_and_when_its_cache_is_damaged(state_folder):
    first, second = shape_of(NEST), shape_of(NEST)
    (path,) = (state_folder / "cache" / "shapes").iterdir()
    path.write_bytes(path.read_bytes()[:900])
    for other in (second, shape_of(NEST)):
        assert (other.fidelity, len(other.symmetry.turns)) == (first.fidelity, 2)
        for one, same in zip(first.solids, other.solids, strict=True):
            assert np.array_equal(one.points_m, same.points_m)


@pytest.mark.parametrize(
    ("size_m", "turns"),
    [
        ((0.03, 0.04, 0.05), 4),
        ((0.04, 0.04, 0.05), 8),
        ((0.04,) * 3, 24),
        ((0.04, 0.043, 0.05), 4),
        ((0.5, 0.46, 0.015), 4),
        ((0.5, 0.5, 0.015), 8),
    ],
)
def test_a_box_has_the_turns_that_geometry_gives_it(size_m, turns):
    assert len(box_shape(size_m).symmetry.turns) == turns


def test_symmetry_is_about_the_centre_wherever_the_origin_is():
    prism = trimesh.creation.cylinder(15, 12, sections=6).apply_translation([40, 0, 6])
    symmetry = shape_of(prism).symmetry
    assert (len(symmetry.turns), symmetry.axis) == (12, None)
    turned = Pose.from_rpy((0.08, 0, 0), (0, 0, math.pi))
    assert symmetry.nearest(turned, IDENTITY).position_m == pytest.approx([0, 0, 0], abs=1e-6)
    nearest = symmetry.nearest_to_point(turned, np.array([0, 0, 0.012]))
    assert nearest.position_m == pytest.approx([0, 0, 0], abs=1e-6)


def test_a_round_part_may_turn_by_any_angle_about_its_own_axis():
    symmetry = shape_of(trimesh.creation.cone(10, 30).apply_translation([20, 0, 0])).symmetry
    assert len(symmetry.turns) == 1
    nearest = symmetry.nearest_to_point(IDENTITY, np.array([0.02, 0.05, 0]))
    assert nearest.position_m == pytest.approx([0.02, 0.02, 0], abs=1e-6)


def test_a_part_that_is_drawn_leaning_would_settle():
    leaning = NEST.copy().apply_transform(trimesh.transformations.euler_matrix(0.3, 0, 0))
    assert settling(shape_of(leaning)).as_rotvec() == pytest.approx([-0.3, 0, 0], abs=1e-4)
    assert settling(cylinder_shape(0.03, 0.1)).magnitude() < 1e-6


def test_a_cells_meshes_are_gated(tmp_path):
    (tmp_path / "nest.stl").write_bytes(stl())
    (path := tmp_path / "cell.yaml").write_text(
        "format: 1\nextends: ur5e_2f85\ncell:\n  obstacles:\n"
        "    rack: {mesh: nest.stl, unit: mm, position_m: [0.7, 0.4, 0]}\n"
    )
    rows = profile_jobs(load_profile(path), native)[-1]()
    assert [("rack" in str(row), row.passed) for row in rows] == [(True, True)] * 2
