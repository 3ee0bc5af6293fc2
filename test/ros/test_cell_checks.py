"""What a cell remembers over a change of profile, and checks before a campaign spends a trial."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from twinloop import msg

from hardware_profiles.loading import load_profile
from hardware_profiles.ros import told
from qualification.campaigns.options import Attester
from qualification.ledger.chain import Ledger
from qualification.ros import campaign_goal
from twinloop_io.ros import names, qos
from twinloop_io.ros.entities import poses_to_msg
from twinloop_types.geometry import Pose

from support import write_job, write_profile


@pytest.mark.parametrize(
    ("change", "simulated", "kept"),
    [
        ("control: {tool_speed_m_s: 0.1}", False, True),
        ("control: {tool_speed_m_s: 0.1}", True, False),
        ("cell: {table_height_m: -0.01}", False, False),
    ],
)
def test_a_declared_pose_outlives_a_change_of_profile_that_leaves_the_cell_as_it_was(
    probe, profile, tmp_path, monkeypatch, change, simulated, kept
):
    monkeypatch.setattr(told, "CellNode", type(probe))
    probe.declared, probe.simulated = {}, simulated
    inbox, sender = (
        told.PoseInbox(probe, profile),
        probe.create_publisher(msg.Poses, names.POSES, qos.LATCHED),
    )
    sender.publish(poses_to_msg({"nest": Pose.from_rpy((0.5, 0.1, 0), (0, 0, 0))}, profile.frame))
    probe.until(inbox.take, "the pose")
    probe.destroy_publisher(sender)
    inbox.close()
    inbox = told.PoseInbox(probe, load_profile(write_profile(tmp_path, change)))
    heard = {name: pose.position_m.tolist() for name, pose in inbox.take().items()}
    assert (heard, inbox.take()) == ({"nest": [0.5, 0.1, 0]} if kept else {}, {})


@pytest.mark.parametrize(
    ("serial", "on_plant", "cause"),
    [
        ("8", False, "is for the robot 7, and this cell was started on 8"),
        ("7", False, "is a shipped example"),
        ("", True, "nothing would measure the load on the wrist"),
    ],
)
def test_a_campaign_that_could_not_count_is_refused_before_it_is_frozen(
    command, tmp_path, monkeypatch, serial, on_plant, cause
):
    def no_doubts(*_):
        yield from ()

    monkeypatch.setattr(campaign_goal, "Senses", MagicMock())
    monkeypatch.setattr(campaign_goal, "standing_of", no_doubts)
    command("pack", "keygen", "--out", tmp_path / "key")
    command("pack", "trust", tmp_path / "key.pub")
    profile = load_profile(write_profile(tmp_path, "wrist: null\ncell: {confirmed: true}"))
    skill = write_job(tmp_path / "job", "[{step: release}]", "limits: {max_load_n: 5}")
    request = SimpleNamespace(
        name="one",
        rivals=[],
        protocol=f"format: 1\nskill: {skill}\ntrials: 1",
        attestation_json=Attester("hardware", "me", "7", tmp_path / "key").signed("one", "0" * 64),
    )
    node = SimpleNamespace(serial=serial, simulated=False, on_plant=on_plant, policy_servers=[])
    goal = MagicMock(request=request, cancel_requested=False)
    list(
        campaign_goal.CampaignGoal(MagicMock(node=node, profile=profile), goal, "0" * 64).conduct()
    )
    (result,) = goal.end.call_args.args
    assert cause in result.error
    assert (result.input_refused, Ledger().read()) == (True, [])
