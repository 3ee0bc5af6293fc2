"""By the plant's own contacts and motion."""

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from sim_bridge.plant.errors import IDEAL

from learned import BLIND, HOME_RAD, serving, towards, write_policy_pack
from support import edited, write_profile

PLACE = "{name: tool_position, unit: m, frame: cell}"
BY_TOOL = {"observation": PLACE, "action": f"{PLACE}, {{name: gripper_closed, unit: 1}}"}
POST = """scene:
  post:
    box_m: [0.06, 0.2, 0.3]
    fixed: true
    start: {x_m: 0.55, y_m: 0.13}
    told_within: {position_m: 0.001, angle_rad: 0.01}
"""


def heading(goal_m, closed=1.0, step_m=0.03):
    def act(seen):
        way_m = goal_m - seen["tool_position"]
        shares = np.minimum(step_m * np.arange(1, 13) / max(np.linalg.norm(way_m), 1e-9), 1)
        fingers = closed(seen["tool_position"]) if callable(closed) else closed
        return np.column_stack([seen["tool_position"] + shares[:, None] * way_m, [fingers] * 12])

    return act


@pytest.fixture
def surveyed(tmp_path):
    text = edited(BLIND, "confirmed: true", "table_within_m: 0.002")
    return load_profile(write_profile(tmp_path, text, "surveyed.yaml"))


@pytest.mark.parametrize(
    ("goal_m", "rest", "met"), [([0.45, 0.1, -0.1], "", "table"), ([0.7, 0.13, 0.2], POST, "post")]
)
def test_it_stops_short_of_what_it_would_hit_and_then_fails(run, tmp_path, goal_m, rest, met):
    pack = write_policy_pack(tmp_path, arguments="for_s: 8", rest=rest, **BY_TOOL)
    with serving(heading(goal_m)) as server:
        trial = run(pack, server, IDEAL.with_error("table_height", 0.003))
    assert (trial["fault"], trial["truth"]["peak_contact_n"]) == ("unsafe_action", 0)
    assert f"against {met}" in trial["message"]
    assert np.linalg.norm(trial["tools_m"][-1] - trial["tools_m"][0]) > 0.08
    assert np.linalg.norm(np.diff(trial["tools_m"], axis=0), axis=1).max() / 0.02 < 0.32
    assert trial["policy_runs"][0]["cut_chunks"] > 0
    # It slows the hand, and does not tilt it out of the way.
    assert np.ptp(trial["joints_rad"][:, 1:4].sum(axis=1)) < 0.05


def test_fingers_that_open_do_not_sweep_into_the_robots_own_base(run, tmp_path):
    def fingers(tool_m):
        return float(tool_m[0] > 0.16)

    pack = write_policy_pack(tmp_path, arguments="for_s: 8", **BY_TOOL)
    with serving(heading([0.0, 0.12, 0.03], fingers)) as server:
        trial = run(pack, server)
    assert (trial["fault"], trial["truth"]["peak_contact_n"]) == ("unsafe_action", 0)


def test_fingers_that_close_over_the_table_do_not_reach_into_it(run, tmp_path, surveyed):
    """The 2F-85's tips go 13 mm further out as they close."""
    pack = write_policy_pack(tmp_path, arguments="for_s: 6", **BY_TOOL)
    with serving(heading([0.45, 0.1, -0.006], lambda tool_m: float(tool_m[2] < -0.005))) as server:
        trial = run(pack, server, profile=surveyed)
    assert trial["tools_m"][:, 2].min() < -0.005
    assert trial["truth"]["peak_contact_n"] < 15
    assert trial["policy_runs"][0]["slowed_s"] + trial["policy_runs"][0]["held_s"] > 1


def test_a_table_that_is_higher_than_believed_is_met_gently_and_left(run, tmp_path, surveyed):
    pack = write_policy_pack(tmp_path, arguments="for_s: 7, patience_s: 10", **BY_TOOL)
    with serving(heading([0.45, 0.1, -0.01])) as server:
        trial = run(pack, server, IDEAL.with_error("table_height", 0.0015), surveyed)
    assert 0 < trial["truth"]["peak_contact_n"] < 15
    assert trial["tools_m"][-1, 2] > trial["tools_m"][:, 2].min() + 1e-4


def test_it_may_press_on_what_it_is_touching_and_a_step_can_follow(run, tmp_path, surveyed):
    pack = write_policy_pack(tmp_path, arguments="for_s: 16, touching: [table]", **BY_TOOL)
    text = (pack / "pack.yaml").read_text()
    (pack / "pack.yaml").write_text(edited(text, "[table]}}]", "[table]}}, {step: go_home}]"))
    with serving(heading([0.45, 0.1, -0.005])) as server:
        trial = run(pack, server, IDEAL.with_error("table_height", -0.0005), surveyed)
    assert trial["fault"] == "not_verified"
    assert 2 < trial["truth"]["peak_contact_n"] < 15
    assert trial["joints_rad"][-1] == pytest.approx(HOME_RAD, abs=2e-3)


def test_it_keeps_to_the_workspace_and_a_recovery_follows(run, tmp_path):
    box = "control: {workspace: {x_m: [0, 1], y_m: [-1, 0.2], z_m: [0, 1]}}"
    profile = load_profile(write_profile(tmp_path, f"{BLIND}\n{box}"))
    again = (
        "retry_budget: 1\nrecoveries: [{faults: [unsafe_action], attempts: 1, do: [step: go_home]}]"
    )
    pack = write_policy_pack(tmp_path / "pack", arguments="for_s: 5, patience_s: 0.5", rest=again)
    with serving(towards(step_rad=0.06)) as server:
        trial = run(pack, server, profile=profile)
    assert "outside control.workspace" in trial["recoveries"][0]["message"]
    assert 0.19 < trial["tools_m"][:, 1].max() <= 0.2
    assert len(trial["policy_runs"]) == 2


def test_noise_at_any_size_keeps_to_the_joints_ranges_speeds_and_accelerations(run, tmp_path):
    random, spin = np.random.default_rng(0), np.arange(1, 13)[:, None] * np.eye(6)[5] * -0.2
    pack = write_policy_pack(tmp_path, arguments="for_s: 9")
    with serving(lambda seen: seen["joints"] + spin + random.normal(0, 0.02, (12, 6))) as server:
        trial = run(pack, server)
    speeds_rad_s = np.diff(trial["joints_rad"], axis=0) / 0.02
    assert "wrist_3_joint out of its range" in trial["message"]
    assert -2 * np.pi < trial["joints_rad"][:, 5].min() < -6.1
    assert np.abs(speeds_rad_s).max() < 1.05
    assert np.abs(np.diff(speeds_rad_s, axis=0)).max() / 0.02 < 5


def test_a_part_that_a_policy_has_gripped_can_be_placed_by_a_step(run, tmp_path, profile):
    scene = """scene:
  block:
    {box_m: [0.04, 0.04, 0.06], color: "#D03020", mass_kg: 0.05, start: {x_m: 0.45, y_m: 0}}
"""
    seen = f"""{PLACE}, {{name: gripper_gap, unit: m}},
      {{name: entity_position, entity: block, frame: cell, unit: m}}"""
    pack = write_policy_pack(
        tmp_path, "protocol: openpi", seen, BY_TOOL["action"], "for_s: 5", scene
    )
    place = "{step: place, with: {entity: block, position_m: [0.5, -0.08, 0.03]}}"
    text = (pack / "pack.yaml").read_text()
    (pack / "pack.yaml").write_text(edited(text, "for_s: 5}}]", f"for_s: 5}}}}, {place}]"))

    def lift(seen):
        block_m, tool_m = seen["entity_position"], seen["tool_position"]
        if seen["gripper_gap"] < 0.05:
            return heading([*tool_m[:2], 0.1], 1.0, 0.015)(seen)
        over = np.linalg.norm(tool_m[:2] - block_m[:2]) < 0.005
        return heading([*block_m[:2], 0.03 if over else 0.12], float(tool_m[2] < 0.035), 0.015)(
            seen
        )

    with serving(lift) as server:
        trial = run(pack, server, profile=profile)
    block_m = trial["truth"]["entities"]["block"]["position_m"]
    assert block_m == pytest.approx([0.5, -0.08, 0.03], abs=0.005), trial["message"]


def test_a_fixture_that_nobody_has_located_is_not_taken_to_be_absent(run, tmp_path):
    untold = edited(POST, "    told_within: {position_m: 0.001, angle_rad: 0.01}\n", "")
    with serving(heading([0.7, 0.13, 0.2])) as server:
        trial = run(write_policy_pack(tmp_path, rest=untold, **BY_TOOL), server)
    assert (trial["fault"], server.seen) == ("object_not_seen", [])


def test_a_loose_part_that_jams_is_not_crushed(run, tmp_path, profile):
    block = """scene:
  block: {box_m: [0.06, 0.05, 0.06], color: "#D03020", mass_kg: 0.1, start: {x_m: 0.367, y_m: 0.26}}
"""

    def act(seen):
        low = seen["tool_position"][2] < 0.035
        return heading([0.367, 0.35 if low else 0.133, 0.03], step_m=0.01)(seen)

    pack = write_policy_pack(tmp_path, arguments="for_s: 7, patience_s: 3", rest=block, **BY_TOOL)
    with serving(act) as server:
        trial = run(pack, server, profile=profile)
    assert 0 < trial["truth"]["peak_contact_n"] < 15
    assert trial["tools_m"][:, 1].max() > 0.22


@pytest.mark.parametrize(
    ("action", "value"),
    [
        ("{name: joint_velocities, unit: rad/s}", 0.1),
        ("{name: joints, unit: rad, relative: previous}", 0.1 / 15),
    ],
)
def test_a_policy_of_single_steps_goes_as_far_as_it_asks(run, tmp_path, action, value):
    with serving(lambda _: value * np.eye(6)[0]) as server:
        trial = run(write_policy_pack(tmp_path, action=action, arguments="for_s: 3"), server)
    assert len(server.seen) == pytest.approx(3 * 15, abs=2)
    assert trial["joints_rad"][-1] - HOME_RAD == pytest.approx(0.3 * np.eye(6)[0], abs=0.035)


def test_fingers_do_not_open_through_a_fixture_that_they_would_end_beyond(run, tmp_path):
    rod = edited(edited(POST, "[0.06, 0.2, 0.3]", "[0.004, 0.02, 0.1]"), "0.55", "0.475")
    goal_m = np.array([0.45, 0.13, 0.085])

    def act(seen):
        there = np.linalg.norm(seen["tool_position"] - goal_m) < 0.002
        over = np.linalg.norm(seen["tool_position"][:2] - goal_m[:2]) < 0.002
        return heading(goal_m + np.array([0, 0, 0.1]) * (not over), float(not there))(seen)

    pack = write_policy_pack(tmp_path, arguments="for_s: 7", rest=rod, **BY_TOOL)
    with serving(act) as server:
        trial = run(pack, server)
    assert np.linalg.norm(trial["tools_m"] - goal_m, axis=1).min() < 0.002
    assert trial["truth"]["peak_contact_n"] == 0
