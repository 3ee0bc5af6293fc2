"""Samples and refusals, on made-up recordings whose answers are known."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qualification.batch import LocalTrial
from qualification.ledger.chain import Ledger
from qualification.recording import Recorder, first_difference, new_recording
from qualification.trial import TrialSpec
from twinloop_learning.demonstrations.cloning import samples_from
from twinloop_learning.demonstrations.multiplying import Episode, Failure, multiply
from twinloop_learning.demonstrations.reading import BY_HAND
from twinloop_learning.recipes import recipe_for
from twinloop_types.errors import InputError
from twinloop_types.estimates import ContactEstimate, Purchase, RopeEstimate
from twinloop_types.geometry import Pose
from twinloop_types.motion import TwinMode

from campaigns import brief_pack, scripted

TARGET = {"target_x_m": "0.6", "target_y_m": "0.03", "target_z_m": "0.1"}
CORNERS_M = np.array([[0.4, 0, 0.1], [0.5, 0, 0.1], [0.5, 0.03, 0.1]])
SUCCESS = {"outcome": "succeeded", "judged_success": True}


def reaching(folder, profile, slowness=1, result=SUCCESS, goal=TARGET, **events):
    """The hand rests at each corner, with the tip 0.1 m ahead. Images come 0.2 s late."""
    times_s = slowness * np.array([0, 0.3, 0.8, 1.1, 1.4, 1.7])

    def tool_m(time_s):
        return np.array([np.interp(time_s, times_s, each) for each in CORNERS_M.repeat(2, 0).T])

    with new_recording(folder, profile) as recorder:
        recorder.goal(goal)
        for kind, values in events.items():
            recorder.event(kind, **values)
        for tick, now_s in enumerate(np.arange(0, times_s[-1], 0.02)):
            recorder.now_s, joints_rad = now_s, np.zeros(6)
            state = SimpleNamespace(
                **{"stamp_s": now_s, "mode": TwinMode.SHADOWING, "fault": None, "gap_m": 0.006},
                **{"measured_rad": joints_rad, "twin_rad": joints_rad, "lag_rad": 0.0},
                **{"rope_error_m": 0.0, "gap_command_m": 0.0, "rope_points_m": np.empty((0, 3))},
                cell_from_tool=Pose(tool_m(now_s), np.eye(3)),
            )
            recorder.twin(state)
            recorder.contact(ContactEstimate(now_s, Purchase.HELD, 1.0, 0.0, 0.0))
            if tick % 5 == 0 and now_s >= 0.2:
                points_m = tool_m(now_s - 0.2) + np.outer(np.linspace(-0.3, 0.1, 9), [1, 0, 0])
                seen = {"visible": np.ones(9, bool), "sigma_m": np.zeros(9)}
                recorder.rope(RopeEstimate(stamp_s=now_s - 0.2, points_m=points_m, **seen))
        if result:
            recorder.conclude(result)
    return folder


def samples(profile, *paths, ledger=None):
    return samples_from(paths, profile, recipe_for("cable_reach"), ledger or Ledger())


@pytest.mark.task("cable_reach")
@pytest.mark.parametrize("slowness", [1, 3])
def test_an_action_goes_to_the_next_rest_or_as_far_as_it_may_at_any_pace(
    profile, tmp_path, slowness
):
    (found,) = samples(profile, reaching(tmp_path / "bag", profile, slowness))
    tips_m, overhangs_m = found.observations[:, :3], found.observations[:, 3:]
    assert overhangs_m == pytest.approx(np.tile([0.1, 0, 0], (len(tips_m), 1)), abs=1e-6)
    wanted = [
        [min(-x_m, 0.08), 0, 0, 0] if x_m < -0.002 else [0, -y_m, 0, 0] for x_m, y_m, _ in tips_m
    ]
    assert found.actions == pytest.approx(np.array(wanted), abs=2e-4)
    assert tips_m[0] == pytest.approx([-0.1, -0.03, 0], abs=1e-6)
    assert 0.002 < found.actions[-1, 1] <= 0.01


@pytest.mark.task("cable_reach")
def test_only_a_run_that_succeeded_or_a_recording_by_hand_gives_samples(profile, tmp_path):
    endings = {"outcome": "failed"}, SUCCESS | {"judged_success": False}, None
    for number, result in enumerate(endings):
        reaching(tmp_path / "bags" / str(number), profile, result=result)
    with new_recording(tmp_path / "bags/nothing sensed", profile) as recorder:
        recorder.conclude({"outcome": "rejected"})
    reaching(tmp_path / "bags/shown", profile, result=None, **{BY_HAND: {}})
    assert [each.source.split()[0] for each in samples(profile, tmp_path / "bags")] == ["shown"]


@pytest.mark.task("cable_reach", "thread_rope")
def test_a_qualification_trial_is_refused_wherever_it_is(command, profile, tmp_path):
    skill = brief_pack(tmp_path / "pack")
    (trial,) = scripted(profile, skill, "S", "audit", seeds="1005:1010")["trials"]
    copy = Path(shutil.copytree(trial["recording"], tmp_path / "copy"))
    alone = Path(shutil.copy(copy / "000001.mcap", tmp_path / "renamed.mcap"))
    for path in (Path(trial["recording"]).parent, copy, alone):
        with pytest.raises(InputError, match="attempt 1 of the campaign audit"):
            samples(profile, path)
    with pytest.raises(InputError, match=r"renamed\.mcap: a campaign recorded it"):
        samples(profile, alone, ledger=Ledger(tmp_path / "another machine"))
    with pytest.raises(InputError, match="1005, repeats attempt 1 of the campaign audit"):
        samples(profile, reaching(tmp_path / "again", profile, scene={"seed": 1005}))
    code, said = command("demos", "multiply", copy, "--count", 1, "--out", tmp_path / "a.npz")
    assert (code, "the campaign audit" in said["error"]) == (2, True)


@pytest.mark.task("cable_reach", "thread_rope")
def test_what_cannot_be_used_is_refused_with_its_cause(command, profile, tmp_path):
    bag = reaching(tmp_path / "bag", profile, goal={})
    with pytest.raises(InputError, match="does not give target_x_m"):
        samples(profile, bag)
    with pytest.raises(InputError, match="where the eyelet was"):
        samples_from([bag], profile, recipe_for("thread_rope"), Ledger())
    (tmp_path / "empty").mkdir()
    failed = reaching(tmp_path / "failed", profile, result={"outcome": "failed"})
    for words, cause in [
        (("show", tmp_path / "absent"), "no such bag"),
        (("show", tmp_path / "empty"), "no bag in it"),
        (("multiply", bag, "--count", 1, "--out", tmp_path / "a.zip"), "ends in .npz"),
        (("multiply", failed, "--count", 1, "--out", tmp_path / "a.npz"), "outcome is failed"),
        (("record", "--out", bag), "it exists"),
        (("record", "--out", tmp_path / "new", "--for", "nan"), "--for is nan"),
    ]:
        code, said = command("demos", *words)
        assert (code, cause in said["error"]) == (2, True), said


def test_a_bag_from_before_the_goal_was_recorded_still_replays(profile, tmp_path, monkeypatch):
    def record(name):
        trial = LocalTrial(profile, TrialSpec(brief_pack(tmp_path / "pack", 0.1), 1000))
        with new_recording(tmp_path / name, profile) as recorder:
            list(trial.ticks(recorder))
        return tmp_path / name

    new, write = record("new"), Recorder._write
    monkeypatch.setattr(
        Recorder, "_write", lambda self, topic, data: topic == "given" or write(self, topic, data)
    )
    assert first_difference(old := record("old"), new) is None
    assert "given" in first_difference(new, old)


def test_it_stops_at_the_seed_that_completes_the_count_and_accounts_for_every_one(profile):
    def results(_, jobs):
        for script, seed in jobs:
            asked.append((seed, script))
            kept = Episode(**dict.fromkeys(Episode.__annotations__) | {"seed": seed})
            yield Failure("bore_missed", "") if seed % 3 == 0 else kept

    asked = []
    dataset = multiply(profile, None, ["a", "b"], range(10, 99), 5, SimpleNamespace(map=results))
    assert asked == list(zip(range(10, 17), "abababa", strict=True))
    assert [each.seed for each in dataset.episodes] == [10, 11, 13, 14, 16]
    assert (dataset.tried, dataset.summary()["causes"]) == (range(10, 17), {"bore_missed": 2})
