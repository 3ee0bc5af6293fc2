"""Tosses come from the tests' own model, or from closed forms: never from the fit's own model."""

import os

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tosses import files, saved, tossed

from hardware_profiles.calibration.contact import ContactCalibration, Rig
from hardware_profiles.calibration.files import calibration_bytes, read_calibration
from sim_bridge.calibration.contact import fitting, model, search
from sim_bridge.calibration.contact.posterior import Posterior, Prior, prior_from, unknowns
from sim_bridge.calibration.contact.prediction import predict_file
from sim_bridge.calibration.contact.reading import read_toss
from sim_bridge.calibration.contact.rig import checked_rig
from sim_bridge.calibration.spread import kept_rows, spread_fields
from sim_bridge.twin.entities import TwinEntity
from sim_bridge.world import cell
from twinloop_tasks.common.equipment import ITEM, ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

from bags import STORE, write_records

RIG = Rig(edges_m=(0.1,) * 3, mass_kg=0.3, inertia_kgm2=(5e-4,) * 3)
BOX = ("--box-edge", 0.1, "--mass", 0.3, "--inertia", 5e-4)
VALUES = {
    "friction": 0.3,
    "solref_time_s": 0.005,
    "solref_damping_ratio": 1.0,
    "solimp_at_touch": 0.95,
    "solimp_at_width": 0.99,
    "solimp_width_m": 0.001,
    "inertia_scale": 1.0,
    "edge_scale": 1.0,
    "length_scale": 1.0,
    "rest_offset_m": 0.0,
}


def calibration(spread=0.02, **changes):
    best = np.array([*(VALUES | changes).values()])
    draws = np.outer([1 - spread, 1, 1 + spread / 4], best)
    return ContactCalibration(kind="contact", rig=RIG, **spread_fields(unknowns(RIG), best, draws))


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(fitting, "EFFORT", search.Effort(5, 12, 12))
    monkeypatch.setattr(fitting, "FOLD_EFFORT", search.Effort(1, 4, 2))


@pytest.fixture
def briefest(monkeypatch):
    monkeypatch.setattr(fitting, "EFFORT", search.Effort(1, 4, 2))
    monkeypatch.setattr(fitting, "FOLD_EFFORT", search.Effort(1, 4, 2))


def test_three_tosses_give_the_friction_and_predict_a_fourth(command, tmp_path, brief):
    *three, fourth = files(tmp_path, range(1000, 1004), 0.35)
    out = tmp_path / "contact.yaml"
    status, fit = command("calibrate", "contact", *three, *BOX, "--out", out)
    assert status == 0
    assert fit["parameters"]["friction"]["value"] == pytest.approx(0.35, rel=0.1)
    assert fit["cone"] == "elliptic"
    assert "friction" not in fit["unidentified"]
    assert "solimp_width_m" in fit["unidentified"]
    assert [each["use"] for each in fit["recordings"]] == ["fitted"] * 3
    assert fit["errors_from"].startswith("3 tosses, each left out")
    assert fit["errors"]["position_m"] < fit["errors"]["unfitted_position_m"] / 2
    assert (tmp_path / "contact.yaml.fit.png").read_bytes().startswith(b"\x89PNG")

    _, predicted = command("predict", out, fourth, "--out", tmp_path / "predicted")
    rows = np.loadtxt(tmp_path / "predicted" / fourth.name, delimiter=",", skiprows=1)
    apart_m = np.linalg.norm(rows[:, 1:4] - tossed(1003, 0.35, 35)[:, 1:4], axis=1).mean()
    assert apart_m < 0.005
    assert predicted["files"][0]["errors"]["position_m"] == pytest.approx(apart_m, abs=1e-6)


def test_a_fit_depends_on_neither_the_cores_nor_the_held_out_tosses(
    tmp_path, briefest, monkeypatch
):
    first, *others = files(tmp_path, range(1000, 1003))
    fits = []
    for cores, held_out in zip((1, 5), others, strict=True):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores))
        fits.append(fitting.fit_contact([first], RIG, lambda _: None, held_out=[held_out]))
    one, other = (fit.calibration for fit in fits)
    assert (one.parameters, one.plausible) == (other.parameters, other.plausible)
    assert one.errors != other.errors


def test_the_pyramidal_cone_is_chosen_for_tosses_that_follow_it(tmp_path, monkeypatch):
    for name in ("EFFORT", "FOLD_EFFORT"):
        monkeypatch.setattr(fitting, name, search.Effort(5, 4, 2))
    *two, third = (
        saved(tmp_path / f"{seed}.csv", tossed(seed, rows=35, cone="pyramidal"))
        for seed in range(1000, 1003)
    )
    fit = fitting.fit_contact(two, RIG, lambda _: None, held_out=[third])
    assert fit.calibration.cone == "pyramidal"
    assert any("pyramidal" in each for each in fit.warnings)


@pytest.mark.parametrize(("given", "fitted"), [(3, 3), (7, 7), (8, 6), (100, 16)])
def test_tosses_are_held_out_when_there_are_plenty(given, fitted):
    to_fit, to_score = fitting._split(range(given), [])
    assert len(to_fit) == fitted
    assert sorted(to_fit + to_score) == list(range(given))


def test_a_previous_calibration_is_scored_and_yields_to_a_changed_table(tmp_path, brief):
    *two, third = files(tmp_path, range(1000, 1003), 0.35)
    previous = calibration(friction=0.15)
    fit = fitting.fit_contact(two, RIG, lambda _: None, held_out=[third], previous=previous)
    assert fit.calibration.best["friction"] == pytest.approx(0.35, rel=0.1)
    expected_m = predict_file(previous, third).errors["position_m"]
    assert fit.calibration.errors["previous_position_m"] == pytest.approx(expected_m, rel=1e-4)
    # The tosses say nothing of this one, so it is the previous range that holds it.
    assert fit.calibration.best["solimp_width_m"] == pytest.approx(0.001, rel=0.2)


def test_the_search_draws_from_a_known_density():
    spread, centre = np.ones(10), np.zeros(10)
    spread[[0, 6, 9]], centre[[0, 6, 9]] = (0.03, 0.3, 0.1), (0.7, 0.5, -0.4)

    def cost(points):
        costs = (((points - centre) / spread) ** 2).sum(axis=1) / 2
        return np.where(points[:, 1] > 2.5, np.inf, costs)

    random, effort = np.random.default_rng(1000), fitting.EFFORT
    points, costs = search.optimize(cost, Prior(np.zeros(10), np.ones(10)), effort, random)
    middle, draws = search.sample(cost, points, costs, effort.steps, random)
    assert (middle - centre) / spread == pytest.approx(0, abs=0.4)
    assert draws.std(axis=0) == pytest.approx(spread, rel=0.25)
    assert draws[kept_rows(len(draws)), 1].max() <= 2.5


def test_a_failed_rollout_is_nan_and_costs_infinitely(tmp_path, capfd):
    starts = np.tile(tossed()[0, 1:], (2, 1))
    starts[0, 7] = 1e12
    states = model.simulate(calibration(), starts, np.array([0, 0.1]))
    assert np.isnan(states[0]).all()
    assert np.isfinite(states[1]).all()
    toss, _ = read_toss(saved(tmp_path / "a.csv", tossed()), RIG)
    toss.states[0, 7] = 1e12
    assert Posterior(RIG, [toss], prior_from(RIG, None)).cost(np.zeros((1, 10))) == [np.inf]
    assert capfd.readouterr() == ("", "")


def test_flight_and_sliding_match_their_closed_forms():
    starts = np.zeros((2, 13))
    starts[:, 2], starts[:, 3], starts[:, 7] = (2, 0.052), 1, 1
    times_s = np.array([0, 0.0131, 0.2, 0.5])
    scaled = calibration(length_scale=0.97, rest_offset_m=0.002)
    flight, slide = model.simulate(scaled, starts, times_s)
    assert flight[:, 0] == pytest.approx(times_s)
    assert flight[:, 9] == pytest.approx(-0.97 * 9.81 * times_s)
    assert slide[-1, 0] == pytest.approx(1 / (2 * 0.3 * 0.97 * 9.81), rel=0.03)
    assert slide[-1, 2] == pytest.approx(0.052, abs=1e-4)


@pytest.mark.parametrize("filler", ["", "0", "nan", "1e300", "junk", "0.5"])
def test_a_prediction_reads_no_later_state(tmp_path, filler):
    whole = saved(tmp_path / "a.csv", tossed()[[0, 1, 2, 4, 5, 6, 7, 9, 10, 11, 13, 14]])
    lines = whole.read_text().splitlines()
    lines[2:] = [line.split(",")[0] + f",{filler}" * 13 for line in lines[2:]]
    (tmp_path / "b.csv").write_text("\n".join(lines))
    expected, blind = (predict_file(calibration(), tmp_path / name) for name in ("a.csv", "b.csv"))
    assert blind.content == expected.content
    assert blind.errors == {}
    assert expected.errors["position_m"] < 0.002


def scaled(columns, factor):
    def change(table):
        table[:, columns] *= factor

    return change


def put(rows, columns, source):
    def change(table):
        table[rows, columns] = source(table)

    return change


def turns(table):
    return Rotation.from_quat(table[:, 4:8], scalar_first=True)


def y_up(table):
    frame = Rotation.from_euler("x", -90, degrees=True)
    table[:, 4:8] = (frame * turns(table)).as_quat(scalar_first=True)
    table[:, 1:4], table[:, 8:11] = frame.apply(table[:, 1:4]), frame.apply(table[:, 8:11])


def held(table):
    start = np.tile(table[0], (20, 1))
    start[:, 8:] = 0
    table[20:, 1:], table[:20, 1:] = table[:-20, 1:].copy(), start[:, 1:]


def flying(table):
    times_s = table[:, 0]
    table[:, 1:] = [0, 0, 3, 1, *[0] * 9]
    table[:, 3], table[:, 10] = 3 - 9.81 * times_s**2 / 2, -9.81 * times_s


ALL = slice(None)
MISTAKES = {
    ":2: .*positions are in millimetres": scaled([1, 2, 3], 1000),
    "seem to be in centimetres": scaled([1, 2, 3, 8, 9, 10], 100),
    "millimetres a second": scaled([8, 9, 10], 1000),
    "milliseconds": scaled(0, 1000),
    "degrees a second": scaled([11, 12, 13], 57.3),
    ":7: not a unit quaternion": put(5, slice(4, 8), lambda t: 1.2 * t[5, 4:8]),
    ":9: time runs backwards": put(7, 0, lambda t: t[5, 0]),
    "order is x, y, z, w": put(ALL, slice(4, 8), lambda t: t[:, [5, 6, 7, 4]]),
    "world to body": scaled([5, 6, 7], -1),
    "in the world's frame": put(ALL, slice(11, 14), lambda t: turns(t).apply(t[:, 11:])),
    "in the box's frame": put(ALL, slice(8, 11), lambda t: turns(t).inv().apply(t[:, 8:11])),
    "y were vertical": y_up,
    "--table-height": put(ALL, 3, lambda t: t[:, 3] + 0.75),
    "too little motion": put(ALL, slice(1, 14), lambda t: [*t[-1, 1:8], *[0] * 6]),
    "no contact": flying,
    "not in free fall": held,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_by_name(tmp_path, message):
    table = tossed()
    MISTAKES[message](table)
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        read_toss(saved(tmp_path / "a.csv", table), RIG)


def test_noisy_poses_alone_give_the_first_velocities(tmp_path):
    table = tossed()
    poses = table[:, :8].copy()
    poses[:, 1:4] += np.random.default_rng(1000).normal(0, 5e-4, (len(poses), 3))
    toss, _ = read_toss(saved(tmp_path / "a.csv", poses), RIG)
    assert toss.states[0, 7:] == pytest.approx(table[0, 8:], abs=0.03)


def test_gaps_and_jumps_are_reported(tmp_path):
    assert read_toss(saved(tmp_path / "a.csv", tossed()), RIG)[1] == []
    table = np.delete(tossed(), slice(20, 28), axis=0)
    table[30, 1] += 0.1
    gap, jump = read_toss(saved(tmp_path / "a.csv", table), RIG)[1]
    assert "a.csv:22: a gap of 0.09 s" in gap
    assert "a.csv:32: the pose jumps" in jump


@pytest.mark.parametrize(
    ("edges", "mass", "inertia", "message"),
    [
        ([100], 0.3, [5e-4], "--box-edge is 100"),
        ([0.1], 300, [5e-4], "density"),
        ([0.1], float("nan"), [5e-4], "--mass is nan"),
        ([0.1], 0.3, [500], "a solid one has 0.0005"),
        ([0.1] * 3, 0.3, [2e-4, 2e-4, 9e-4], "--inertia"),
    ],
)
def test_an_impossible_box_is_refused(edges, mass, inertia, message):
    with pytest.raises(InputError, match=message):
        checked_rig(edges, mass, inertia, 0)


def test_a_file_with_an_impossible_body_is_refused(tmp_path):
    path = tmp_path / "contact.json"
    path.write_bytes(calibration_bytes(calibration(), path).replace(b"[0.0005,", b"[0.5,"))
    with pytest.raises(InputError, match="sum of the other two"):
        read_calibration(path, {"contact": ContactCalibration})


def pose_message(row, kind):
    def make(name, *fields):
        return STORE.types[name if "/" in name else f"geometry_msgs/msg/{name}"](*fields)

    stamp = make("builtin_interfaces/msg/Time", 1_700_000_000, round(row[0] * 1e9))
    header = make("std_msgs/msg/Header", stamp, "table")
    pose = make("Pose", make("Point", *row[1:4]), make("Quaternion", *row[[5, 6, 7, 4]]))
    if kind == "pose":
        return make("PoseStamped", header, pose)
    rates = turns(row[None]).inv().apply(row[8:11])[0], row[11:]
    twist = make("Twist", *(make("Vector3", *each * (kind == "odometry")) for each in rates))
    return make(
        "nav_msgs/msg/Odometry",
        header,
        "box",
        make("PoseWithCovariance", pose, np.zeros(36)),
        make("TwistWithCovariance", twist, np.zeros(36)),
    )


@pytest.mark.parametrize("kind", ["pose", "odometry", "empty twist"])
def test_a_bag_gives_the_toss_without_the_hand(tmp_path, kind):
    table = tossed(rows=90)
    held(table)
    records = [
        (1 + row[0], topic, pose_message(row, kind)) for row in table for topic in ("/box", "/hand")
    ]
    bag = write_records(tmp_path / "bag", records)
    with pytest.raises(InputError, match=r"/box, /hand.*--topic"):
        read_toss(bag, RIG)
    toss, warnings = read_toss(bag, RIG, "/box")
    first = int(toss.places[0].split()[-3]) - 1  # "message N of /box"
    assert first >= 20
    assert toss.states[0] == pytest.approx(table[first, 1:], abs=0.02)
    assert len(warnings) == (kind == "empty twist")


@pytest.mark.parametrize("shape", ItemKind)
def test_a_cell_takes_the_contact_for_its_item_alone(profile, shape):
    def lying(edge_m):
        centre_m = [2, 2, profile.cell.table_height_m + edge_m / 2]
        return Item(shape, Pose(np.array(centre_m), np.eye(3)), np.full(3, edge_m))

    world = cell.World(
        profile,
        [lying(0.1).entity(ITEM, 0.2)],
        pad_friction=1,
        table_friction=1,
        table_contact=VALUES,
    )
    (body,) = world.loose
    if shape is ItemKind.BOX:
        TwinEntity(world, body, 1).believe(lying(0.06).belief(ITEM, tumbles=False))
    world.data.qvel[world.model.body_dofadr[body.id]] = 0.8
    for _ in range(170):
        world.step()
    assert body.pose.position_m[0] - 2 == pytest.approx(0.8**2 / (2 * 0.3 * 9.81), rel=0.05)
    assert world.model.geom("table").friction[0] == 1

    for aside in (True, False):
        world.set_aside(slice(body.id, body.id + 1), aside)
        mujoco.mj_forward(world.model, world.data)
        assert bool(len(world.geoms_on(body))) != aside
