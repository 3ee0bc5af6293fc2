"""`calibrate actuator` and `predict`, on logs from an arm that is simulated apart from the fit."""

import csv
import json
import math

import numpy as np
import pytest

from hardware_profiles.calibration.actuator import ActuatorCalibration
from hardware_profiles.calibration.files import calibration_bytes, read_calibration
from sim_bridge.calibration.actuator.calibrate import calibrate_actuator
from sim_bridge.calibration.actuator.logs import Log
from sim_bridge.calibration.actuator.prediction import predict_file
from sim_bridge.calibration.actuator.survey import choose_chain, survey
from twinloop_types.errors import InputError

JOINTS = ("lift", "jaw")
DELAY_S, LAG_S, FRICTION_RAD, BACKLASH_RAD, SAG_RAD = 0.04, 0.07, 0.006, 0.01, 0.03


def logged(seed, duration_s=16.0, still=(), lag_s=LAG_S):
    """Columns t, the commands, and the positions, by Euler's method at 1 ms."""
    random, times_s = np.random.default_rng(seed), np.arange(0, duration_s, 0.001)
    phases = random.uniform(0, math.tau, (3, 1, 2))
    waves = np.sin(np.multiply.outer([0.7, 2.9, 8.0], times_s)[..., None] + phases)
    commands = 0.5 + np.tensordot([0.4, 0.1, 0.04], waves, 1) * [j not in still for j in JOINTS]
    aims = commands + np.cos(commands) * [SAG_RAD, 0]
    measured = []
    for aim in aims.T.tolist():
        motor = joint = aim[0]
        measured.append([])
        for row in range(len(aim)):
            measured[-1].append(joint)
            error = aim[max(row - round(DELAY_S * 1000), 0)] - motor
            motor += math.copysign(max(abs(error) - FRICTION_RAD, 0), error) * 0.001 / lag_s
            joint = min(max(joint, motor - BACKLASH_RAD / 2), motor + BACKLASH_RAD / 2)
    noisy = np.transpose(measured) + random.normal(0, 3e-4, commands.shape)
    return np.column_stack([times_s, commands, noisy])[::20]


def write(path, rows, header="t,cmd_lift,cmd_jaw,q_lift,q_jaw"):
    np.savetxt(path, rows, delimiter=",", header=header, comments="", fmt="%.12g")
    return path


def fit(*paths, held_out=(), **options):
    return calibrate_actuator(paths, held_out, lambda _: None, **options)


def predicted(calibration, path):
    prediction = predict_file(calibration, path)
    rows = list(csv.reader(prediction.content.decode().splitlines()))
    return np.array(rows[1:], float), prediction.errors


@pytest.fixture(scope="module")
def rows():
    return logged(1000)


@pytest.fixture(scope="module")
def model(rows, tmp_path_factory):
    return fit(write(tmp_path_factory.mktemp("logs") / "first.csv", rows)).calibration


def test_the_true_values_are_in_their_ranges_and_an_unreached_limit_is_not_identified(model):
    truth = {"delay_s": DELAY_S, "lag_s": LAG_S, "friction_rad": FRICTION_RAD}
    for joint in JOINTS:
        for name, value in (truth | {"backlash_rad": BACKLASH_RAD}).items():
            parameter = model.parameters[f"{joint}.{name}"]
            assert parameter.range[0] <= value <= parameter.range[1], name
        assert model.parameters[f"{joint}.lag_s"].identified
        assert not model.parameters[f"{joint}.max_speed_rad_s"].identified
    assert model.errors["rms_rad"] < 0.2 * model.errors["baseline_rms_rad"]


def test_the_commands_fit_score_and_predict_another_motion(command, rows, tmp_path):
    other = logged(1001, 8)
    first, second = write(tmp_path / "a.csv", rows[:400]), write(tmp_path / "b.csv", other)
    out = tmp_path / "arm.yaml"
    status, answer = command("calibrate", "actuator", first, "--held-out", second, "--out", out)
    assert status == 0
    assert [each["use"] for each in answer["recordings"]] == ["fitted", "held_out"]
    assert command("predict", out, second, "--out", tmp_path / "out")[0] == 0
    ours = np.loadtxt(tmp_path / "out/b.csv", delimiter=",", skiprows=1)
    assert ours[:, :3] == pytest.approx(other[:, :3])
    error_rad, baseline_rad = (
        np.sqrt(np.mean((each - other[:, 3:]) ** 2)) for each in (ours[:, 3:], other[:, 1:3])
    )
    assert error_rad < 0.1 * baseline_rad
    assert answer["errors"]["rms_rad"] == pytest.approx(error_rad, rel=1e-3)
    assert answer["errors"]["baseline_rms_rad"] == pytest.approx(baseline_rad, rel=1e-3)


@pytest.mark.parametrize("later", ["", "0", "nan", "1e300", "junk", "noise"])
def test_a_prediction_does_not_read_later_rows(model, rows, tmp_path, later):
    cells = rows[:100].astype(object)
    whole, errors = predicted(model, write(tmp_path / "whole.csv", rows[:100]))
    cells[1:, 3:] = later
    if later == "noise":
        cells[1:, 3:] = np.random.default_rng(1002).normal(0, 50, (99, 2))
    lines = ["t,cmd_lift,cmd_jaw,q_lift,q_jaw", *(",".join(map(str, row)) for row in cells)]
    (tmp_path / "blind.csv").write_text("\n".join(lines))
    blind, none = predicted(model, tmp_path / "blind.csv")
    assert blind == pytest.approx(whole, abs=1e-8)
    assert errors
    assert not none


def test_speeds_are_predicted_too(model, rows, tmp_path):
    header = "t,cmd_lift,cmd_jaw,q_lift,q_jaw,qd_lift"
    ours, _ = predicted(model, write(tmp_path / "a.csv", np.c_[rows, 0 * rows[:, 0]], header))
    assert ours[:, 5] == pytest.approx(np.gradient(rows[:, 3], 0.02), abs=0.25)


def test_a_wrapped_joint_is_followed_round(model, rows, tmp_path):
    turned = rows[:400] + np.array([0, 0, 2.7, 0, 2.7])
    turned[:, [2, 4]] = (turned[:, [2, 4]] + math.pi) % math.tau - math.pi
    assert np.ptp(turned[:, 4]) > 6
    path = write(tmp_path / "wrapped.csv", turned)
    ours, errors = predicted(model, path)
    assert np.median(np.abs(ours[:, 4] - turned[:, 4])) < 0.002
    assert errors["rms_rad"] < 0.003
    lag_s = fit(path).calibration.best["jaw.lag_s"]
    assert lag_s == pytest.approx(LAG_S, abs=0.02)


def test_a_still_joint_and_a_gap_are_reported(tmp_path):
    rows = np.delete(logged(1003, 10, still=["jaw"]), slice(200, 250), axis=0)
    result = fit(write(tmp_path / "a.csv", rows))
    assert "a.csv:202: a gap of 1.02 s" in result.warnings[0]
    assert "too little motion of jaw" in result.warnings[1]
    parameters = result.calibration.parameters
    assert not any(each.identified for name, each in parameters.items() if "jaw" in name)
    assert parameters["lift.lag_s"].value == pytest.approx(LAG_S, abs=0.02)


def test_one_sluggish_move_is_not_taken_for_a_limit(rows, tmp_path):
    spoiled = rows.copy()
    fastest = 100 + np.abs(np.diff(rows[100:-100, 2])).argmax()
    span = slice(fastest - 15, fastest + 25)
    spoiled[span, 4] = np.linspace(*rows[span, 4][[0, -1]], 40)
    parameters = fit(write(tmp_path / "a.csv", spoiled)).calibration.parameters
    assert not any(each.identified for name, each in parameters.items() if "max_" in name)


def test_newer_logs_update_only_the_joints_that_moved(model, tmp_path):
    path = write(tmp_path / "a.csv", logged(1004, 10, still=["jaw"], lag_s=0.14))
    new = fit(path, previous=model).calibration
    assert new.best["lift.lag_s"] == pytest.approx(0.14, abs=0.02)
    assert new.errors["lift.previous_rms_rad"] > 3 * new.errors["lift.rms_rad"]
    for column, name in enumerate(model.parameters):
        if name.startswith("jaw"):
            assert new.parameters[name] == model.parameters[name]
            assert [s[column] for s in new.plausible] == [s[column] for s in model.plausible]


def scaled(*factors):
    return lambda rows: rows * factors


DEGREES, COUNTS = 180 / math.pi, 4096 / math.tau


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (scaled(1, *[DEGREES] * 4), r"csv:2: cmd_\w+ is .* degrees"),
        (scaled(1, 1, 1, DEGREES, 1), r"csv:\d+: q_lift is .* degrees"),
        (lambda rows: rows * [1, *[COUNTS] * 4] + [0, *[2048] * 4], "encoder counts"),
        (scaled(1e3, 1, 1, 1, 1), "csv:3: .* milliseconds"),
        (scaled(1e6, 1, 1, 1, 1), "microseconds"),
        (scaled(1e9, 1, 1, 1, 1), "nanoseconds"),
        (scaled(1, 1, 1, 1 / DEGREES, 1), "q_lift spans .* units or zeros"),
        (lambda rows: rows * [1, 1, 1, -1, 1] + [0, 0, 0, 1, 0], "q_lift moves against"),
        (lambda rows: rows[:, [0, 3, 4, 1, 2]], "swapped"),
        (lambda rows: rows[:, [0, 1, 2, 1, 2]], "a copy of its cmd"),
        (lambda rows: np.r_[rows[:100], rows[50:]], "csv:102: time runs backwards"),
        (lambda rows: rows[np.arange(len(rows)) % 30 < 20], "too little between gaps"),
        (lambda rows: rows * [1, 0, 0, 1e-3, 1e-3], "too little motion"),
        (lambda rows: rows[:20], "too little motion"),
        (lambda rows: rows[:70], "too little motion"),
        (scaled(1, 1, 1, math.nan, 1), "csv:2: q_lift is 'nan'"),
    ],
)
def test_bad_logs_are_refused_by_name(rows, tmp_path, spoil, words):
    with pytest.raises(InputError, match=words):
        fit(write(tmp_path / "bad.csv", spoil(rows)))


def test_columns_and_joints_must_match(model, profile, rows, tmp_path):
    good = write(tmp_path / "good.csv", rows)
    lone = write(tmp_path / "lone.csv", rows[:, :4], "t,cmd_lift,cmd_jaw,q_lift")
    other = write(tmp_path / "other.csv", rows, "t,cmd_lift,cmd_pan,q_lift,q_pan")
    for call, words in (
        (lambda: fit(lone), "cmd_jaw and no q_jaw"),
        (lambda: fit(good, other), "no joint pan"),
        (lambda: fit(good, profile=profile), "no joint shoulder_pan_joint, and --profile"),
        (lambda: fit(other, previous=model), "no joint jaw, and --previous"),
        (lambda: predict_file(model, other), "the calibration has no joint pan"),
    ):
        with pytest.raises(InputError, match=words):
            call()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda values: values["errors"].pop("jaw.peak_rad"), "jaw.peak_rad"),
        (lambda values: values["parameters"]["jaw.lag_s"].update(range=[0, 1]), "must stay within"),
    ],
)
def test_an_edited_calibration_is_refused(model, tmp_path, edit, words):
    path = tmp_path / "arm.json"
    edit(values := json.loads(calibration_bytes(model, path)))
    path.write_text(json.dumps(values))
    with pytest.raises(InputError, match=words):
        read_calibration(path, {"actuator": ActuatorCalibration})


def test_the_joints_that_tilt_the_arm_are_found_in_any_order(tmp_path):
    times_s = np.arange(0, 40, 0.02)
    commands = np.sin(np.outer(times_s, [0.31, 0.43, 0.59, 0.71, 0.97]))
    measured = commands.copy()
    tilts = np.cumsum(commands[:, [4, 0, 2]] * [1, -1, 1], axis=1)
    measured[:, [4, 0, 2]] += 0.01 * np.cumsum(np.cos(tilts)[:, ::-1], axis=1)[:, ::-1]
    log = Log(tmp_path, tuple("abcde"), times_s, commands, measured, str)
    assert choose_chain(survey([log]), log.joints) == [("e", 1), ("a", -1), ("c", 1)]
