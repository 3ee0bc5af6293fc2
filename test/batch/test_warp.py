"""All on one cell, since Warp compiles its kernels again for each kind of model."""

import json
import sys

import numpy as np
import pytest

from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.interface import BufferFullError, DivergedError
from sim_bridge.batch.tapes import load_tape
from sim_bridge.gates import check
from sim_bridge.gates.backends import warp
from sim_bridge.world.steppers import native
from twinloop_cli.main import main

pytest.importorskip("mujoco_warp")

from sim_bridge.batch.warp_batch import Buffers, WarpBatch


@pytest.fixture(scope="module")
def tape():
    return load_tape("swing")


def varied(tape, worlds, steps=10):
    """Each world turns its base by an angle of its own."""
    controls = np.tile(tape.controls[:steps], (worlds, 1, 1))
    controls[:, :, 0] += 0.001 * np.arange(worlds)[:, None]
    return controls


def opened(tape, worlds, backend="warp"):
    batch = open_batch(backend, tape.world.model, worlds)
    batch.restore(tape.start)
    return batch


def test_the_check_threads_within_a_millimetre_and_prints_one_document(monkeypatch, capfd):
    """Of the gates, only the batch's own: the others' models would each be compiled."""
    monkeypatch.setattr(check, "profile_jobs", lambda *_: [])
    monkeypatch.setattr(check, "coarse_jobs", lambda _: [])
    monkeypatch.setattr(sys, "argv", ["twinloop", "backend", "check", "warp", "--json"])
    status, document = main(), json.loads(capfd.readouterr().out)
    found = {each["name"].removesuffix(" at 2 ms"): each["measured"] for each in document["gates"]}
    assert status == 0
    assert 0 < found["parity, threading tape 1: rope"] < 1
    assert 0 < found["parity, swing tape 1: rope"] < 1
    assert found["parity, threading tape 1: through the bore"] > 80
    assert found["undersized buffer: raises"] == 1


def test_a_gate_reads_forces_and_poses_as_on_native():
    worlds = []
    for backend in (native, warp):
        world = load_tape("swing").world
        world.data.xfrc_applied[world.rope.bodies.start, 2] = 0.05
        backend(world.model, world.data)(30)
        worlds.append(world)
    ours, theirs = worlds
    assert theirs.rope.centres_m()[0, 2] > 0.004
    assert theirs.rope.points_m() == pytest.approx(ours.rope.points_m(), abs=1e-4)
    lift = ours.model.body("rope_0").dofadr[0] + 2
    assert theirs.data.qfrc_constraint[lift] == pytest.approx(
        ours.data.qfrc_constraint[lift], rel=0.02
    )


def test_a_world_is_the_same_alone_or_beside_broken_and_idle_ones(tape):
    batch, alone, controls = opened(tape, 5), opened(tape, 1), varied(tape, 5)
    if batch.device != "cpu":
        pytest.skip("on a GPU the order of sums depends on the number of worlds")
    alone.step(controls[2:3])
    states, bad = batch.states(), controls.copy()
    states[3, 1:40] = bad[1, 3, 0] = bad[4] = np.nan
    batch.restore(states)
    with pytest.raises(DivergedError, match="world 1 and 1 more, a command") as caught:
        batch.step(bad, np.arange(5) < 4)
    assert caught.value.worlds == [1, 3]
    assert np.array_equal(batch.states()[2], alone.states()[0])
    batch.restore(tape.start, np.arange(5) != 3)
    with pytest.raises(DivergedError, match="world 3, the simulation diverged"):
        batch.step(controls[:, :1])
    batch.restore(tape.start)
    batch.step(controls[[2] * 5])
    assert (batch.states() == alone.states()).all()


@pytest.mark.parametrize(
    ("buffers", "name"),
    [(Buffers(8, 400), r"contact buffer \(nconmax 8"), (Buffers(128, 32), r"\(njmax 32")],
)
def test_either_buffer_raises_by_name_and_prints_nothing(tape, capfd, buffers, name):
    batch = WarpBatch(tape.world.model, 2, buffers)
    batch.restore(tape.start)
    with pytest.raises(BufferFullError, match=f"{name}.*larger buffers") as caught:
        batch.step(varied(tape, 2))
    assert caught.value.worlds == [0, 1]
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("backend", ["native", "warp"])
def test_torch_shares_the_state_and_gives_the_controls(tape, backend):
    torch = pytest.importorskip("torch")
    batch, other, controls = opened(tape, 2, backend), opened(tape, 2, backend), varied(tape, 2)
    qpos, qvel, ctrl = batch.tensors()
    assert qpos.device == torch.device(batch.device)
    batch.step(torch.tensor(controls, device=batch.device, requires_grad=True))
    other.step(controls)
    ctrl[:] = torch.tensor(controls[::-1, -1].copy())
    batch.advance(3)
    other.step(controls[::-1, [-1] * 3])
    qpos[1, 0], qvel[1, 0] = 0.5, 0.25
    states, expected, nq = batch.states(), other.states(), qpos.shape[1]
    expected[1, [1, 1 + nq]] = 0.5, 0.25
    assert states[:, : 1 + 2 * nq] == pytest.approx(expected[:, : 1 + 2 * nq], abs=1e-6)
    assert np.array_equal(qpos.cpu().numpy(), states[:, 1 : 1 + nq])
    assert batch.tensors().qpos.data_ptr() == qpos.data_ptr()
