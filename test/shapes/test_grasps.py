import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from hardware_profiles.loading import load_profile
from hardware_profiles.shapes.loading import mesh_shape
from hardware_profiles.shapes.primitives import box_shape, cylinder_shape
from qualification.tasks.part_vetting import doubts
from qualification.tasks.vetting import vet
from sim_bridge.world.cell import World
from skill_executor.grasping.candidates import Flaw, GraspSearch, distinct
from skill_executor.grasping.hand import Hand
from skill_executor.grasping.part import PartModel
from skill_executor.grasping.squeeze import Squeeze
from skill_executor.packs import bundle
from skill_executor.packs.members import read_folder
from skill_executor.packs.schema import Pack
from skill_executor.parts.play import play
from skill_executor.parts.site import Site
from twinloop_types.entities import Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY

EXAMPLE = Path(__file__).parents[2] / "examples" / "load_bracket"
DOWN = np.array([0, 0, -1.0])


def at(x_m=0.0, y_m=0.0, z_m=0.0):
    return IDENTITY.shifted(np.array([x_m, y_m, z_m]))


@pytest.fixture(scope="module")
def shapes():
    names = "bracket", "nest"
    return [mesh_shape("a.stl", (EXAMPLE / f"{n}.stl").read_bytes(), "mm") for n in names]


def search(profile, shape, pose, others=(), mass_kg=0.1):
    around = Site(Entity(name="part", shape=shape), others, 0.0).surroundings([pose])
    found = GraspSearch(Hand(profile), PartModel(shape, mass_kg, 0.5), DOWN, around)
    list(found.batches())
    return found


@pytest.mark.parametrize("robot", ["ur5e_2f85", "fr3_hand"])
def test_in_mujoco_the_open_hand_touches_nothing_at_a_grasp_in_a_nest(robot, shapes):
    profile, (bracket, nest) = load_profile(robot), shapes
    holder = Entity(name="nest", shape=nest, pose=IDENTITY, fixed=True)
    grasps = distinct(search(profile, bracket, at(z_m=0.004), [holder]).ranked)
    assert len(grasps) > 5
    part = Entity(name="part", shape=bracket, mass_kg=0.1)
    world = World(profile, [holder, part], pad_friction=1, table_friction=1)
    home_rad = profile.arm.per_joint("home_rad")
    for grasp in grasps:
        world.robot.place(home_rad, 0.0)
        pose = world.robot.cell_from_tool @ grasp.part_from_tool.inverse()
        world.bodies["part"].place(pose)
        world.bodies["nest"].place(pose @ at(z_m=-0.004))
        world.robot.place(home_rad, profile.gripper.position(grasp.opening_m))
        assert not world.robot.owns_geom[world.data.contact.geom].any()


def test_a_long_box_is_gripped_across_its_middle(profile):
    best = search(profile, box_shape((0.12, 0.03, 0.04)), at(z_m=0.02)).ranked[0]
    assert best.width_m == pytest.approx(0.03, abs=5e-4)
    assert abs(best.part_from_tool.rotation[1, 0]) > 0.999
    assert best.part_from_tool.position_m[:2] == pytest.approx([0, 0], abs=0.003)


@pytest.mark.parametrize(
    ("size_m", "mass_kg", "flaw"),
    [
        ((0.1, 0.1, 0.05), 0.1, Flaw.WIDE),
        ((0.03, 0.03, 0.0015), 0.01, Flaw.LOW),
        ((0.03, 0.03, 0.03), 3.0, Flaw.HEAVY),
    ],
)
def test_a_part_that_no_grasp_fits_has_its_cause(profile, size_m, mass_kg, flaw):
    found = search(profile, box_shape(size_m), at(z_m=size_m[2] / 2), mass_kg=mass_kg)
    assert (found.ranked, found.flaw) == ([], flaw)


def test_the_squeeze_keeps_a_light_part_and_drops_a_heavy_one(profile):
    shape = box_shape((0.04, 0.03, 0.04))
    grasp, entity = search(profile, shape, at(z_m=0.02)).ranked[0], Entity(name="a", shape=shape)
    light_m, heavy_m = (
        Squeeze(profile, entity, PartModel(shape, kg, 0.5)).drift_m(grasp, [DOWN], np.zeros(3))
        for kg in (0.1, 3.0)
    )
    assert light_m < 0.001 < 0.02 < heavy_m


def test_a_grasp_that_holds_only_by_chance_is_passed_over(profile, monkeypatch):
    shape = box_shape((0.04, 0.03, 0.04))
    found = search(profile, shape, at(z_m=0.02))
    squeeze = Squeeze(profile, Entity(name="a", shape=shape), PartModel(shape, 0.1, 0.5))
    monkeypatch.setattr(found, "batches", tuple)
    lucky, retried, sound = distinct(found.ranked)[:3]
    monkeypatch.setattr(
        squeeze, "drift_m", lambda grasp, _, error_m: 0.05 * (grasp is lucky and not error_m.any())
    )
    ranked = filter(None, squeeze.best_of(found, [DOWN], lambda each: 9.0 * (each is retried)))
    assert next(ranked).part_from_tool is sound.part_from_tool


def test_a_part_lands_on_the_nests_floor_and_may_touch_its_rim_first(shapes):
    bracket, nest = shapes
    holder = Entity(name="nest", shape=nest, pose=IDENTITY, fixed=True)
    site = Site(Entity(name="part", shape=bracket), [holder], 0.0)
    in_nest, beside = site.landing(at(z_m=0.007)), site.landing(at(0.1, z_m=0.007))
    assert (in_nest.rest_m, in_nest.rim_m) == pytest.approx((-0.003, 0.005), abs=1e-5)
    assert (beside.rest_m, beside.has_rim) == (pytest.approx(-0.007), False)


def test_a_pocket_bounds_only_a_part_that_fills_it(shapes):
    bracket, nest = shapes
    shift_m, turn_rad = play(bracket, nest, at(z_m=0.004))
    assert math.hypot(0.001, 0.001) <= shift_m < 0.003
    assert 0.002 / 0.06 <= turn_rad < 0.06
    assert play(cylinder_shape(0.02, 0.02), nest, at(z_m=0.014)) is None


def test_a_mesh_rests_on_the_table_by_a_few_contacts_even_after_being_set_aside(profile, shapes):
    part = Entity(name="part", shape=shapes[0], mass_kg=0.1, pose=at(0.5, -0.3, 0.002))
    world = World(profile, [part], pad_friction=1, table_friction=1)
    world.robot.place(profile.arm.per_joint("home_rad"), 0.0)
    body = world.bodies["part"]
    for aside in (True, False):
        world.set_aside(slice(body.id, body.id + 1), aside)
    for _ in range(100):
        world.step()
    assert body.pose.position_m == pytest.approx([0.5, -0.3, 0], abs=5e-5)
    assert 3 <= len(world.geoms_on(body)) <= 4
    assert not world.model.geom_contype[body.hull].any()


def built(folder, place=(0.5, 0.15, 0.015), **part):
    start = {"x_m": [0.4, 0.5], "y_m": -0.2}
    own = {"entity": "part"}
    goal = {"check": "at", "with": own | {"position_m": [*place], "within_m": 0.01}}
    pack = yaml.safe_load((EXAMPLE / "pack.yaml").read_text()) | {
        "scene": {"part": {"box_m": [0.03] * 3, "mass_kg": 0.1, "start": start} | part},
        "success": [goal],
        "procedure": [
            {"step": "pick", "with": own},
            {"step": "place", "with": own | {"position_m": [*place]}},
        ],
        "verifier": goal,
    }
    dumper = type("Plain", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
    (folder / "pack.yaml").write_text(yaml.dump(pack, Dumper=dumper))
    return bundle.build(str(folder), read_folder(folder), None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"box_m": [0.1] * 3}, "no grasp fits the part: it is too wide"),
        ({"fixed": True}, "which is fixed"),
        ({"start": {"x_m": [0.4, 0.76], "y_m": -0.5}}, "may start at x = 0.7. m"),
        ({"place": (1.5, 0, 0.015)}, "x = 1.50 m, y = 0.00 m, which is out of the arm's reach"),
    ],
)
def test_a_pack_that_cannot_be_carried_out_is_refused(tmp_path, change, cause):
    (folder := tmp_path / "pack").mkdir()
    with pytest.raises(InputError, match=cause):
        vet(built(folder, **change), [load_profile("fr3_hand")])


def test_a_mesh_that_would_tip_is_warned_of(tmp_path):
    import trimesh

    (folder := tmp_path / "pack").mkdir()
    leaning = trimesh.creation.box((30, 30, 30), trimesh.transformations.euler_matrix(0.35, 0, 0))
    leaning.export(folder / "part.stl")
    made = built(folder, box_m=None, mesh="part.stl", unit="mm")
    assert [each[:56] for each in doubts(made.pack, made.entities)] == [
        "part: it starts with its z up, and will tip by 20° or mo"
    ]


@pytest.mark.parametrize(
    ("seat_m", "doubt"),
    [
        ([0, 0, 0.004], None),
        ([0.005, 0, 0.004], "rest 8.0 mm above it"),
        ([0, 0, 0], "rest 4.0 mm above it"),
        ([0, 0, 0.02], "rest 16.0 mm below it"),
    ],
)
def test_a_place_where_the_part_cannot_rest_is_warned_of(shapes, seat_m, doubt):
    entities = {
        "bracket": Entity(name="bracket", shape=shapes[0]),
        "nest": Entity(name="nest", shape=shapes[1], fixed=True, frames={"seat": at(*seat_m)}),
    }
    pack = Pack.model_validate(yaml.safe_load((EXAMPLE / "pack.yaml").read_text()))
    assert [doubt in each for each in doubts(pack, entities)] == ([True] if doubt else [])


def test_an_origin_that_a_symmetry_moves_is_warned_of(tmp_path):
    import trimesh

    (folder := tmp_path / "pack").mkdir()
    trimesh.creation.box(bounds=[(0, 0, 0), (40, 30, 20)]).export(folder / "part.stl")
    made = built(folder, box_m=None, mesh="part.stl", unit="mm")
    (doubt,) = doubts(made.pack, made.entities)
    assert "moves its origin by 50 mm" in doubt
