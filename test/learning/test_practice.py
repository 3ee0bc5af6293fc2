"""Practice: its servos and its scheduler."""

from dataclasses import replace

import numpy as np
import pytest

from sim_bridge.plant.actuators import servo_tape_rad
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import draw_cell
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_learning.practice.arena import Snapshot
from twinloop_learning.practice.play import Episode, Played
from twinloop_learning.practice.scheduler import Scheduler
from twinloop_types.errors import InputError


def test_a_tape_moves_the_servos_as_the_plant_does(profile):
    scene = draw_cell(profile, 1000, (1.0, 1.0))
    plant, home_rad = Plant(profile, scene), profile.arm.per_joint("home_rad")
    setpoints_rad, driven_rad = home_rad + np.linspace(0, 0.01, 20)[:, None], []
    for step, setpoint_rad in enumerate(setpoints_rad, 1):
        plant.command_positions(setpoint_rad)
        plant.step(step * TIMESTEP_S)
        driven_rad.append(plant.world.data.ctrl[plant.world.robot.servos])
    assert servo_tape_rad(profile, scene, home_rad, setpoints_rad) == pytest.approx(
        np.array(driven_rad)
    )


def result(seed, *successes):
    start = Snapshot(seed, *[np.zeros(1)] * 3)
    episodes = [Episode("p", "success" if each else "it failed") for each in successes]
    return Played(start, episodes, None if all(successes) else replace(start, seed=-seed))


@pytest.mark.parametrize("targeted", [True, False])
def test_only_targeted_practice_returns_to_mixed_starts_and_to_stumbles(targeted):
    scheduler = Scheduler(range(100, 130), targeted)
    scheduler.note([result(1, True, True), result(2, True, False), result(3, False, False)])
    lessons = scheduler.plan(30, np.random.default_rng(0))
    revisited = {(each.kind, each.start.seed) for each in lessons if each.kind != "fresh"}
    assert revisited == (
        {("boundary", 2), ("recovery", -2), ("recovery", -3)} if targeted else set()
    )
    fresh = [each.start for each in lessons if each.kind == "fresh"]
    assert fresh == [*range(100, 130 - len(revisited))]
    assert 0 < sum(each.audited for each in lessons) < 15
    with pytest.raises(InputError, match="more --seeds"):
        scheduler.plan(4, np.random.default_rng(0))
