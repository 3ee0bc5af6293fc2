import numpy as np
import pytest

from qualification.tasks.loading import task_named
from sim_bridge.plant.plant import build_world
from sim_bridge.world.anchor import anchor_pull_n
from twinloop_types.errors import InputError
from twinloop_types.geometry import heading_rad, unit


def test_clips_are_placed_and_turned_by_the_seed_and_told_only_roughly(profile):
    scenes = [task_named("route_rope").stage(profile, seed, {}) for seed in range(1000, 1005)]
    turns_deg = [
        np.degrees(heading_rad(clip.rotation[:, 0])) - 90
        for scene in scenes
        for clip in scene.layout.clips
    ]
    assert -45 <= min(turns_deg) < -25
    assert 25 < max(turns_deg) <= 45
    for scene in scenes:
        for true, told in zip(scene.layout.clips, scene.told_layout.clips, strict=True):
            assert 0 < np.linalg.norm(true.position_m - told.position_m) <= 0.002
        assert scene.rope_points_m[:, 1].max() < scene.layout.clips[0].position_m[1] - 0.03
    threading = task_named("thread_rope").stage(profile, 1000, {})
    assert (scenes[0].rope, scenes[0].servo_lag_s) == (threading.rope, threading.servo_lag_s)


def test_a_goal_that_is_given_replaces_the_seeds_and_must_be_a_number(profile):
    scene = task_named("pull_rope").stage(profile, 1000, {"mode": "distance", "distance_m": "0.25"})
    assert (scene.goal["distance_m"], scene.layout.anchor_m) == ("0.25", None)
    assert 1 <= float(scene.goal["tension_n"]) <= 4
    with pytest.raises(InputError, match="tension_n is 'nan'"):
        task_named("pull_rope").stage(profile, 1000, {"tension_n": "nan"})


def test_the_anchor_bears_a_known_pull_quietly_at_its_valid_tension(profile):
    scene = task_named("pull_rope").stage(profile, 1000, {"mode": "tension"})
    world, most_n = build_world(profile, scene), profile.cell.anchor.max_tension_n
    way, anchor_m = unit(np.array([1.0, 1, 0])), scene.layout.anchor_m
    world.rope.lay(np.array([anchor_m + scene.rope.length_m * way, anchor_m]))
    for pull_n in np.linspace(0, 2 * most_n, 500).clip(max=most_n):
        world.data.xfrc_applied[world.rope.bodies.start, :3] = pull_n * way
        world.step()
    # The table's friction may take up to the rope's weight.
    assert anchor_pull_n(world.model, world.data) == pytest.approx(most_n, abs=0.3)
    assert np.abs(world.data.qvel).max() < 0.05
