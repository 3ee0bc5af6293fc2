import hashlib
from itertools import count

import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from qualification.campaigns.record import records
from qualification.ledger.chain import Ledger
from skill_executor.packs.library import open_bundle
from skill_executor.policies.identity import PROBES
from twinloop_types.outcomes import Purpose

from learned import (
    BLIND,
    HOME_RAD,
    reaching_onnx,
    serving,
    towards,
    write_onnx_pack,
    write_policy_pack,
)
from support import Rig, edited, write_profile

BRIEF = "for_s: 1.2"


@pytest.fixture
def key(command, tmp_path):
    command("pack", "keygen", "--out", tmp_path / "key")
    command("pack", "trust", tmp_path / "key.pub")
    return tmp_path / "key"


def test_a_certificate_names_the_weights_and_its_report_the_shield(command, tmp_path, blind, key):
    pack = write_onnx_pack(tmp_path / "pack", arguments=BRIEF)
    _, found = command("qualify", "start", pack, "--name=one", "--trials=1", "--profile", blind)
    assert (found["successes"], found["shield"]["trials"]) == (1, 1)
    _, issued = command("qualify", "certify", "one", "--key", key, "--out", tmp_path / "c.zip")
    digest = hashlib.sha256((pack / "policy.onnx").read_bytes()).hexdigest()
    assert issued["certificate"]["policies"]["vla"]["weights_sha256"] == digest
    command("qualify", "report", "one", "--out", tmp_path / "one.html")
    assert "The shield" in (page := (tmp_path / "one.html").read_text())
    assert digest in page


@pytest.mark.parametrize("changed", ["metadata", "act"])
def test_a_server_that_is_replaced_pauses_its_campaign(command, tmp_path, blind, changed):
    pack, sound = write_policy_pack(tmp_path / "pack", arguments=BRIEF), towards()

    def replaced_in_the_first_trial(seen):
        if 0.05 < seen["joints"][0] < 0.3 and np.allclose(
            seen["joints"][1:], HOME_RAD[1:], atol=0.01
        ):
            setattr(
                server, changed, {"step": 2} if changed == "metadata" else towards(step_rad=0.031)
            )
        return sound(seen)

    with serving(replaced_in_the_first_trial, {"step": 1}) as server:
        words = "--name=one", "--trials=2", "--profile", blind, server.flag
        status, found = command("qualify", "start", pack, *words)
        assert (status, "has been replaced" in found["error"]) == (2, True), found
        assert command("qualify", "status", "one")[1]["counted"] == 1
        server.act, server.metadata = sound, {"step": 1}
        assert command("qualify", "resume", "one", server.flag)[1]["counted"] == 2


def test_in_service_only_the_server_that_was_certified_moves_the_arm(command, tmp_path, key):
    lax = "admission: {min_success_rate: 0.01}\n"
    site = write_profile(tmp_path, lax + edited(BLIND, "confirmed: true", "evidence: simulation"))
    pack, zipped = write_policy_pack(tmp_path / "pack", arguments=BRIEF), tmp_path / "c.zip"
    with serving(towards(), {"model": "<b>a</b>"}) as server:
        words = "--name=one", "--trials=1", "--threshold=0.02", "--profile", site, server.flag
        command("qualify", "start", pack, *words)
        known = command("qualify", "certify", "one", "--key", key, "--out", zipped)[1][
            "certificate"
        ]
        assert "weaker" in known["policies"]["vla"]["statement"]
        assert server.address not in str(known)
        for act, fault in ((towards(), None), (towards(HOME_RAD), "policy_changed")):
            rig, server.act = Rig(load_profile(site)), act
            rig.executor.admission.servers = {"vla": server.address}
            goal = rig.executor.start(str(zipped), {}, rig.now_s, Purpose.SERVICE)
            rig.run_until(lambda goal=goal: goal.result, 20)
            assert (goal.result.fault and goal.result.fault.code) == fault
    assert np.abs(np.array(rig.path_rad) - HOME_RAD).max() < 1e-3


def test_a_server_whose_answers_vary_is_known_by_its_word_alone(command, tmp_path, blind):
    asks, sound = count(), towards()
    with serving(lambda seen: sound(seen) + 0.004 * np.sin(next(asks))) as server:
        words = "--name=one", "--trials=2", "--profile", blind, server.flag
        _, found = command(
            "qualify", "start", write_policy_pack(tmp_path / "p", arguments=BRIEF), *words
        )
    assert (found["counted"], found["policies"]["vla"]["answers"]) == (2, None)
    assert "its answers vary" in found["policies"]["vla"]["statement"]


def test_a_comparison_pairs_starts_hides_its_order_and_stops_when_it_knows(
    command, tmp_path, blind, key
):
    good = write_onnx_pack(tmp_path / "good", arguments=BRIEF, name="good")
    lazy = write_onnx_pack(
        tmp_path / "lazy", reaching_onnx(HOME_RAD), arguments="for_s: 0.1", name="lazy"
    )
    status, found = command("qualify", "compare", lazy, good, "--name=both", "--profile", blind)
    # (2 ** (n + 1) - 1) / (n + 1) first passes 2 / 0.05 at 8.
    assert (status, found["best"]["skill"], found["starts"]) == (0, "good", 8)
    first, second = (records(Ledger().read())[f"both.{n}"].attempts for n in (1, 2))
    assert [each.seed for each in first] == [each.seed for each in second]
    assert command("qualify", "resume", "both.2")[1] == found
    assert (
        "has no bound"
        in command("qualify", "certify", "both.2", "--key", key, "--install")[1]["error"]
    )
    words = "--name=again", "--bridge=both.2", "--profile", blind
    assert "was part of a comparison" in command("qualify", "start", good, *words)[1]["error"]
    assert "already" in command("qualify", "start", good, "--name=both", "--trials=1")[1]["error"]
    assert command("ledger", "verify")[0] == 0


def test_an_unfinished_comparison_shows_no_result_and_each_pack_has_its_own_server(
    command, tmp_path, blind
):
    packs = [write_policy_pack(tmp_path / name, arguments=BRIEF, name=name) for name in "ab"]

    def tiring(seen):
        two.metadata = {"again": len(one.seen) > 14}
        return towards()(seen)

    with serving(tiring) as one, serving(towards(HOME_RAD), {"again": False}) as two:
        flags = f"--policy-server=a.vla={one.address}", f"--policy-server=b.vla={two.address}"
        assert (
            command("qualify", "compare", *packs, "--name=both", "--profile", blind, *flags)[0] == 2
        )
    status, found = command("qualify", "status", "both")
    assert (status, found["state"], found["pairs"]) == (1, "unfinished", [])
    assert [each["successes"] for each in found["compared"]] == [None, None]
    assert "hidden" in command("qualify", "status", "both.1")[1]["error"]
    assert command("qualify", "list")[1]["campaigns"] == []


def test_a_trial_by_another_server_is_not_credited_to_the_frozen_one(command, tmp_path, blind):
    def replaced_after_the_last_question(seen):
        if len(server.seen) == 3 * PROBES:  # Twice to freeze it, and once before the trial.
            server.act, server.metadata = towards(), {"who": "another"}
        return seen["joints"]

    pack = write_policy_pack(tmp_path / "pack", arguments=BRIEF)
    with serving(replaced_after_the_last_question) as server:
        words = "--name=one", "--trials=1", "--threshold=0.02", "--profile", blind, server.flag
        found = command("qualify", "start", pack, *words)[1]
    assert (found["counted"], found["successes"], len(server.seen)) == (1, 0, 3 * PROBES)


@pytest.mark.parametrize(
    "other", [np.full((4, 6), -4e-4), np.linspace(0, 8e-4, 4)[:, None] * np.ones(6)]
)
def test_probes_tell_small_answers_apart(tmp_path, profile, other):
    policies = open_bundle(str(write_policy_pack(tmp_path))).policies
    with serving(lambda _: np.full((4, 6), 4e-4)) as server:
        known = policies.identities(servers := {"vla": server.address}, profile)
        server.act = lambda _: np.full((4, 6), 4.0001e-4)
        assert policies.lapse(servers, profile, known) is None
        server.act = lambda _: other
        assert "probes differently" in policies.lapse(servers, profile, known)


@pytest.mark.parametrize("words", [("trials",), ("qualify", "start", "--name=one", "--trials=46")])
def test_an_address_for_no_policy_is_refused(command, tmp_path, words):
    flags = "--policy-server=vla=ws://127.0.0.1:9", "--policy-server=old.vla=ws://127.0.0.1:9"
    status, found = command(*words, write_policy_pack(tmp_path / "old"), *flags)
    assert (status, "Those are: reach.vla, vla" in found["error"]) == (2, True), found
