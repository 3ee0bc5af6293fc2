import json

import pytest

from hardware_profiles.fingerprint import fingerprint
from skill_executor.executor import Executor
from skill_executor.packs.certificate import Certificate, sign_certificate
from skill_executor.packs.keys import read_private_key
from skill_executor.packs.library import open_bundle
from skill_executor.packs.records import encoded
from skill_executor.runs import Run
from skill_executor.software.stamp import Installed, Setting
from twinloop_types.outcomes import Purpose

from scripted import Say, Swing
from support import borrowing, changed

SWING = "\nprocedure: [{step: swing}, {step: say, with: {word: a, for_s: 1.5}}]"


@pytest.fixture
def site(profile):
    return changed(profile, cell={"confirmed": True})


@pytest.fixture
def certify(harness, site, command, tmp_path):
    """Puts a made-up certificate in the harness's pack, signed by a key that the site trusts."""
    command("pack", "keygen", "--out", tmp_path / "key")
    command("pack", "trust", tmp_path / "key.pub")
    bundle = open_bundle(harness.write(SWING))
    claim = Certificate(
        pack_hash=bundle.pack_hash,
        software=Installed(bundle).on_disk(Setting()),
        serial="R1",
        confidence=0.95,
        profile_fingerprint=fingerprint(site),
        level="hardware",
        verdict="qualified",
        trials=59,
        successes=59,
        lower_bound=0.95,
    )
    (harness.folder / "evidence").mkdir()

    def certify(file="a.json", **changes):
        key, path = read_private_key(tmp_path / "key"), harness.folder / "evidence" / file
        path.write_bytes(sign_certificate(claim.model_copy(update=changes), key))
        return path

    return certify


def reasons(profile, skill, parameters=(), *, external=True, purpose=Purpose.SERVICE):
    executor = Executor(profile, external=external)
    executor.admission.serial = "r1"
    if purpose is Purpose.CAMPAIGN:
        executor.admission.open_trial = open_bundle(str(skill)).pack_hash
    run = executor.start(str(skill), dict(parameters), 0.0, purpose)
    return [] if isinstance(run, Run) else [str(reason) for reason in run.reasons]


def test_every_reason_is_given_at_once(harness, profile):
    skill = harness.write("requires: {robot: {min_joints: 7}, sensors: [gel]}" + SWING)
    result = Executor(profile, external=True).start(skill, {"x": "1"}, 0.0)
    assert [reason["fault"] for reason in result.to_json()["reasons"]] == [
        "bad_goal",
        "profile_unfit",
        "profile_unfit",
        "cell_unconfirmed",
        "evidence_missing",
    ]
    assert all(reason.message.rstrip(".") in result.fault.message for reason in result.reasons)


@pytest.mark.parametrize(
    ("template", "fitting", "unfit"),
    [
        ("requires: {robot: {min_joints: %s}}", 6, 7),
        ("requires: {robot: {models: [FR3, %s]}}", "UR5e", "UR10"),
        ("requires: {gripper: {min_opening_m: %s}}", 0.08, 0.09),
        ("requires: {gripper: {force_n: [5, %s]}}", 20, 19),
        ("requires: {controller: {modes: [%s]}}", "lead", "step"),
        ("requires: {controller: {drivers: [%s]}}", "trajectory_topic", "acme"),
        ("requires: {controller: {min_rate_hz: %s}}", 50, 51),
        ("requires: {sensors: [camera, [%s]]}", "gel, touch", "gel"),
        ("requires: {runtime: {components: [%s]}}", "twin", "planner"),
        ("requires: {runtime: {memory_mb: %s}}", 100, 10**9),
        ("limits: {rope: {length_m: [0.4, %s]}}", 0.6, 0.55),
        ("limits: {rope: {length_m: [%s, 0.6]}}", 0.3, 0.45),
    ],
)
def test_each_need_is_held_against_the_profile(harness, profile, template, fitting, unfit):
    assert reasons(profile, harness.write(template % fitting + SWING), external=False) == []
    (reason,) = reasons(profile, harness.write(template % unfit + SWING), external=False)
    assert reason.startswith("profile_unfit")
    assert str(unfit) in reason or unfit == 10**9


@pytest.mark.parametrize(
    ("text", "version", "count"),
    [
        ("", 1, 0),
        ("", 2, 0),
        ("requires: {fixtures: [eyelet]}", 2, 1),
        pytest.param(
            "verifier: {check: threaded, with: {through_m: 0.09, behind_m: 0.09}}",
            1,
            1,
            marks=pytest.mark.task("thread_rope"),
        ),
    ],
)
def test_only_a_pack_that_needs_the_eyelet_misses_it(harness, profile, text, version, count):
    bare = changed(profile, cell={"eyelet": None})
    assert len(reasons(bare, harness.write(text + SWING, version), external=False)) == count


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"verdict": "inconclusive"}, "its verdict is 'inconclusive'"),
        ({"pack_hash": "0" * 64}, "it has lapsed"),
        ({"profile_fingerprint": "0" * 64}, "for another profile"),
        ({"level": "hil"}, "its level is only hil"),
        ({"level": "flight"}, "its level is only simulation"),
        ({"software": None}, "does not name the code"),
        ({"serial": "R2"}, "only for the robot R2, and this is r1"),
        ({"serial": ""}, "only for the robot that ran it"),
        ({"lower_bound": 0.8999}, "only 0.899, and admission.min_success_rate is 0.9"),
        ({"confidence": 0.9}, "only 0.9, and admission.min_confidence is 0.95"),
        ({"format": 2}, "Upgrade twinloop"),
        ({"successes": 60}, "successes over trials"),
    ],
)
def test_a_certificate_counts_only_if_all_of_it_holds(harness, site, certify, changes, cause):
    certify(**changes)
    (reason,) = reasons(site, harness.folder)
    assert reason.startswith("evidence_missing")
    assert cause in reason
    certify("b.json")
    assert reasons(site, harness.folder) == []


def test_an_edited_certificate_does_not_count(harness, site, certify):
    path = certify(level="simulation")
    path.write_bytes(encoded(json.loads(path.read_bytes()) | {"level": "hardware"}))
    assert "altered since it was signed" in reasons(site, harness.folder)[0]


def test_evidence_travels_in_the_zip_and_lapses(harness, site, certify, command, monkeypatch):
    certify()
    command("pack", "build", harness.folder, "--out", harness.folder / "a.zip")
    command("pack", "install", harness.folder / "a.zip")
    assert reasons(site, "probe") == []
    with monkeypatch.context() as patch:
        patch.setattr(Say, "VERSION", 2)
        assert "say is version 2" in reasons(site, "probe")[0]
    (shown,) = command("pack", "inspect", "probe")[1]["evidence"]
    assert (shown["level"], shown["flaws"]) == ("hardware", [])
    assert command("pack", "untrust", shown["signer"][:8])[1]["trusted"] == []
    assert "does not trust" in reasons(site, "probe")[0]


@pytest.mark.parametrize("external", [True, False])
def test_the_profile_sets_the_level_demanded(harness, site, certify, external):
    certify(level="hil")
    admitted = [
        not reasons(changed(site, cell={"evidence": level}), harness.folder, external=external)
        for level in (None, "none", "simulation", "hil", "hardware")
    ]
    assert admitted == [not external, True, True, True, False]


@pytest.mark.parametrize("purpose", [Purpose.COMMISSIONING, Purpose.CAMPAIGN])
def test_a_purpose_waives_evidence_and_nothing_else(harness, profile, purpose):
    skill = harness.write("requires: {sensors: [gel]}" + SWING)
    codes = [reason.split(":")[0] for reason in reasons(profile, skill, purpose=purpose)]
    assert codes == ["profile_unfit", "cell_unconfirmed"]


def test_commissioning_slows_one_goal_and_stretches_its_timeout(harness, site):
    harness.executor = Executor(site, external=True)
    text = "timeout_s: 1" + SWING
    assert harness.run(text, purpose=Purpose.COMMISSIONING).outcome == "succeeded"
    harness.executor.admission.open_trial = open_bundle(str(harness.folder)).pack_hash
    assert harness.run(text, purpose=Purpose.CAMPAIGN).fault.code == "timed_out"
    assert [command.speed for command in harness.commands[:2]] == [0.25, 1.0]


NUMB = {"maybe_wrist": None, "maybe_touch": None}


@pytest.mark.parametrize("skill", borrowing("thread_rope", "route_rope"))
def test_a_rope_skill_needs_a_force_sensor_to_move_a_real_robot(site, skill):
    def refusals(profile, **options):
        return reasons(profile, skill, purpose=Purpose.COMMISSIONING, **options)

    (reason,) = refusals(changed(site, **NUMB))
    assert reason.startswith("profile_unfit")
    assert "the pull on what is held for " in reason
    assert refusals(changed(site, **NUMB), external=False) == []
    assert refusals(changed(site, maybe_wrist=None)) == []
    assert refusals(changed(site, maybe_touch=None)) == []


PUSH = "procedure: [{step: push_cubes, with: {x_m: 0.5, y_m: 0}}]"


@pytest.mark.parametrize(
    ("text", "lacking", "watcher"),
    [
        ("procedure: [{step: go_home}, {step: doze}]", NUMB, None),
        (SWING, NUMB, "for say, swing:"),
        ("limits: {max_pull_n: 2}\nprocedure: [{step: doze}]", NUMB, "limits.max_pull_n"),
        ("limits: {max_pull_n: 2}" + SWING, {"maybe_wrist": None}, None),
        ("limits: {max_load_n: 9}" + SWING, {"maybe_wrist": None}, "limits.max_load_n"),
        pytest.param(
            PUSH,
            {"maybe_wrist": None},
            "the load on the wrist for push_cubes",
            marks=pytest.mark.task("push_object"),
        ),
    ],
)
def test_a_guard_with_no_sensor_has_failed(harness, site, text, lacking, watcher):
    found = reasons(changed(site, **lacking), harness.write(text), purpose=Purpose.COMMISSIONING)
    assert [watcher in each for each in found] == ([True] if watcher else [])


@pytest.mark.parametrize(("limits", "fault"), [("{}", None), ("{max_pull_n: 2}", "sensor_stale")])
def test_no_step_moves_past_a_limit_whose_sensor_is_silent(harness, monkeypatch, limits, fault):
    monkeypatch.setattr(Swing, "NEEDS_TOUCH", False)
    harness.numb_s = (0.1, 1.5)
    result = harness.run(
        f"limits: {limits}\nprocedure: [{{step: doze}}, {{step: swing}}, {{step: doze}}]"
    )
    assert (result.fault and result.fault.code, "MoveJoints" in harness.sent) == (fault, not fault)
