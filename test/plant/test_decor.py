from typing import get_args

import numpy as np
import pytest

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema.cell import Decor, TablePattern
from qualification.tasks.loading import task_named
from sim_bridge.plant.building import build_world
from sim_bridge.plant.errors import WORKSHOP
from sim_bridge.plant.table_prints import table_print

from support import SEED


def with_cell(profile, **changes):
    return profile.model_copy(update={"cell": profile.cell.model_copy(update=changes)})


@pytest.mark.parametrize("pattern", get_args(TablePattern))
def test_a_table_is_patterned_by_its_seed(pattern):
    first, again, other = (
        table_print(pattern, np.array([0.3, 0.45]), np.random.default_rng(seed))
        for seed in (1, 1, 2)
    )
    assert first.shape == (300, 200, 3)
    assert np.array_equal(first, again)
    assert (first[..., 0].std() > 10) == (first != other).any() == (pattern != "plain")


@pytest.mark.task("thread_rope")
def test_decor_adds_to_a_scene_and_moves_nothing_in_it(profile):
    colors = ("#000000", "#FFFFFF")
    busy = with_cell(profile, decor=Decor(rope_colors=colors))
    bare, scene = (task_named("thread_rope").stage(e, SEED, {}, WORKSHOP) for e in (profile, busy))
    assert np.array_equal(bare.rope_points_m, scene.rope_points_m)
    for name in bare.entities:
        assert np.array_equal(bare.pose(name).position_m, scene.pose(name).position_m)
    assert len(scene.entities) == len(bare.entities) + 5
    world = build_world(busy, scene)
    assert (world.model.geom_rgba[world.rope.geoms, :3] == SEED % 2).all()
    assert 0.25 <= world.appearance.shadow <= 0.5


def test_a_profile_without_a_rope_s_colour_keeps_the_fingerprint_that_the_default_gave(profile):
    def colored(color):
        return fingerprint(
            with_cell(profile, rope=profile.cell.rope.model_copy(update={"color": color}))
        )

    assert colored(None) == colored("#E8581C") != colored("#FFFFFF")
