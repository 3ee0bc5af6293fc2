"""Routing: its judge, its verifier and its scenes, and a trial."""

import numpy as np
import pytest

from qualification.tasks.loading import task_named
from qualification.tasks.task import bare_scene
from twinloop_tasks.route_rope.task import Routed
from twinloop_types.geometry import IDENTITY, Pose, heading_rad

from made_up import X_M, Shown, fixture, met, seen_rope, truth
from support import succeeding

CLIPS = {
    f"clip {n + 1}": fixture(Pose.from_rpy((0.1 * n, 0, 0), (0, 0, yaw)))
    for n, yaw in enumerate((0.5, -0.7, 0))
}


def through(*places_m, tip_m=0.25):
    """A rope that passes each (x, y, z) along x."""
    stretches = [[np.add(place, (side, 0, 0)) for side in (-0.01, 0.01)] for place in places_m]
    return [(-0.1, 0, 0.003), *np.concatenate(stretches), (tip_m, 0, 0.003)]


FIRST, SECOND, THIRD = ((x, 0.001, 0.003) for x in (0.0, 0.1, 0.2))


@pytest.mark.parametrize(
    ("points_m", "routed"),
    [
        (through(FIRST, SECOND, THIRD), True),
        (through(FIRST, SECOND, THIRD)[::-1], True),
        (through(FIRST, (0.1, 0.015, 0.003), THIRD), False),
        (through(FIRST, (0.1, 0.0, 0.023), THIRD), False),
        (through(FIRST, SECOND, THIRD, tip_m=0.215), False),
        (
            through(
                SECOND, (0.1, 0.1, 0), (-0.1, 0.1, 0), FIRST, (0, -0.1, 0), (0.15, -0.1, 0), THIRD
            ),
            False,
        ),
    ],
    ids=["in_turn", "from_either_end", "beside", "on_top", "tip_too_short", "out_of_turn"],
)
def test_routing(points_m, routed):
    # Each starts aside, so that the way to the first clip that it takes passes through no other.
    points_m = [(x, y + 0.05 * (x < -0.05), z) for x, y, z in points_m]
    assert met(Routed, truth(points_m, entities=CLIPS)) == routed
    assert not met(Routed, truth(points_m, entities=CLIPS, robot_touches_rope=True))


@pytest.mark.parametrize(("y_m", "routed"), [(0.004, True), (0.0085, False)])
def test_a_hidden_stretch_that_may_lie_beside_a_clip_is_not_in_it(profile, y_m, routed):
    context = Shown(profile, ropes=[seen_rope(y_m, 0.003, hidden=abs(X_M) < 0.03, sigma_m=0.003)])
    context.told.tell({"clip 1": IDENTITY})
    assert (context.objection("routed") is None) == routed


def test_a_rope_is_routed_through_every_clip(profile):
    truth = succeeding(profile, "route_rope", 1000)
    nodes_m = np.array(truth["rope_points_m"])
    rope_m = np.concatenate([np.linspace(*nodes_m[i : i + 2], 50) for i in range(len(nodes_m) - 1)])
    apart_m = np.linalg.norm(
        rope_m[:, None, :2] - np.array(truth["clip_positions_m"])[:, :2], axis=2
    )
    assert apart_m.min(axis=0).max() < 0.008
    assert (np.diff(apart_m.argmin(axis=0)) < 0).all()
    assert rope_m[:, 2].max() < 0.015


def test_clips_are_placed_and_turned_by_the_seed_and_told_only_roughly(profile):
    scenes = [task_named("route_rope").stage(profile, seed, {}) for seed in range(1000, 1005)]
    turns_deg = [
        np.degrees(heading_rad(clip.rotation[:, 0])) - 90
        for scene in scenes
        for clip in map(scene.pose, CLIPS)
    ]
    assert -45 <= min(turns_deg) < -25
    assert 25 < max(turns_deg) <= 45
    for scene in scenes:
        for true, told in ((scene.pose(name), scene.told_pose(name)) for name in CLIPS):
            assert 0 < np.linalg.norm(true.position_m - told.position_m) <= 0.002
        assert scene.rope_points_m[:, 1].max() < scene.pose("clip 1").position_m[1] - 0.03
    bare = bare_scene(profile, 1000, (1, 1))
    assert (scenes[0].rope, scenes[0].servo_lag_s) == (bare.rope, bare.servo_lag_s)
