"""The rod model against closed forms and against MuJoCo, and the fit against known materials."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardware_profiles.calibration.files import read_calibration
from hardware_profiles.calibration.kinds import KINDS
from sim_bridge.calibration.rope.elastica import Rod
from sim_bridge.calibration.rope.fitting import fit_rope
from sim_bridge.calibration.rope.from_sheets import measurements_from
from sim_bridge.calibration.rope.measurements import Measurements
from sim_bridge.calibration.rope.swings import Swing

MASS_KG_M, G = 0.02, 9.81


def stiffness_nm2(sag_m):
    return MASS_KG_M * G * sag_m**3


def table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def beam_rows(name, free_m, sag_m, scale=1.0, up=1.0):
    """Euler and Bernoulli's cantilever under its own weight, for a small sag."""
    xs_m = np.linspace(-free_m / 12, free_m, 14)
    x = xs_m.clip(0)
    zs_m = -(x**2) * (6 * free_m**2 - 4 * free_m * x + x**2) / (24 * sag_m**3)
    return [
        (name, 0.6 * x * scale, 0.8 * x * scale, up * z * scale, int(index < 2))
        for index, (x, z) in enumerate(zip(xs_m, zs_m, strict=True))
    ]


@pytest.fixture
def beams(tmp_path):
    rows = [*beam_rows("short", 0.17, 0.2), *beam_rows("long", 0.2, 0.2)]
    return table(tmp_path / "beams.csv", "shape,x,y,z,held", rows)


def pull(path, friction, end_s=4.0):
    times_s = np.arange(0, end_s, 0.02)
    pulls_n = np.minimum(10 * times_s, 2 * friction * 10) + 0.05 * np.sin(91 * times_s)
    return table(path, "t,pull,grip", zip(times_s, pulls_n, 10 + 0 * times_s, strict=True))


def inside(parameter, value):
    return parameter["identified"] and parameter["range"][0] < value < parameter["range"][1]


@given(st.floats(0.05, 1.0), st.floats(2.0, 8.0))
def test_a_stiff_rod_sags_and_rings_as_a_beam_does(length_m, stiffer):
    rod, sag_m = Rod(length_m, 0.0), stiffer * length_m
    assert rod.nodes_m(rod.hang(sag_m))[-1, 1] == pytest.approx(
        -(length_m**4) / (8 * sag_m**3), rel=0.002
    )
    frequency_rad_s, bending_share = rod.first_mode(sag_m)
    assert frequency_rad_s == pytest.approx(3.516 * np.sqrt(G * sag_m**3) / length_m**2, rel=0.002)
    assert bending_share == pytest.approx(1, abs=0.01)


def test_a_limp_rod_swings_as_a_chain_and_hangs_in_a_catenary():
    frequency_rad_s, bending_share = Rod(1.0, -np.pi / 2).first_mode(0.005)
    assert frequency_rad_s == pytest.approx(2.4048 / 2 * np.sqrt(G), rel=0.01)
    assert bending_share < 0.01
    slope_rad, length_m = np.arctan(np.sinh(1.0)), 2 * np.sinh(1.0)
    rod = Rod(length_m, -slope_rad, np.array([2.0, 0.0]), slope_rad)
    nodes_m = rod.nodes_m(rod.hang(0.02, np.linspace(-1, 1, 48)))
    assert nodes_m[:, 1] == pytest.approx(np.cosh(nodes_m[:, 0] - 1) - np.cosh(1), abs=0.001)


@pytest.mark.parametrize("rocking_s", [0.002, 0.018])
def test_what_fingers_add_to_a_swings_decay_is_allowed_for(profile, beams, rocking_s):
    free_m, damping_s, times_s = 0.17, 0.015, np.arange(0, 1, 0.01)
    frequency_rad_s = 3.516 * np.sqrt(G * 0.2**3 / free_m**4)
    ratio = (damping_s + rocking_s) * frequency_rad_s / 2
    pole = frequency_rad_s * (1j * np.sqrt(1 - ratio**2) - ratio)
    swing = {"rod": Rod(free_m, 0.0), "times_s": times_s}
    swing["offsets_m"] = 0.02 * np.exp(pole * times_s).real

    def fitted(in_fingers):
        found = measurements_from(beams)
        found.swings += [Swing(name="jolt", in_fingers=in_fingers, **swing)] * 4
        return fit_rope(found, Measurements(), profile.cell.rope).calibration.parameters

    assert inside(fitted(True)["damping_s"].model_dump(), damping_s)
    assert fitted(False)["damping_s"].value == pytest.approx(damping_s + rocking_s, rel=0.1)


def test_a_chain_in_mujoco_gives_back_its_stiffness_and_damping(command, tmp_path):
    links, link_m, sag_m, damping_s = 20, 0.0125, 0.12, 0.02
    body = ""
    for index in reversed(range(links)):
        stiffness = stiffness_nm2(sag_m) / link_m * (1 if index else 2)
        body = (
            f'<body pos="{link_m * bool(index)} 0 0"><joint axis="0 1 0" stiffness="{stiffness}" '
            f'damping="{damping_s * stiffness}"/><geom type="capsule" size="0.0005" contype="0" '
            f'fromto="0 0 0 {link_m} 0 0" mass="{MASS_KG_M * link_m}"/>'
            f'<site pos="{link_m} 0 0"/>{body}</body>'
        )
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><option timestep="0.0005" integrator="implicitfast"/>'
        f"<worldbody>{body}</worldbody></mujoco>"
    )
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 16000)
    points_m = [(-0.01, 0, 0), (0, 0, 0), *data.site_xpos.copy()]
    shape = table(
        tmp_path / "shape.csv",
        "x,y,z,held",
        [(*each, int(row < 2)) for row, each in enumerate(points_m)],
    )
    data.qpos *= 0.9
    rows = []
    for frame in range(90):
        mujoco.mj_step(model, data, 60)
        rows.append((frame * 0.03, data.site_xpos[-1, 2] - points_m[-1][2], links * link_m))
    swing = table(tmp_path / "swing.csv", "t,tip,free", rows)

    model_file = tmp_path / "rope.yaml"
    status, fit = command(
        "calibrate", "rope", shape, swing, "--mass-per-metre", MASS_KG_M, "--out", model_file
    )
    assert status == 0
    assert inside(fit["parameters"]["bending_stiffness_nm2"], stiffness_nm2(sag_m))
    assert inside(fit["parameters"]["damping_s"], damping_s)
    assert fit["unidentified"] == ["pad_friction"]
    files = command("predict", model_file, shape, swing, "--out", tmp_path / "out")[1]["files"]
    assert files[0]["errors"]["shape_share"] < 0.005
    predicted_m = np.loadtxt(tmp_path / "out/swing.csv", delimiter=",", skiprows=1)[:, 1]
    assert np.abs(predicted_m[-30:]).max() == pytest.approx(
        np.abs(np.array(rows)[-30:, 1]).max(), rel=0.3
    )


def test_every_kind_of_bench_test_is_fitted_and_scored_on_the_others(command, beams, tmp_path):
    turns_rad = np.linspace(-3, 3, 9)
    twist = table(
        tmp_path / "twist.csv",
        "twist,torque,free",
        [(each, 0.001 * each / 0.3, 0.3) for each in turns_rad],
    )
    pulls = pull(tmp_path / "a.csv", 0.7), "--held-out", pull(tmp_path / "b.csv", 0.77)
    status, fit = command(
        "calibrate", "rope", beams, twist, *pulls, "--out", tmp_path / "rope.json"
    )
    assert status == 0
    for name, value in (
        ("sag_length_m", 0.2),
        ("pad_friction", 0.7),
        ("twist_stiffness_nm2", 0.001),
    ):
        assert inside(fit["parameters"][name], value), name
    assert set(fit["unidentified"]) == {"mass_kg_m", "bending_stiffness_nm2", "damping_s"}
    assert fit["errors"]["slip_share"] == pytest.approx(1 - 0.7 / 0.77, abs=0.01)
    assert fit["errors"]["shape_share"] < 0.005 < 0.05 < fit["errors"]["before_shape_share"]
    assert len({tuple(each) for each in fit["plausible"]}) == 32
    assert (tmp_path / "rope.json.fit.png").read_bytes().startswith(b"\x89PNG")
    assert read_calibration(tmp_path / "rope.json", KINDS).best["pad_friction"] == pytest.approx(
        0.7, rel=0.01
    )


def test_newer_recordings_change_only_what_they_measure(command, beams, tmp_path):
    out = tmp_path / "rope.yaml"
    first = command("calibrate", "rope", beams, pull(tmp_path / "new.csv", 0.9), "--out", out)[1]
    second = command(
        "calibrate", "rope", pull(tmp_path / "worn.csv", 0.6), "--previous", out, "--out", out
    )[1]
    assert second["drifted"] == ["pad_friction"]
    assert inside(second["parameters"]["pad_friction"], 0.6)
    assert second["parameters"]["sag_length_m"] == first["parameters"]["sag_length_m"]


def test_a_recording_that_says_nothing_does_not_erase_a_fit(command, beams, tmp_path):
    first = command("calibrate", "rope", beams, "--out", out := tmp_path / "rope")[1]
    plumb = table(
        tmp_path / "plumb.csv", "x,y,z,held", [(0, 0, -z / 50, int(z < 2)) for z in range(12)]
    )
    second = command("calibrate", "rope", plumb, "--previous", out, "--out", out)[1]
    assert second["parameters"]["sag_length_m"] == first["parameters"]["sag_length_m"]
    assert "say little of sag_length_m" in second["warnings"][0]


def test_a_breakaway_is_read_at_its_peak(command, tmp_path):
    rows = [(t / 100, t / 100 if t <= 1000 else 2, 10) for t in range(1200)]
    fit = command(
        "calibrate", "rope", table(tmp_path / "a.csv", "t,pull,grip", rows), "--out", tmp_path / "a"
    )[1]
    assert fit["parameters"]["pad_friction"]["value"] == pytest.approx(0.5, rel=0.02)


def test_a_prediction_copies_other_columns_as_they_were(command, beams, tmp_path):
    command("calibrate", "rope", beams, "--out", tmp_path / "rope")
    rows = [("007", *row[1:], "-1E3", "=A1") for row in beam_rows("a", 0.2, 0.2)]
    command(
        "predict",
        tmp_path / "rope",
        table(tmp_path / "a.csv", ",x,y,z,held,note,note", rows),
        "--out",
        tmp_path / "out",
    )
    header, *_, last = (tmp_path / "out/a.csv").read_text().splitlines()
    assert header == ",x,y,z,held,note,note"
    assert last.startswith("007,")
    assert last.endswith(",0,-1E3,'=A1")


def test_a_rope_too_stiff_to_sag_is_not_identified(command, tmp_path):
    rod = table(tmp_path / "rod.csv", "shape,x,y,z,held", beam_rows("rod", 0.03, 1.0))
    assert (
        "sag_length_m"
        in command("calibrate", "rope", rod, "--out", tmp_path / "a")[1]["unidentified"]
    )


def test_a_spreadsheets_copy_reads_the_same(command, beams, tmp_path):
    text = (
        beams.read_text().replace(",", ";").replace(".", ",").replace("x;y;z", "X (m);Y (m);Z (m)")
    )
    (saved := tmp_path / "saved.csv").write_text(
        f"Cantilevers\n\n{text}\n;;;;\n", "utf-16", newline="\r\n"
    )
    clean, other = (
        command("calibrate", "rope", each, "--out", tmp_path / "a")[1] for each in (beams, saved)
    )
    assert clean["parameters"] == other["parameters"]


@pytest.mark.parametrize(
    ("header", "rows", "named"),
    [
        ("shape,x,y,z,held", beam_rows("a", 0.2, 0.2, scale=1000), "wrong units"),
        ("shape,x,y,z (mm),held", beam_rows("a", 0.2, 0.2), "is in mm"),
        ("shape,x,y,z,held", beam_rows("a", 0.2, 0.2, up=-1), "rises instead of hanging"),
        ("shape,x,y,z,held", beam_rows("a", 0.2, 0.2)[1:], "no clamp with a direction"),
        ("shape,x,y,z,held", np.delete(beam_rows("a", 0.2, 0.2), range(5, 10), 0), "a gap"),
        (
            "t,tip,free",
            [(t, 0.01 * t, 0.2) for t in (0, 0.1, 0.3, 0.2, 0.4)],
            "5: time runs backwards",
        ),
        ("t,tip,free", [(t / 10, 0, 0.2) for t in range(9)], "too little motion"),
        ("t,tip,free", [(t * 33, 0.01 * (t % 2), 0.2) for t in range(9)], "wrong units"),
        (
            "t,tip,free",
            [(t / 10, 0.01 * (t % 2), 0.2) for t in range(9)],
            "once the stiffness is known",
        ),
        ("t,pull,grip", [(t / 10, t / 10, 10) for t in range(50)], "not seen to slip"),
        ("twist,torque,free", [(t * 45, t / 1000, 0.3) for t in range(9)], "Give twist in radians"),
        ("twist (turns),torque,free", [(t, t / 1000, 0.3) for t in range(9)], "is in turns"),
        ("t (ms),pull,grip", [(t, min(t, 9), 10) for t in range(50)], "is in ms"),
        ("t,pull,grip", [(t * 1e-12, 1, 4) for t in range(50)], "not seen to slip"),
        ("a,b", [(1, 2)] * 9, "x, y, z, held"),
    ],
)
def test_bad_input_is_refused_by_name(command, tmp_path, header, rows, named):
    status, reply = command(
        "calibrate", "rope", table(tmp_path / "bad.csv", header, rows), "--out", tmp_path / "a"
    )
    assert (status, (tmp_path / "a").exists()) == (2, False)
    assert named in reply["error"]
    assert "bad.csv" in reply["error"]


def test_no_input_is_replaced_or_scored_on_itself(command, beams, tmp_path):
    before, out = beams.read_bytes(), tmp_path / "rope.yaml"
    assert "replace an input" in command("calibrate", "rope", beams, "--out", beams)[1]["error"]
    assert (
        "the same recording"
        in command("calibrate", "rope", beams, "--held-out", beams, "--out", out)[1]["error"]
    )
    command("calibrate", "rope", beams, "--out", out)
    assert "replace an input" in command("predict", out, beams, "--out", tmp_path)[1]["error"]
    assert beams.read_bytes() == before
