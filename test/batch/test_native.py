import importlib.util
import pickle

import mujoco
import numpy as np
import pytest

from hardware_profiles.schema.physics import Physics
from sim_bridge.batch.backends import open_batch
from sim_bridge.batch.interface import STATE, BufferFullError, DivergedError, state_of
from sim_bridge.batch.tapes import THREADING, load_tape
from sim_bridge.gates.parity import apart_mm, through_m


@pytest.fixture(scope="module")
def tape():
    return load_tape("swing")


def varied(tape, worlds, steps=40):
    """Each world turns its base by an angle of its own."""
    controls = np.tile(tape.controls[:steps], (worlds, 1, 1))
    controls[:, :, 0] += 0.001 * np.arange(worlds)[:, None]
    return controls


def opened(tape, worlds, threads=1):
    batch = open_batch("native", tape.world.model, worlds, threads)
    batch.restore(tape.start)
    return batch


def looped(tape, rows):
    model = tape.world.model
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, tape.start, STATE)
    for data.ctrl in rows:
        mujoco.mj_step(model, data)
    return state_of(model, data)


@pytest.mark.parametrize(("worlds", "threads"), [(1, 1), (3, 1), (3, 2), (5, 0)])
def test_each_world_is_a_plain_loop_to_the_bit(tape, worlds, threads):
    batch, controls = opened(tape, worlds, threads), varied(tape, worlds)
    batch.step(controls[:, :15])
    batch.step(controls[:, 15:])
    assert np.array_equal(batch.states(), [looped(tape, rows) for rows in controls])


def test_a_snapshot_taken_in_a_grasp_goes_on_alike_in_another_batch(tape):
    batch, other = opened(tape, 1), opened(tape, 2, 2)
    batch.step(tape.controls[None, :200])
    other.restore(batch.states()[0], np.array([False, True]))
    assert np.array_equal(other.states()[0], tape.start)
    batch.step(tape.controls[None, 200:250])
    other.step(np.tile(tape.controls[200:250], (2, 1, 1)), np.array([False, True]))
    assert np.array_equal(other.states()[1], batch.states()[0])


def test_diverged_worlds_raise_until_restored_and_spare_the_others(tape):
    batch, controls = opened(tape, 4), varied(tape, 4)
    states, bad = batch.states(), controls.copy()
    states[3, 1] = bad[1, 7, 0] = np.nan
    batch.restore(states)
    with pytest.raises(DivergedError, match="world 1 and 1 more, a command") as caught:
        batch.step(bad)
    assert pickle.loads(pickle.dumps(caught.value)).worlds == [1, 3]
    assert np.array_equal(batch.states()[2], looped(tape, controls[2]))
    batch.step(controls, np.array([True, False, True, False]))
    with pytest.raises(DivergedError, match="world 1 and 1 more"):
        batch.advance(1)
    batch.restore(tape.start)
    batch.step(controls)
    assert np.array_equal(batch.states(), [looped(tape, rows) for rows in controls])


@pytest.mark.parametrize("memory_mb", [0.05, 0.1, 0.25])
def test_a_full_buffer_is_an_error_of_its_own(memory_mb):
    tape = load_tape("swing", Physics().model_copy(update={"memory_mb": memory_mb}))
    batch, controls = opened(tape, 3), varied(tape, 3, 5)
    states, model = batch.states(), tape.world.model
    states[2, 1 + model.jnt_qposadr[model.body("rope_0").jntadr[0]] + 2] = 2.0
    batch.restore(states)  # The last world's rope is in the air, and needs no contacts.
    for _ in range(2):
        with pytest.raises(BufferFullError, match=r"was full. Raise physics.memory_mb") as caught:
            batch.step(controls)
    assert caught.value.worlds == [0, 1]
    assert batch.states()[2, 0] == pytest.approx(0.02)
    assert not isinstance(caught.value, DivergedError)


def test_a_wrong_shape_is_refused_and_not_broadcast(tape):
    batch = opened(tape, 2)
    with pytest.raises(ValueError, match=r"\(2, steps, 7\)"):
        batch.step(tape.controls[None, :3])
    with pytest.raises(ValueError, match="booleans"):
        batch.step(varied(tape, 2), np.array([0, 1]))
    with pytest.raises(ValueError, match="states have shape"):
        batch.restore(tape.start[None])


def test_the_threading_tape_threads_by_two_grasps_and_not_without_them():
    tape = load_tape("threading")
    world, batch = tape.world, opened(tape, 1)
    played = tape.play(batch)
    pinched, beyond_mm = "", []
    for end_s in np.cumsum([move.duration_s for move in THREADING[1:]]):
        beyond_mm.append(1000 * through_m(tape.places_m(played[round(end_s / 0.02) - 1])[0]))
        mujoco.mj_forward(world.model, world.data)
        pinched += ".x"[world.pinches()]
    assert pinched == ".xxxx....xx.."
    assert beyond_mm == pytest.approx([0] * 4 + [45] * 6 + [135] * 3, abs=3)
    assert world.model.nmocap == 0
    assert set(world.model.eq_type) == {mujoco.mjtEq.mjEQ_JOINT.value}  # The gripper's linkage.
    assert through_m(tape.places_m(played[-1])[0] + [0.05, 0, 0]) == 0
    tape.controls[:, -1] = tape.controls[0, -1]
    unheld = tape.play(batch)
    assert through_m(tape.places_m(unheld[-1])[0]) == 0
    rope_mm, tool_mm = apart_mm(tape, played, unheld)
    assert rope_mm > 250
    assert tool_mm < 1


@pytest.mark.parametrize("verb", ["check", "speed"])
def test_warp_without_its_extra_is_refused(command, monkeypatch, verb):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "mujoco_warp" else find(name)
    )
    status, document = command("backend", verb, "warp")
    assert status == 2
    assert "`gpu` extra" in document["error"]
