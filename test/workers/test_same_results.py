"""Real trials and fits, on two workers and in this process."""

import json
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest

from hardware_profiles.calibration.contact import Rig
from hardware_profiles.schema.cell import RopeClass
from qualification.batch import run_trial, run_trials_on
from qualification.campaigns.local import replay
from qualification.campaigns.opening import begin
from qualification.campaigns.pooled import run_on
from qualification.campaigns.protocol import Protocol
from qualification.ledger.audit import audit
from qualification.ledger.chain import Ledger
from qualification.portable import PortableProfile, files_in
from qualification.trial import TrialSpec
from sim_bridge.calibration.actuator.arm_fit import ArmFit
from sim_bridge.calibration.actuator.csv_logs import read_csv_log
from sim_bridge.calibration.contact.model import box_model, roll_out
from sim_bridge.calibration.contact.posterior import Posterior, prior_from, values_at
from sim_bridge.calibration.contact.reading import read_toss
from sim_bridge.calibration.rope.fitting import fit_rope
from sim_bridge.calibration.rope.from_sheets import measurements_from
from sim_bridge.calibration.rope.measurements import Measurements
from twinloop_types.errors import InputError
from twinloop_workers.pool import IN_PROCESS, open_pool

from campaigns import brief_pack


@pytest.fixture(scope="module")
def pool():
    with open_pool(2) as pool:
        yield pool


def sheet(path, header, rows):
    np.savetxt(path, rows, "%.7f", ",", header=header, comments="")
    return path


def test_a_trial_needs_none_of_its_files_and_brings_back_its_own(pool, profile, tmp_path):
    site, here, away = (tmp_path / name for name in ("site", "here", "away"))
    spec = TrialSpec(brief_pack(site), 1000)
    own = profile.model_copy(update={"model": Path(shutil.copy(profile.model, site))})
    here.mkdir()
    away.mkdir()
    expected = run_trial(own, spec, here, bags=here)
    trials = run_trials_on(pool, own, [spec], away, bags=away)
    shutil.rmtree(site)
    assert [trial | {"wall_s": 0} for trial in trials] == [expected | {"wall_s": 0}]
    assert files_in(away / "seed1000") == files_in(here / "seed1000")
    ours, theirs = (json.loads(*map(Path.read_text, each.glob("*.json"))) for each in (here, away))
    assert ours | {"wall_s": 0} == theirs | {"wall_s": 0}


def test_the_command_gives_its_workers_trials_in_the_order_of_their_seeds(command, tmp_path):
    words = "trials", brief_pack(tmp_path / "brief"), "--seeds", "1000:1002", "--workers", 2
    status, document = command(*words, "--plant=ideal")
    assert status == 0
    assert [(each["seed"], each["fault"]) for each in document["trials"]] == [
        (1000, "timed_out"),
        (1001, "timed_out"),
    ]


def test_a_campaign_on_workers_replays_bit_for_bit(pool, profile, tmp_path):
    skill, ledger = brief_pack(tmp_path / "brief"), Ledger()
    protocol = Protocol(format=1, skill=skill, judge="plant", trials=2, seeds="1000:1002")
    with begin(ledger, "one", protocol, profile, "process") as (campaign,):
        _, last = run_on(pool, campaign)
    again = replay(ledger, campaign.record, 2)
    assert (again["seed"], again["identical"], again["same_outcome"]) == (1001, True, True)
    assert (last.slices.keys(), last.peak_force_n > 0) == ({"material", "start"}, True)
    assert [Path(name).name for name in last.files] == [
        "000002.mcap",
        "metadata.yaml",
        "trial.json",
    ]
    assert audit(ledger)["ok"]


def test_a_model_travels_with_its_includes_and_meshes(profile, tmp_path):
    for folder in ("robot", "parts", "meshes"):
        (tmp_path / "site" / folder).mkdir(parents=True)
    site, corners = tmp_path / "site", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 {}\n"
    faces = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    (site / "meshes/near.obj").write_text(corners.format(1) + faces)
    (site / "far.obj").write_text(corners.format(2) + faces)
    (site / "parts/hand.xml").write_text(
        f'<mujoco><asset><mesh file="near.obj"/><mesh file="{site}/far.obj"/></asset></mujoco>'
    )
    (model := site / "robot/arm.xml").write_text(
        '<mujoco><compiler meshdir="../meshes"/><include file="../parts/hand.xml"/></mujoco>'
    )
    expected = mujoco.MjModel.from_xml_path(str(model)).mesh_vert
    portable = PortableProfile.of(profile.model_copy(update={"model": model}))
    shutil.rmtree(site)
    with portable.opened() as copy:
        assert np.array_equal(mujoco.MjModel.from_xml_path(str(copy.model)).mesh_vert, expected)
    with pytest.raises(InputError, match=f"^{model}: odd"), portable.opened() as copy:
        raise InputError(f"{copy.model}: odd")


def test_a_contact_cost_is_the_same_however_its_rows_are_shared(pool, tmp_path):
    rig = Rig(edges_m=(0.1,) * 3, mass_kg=0.3, inertia_kgm2=(5e-4,) * 3)
    scores, times_s = np.random.default_rng(1000).normal(0, 0.5, (3, 10)), np.arange(35) / 100
    start = np.array([[0, 0, 0.11, 1, 0, 0, 0, 0.8, 0.3, -0.2, 1, 2, 1.5]])
    (states,) = roll_out([box_model(rig, *values_at(rig, np.zeros((1, 10))))], start, times_s)
    header = "t,x,y,z,qw,qx,qy,qz,vx,vy,vz,wx_body,wy_body,wz_body"
    toss, _ = read_toss(sheet(tmp_path / "toss.csv", header, np.c_[times_s, states]), rig, None)
    threads, *others = (
        Posterior(rig, [toss], prior_from(rig, None), pool=each).cost(scores).tolist()
        for each in (None, IN_PROCESS, pool)
    )
    assert np.isfinite(threads).all()
    assert others == [threads, threads]


def test_an_arm_and_a_rope_are_fitted_the_same(pool, tmp_path):
    times_s = np.arange(0, 4, 0.02)
    waves = [np.sin(np.outer(times_s - late_s, [2, 3])) / 3 for late_s in (0, 0.06)]
    path = sheet(tmp_path / "arm.csv", "t,cmd_a,cmd_b,q_a,q_b", np.c_[times_s, *waves])
    logs, tables, ropes = [read_csv_log(path)[0]], [], []
    xs_m = np.linspace(-0.015, 0.18, 14)
    zs_m = -(xs_m.clip(0) ** 2) * (6 * 0.18**2 - 4 * 0.18 * xs_m + xs_m**2) / (24 * 0.2**3)
    shape = sheet(tmp_path / "shape.csv", "x,y,z,held", np.c_[xs_m, 0 * xs_m, zs_m, xs_m < 1e-6])
    for each in (IN_PROCESS, pool):
        (arm := ArmFit(logs, None)).fit(logs, lambda: None, each)
        tables.append(arm.table)
        ropes.append(fit_rope(measurements_from(shape), Measurements(), RopeClass(), pool=each))
    assert np.array_equal(*tables)
    assert not np.array_equal(tables[0], ArmFit(logs, None).table)
    assert ropes[0].calibration == ropes[1].calibration
