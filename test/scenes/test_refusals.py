"""Scenes and conditions that would give a wrong verdict, or none."""

from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from qualification.sweep import _with_pack_key
from qualification.tasks.loading import task_of
from qualification.tasks.vetting import first_look, vet
from sim_bridge.twin.model import TwinModel
from skill_executor.packs.library import load_pack, open_bundle
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

from support import edited, write_profile

BRICK = "\n  brick: {box_m: [0.04, 0.03, 0.02], mass_kg: 0.1, start: {%s}}"


def looked(skill, profile, seed=1000):
    task = task_of(skill)
    return first_look(task, profile, task.stage(profile, seed, {}))


@pytest.mark.parametrize(
    ("start", "problem"),
    [
        ("x_m: 0.5, y_m: 0", None),
        ("x_m: 0.5, y_m: 0, z_m: 0", "the brick starts inside the table. Move its `start`."),
        ("x_m: 0, y_m: 0, z_m: 0.15", "the brick starts inside the robot. Move its `start`."),
    ],
)
def test_a_part_may_not_start_in_the_table_or_the_robot(pack, profile, start, problem):
    assert looked(pack(BRICK % start), profile)[1] == problem


def test_a_condition_that_cannot_be_judged_is_refused(pack, tmp_path):
    jig = "jig: {box_m: [0.1, 0.1, 0.1], fixed: true, start: {x_m: 0.7, y_m: 0.3}}"
    site = load_profile(write_profile(tmp_path, f"cell: {{entities: {{{jig}}}}}"))
    for success, cause in (
        ("{check: at, with: {entity: brick, frame: jig/top, within_m: 0.01}}", "no frame 'top'"),
        ("{check: released, with: {entity: plate}}", "plate is fixed"),
    ):
        with pytest.raises(InputError, match=cause):
            looked(pack(success=f"[{success}]", rest="requires: {fixtures: [jig]}"), site)


def test_a_part_on_the_table_is_inside_a_container_with_no_floor(pack, profile):
    inside = "[{check: inside, with: {entity: brick, container: plate}}]"
    start, _ = looked(folder := pack(success=inside), profile)
    criterion = task_of(folder).criterion(start, profile.cell, {})

    def objection(sunk_m):
        pose = start.entities["plate"].pose @ Pose(np.array([0, 0, 0.005 - sunk_m]), np.eye(3))
        brick = replace(start.entities["brick"], pose=pose)
        truth = replace(start, entities={**start.entities, "brick": brick})
        return criterion.objection(truth, truth)

    assert objection(0.0001) is None
    assert "not between" in objection(0.002)


def test_a_drawn_parameter_stays_in_a_range_that_is_finer_than_a_goal_is_written(pack, profile):
    folder = pack(None, rest="parameters: {x: {description: X., range: [0.00001, 0.00004]}}")
    goal = task_of(folder).stage(profile, 1000, {}).goal
    assert 0.00001 <= load_pack(folder).bind(goal)["x"] <= 0.00004


@pytest.mark.task("place_object")
def test_a_packs_pad_friction_holds_for_a_named_task_too(pack, profile):
    folder = pack(None, None, "task: place_object\nsurfaces: {pad_friction: 0.123}")
    assert task_of(folder).stage(profile, 1000, {}).pad_friction == 0.123


def test_a_mistyped_fault_is_refused(pack):
    recoveries = "recoveries: [{faults: [%s], attempts: 1, do: [{step: release}]}]"
    assert load_pack(pack(rest=recoveries % "condition_broken"))
    for fault in ("grasp_mised", "stopped"):
        with pytest.raises(InputError, match=f"no pack may handle {fault}; use .*grasp_missed"):
            load_pack(pack(rest=recoveries % fault))


def test_a_sweep_varies_one_side_of_one_entity_though_another_is_its_alias(pack, profile):
    scene = (
        "\n  a: {box_m: &size [0.04, 0.03, 0.02], mass_kg: 0.1, start: {x_m: 0.4, y_m: 0}}"
        "\n  b: {box_m: *size, mass_kg: 0.1, start: {x_m: 0.6, y_m: 0}}"
    )
    swept = load_pack(_with_pack_key(pack(scene), "scene.a.box_m.1", "0.05")).scene
    assert (swept["a"].box_m, swept["b"].box_m) == ((0.04, 0.05, 0.02), (0.04, 0.03, 0.02))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("x_m: 0.5", "x_m: [400, 550]", "keep x_m of brick from -10 to 10; check its unit"),
        ("y_m: 0", "y_m: 0, yaw_rad: [-180, 180]", "keep yaw_rad of brick"),
        ("mass_kg: 0.1", "mass_kg: 1.0e-30", "keep mass_kg of brick"),
        (
            "  brick:",
            "  rope: {start: {x_m: 0.5, y_m: 0, z_m: 0.1}}\n  brick:",
            "lies on the table",
        ),
    ],
)
def test_a_value_that_cannot_be_simulated_is_refused(pack, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_pack(pack(edited(BRICK % "x_m: 0.5, y_m: 0", old, new)))


def test_a_force_that_no_trial_could_meet_is_refused(pack):
    with pytest.raises(InputError, match="min_n must be less than max_n"):
        load_pack(pack(success="[{check: force, with: {min_n: 5, max_n: 2}}]"))


def test_the_name_of_a_fixture_of_the_cell_is_refused_when_the_pack_is_built(pack, profile):
    scene = (BRICK % "x_m: 0.5, y_m: 0").replace("brick", "eyelet")
    with pytest.raises(InputError, match="has an entity eyelet, and so has the profile; rename"):
        vet(open_bundle(pack(scene)), [profile])


def test_a_part_may_have_the_name_of_the_cells_unseen_item(pack, profile):
    skill = pack((BRICK % "x_m: 0.5, y_m: 0").replace("brick", "item"))
    world = TwinModel(profile).compile(list(open_bundle(skill).entities.values()))
    halves_m = world.model.geom_size[world.bodies["item"].owns_geom]
    assert halves_m.tolist() == [[0.02, 0.015, 0.01]]
