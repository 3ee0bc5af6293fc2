"""From the probing skill's bags to the plant's hidden rope."""

import json

import pytest

from qualification.batch import LocalTrial
from qualification.ledger.chain import Ledger
from qualification.tasks.loading import task_named
from qualification.trial import TrialSpec

from made_up import X_M, Shown, seen_rope
from support import SEED


def test_a_probed_rope_is_calibrated_and_kept_out_of_campaigns(profile, command, tmp_path):
    for mode in ("shape", "slip"):
        options = "--seeds", f"{SEED}:{SEED + 1}", "--param", f"mode={mode}"
        (trial,) = command(
            "trials", "probe_rope", "--plant=ideal", *options, "--record", tmp_path / mode
        )[1]["trials"]
        assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    bags = [tmp_path / mode / f"seed{SEED}" for mode in ("shape", "slip")]
    status, fit = command(
        "calibrate", "rope", *bags, "--specimen", "A1", "--out", tmp_path / "rope"
    )
    scene = task_named("probe_rope").stage(profile, SEED, {"mode": "shape"})
    rope, values = scene.rope, {name: each["value"] for name, each in fit["parameters"].items()}
    sag_m = (rope.modulus_pa * rope.diameter_m**2 / (16 * 9.81 * rope.density_kg_m3)) ** (1 / 3)
    assert status == 0
    assert values["sag_length_m"] == pytest.approx(sag_m, rel=0.03)
    assert values["pad_friction"] == pytest.approx(scene.pad_friction, rel=0.25)
    assert fit["errors"]["shape_share"] < 0.02

    (row,) = Ledger().read()
    used = json.loads(row.body)
    assert (row.kind, used["seeds"], used["specimens"]) == ("used", [f"{SEED}:{SEED + 1}"], ["A1"])
    again = "--held-out", bags[0] / f"seed{SEED}.mcap", "--out", tmp_path / "rope"
    assert "the same recording" in command("calibrate", "rope", bags[0], *again)[1]["error"]


def test_a_snag_stops_the_lift(profile):
    spec = TrialSpec("probe_rope", SEED, "snag", {"mode": "shape"})
    staged = LocalTrial(profile, spec)
    for truth in staged.ticks():
        assert truth.rope_points_m[:, 2].max() < 0.2
        if cause := staged.trial.progress.recovering_from:
            break
    assert cause.code == "snagged"


def test_a_probed_rope_is_not_believed_onto_the_table(profile):
    def objection(hidden):
        context = Shown(profile, ropes=[seen_rope(hidden=hidden)])
        context.memory["probed"] = True
        return context.objection("probed")

    assert objection(X_M > 0.15) is None
    assert "hidden" in objection(X_M > -0.15)
