"""Pulling, routing and the tutorial's skill, end to end and checked apart from the judge."""

import re
from pathlib import Path

import numpy as np
import pytest

from qualification.batch import run_trial
from qualification.trial import TrialSpec

from support import twinloop


def succeeding(profile, skill, seed, **parameters):
    trial = run_trial(profile, TrialSpec(skill, seed, parameters=parameters))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True), trial["message"]
    return trial["truth"]


def test_an_anchored_rope_is_pulled_straight_to_the_tension(profile):
    truth = succeeding(profile, "pull_rope", 1000, mode="tension", tension_n="3.5")
    rope_m = np.array(truth["rope_points_m"])
    assert truth["anchor_pull_n"] == pytest.approx(3.5, abs=0.2)
    assert truth["peak_tension_n"] == pytest.approx(3.5, abs=0.5)
    length_m = np.linalg.norm(np.diff(rope_m, axis=0), axis=1).sum()
    assert np.linalg.norm(rope_m[0] - rope_m[-1]) > 0.995 * length_m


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


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
    (pack,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert pack.count("\n") < 40
    monkeypatch.chdir(tmp_path)
    Path("feed_rope").mkdir()
    Path("feed_rope/pack.yaml").write_text(pack)
    for command in re.findall(r"^twinloop (pack .*)", page, re.MULTILINE):
        assert twinloop(*command.split())[0] == 0
    (options,) = re.findall(r'^twinloop trials "feed the rope" (.*)', page, re.MULTILINE)
    (trial,) = twinloop("trials", "feed the rope", *options.split())[1]["trials"]
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    moved_m = np.subtract(*(trial["truth"][f"{when}rope_points_m"][0] for when in ("", "start_")))
    assert np.linalg.norm(moved_m) == pytest.approx(float(trial["goal"]["distance_m"]), abs=0.01)
