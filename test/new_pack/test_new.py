"""`twinloop new` and `twinloop scene`."""

import shlex

import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image

from twinloop_io.packages import ROOT

from support import write_profile

BRACKET, NEST = (ROOT / f"examples/load_bracket/{name}.stl" for name in ("bracket", "nest"))
WALL = """cell:
  eyelet: null
  obstacles: {wall: {size_m: [0.6, 0.44, 0.02], position_m: [0.5, -0.3, 0.01]}}
"""


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def block(path, sides_mm, turn_rad=0.0, shift_mm=(0, 0, 0)):
    mesh = trimesh.creation.box(sides_mm)
    mesh.apply_transform(trimesh.transformations.euler_matrix(turn_rad, 0, 0))
    mesh.apply_translation(shift_mm).export(path)
    return path


def test_a_part_and_its_nest_give_a_short_pack_whose_starts_can_be_drawn(command, tmp_path):
    status, made = command("new", "My Job", "--mesh", BRACKET, "--unit=mm", "--into", NEST)
    text = (tmp_path / "My Job/pack.yaml").read_text()
    assert (status, made["name"], len(text.splitlines()) < 30) == (0, "my_job", True)
    seat = yaml.safe_load(text)["scene"]["nest"]["frames"]["seat"]
    assert seat == {"position_m": pytest.approx([0, 0, 0.004], abs=3e-4), "rpy_rad": [0, 0, 0]}
    status, drawn = command(*shlex.split(made["next"][0])[1:], "--seeds=3:5")
    first, second = (each["entities"]["part"]["position_m"] for each in drawn["starts"])
    assert (status, first != second) == (0, True)
    assert np.ptp(Image.open(drawn["file"]).convert("L")) > 128


def test_a_mesh_from_an_assembly_is_laid_flat_and_kept_off_an_obstacle(command, tmp_path):
    mesh = block(tmp_path / "tilted.stl", (50, 30, 20), 0.6, (900, -400, 300))
    profile = write_profile(tmp_path, WALL)
    _, made = command(
        "new", "job", "--mesh", mesh, "--unit=mm", "--mass=0.07", "--profile", profile
    )
    copy, pack = (
        trimesh.load(made["files"][0]),
        yaml.safe_load((tmp_path / "job/pack.yaml").read_text()),
    )
    assert copy.bounds == pytest.approx(np.array([[-25, -15, 0], [25, 15, 20]]), abs=0.01)
    part, place_m = pack["scene"]["part"], pack["success"][0]["with"]["position_m"]
    assert min(part["start"]["y_m"][0], place_m[1]) > -0.08 + 0.03
    assert (part["mass_kg"], place_m[2]) == (0.07, 0)


@pytest.mark.parametrize(
    ("sides_mm", "words", "cause"),
    [
        ((40, 30, 20), (), "no unit"),
        ((40, 30, 20), ("--unit=m",), "40 m long"),
        ((40, 30, 20), ("--unit=mm", "--mass=nan"), "Give kilograms"),
        ((40, 30, 20), ("--unit=mm", "--into=absent.stl"), "absent.stl"),
        ((900, 30, 20), ("--unit=mm",), "no room"),
    ],
)
def test_a_refusal_writes_nothing(command, tmp_path, sides_mm, words, cause):
    status, found = command("new", "job", "--mesh", block(tmp_path / "a.stl", sides_mm), *words)
    assert (status, cause in found["error"], (tmp_path / "job").exists()) == (2, True, False)


def test_it_never_overwrites(command, tmp_path):
    (tmp_path / "job").mkdir()
    (own := tmp_path / "job/pack.yaml").write_text("mine")
    status, _ = command("new", "job", "--mesh", BRACKET, "--unit=mm")
    assert (status, own.read_text()) == (2, "mine")


def test_scene_names_the_seeds_whose_goal_is_met_at_the_start(command, tmp_path):
    goal = "{check: at, with: {entity: cube, position_m: [0.4, 0, 0.02], within_m: 0.05}}"
    (tmp_path / "pack.yaml").write_text(
        "format: 3\nname: near\ngoal: None.\nprocedure: [{step: go_home}]\ntimeout_s: 9\n"
        "scene: {cube: {box_m: [0.04, 0.04, 0.04], mass_kg: 0.1,\n"
        "  start: {x_m: [0.4, 0.5], y_m: 0}}}\n"
        f"success: [{goal}]\nverifier: {goal}\n"
    )
    status, drawn = command("scene", tmp_path, "--out=starts.svg", "--seeds=0:6")
    near = [each["entities"]["cube"]["position_m"][0] < 0.45 for each in drawn["starts"]]
    assert [bool(each["problem"]) for each in drawn["starts"]] == near
    assert (status, {*near}) == (1, {True, False})
