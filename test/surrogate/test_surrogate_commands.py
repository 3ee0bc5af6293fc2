import json
import struct

import numpy as np
import pytest
import safetensors.torch
import torch
from surrogates import SAMPLE
from tosses import files, saved, tossed

from hardware_profiles.calibration.files import calibration_bytes
from sim_bridge.surrogate import fine_tuning, making, scenes
from sim_bridge.surrogate.document import CARD_KEY
from sim_bridge.surrogate.files import read_surrogate
from sim_bridge.surrogate.network import untrained
from sim_bridge.surrogate.training import lesson_loss, make_lessons


@pytest.fixture
def contact(surrogate, tmp_path):
    path = tmp_path / "contact.yaml"
    path.write_bytes(calibration_bytes(surrogate.card.calibration, path))
    return path


def test_training_learns_and_names_its_calibration(
    command, contact, surrogate, tmp_path, monkeypatch
):
    monkeypatch.setattr(making, "_CHECKED_SCENES", 1)
    monkeypatch.setattr(scenes, "STEPS", 30)
    out = tmp_path / "new" / "model"
    options = "--trajectories", 35, "--updates", 25, "--seed", 1000
    status, said = command("surrogate", "train", contact, "--out", out, *options)
    assert (status, said["training"]["trajectories"]) == (0, 40)
    assert set(said["errors"]) == set(scenes.KINDS)
    trained, calibration = read_surrogate(out), surrogate.card.calibration
    assert trained.card.calibration_digest == said["calibration_digest"] == calibration.digest()
    lessons = make_lessons(calibration, 4, 1001, "native", lambda _: None)
    before, after = (
        lesson_loss(weights, lessons.bodies.take(lessons[0].rows), lessons[0])
        for weights in (untrained(1000), trained.weights)
    )
    assert after < 0.85 * before


def test_it_predicts_from_the_first_row_alone(command, tmp_path):
    toss, blind, fast = tossed(), tossed(), tossed()
    blind[1:, 1:], fast[:, 8] = blind[0, 1:], 4.0
    paths = [saved(tmp_path / f"{n}.csv", each) for n, each in enumerate((toss, blind, fast))]
    (model := tmp_path / "model.yaml").write_bytes(SAMPLE.read_bytes())
    status, said = command("predict", model, *paths, "--out", tmp_path / "out")
    assert (status, said["kind"]) == (0, "surrogate")
    seen, unseen = (
        np.loadtxt(tmp_path / "out" / name, delimiter=",", skiprows=1)
        for name in ("0.csv", "1.csv")
    )
    assert seen == pytest.approx(unseen, abs=1e-4)
    assert seen[:, 0] == pytest.approx(toss[:, 0])
    apart_m = np.linalg.norm((seen - toss)[:, 1:4], axis=1).mean()
    assert said["files"][0]["errors"]["position_m"] == pytest.approx(apart_m, rel=0.01)
    assert apart_m < 0.008
    assert [each.split(": ")[0] for each in said["warnings"]] == [str(paths[2])]


def test_fine_tuning_learns_a_rougher_table_and_nothing_else(
    command, surrogate, tmp_path, monkeypatch
):
    monkeypatch.setattr(fine_tuning, "_STRETCHES", 8)
    monkeypatch.setattr(fine_tuning, "_STEPS", 22)
    paths, out = files(tmp_path, range(1000, 1004), friction=0.45), tmp_path / "tuned"
    status, said = command("surrogate", "fine-tune", SAMPLE, *paths, "--out", out, "--updates", 6)
    assert status == 0
    assert said["errors"]["after"]["position_m"] < 0.9 * said["errors"]["before"]["position_m"]
    tuned = read_surrogate(out)
    uses = sorted(each.use for each in tuned.card.training.fine_tuned_on)
    assert uses == ["fitted"] * 3 + ["held_out"]
    changed = [
        name for name, each in tuned.weights.items() if not each.equal(surrogate.weights[name])
    ]
    assert changed
    assert all("table" in name for name in changed)


def rewritten(card=lambda values: values, weights=lambda values: values):
    content = SAMPLE.read_bytes()
    header = json.loads(content[8 : 8 + struct.unpack("<Q", content[:8])[0]])
    values = card(json.loads(header["__metadata__"][CARD_KEY]))
    metadata = {CARD_KEY: json.dumps(values)} if values else None
    return safetensors.torch.save(weights(safetensors.torch.load(content)), metadata)


def with_other_cone(card):
    return card | {"calibration": card["calibration"] | {"cone": "pyramidal"}}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: SAMPLE.read_bytes()[:-9], "cut short"),
        (lambda: SAMPLE.read_bytes() + bytes(5 << 20), "larger than 4 MiB"),
        (lambda: rewritten(card=lambda _: None), "not a surrogate"),
        (lambda: rewritten(card=lambda card: card | {"format": 2}), "Upgrade twinloop"),
        (lambda: rewritten(card=lambda card: card | {"scope": {}}), "scope.edge_m is missing"),
        (lambda: rewritten(card=with_other_cone), "not the one that taught it"),
        (lambda: rewritten(weights=lambda w: w | {"lead": torch.zeros(2)}), "do not fit"),
        (lambda: rewritten(weights=lambda w: w | {"lead": w["lead"] * np.nan}), "not usable"),
    ],
)
def test_a_damaged_file_is_refused_with_the_reason(command, tmp_path, content, reason):
    (model := tmp_path / "model").write_bytes(content())
    toss = saved(tmp_path / "toss.csv", tossed())
    status, said = command("predict", model, toss, "--out", tmp_path / "out")
    assert status == 2
    assert said["error"].startswith(str(model))
    assert reason in said["error"]
    assert not (tmp_path / "out").exists()


def test_no_other_file_is_replaced(command, contact, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    (model := tmp_path / "model").write_bytes(SAMPLE.read_bytes())
    for words, reason in (
        (("train", contact, "--out", notes), "--force"),
        (("train", contact, "--out", contact), "replace an input"),
        (("train", model, "--out", tmp_path / "new"), "these are weights"),
        (("fine-tune", model, notes, "--out", model), "replace an input"),
        (("fine-tune", model, notes, "--out", tmp_path / "new"), "too few tosses"),
    ):
        status, said = command("surrogate", *words)
        assert (status, reason in said["error"]) == (2, True), said
    assert (notes.read_text(), model.read_bytes()) == ("mine", SAMPLE.read_bytes())
