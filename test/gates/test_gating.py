"""No simulated figure comes from physics that fails its gates, unless it says so."""

import csv
import json

import pytest

from hardware_profiles.loading import load_profile
from qualification import gating
from sim_bridge.gates import check
from twinloop_types.errors import InputError

from support import write_job, write_profile

CREEPS = "a physics gate fails: coulomb stick. It passes with physics.cone: elliptic."


@pytest.fixture
def runs(monkeypatch):
    """Of the gates, which test_gates.py shows to fail a pyramidal cone."""
    runs = []

    def failed_gates(profile):
        runs.append(profile)
        return [CREEPS] * (profile.physics.cone == "pyramidal")

    monkeypatch.setattr(check, "failed_gates", failed_gates)
    return runs


@pytest.fixture
def coarse(tmp_path, runs):
    return write_profile(tmp_path, "physics: {cone: pyramidal}")


@pytest.fixture
def skill(tmp_path):
    return write_job(tmp_path / "at_once", "[{step: wait_for_sensors}]")


def test_trials_are_refused_or_carry_the_failure(command, coarse, skill, tmp_path):
    words = "trials", skill, "--profile", coarse, "--seeds", "1000:1001", "--out", tmp_path / "o"
    status, answer = command(*words)
    assert status == 2
    assert CREEPS in answer["error"]
    assert "--ignore-gates" in answer["error"]
    status, answer = command(*words, "--ignore-gates")
    (record,) = (tmp_path / "o").iterdir()
    assert (status, answer["failed_gates"]) == (0, [CREEPS])
    assert json.loads(record.read_text())["failed_gates"] == [CREEPS]


def test_each_value_of_a_sweep_is_gated(command, coarse, skill, tmp_path):
    words = "sweep", skill, "--factor", "physics.cone", "--values", "elliptic,pyramidal"
    words += "--profile", coarse, "--seeds", "1000:1001", "--out", tmp_path / "rows.csv"
    status, answer = command(*words)
    assert status == 2
    assert "physics.cone=pyramidal" in answer["error"]
    status, answer = command(*words, "--ignore-gates")
    assert (status, answer["failed_gates"]) == (0, [f"physics.cone=pyramidal: {CREEPS}"])
    rows = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert [row["gates_passed"] for row in rows] == ["1", "0"]


@pytest.mark.task("cable_reach")
def test_nothing_is_learned_from_it(command, coarse, tmp_path):
    environments = pytest.importorskip("twinloop_learning.practice.environments")
    with pytest.raises(InputError, match="coulomb stick"):
        environments.PracticeEnv("cable_reach", coarse)
    words = "train", "cable_reach", "--profile", coarse, "--out", tmp_path / "reach.zip"
    status, answer = command(*words, "--workers", 1, "--rounds", 1, "--starts", 1, "--trials", 1)
    assert status == 2
    assert CREEPS in answer["error"]


def test_the_gates_run_once_for_a_profile_and_a_software(coarse, runs, state_folder, monkeypatch):
    profile = load_profile(coarse)
    assert gating.failed_gates(profile) == gating.failed_gates(profile) == (CREEPS,)
    assert len(runs) == 1
    (kept,) = (state_folder / "gates").iterdir()
    kept.write_text("[]")
    assert gating.failed_gates(profile) == (CREEPS,)
    monkeypatch.setattr(gating, "software", lambda: {"mujoco": "another"})
    gating.failed_gates(profile)
    assert len(runs) == 3
