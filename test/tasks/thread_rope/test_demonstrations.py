"""From a shadowing cell's bag to new episodes and their samples, in real physics."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from qualification.host import LocalCell
from qualification.ledger.chain import Ledger
from qualification.ledger.files import file_hash
from qualification.recording import new_recording
from qualification.tasks.loading import task_named
from sim_bridge.planning.kinematics import Kinematics
from twinloop_learning.demonstrations import stored
from twinloop_learning.demonstrations.cloning import samples_from, seeds_in
from twinloop_learning.demonstrations.reading import BY_HAND, read_demonstration
from twinloop_learning.recipes import recipe_for
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.thread_rope.clearance import standoff_m
from twinloop_tasks.thread_rope.demonstrations.playing import play
from twinloop_tasks.thread_rope.demonstrations.registration import Spline, rope_landmarks_m
from twinloop_tasks.thread_rope.demonstrations.script import script_of
from twinloop_tasks.thread_rope.recipe import RECIPE
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

from support import assert_threaded, changed

SAMPLE = Path(__file__).parent / "format_1/multiplied.npz"


@pytest.fixture(scope="module")
def bag(profile, tmp_path_factory):
    """Someone else drives the plant along the stored episode, and the twin only follows."""
    (episode,) = stored.load_episodes(SAMPLE)
    profile, track = changed(profile, control={"mode": "shadow"}), episode.track
    cell, kinematics = LocalCell(profile, episode.seed), Kinematics(profile)
    context, joints_rad, rope = cell.executor.context, profile.arm.per_joint("home_rad"), None
    with new_recording(folder := tmp_path_factory.mktemp("bags") / "by_hand", profile) as recorder:
        recorder.event(BY_HAND)
        recorder.fixtures(context.told.pose)
        for row in range(len(track)):
            joints_rad = kinematics.inverse(track.pose(row), joints_rad)
            cell.plant.command_positions(joints_rad)
            gap_m = 0.0 if episode.holding[row : row + 5].any() else track.gaps_m[row]
            cell.plant.command_gripper(profile.gripper.position(gap_m))
            state = cell.tick()
            recorder.now_s = cell.now_s
            recorder.twin(state)
            if context.latest_contact:
                recorder.contact(context.latest_contact)
            if context.latest_rope is not rope:
                recorder.rope(rope := context.latest_rope)
    return folder


def test_a_shadow_senses_each_grasp_and_the_insertion(command, bag):
    code, shown = command("demos", "show", bag)
    (demo,) = shown["demonstrations"]
    assert (code, demo["failure"], demo["seed"]) == (0, None, None)
    kinds = [phase["kind"] for phase in demo["phases"] if phase["kind"] != "leave"]
    assert " ".join(kinds) == "reach close carry insert open reach close carry open"
    (episode,) = stored.load_episodes(SAMPLE)
    changes_s = episode.track.times_s[np.flatnonzero(np.diff(episode.holding))]
    found_s = [each["start_s"] for each in demo["phases"] if each["kind"] in ("carry", "open")]
    assert found_s == pytest.approx(changes_s, abs=0.4)


def test_it_is_warped_onto_a_new_scene_alike_by_any_number_of_workers(
    command, profile, bag, tmp_path
):
    out, plot = tmp_path / "one.npz", tmp_path / "warps.svg"
    words = "demos", "multiply", bag, "--seeds", "1200:1201"
    code, report = command(*words, "--count", 1, "--out", out, "--plot", plot)
    assert (code, report["kept"], report["attempts"], report["causes"]) == (0, 1, 1, {})
    assert "warped to seed 1200" in plot.read_text()
    assert stored.load_header(out).sources[0].sha256 == file_hash(bag / "by_hand.mcap")
    (episode,) = stored.load_episodes(out)
    scene = task_named("thread_rope").stage(profile, 1200, {})
    assert_threaded(
        {
            "rope_points_m": episode.ropes_m[-1],
            "eyelet_center_m": scene.pose(EYELET).position_m,
            "eyelet_axis": scene.pose(EYELET).rotation[:, 0],
            "eyelet_radius_m": scene.entities[EYELET].size_m[1] / 2,
        }
    )
    steps_m = np.linalg.norm(np.diff(episode.track.positions_m, axis=0), axis=1)
    assert (steps_m / np.diff(episode.track.times_s)).max() < 1.02 * profile.control.tool_speed_m_s

    code, _ = command(*words, "--count", 2, "--out", tmp_path / "two.npz", "--workers", 2)
    assert code == 1  # The seeds ran out.
    assert (tmp_path / "two.npz").read_bytes() == out.read_bytes()


def test_what_collides_or_does_not_satisfy_the_judge_is_not_kept(profile, bag):
    script = script_of(read_demonstration(bag), profile)
    reach, *rest = script.passages
    sunk = replace(reach.knots, positions_m=reach.knots.positions_m - [0, 0, 0.005])
    failure = play(profile, replace(script, passages=[replace(reach, knots=sunk)]), 1200)
    assert (failure.cause, "table" in failure.detail) == ("collision", True)
    failure = play(profile, replace(script, passages=[reach, *rest[:4]]), 1200)
    assert (failure.cause, "one side has only" in failure.detail) == ("judge", True)


def test_recorded_and_warped_samples_push_the_tip_from_before_the_bore_to_the_ring(profile, bag):
    recorded, warped = samples_from([bag.parent, SAMPLE], profile, RECIPE, Ledger())
    assert (recorded.seed, warped.seed) == (None, 1101)
    assert seeds_in([bag, SAMPLE]) == [range(1000, 1003), range(1101, 1102)]
    for samples in (recorded, warped):
        tips_m, tools_m = samples.observations[:, :3], samples.observations[:, 3:6]
        assert -0.04 < tips_m[0, 0] < -0.02 < 0.03 < tips_m[-1, 0]
        assert np.linalg.norm(tips_m[abs(tips_m[:, 0]).argmin(), 1:]) < 0.006
        assert samples.actions[:, 0].min() > 0
        ends_m = tools_m[:, 0] + samples.actions[:, 0]
        assert ends_m.max() == pytest.approx(-standoff_m(profile), abs=0.004)


def test_the_spline_lays_a_straight_rope_on_an_arc_and_turns_the_pads_with_it():
    arcs_m, radius_m, far = np.linspace(0, 0.4, 81), 0.25, Pose(np.full(3, 9.0), np.eye(3))
    angles_rad = 1.0 + arcs_m / radius_m
    straight_m = np.outer(arcs_m, [1, 0, 0])
    bent_m = radius_m * np.transpose([np.sin(angles_rad), -np.cos(angles_rad), 0 * arcs_m])
    from_m, to_m = rope_landmarks_m((straight_m, bent_m), (far, far), 0.015)
    spline, between, up_m = Spline(from_m, to_m, np.full(len(to_m), 1e-6), 0.0), [8, 16, 28], 0.05
    lifted_m = straight_m[between] + [0, 0, up_m]
    assert spline.points_m(lifted_m) == pytest.approx(bent_m[between] + [0, 0, up_m], abs=5e-4)
    turns_rad = spline.turns_rad(lifted_m, np.tile([1.0, 0, 0], (3, 1)))
    assert turns_rad == pytest.approx(angles_rad[between], abs=0.02)


@pytest.mark.task("cable_reach")
def test_another_task_does_not_learn_from_them(profile):
    with pytest.raises(InputError, match="it shows thread_rope"):
        samples_from([SAMPLE], profile, recipe_for("cable_reach"), Ledger())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"header": np.frombuffer(b'{"format": 2}', np.uint8)}, "format is 2"),
        ({"1101/tool": np.array([{}], object)}, "cannot read"),
        ({"1101/places": np.full((3, 7), np.nan)}, "not finite"),
        ({"1101/rope_m": np.zeros((2, 26, 3))}, "wrong shape"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, cause):
    with np.load(shutil.copy(SAMPLE, path := tmp_path / "bad.npz")) as arrays:
        content = {**arrays, **damage}
    np.savez(path, **content)
    with pytest.raises(InputError, match=cause):
        stored.load_episodes(path)
