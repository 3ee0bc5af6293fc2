"""Against a model of a rod that shares no code with the replay."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import yaml
from scipy.integrate import solve_ivp

from sim_bridge.calibration.rope.from_sheets import open_sheet
from sim_bridge.calibration.rope.replay import Replay
from sim_bridge.calibration.rope.tracks import track_in

SAG_M, DAMPING_S, LENGTH_M, BEADS, ROWS = 0.16, 0.04, 0.6, 31, 101
MARKED = [0, 1, 6, 12, 18, 24, 30]
HELD = "--held=0,1"


@cache
def swung(seed):
    """A pendulum of many links, level at first, whose clamp is shaken in a plane at 30° to x."""
    link_m, links = LENGTH_M / (BEADS - 1), np.arange(BEADS - 2)
    random, times_s = np.random.default_rng(seed), np.arange(ROWS) / 100
    sizes_m, rates = random.uniform(0.02, 0.05, 2), random.uniform(4, 9, 2)
    beyond = len(links) - 0.5 - np.maximum.outer(links, links)  # In beads; the last is a half.
    bends = np.eye(len(links)) - np.eye(len(links), k=-1)
    springs = SAG_M**3 * 9.81 / link_m**4 * bends.T @ np.diag(1.0 + (links == 0)) @ bends

    def slopes(time_s, state):
        angles, spins = state.reshape(2, -1)
        ahead, up = sizes_m * rates**2 * np.cos(rates * time_s) + np.array([0, 9.81])
        apart = np.subtract.outer(angles, angles)
        torques = np.diag(beyond) * (ahead * np.sin(angles) - up * np.cos(angles)) / link_m
        torques -= beyond * np.sin(apart) @ spins**2 + springs @ (angles + DAMPING_S * spins)
        return np.append(spins, np.linalg.solve(beyond * np.cos(apart), torques))

    found = solve_ivp(slopes, times_s[[0, -1]], np.zeros(2 * len(links)), "BDF", times_s, rtol=1e-5)
    angles = np.pad(found.y[links].T, ((0, 0), (2, 0)))
    flat_m = link_m * np.stack([np.cos(angles), np.sin(angles)], axis=2).cumsum(axis=1)
    flat_m += (sizes_m * (1 - np.cos(np.outer(times_s, rates))))[:, None]
    return flat_m[:, MARKED] @ [[0.75**0.5, 0.5, 0], [0, 0, 1]] + np.array([0.2, 0.1, 1])


def written(path, points_m, step_s=0.01):
    with path.open("w", newline="") as file:
        header = ["t", *(f"{axis}{n}" for n in range(points_m.shape[1]) for axis in "xyz")]
        rows = np.column_stack([step_s * np.arange(len(points_m)), points_m.reshape(ROWS, -1)])
        csv.writer(file).writerows(
            [header, *[["" if v != v else f"{v:.5f}" for v in r] for r in rows]]
        )
    return path


def read(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].reshape(ROWS, -1, 3)


@pytest.fixture
def model(tmp_path):
    values = {
        "sag_length_m": SAG_M,
        "mass_kg_m": 0.03,
        "bending_stiffness_nm2": SAG_M**3 * 0.03 * 9.81,
        "damping_s": DAMPING_S,
        "pad_friction": 1.0,
    }
    parameters = {
        name: {"value": value, "range": [value] * 2, "searched": [0, 10], "identified": True}
        for name, value in values.items()
    }
    document = {"format": 1, "kind": "rope", "coverage": 0.9, "parameters": parameters}
    path = tmp_path / "true.yaml"
    path.write_text(yaml.safe_dump(document | {"plausible": [[*values.values()]]}, sort_keys=False))
    return path


def test_a_fit_finds_the_rope_through_noise_and_predicts_another_swing(command, tmp_path):
    points_m = swung(0) + np.random.default_rng(0).normal(0, 0.0002, swung(0).shape)
    late_m = changed(0, 4, np.nan)(swung(1).copy())
    points_m[40:50, 3], points_m[60:63, [4, 5]] = np.nan, points_m[60:63, [5, 4]]
    fitted, other = written(tmp_path / "a.csv", points_m), written(tmp_path / "b.csv", late_m)
    status, fit = command(
        "calibrate", "rope", fitted, HELD, "--held-out", other, "--out", tmp_path / "rope.yaml"
    )
    assert status == 0, fit
    for name, truth in (("sag_length_m", SAG_M), ("damping_s", DAMPING_S)):
        low, high = fit["parameters"][name]["range"]
        assert (low < truth < high, fit["parameters"][name]["identified"]) == (True, True), name
    assert fit["errors"]["track_m"] < 0.003 < 0.02 < fit["errors"]["before_track_m"]
    assert "in 3 rows" in fit["warnings"][0]
    assert "10 sightings were dropped" in fit["warnings"][1]


def test_a_prediction_reads_only_the_first_two_rows_and_the_held_markers(command, tmp_path, model):
    blank, poisoned = swung(0).copy(), swung(0).copy()
    blank[2:, 2:], poisoned[2:, 2:] = np.nan, poisoned[:1:-1, 2:] + 1
    named = {"whole": swung(0), "blank": blank, "poisoned": poisoned}
    paths = [written(tmp_path / f"{name}.csv", each) for name, each in named.items()]
    status, found = command("predict", model, *paths, HELD, "--out", tmp_path / "out")
    whole, *others = (read(each["file"]) for each in found["files"])
    assert (status, found["files"][1]["errors"]) == (0, {})
    assert all(np.array_equal(whole, each) for each in others)
    assert np.abs(whole - swung(0)).mean() < 0.005
    assert found["files"][0]["errors"]["track_m"] == pytest.approx(
        np.abs(whole - swung(0))[2:, 2:].mean(), rel=0.01
    )


def test_markers_out_of_order_or_from_the_other_end_predict_the_same(command, tmp_path, model):
    def predicted(columns, held):
        path = written(tmp_path / f"{columns[0]}{columns[3]}.csv", swung(0)[:, columns])
        found = command("predict", model, path, held, "--out", tmp_path / "out")[1]
        return read(found["files"][0]["file"])[:, np.argsort(columns)], len(found["warnings"])

    plain, _ = predicted([0, 1, 2, 3, 4, 5, 6], HELD)
    assert predicted([1, 0, 2, 4, 3, 5, 6], HELD) == (pytest.approx(plain, abs=1e-9), 1)
    turned, warnings = predicted([6, 5, 4, 3, 2, 1, 0], "--held=-1,-2")
    assert (np.abs(turned - plain).mean() < 0.001, warnings) == (True, 0)


def changed(rows, marker, value):
    def change(points_m):
        points_m[rows, marker] = value
        return points_m

    return change


@pytest.mark.parametrize("verb", ["calibrate", "predict"])
@pytest.mark.parametrize(
    ("change", "held", "cause"),
    [
        (lambda each: 1000 * each, HELD, "in millimetres"),
        (lambda each: each[..., [1, 2, 0]], HELD, "as if y were up"),
        (lambda each: each * [1, -1, -1], HELD, "as if -z were up"),
        (lambda each: each[:, [0, 2, 1, 3, 4, 5, 6]], HELD, "swapped"),
        (lambda each: each[:, [0, 1, 5, 3, 4, 2, 6]], HELD, "swapped"),
        (lambda each: each[:, :3], HELD, "3 markers in a row"),
        (changed(slice(20, 60), 1, np.nan), HELD, "held marker 1 is missing for 0.41 s"),
        (changed(30, 0, 5.0), HELD, "a.csv:32: the held marker 0 leaps"),
        (changed(slice(None), 4, np.nan), HELD, "marker 4 was dropped"),
        (changed(slice(None), 6, 0), HELD, "marker 6 was dropped"),
        (
            changed(slice(None), 6, np.linspace([0.74, 0.41, 1], [1.2, 0.6, 1], ROWS)),
            f"{HELD},6",
            "cannot join",
        ),
        (np.copy, "--force", "Say with --held"),
        (np.copy, "--held=0,7", "Say with --held"),
        (np.copy, "--held=first", "--held is 'first'"),
    ],
)
def test_a_bad_track_is_refused_with_its_cause(command, tmp_path, model, verb, change, held, cause):
    path = written(tmp_path / "a.csv", change(swung(0).copy()))
    words = ("calibrate", "rope") if verb == "calibrate" else ("predict", model)
    status, found = command(*words, path, held, "--out", tmp_path / "out")
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert cause in found["error"]


def test_a_rope_that_does_not_move_is_not_fitted(command, tmp_path):
    path = written(tmp_path / "a.csv", np.repeat(swung(0)[-1:], ROWS, axis=0))
    found = command("calibrate", "rope", path, HELD, "--out", tmp_path / "out")[1]
    assert "too little motion" in found["error"]


def test_a_held_marker_that_blinks_is_bridged_and_zeros_are_no_place(tmp_path):
    points_m = swung(0).copy()
    points_m[20:23, 0], points_m[50, 1], points_m[70, 5] = np.nan, 0, 0
    track = track_in(open_sheet(written(tmp_path / "a.csv", points_m))[1], (0, 1))
    assert np.argwhere(np.isnan(track.points_m[..., 0])).tolist() == [[70, 5]]
    assert track.points_m[:, :2] == pytest.approx(swung(0)[:, :2], abs=0.001)
    late = replace(track, points_m=changed(slice(50, 55), 3, np.nan)(track.points_m))
    assert [each.times_s[[0, -1]].tolist() for each in late.windows(0.5)] == [[0, 0.5], [0.55, 1]]


def test_a_gap_in_the_markers_numbers_is_refused(command, tmp_path, model):
    path = written(tmp_path / "a.csv", swung(0))
    path.write_text(path.read_text().replace("x5,y5,z5", "x7,y7,z7"))
    found = command("predict", model, path, HELD, "--out", tmp_path / "out")[1]
    assert "5 markers in a row, of 7" in found["error"]


@pytest.mark.parametrize("held", [(0, 6), (0, 1, 5, 6)])
def test_a_limp_rope_between_two_grippers_is_carried_as_a_catenary(tmp_path, held):
    arcs_m, times_s = np.array([-30, -28, -15, 0, 15, 28, 30]) / 100, np.arange(ROWS) / 100
    hung_m = np.column_stack([0.2 * np.arcsinh(arcs_m / 0.2), 0 * arcs_m, np.hypot(0.2, arcs_m)])
    points_m = hung_m + np.outer(times_s, [0.2, 0.3, 0.1])[:, None] + 1
    track = track_in(open_sheet(written(tmp_path / "a.csv", points_m))[1], held, start_only=True)
    predicted_m = Replay(track).predicted_m({"sag_length_m": 0.03, "damping_s": 0.1})
    assert predicted_m == pytest.approx(points_m, abs=0.003)
