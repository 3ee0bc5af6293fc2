"""Loose boxes and cups, against the plant's truth."""

from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.entities import cell_entities
from perception_bridge.objects.poses import PoseEstimate
from perception_bridge.registrar import Registration
from perception_bridge.shots import Shot
from qualification.host import LocalCell
from qualification.tasks.loading import task_named
from sim_bridge.plant.building import build_world
from sim_bridge.plant.camera import PlantCamera
from twinloop_tasks.common.equipment import ITEM, STRUCK, ItemKind
from twinloop_tasks.common.items.item import CUBES, ITEMS, Item, ItemsEstimate
from twinloop_tasks.common.items.observer import ItemObserver
from twinloop_types.entities import Told
from twinloop_types.estimates import Look
from twinloop_types.geometry import Pose

from made_up import (
    item_of,
)
from support import SEED, Furnished

BOX = Item(
    ItemKind.BOX, Pose.from_rpy((0.55, -0.05, 0.02), (0, 0, 0.4)), np.array([0.058, 0.05, 0.04])
)
CUP = Item(ItemKind.CUP, Pose.from_rpy((0.45, -0.15, 0.029), (0, 0, 0)), np.full(3, 0.058))


def film(profile, scene, hidden_m=None):
    camera, frame = PlantCamera(profile.camera, scene, build_world(profile, scene)), None
    while not frame:
        camera.expose(0.0, hidden_m)
        frame = camera.deliver(1.0)
    (told := Told(cell_entities(profile.cell))).tell(scene.told)
    exact = Registration(PoseEstimate(scene.cell_from_camera, np.zeros((6, 6))), "")
    return Shot(Look(ITEMS), (frame,), 0.0, exact, told.entities, None)


def scene_of(profile, *items):
    scene = Furnished().stage(profile, SEED, {})
    for name, item in zip((ITEM, STRUCK), items, strict=False):
        scene = scene.with_entity(item.entity(name, 0.1))
    return scene


def shot_of(profile, item, hidden_m=None):
    return film(profile, scene_of(profile, item), hidden_m)


def items_in(profile, shot):
    return ItemsEstimate.of(ItemObserver(profile).observe(shot)).items


def turned(item, height_m, rpy_rad):
    return replace(item, pose=Pose.from_rpy((*item.pose.position_m[:2], height_m), rpy_rad))


@pytest.mark.task("place_object")
def test_seeded_items_are_measured(profile):
    shapes = set()
    for seed in range(SEED, SEED + 12):
        scene = task_named("place_object").stage(profile, seed, {})
        (seen,), true = items_in(profile, film(profile, scene)), item_of(scene.entities[ITEM])
        assert seen.shape is true.shape
        assert seen.pose.position_m == pytest.approx(true.pose.position_m, abs=0.0015)
        axes = np.abs(true.pose.rotation.T @ seen.pose.rotation)
        assert axes.round() @ seen.size_m == pytest.approx(true.size_m, abs=0.003)
        assert true.shape is ItemKind.CUP or axes[0].max() > np.cos(np.radians(5))
        shapes.add(true.shape)
    assert shapes == set(ItemKind)


@pytest.mark.parametrize("edges_m", [(0.045, 0.045), (0.032, 0.058), (0.055, 0.04)])
def test_cubes_that_abut_are_told_apart(profile, edges_m):
    middle = BOX.pose.shifted([0, 0, -0.02])
    first, struck = (
        Item(ItemKind.BOX, middle @ Pose(np.array(place_m), np.eye(3)), np.full(3, edge_m))
        for way, edge_m in zip((1, -1), edges_m, strict=True)
        for place_m in [(way * edge_m / 2, way * 0.002, edge_m / 2)]
    )
    shot = replace(film(profile, scene_of(profile, first, struck)), look=Look(CUBES))
    seen = sorted(items_in(profile, shot), key=lambda it: it.pose.position_m[0])
    for item, true in zip(seen, (struck, first), strict=True):
        assert item.pose.position_m == pytest.approx(true.pose.position_m, abs=0.0025)
        assert item.size_m == pytest.approx(true.size_m, abs=0.0015)


@pytest.mark.parametrize("item", [BOX, CUP])
def test_what_is_no_cube_is_not_taken_for_one(profile, item):
    shot = replace(shot_of(profile, item), look=Look(CUBES))
    (seen,) = items_in(profile, shot)
    assert seen.shape is item.shape
    assert sorted(seen.size_m) == pytest.approx(sorted(item.size_m), abs=0.003)


def test_two_items_are_told_apart(profile):
    box, cup = shot_of(profile, BOX), shot_of(profile, CUP)
    depth_mm = np.minimum(box.frame.depth_mm, cup.frame.depth_mm)
    both = replace(box, frames=(replace(box.frame, depth_mm=depth_mm),))
    places_m = {each.shape: each.pose.position_m for each in items_in(profile, both)}
    assert places_m[ItemKind.BOX] == pytest.approx(BOX.pose.position_m, abs=0.002)
    assert places_m[ItemKind.CUP] == pytest.approx(CUP.pose.position_m, abs=0.002)


@pytest.mark.parametrize(
    ("item", "hidden_m"),
    [
        pytest.param(turned(CUP, 0.029, (np.pi / 2, 0, 0)), None, id="cup lying across the view"),
        pytest.param(turned(CUP, 0.029, (0, np.pi / 2, 0)), None, id="cup lying along the view"),
        pytest.param(turned(CUP, 0.029, (np.pi, 0, 0)), None, id="cup upside down"),
        pytest.param(turned(CUP, 0.035, (0.25, 0, 0)), None, id="tilted cup"),
        pytest.param(turned(BOX, 0.026, (0.25, 0, 0)), None, id="tilted box"),
        pytest.param(replace(BOX, size_m=np.array([0.075, 0.05, 0.04])), None, id="long box"),
        pytest.param(replace(BOX, size_m=np.array([0.05, 0.02, 0.04])), None, id="thin box"),
        pytest.param(replace(BOX, size_m=np.array([0.05, 0.05, 0.3])), None, id="post"),
        pytest.param(turned(BOX, 0.02, (0, 0, 0)), (0.55, -0.005, 0.04), id="partly hidden box"),
        pytest.param(
            replace(BOX, pose=BOX.pose.shifted(np.array([0.25, 0, 0]))), None, id="outside"
        ),
    ],
)
def test_anything_else_is_left_out(profile, item, hidden_m):
    shot = shot_of(profile, item, hidden_m and np.array(hidden_m))
    assert items_in(profile, shot) == ()


@pytest.mark.task("place_object")
def test_it_looks_only_for_a_while_after_it_is_asked(profile):
    cell = LocalCell(profile, SEED, task="place_object")
    while cell.now_s < 0.3:
        cell.tick()
    assert cell.executor.context.latest_sightings is None
    cell.vision.looks.want(Look(ITEMS), cell.now_s)
    while cell.now_s < 2.0:
        cell.tick()
    estimate = cell.executor.context.latest_sightings
    assert estimate.registered
    assert len(estimate.seen) == 1
    assert 0.7 < estimate.stamp_s < 1.3
