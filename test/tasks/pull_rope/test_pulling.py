"""Pulling: its judges and its scenes, and a trial."""

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from sim_bridge.plant.building import build_world
from sim_bridge.world.anchor import anchor_pull_n
from twinloop_tasks.pull_rope.task import Drawn, Tensioned
from twinloop_types.entities import ANCHOR
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, unit

from made_up import met, rope_objection, start_of, straight, truth
from support import succeeding


@pytest.mark.parametrize(
    ("wanted_n", "pull_n", "good"),
    [(1, 1.19, True), (1, 0.79, False), (4, 3.61, True), (4, 4.41, False), (2, np.nan, False)],
)
def test_tension(wanted_n, pull_n, good):
    assert met(Tensioned, truth(straight(0), anchor_pull_n=pull_n), tension_n=wanted_n) == good


@pytest.mark.parametrize(
    ("end_m", "good"),
    [(straight(0.209), True), (straight(0.189), False), (straight(0.2, aside_m=0.011), False)],
)
def test_a_free_pull_is_judged_at_the_end_that_leads(end_m, good):
    for order in (1, -1):
        start, end = truth(straight(0)[::order]), truth(end_m[::order])
        assert met(Drawn, end, start, distance_m=0.2, heading_rad=0) == good


def test_an_anchored_rope_is_pulled_straight_to_the_tension(profile):
    truth = succeeding(profile, "pull_rope", 1000, mode="tension", tension_n="3.5")
    rope_m = np.array(truth["rope_points_m"])
    assert truth["anchor_pull_n"] == pytest.approx(3.5, abs=0.2)
    assert truth["peak_tension_n"] == pytest.approx(3.5, abs=0.5)
    length_m = np.linalg.norm(np.diff(rope_m, axis=0), axis=1).sum()
    assert np.linalg.norm(rope_m[0] - rope_m[-1]) > 0.995 * length_m


def test_a_goal_that_is_given_replaces_the_seeds_and_must_be_a_number(profile):
    scene = task_named("pull_rope").stage(profile, 1000, {"mode": "distance", "distance_m": "0.25"})
    assert (scene.goal["distance_m"], scene.tie) == ("0.25", None)
    assert 1 <= float(scene.goal["tension_n"]) <= 4
    with pytest.raises(InputError, match="tension_n is 'nan'"):
        task_named("pull_rope").stage(profile, 1000, {"tension_n": "nan"})


def test_the_anchor_bears_a_known_pull_quietly_at_its_valid_tension(profile):
    scene = task_named("pull_rope").stage(profile, 1000, {"mode": "tension"})
    world, most_n = build_world(profile, scene), profile.cell.anchor.max_tension_n
    way, anchor_m = unit(np.array([1.0, 1, 0])), scene.tie.place_m
    world.rope.lay(np.array([anchor_m + scene.rope.length_m * way, anchor_m]))
    for pull_n in np.linspace(0, 2 * most_n, 500).clip(max=most_n):
        world.data.xfrc_applied[world.rope.bodies.start, :3] = pull_n * way
        world.step()
    # The table's friction may take up to the rope's weight.
    assert anchor_pull_n(world.model, world.data) == pytest.approx(most_n, abs=0.3)
    assert np.abs(world.data.qvel).max() < 0.05


def test_a_tied_rope_of_another_length_passes_and_a_missing_fixture_is_named(profile):
    scene = (task := task_named("pull_rope")).stage(profile, 1000, {"mode": "tension"})
    anchor_m = scene.tie.place_m + np.array([0.1, 0, 0])
    start = start_of(profile, task, scene, {ANCHOR: IDENTITY.shifted(anchor_m)})
    assert rope_objection(start, anchor_m + 1.2 * (scene.rope_points_m - scene.tie.place_m)) is None
    with pytest.raises(InputError, match=r"cell\.anchor"):
        start_of(profile, task, scene, {})
