"""A seed keeps its scene. If it does not, every reported figure is about other scenes.

The first release drew the files in `scenes/`. Never regenerate them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from qualification.tasks.loading import task_named
from sim_bridge.plant.building import build_world

PINS = [
    pytest.param(path.stem, pin, marks=pytest.mark.task(path.stem), id=f"{path.stem}-{pin['seed']}")
    for path in sorted(Path(__file__).with_name("scenes").glob("*.json"))
    for pin in json.loads(path.read_text())
]


def tightly(values):
    return pytest.approx(values, abs=1e-7)


def row(pose):
    return [*pose.position_m, *pose.rotation[:, 0]]


@pytest.mark.parametrize(("task", "pin"), PINS)
def test_a_scene_is_as_it_was_released(task, pin):
    profile = load_profile(pin["profile"])
    scene = task_named(task).stage(profile, pin["seed"], {})
    ends_m = scene.rope_points_m[[0, -1]] if len(scene.rope_points_m) else np.empty(0)
    assert ends_m == pytest.approx(
        np.array(pin["rope_ends_m"]), abs=0.002
    )  # It settles by physics.

    assert scene.goal.keys() == pin["goal"].keys()
    for name, text in pin["goal"].items():
        if task == "cable_reach" and name != "target_z_m":  # They are drawn from the rope's tip.
            assert float(scene.goal[name]) == pytest.approx(float(text), abs=0.002)
        else:
            assert scene.goal[name] == text

    told = {name: row(pose) for name, pose in scene.told.items() if pose}
    assert {name: row(each.pose) for name, each in scene.entities.items()} == {
        name: tightly(values) for name, values in pin["true"].items()
    }
    assert told == {
        name: pytest.approx(values, abs=0.002) if name == "anchor" else tightly(values)
        for name, values in pin["told"].items()
    }
    assert row(scene.cell_from_camera) == tightly(pin["camera"])
    assert scene.servo_lag_s == tightly(pin["servo_lag_s"])

    model = build_world(profile, scene).model
    hidden = model.body_mass, model.geom_size, model.geom_friction[:, 0]
    hidden += model.jnt_stiffness, model.dof_damping, model.pair_friction
    assert [model.nq, model.ngeom] == pin["counts"]
    assert [each.sum() for each in hidden] == tightly(pin["sums"])
