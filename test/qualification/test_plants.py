"""A plant is chosen, refused or frozen, and whatever ran on it names it."""

import base64
import gzip
import json
import re
import shutil
import zipfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from hardware_profiles.loading import SHIPPED_MODELS, load_profile
from hardware_profiles.writing import profile_yaml
from qualification.campaigns import bridging
from qualification.campaigns.copies import frozen_spec
from qualification.campaigns.record import records
from qualification.ledger.chain import Ledger
from qualification.plants import NAMED_PLANTS, load_plant
from sim_bridge.plant.errors import ERROR_KINDS, IDEAL
from twinloop_runtime.table import PLANTS, cell_nodes
from twinloop_types.errors import InputError

from support import SEED, edited, write_profile

ONE = f"--seeds={SEED}:{SEED + 1}"
BLOCK = "obstacles: {block: {size_m: [0.1, 0.1, 0.07], position_m: [0.7, 0.4, 0.05]}}"
HIGHER = f"cell: {{table_height_m: 0.01, {BLOCK}}}"
BRICK_OVER_HIGHER_M = 0.02


def brick_z_m(trial):
    return trial["truth"]["entities"]["brick"]["start_position_m"][2]


def played(page):
    packed = re.search(r'data-replay="([^"]+)"', page.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def tops_m(scenery):
    return [np.max(each["points"], axis=0)[2] for each in scenery["solids"]]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("gripper: null\ntouch: null", "no `gripper`"),
        ("wrist: null", "no `wrist`"),
        ("camera: {calibration: {width_px: 800}}", "800x480, and not 640x480"),
        ("touch: {rows: 5}", "5x4, and not 7x4"),
        ("gripper: {opening: [[0, 0.14], [0.8, 0]]}", "opens to 140 mm"),
    ],
)
def test_a_plant_that_cannot_stand_in_is_refused(command, pack, tmp_path, overrides, cause):
    file = write_profile(tmp_path, overrides)
    for words in (("trials", pack), ("qualify", "start", pack, "--trials=1", "--name=one")):
        status, found = command(*words, "--plant", file)
        assert (status, found["error"].startswith(file), cause in found["error"]) == (2, True, True)
    assert Ledger().read() == []


def test_another_arm_a_wrong_name_and_a_real_robot_are_refused(command, pack):
    assert "fr3_joint1" in command("trials", pack, "--plant=fr3_hand")[1]["error"]
    assert "ideal, workshop" in command("trials", pack, "--plant=workshp")[1]["error"]
    assert "simulates none" in command("up", "--robot=external", "--plant=ideal")[1]["error"]
    with pytest.raises(InputError, match="simulates none"):
        cell_nodes(profile="ur5e_2f85", robot="plant", plant="workshop")
    assert tuple(NAMED_PLANTS) == PLANTS


@pytest.mark.parametrize(("upper_arm_m", "suits"), [(0.427, True), (0.6127, False)])
def test_the_same_joints_must_make_nearly_the_same_arm(profile, tmp_path, upper_arm_m, suits):
    """The second is a UR10e's."""
    text = edited(profile.model.read_text(), 'pos="-0.425 ', f'pos="{-upper_arm_m} ')
    (tmp_path / "arm.xml").write_text(text)
    with nullcontext() if suits else pytest.raises(InputError, match=r"another robot.* 188 mm"):
        assert load_plant(write_profile(tmp_path, "model: arm.xml"), profile).name == "site"


def test_a_file_cannot_pass_for_a_named_plant_or_add_a_device(tmp_path):
    declared = load_profile(write_profile(tmp_path, "camera: null"))
    plant = load_plant(write_profile(tmp_path, HIGHER, "ideal.yaml"), declared)
    assert (plant.name, plant.profile.maybe_camera) == ("profile ideal", None)
    (copy := tmp_path / "frozen.yaml").write_text(profile_yaml(plant.profile))
    assert load_plant(copy, declared) == plant


def test_trials_are_on_the_workshop_and_a_record_replays_there(command, pack, tmp_path):
    found = command("trials", pack, ONE, "--out", tmp_path / "out")[1]
    (trial,), (record,) = found["trials"], (tmp_path / "out").iterdir()
    errors = trial["truth"]["plant_errors"]
    assert (found["plant"], trial["plant"], [*errors]) == ("workshop", "workshop", [*ERROR_KINDS])
    assert brick_z_m(trial) == pytest.approx(0.01 + errors["table_height"], abs=0.002)
    command("replay", record, "--out", page := tmp_path / "page.html")
    assert "plant workshop" in page.read_text()
    assert "ended exactly as its record says" in page.read_text()
    strays = [each for name, each in trial["truth"]["entities"].items() if "undeclared" in name]
    drawn_m = [np.mean(each["points"], axis=0) for each in played(page)["scenery"]["solids"]]
    assert strays
    for stray in strays:
        assert np.linalg.norm(np.subtract(drawn_m, stray["position_m"]), axis=1).min() < 0.001


def test_a_record_keeps_its_plants_profile(command, pack, tmp_path):
    file = write_profile(tmp_path, HIGHER, "higher.yaml")
    (trial,) = command("trials", pack, ONE, "--plant", file, "--out", tmp_path / "out")[1]["trials"]
    assert (trial["plant"], trial["profile"]) == ("higher", "ur5e_2f85")
    assert brick_z_m(trial) == pytest.approx(BRICK_OVER_HIGHER_M, abs=0.001)
    Path(file).unlink()
    command("replay", *(tmp_path / "out").iterdir(), "--out", page := tmp_path / "page.html")
    assert "ended exactly as its record says" in page.read_text()
    scenery = played(page)["scenery"]
    assert (scenery["table"]["z"], 0.085 in tops_m(scenery)) == (0.01, True)


def test_a_campaign_runs_on_workers_and_replays_without_the_file(command, pack, key, tmp_path):
    shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    file = write_profile(tmp_path, f"model: models/ur5e_2f85.xml\n{HIGHER}", "higher.yaml")
    words = "qualify", "start", pack, ONE, "--name=one", "--workers=2", "--plant", file
    status = command(*words)[1]
    trial = json.loads(Path(status["trials"][0]["recording"], "trial.json").read_text())
    assert (status["plant"], trial["plant"]) == ("higher", "higher")
    assert brick_z_m(trial) == pytest.approx(BRICK_OVER_HIGHER_M, abs=0.001)
    Path(file).unlink()
    assert command("qualify", "replay", "one", 1)[1]["identical"]
    issued = command("qualify", "certify", "one", "--key", key, "--out", tmp_path / "pack.zip")[1]
    assert issued["certificate"]["plant"] == "higher"
    for suffix in ("csv", "xml"):
        command("qualify", "export", "one", "--out", out := tmp_path / f"one.{suffix}")
        assert "higher" in out.read_text()

    copy = Ledger().folder / "campaigns/one/plant.yaml"
    copy.write_text(copy.read_text().replace("table_height_m: 0.01", "table_height_m: 0.0"))
    assert "has changed since one was frozen" in command("qualify", "replay", "one", 1)[1]["error"]


def test_reports_and_comparisons_follow_the_plant(command, campaign, tmp_path):
    for plant in PLANTS:  # The same seeds are new trials on another plant.
        campaign("SS", plant, plant=plant, seeds="5000:5002")
    for plant in PLANTS:
        command("qualify", "report", plant, "--out", page := tmp_path / f"{plant}.html")
        command("qualify", "export", plant, "--out", tmp_path / f"{plant}.csv")
        text = page.read_text()
        assert ("A cell that is not as declared" in text) == (plant == "ideal")
        assert ("larger than the workshop" in text) == (plant == "workshop")
        assert "Rates on different plants are not comparable" in text
    found = command("stats", "compare", tmp_path / "ideal.csv", tmp_path / "workshop.csv")[1]
    assert (found["plants_a"], found["plants_b"]) == (["ideal"], ["workshop"])
    with pytest.raises(InputError, match="would repeat"):
        campaign("SS", "again", plant="workshop", seeds="5000:5002")


def test_a_bridge_keeps_the_plant(command, campaign):
    campaign("S" * 5, "full", plant="workshop", thresholds={"success": 0.5})
    assert bridging.completed(Ledger(), {"bridges": "full"})["plant"] == "workshop"
    found = command("qualify", "start", "--bridge=full", "--name=short", "--plant=ideal")[1]
    assert "ran on another plant, workshop" in found["error"]


@pytest.mark.task("thread_rope")
def test_what_was_stored_with_no_plant_is_ideal(command, tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "format_1/site.zip") as site:
        site.extractall(tmp_path)
    for record in records(Ledger().read()).values():
        by_plant = record.frozen.protocol.judge == "plant"
        assert record.frozen.plant == ("ideal" if by_plant else None)
        assert frozen_spec(Ledger(), record, 0).plant is IDEAL
    assert bridging.completed(Ledger(), {"bridges": "full"})["plant"] == "ideal"
    (shown,) = command("pack", "inspect", tmp_path / "certified.zip")[1]["evidence"]
    assert shown["plant"] == "ideal"
