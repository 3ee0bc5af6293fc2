"""Pools of real processes."""

import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from workers import chores

from benchmarks.cluster import wait_for
from twinloop_types.errors import CellError, InputError
from twinloop_workers import cluster
from twinloop_workers.pool import MOST_TRIES, open_pool

from campaigns import brief_pack

PATH = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("workers", [1, 3])
def test_results_and_errors_come_in_order_and_the_pool_goes_on(workers):
    with open_pool(workers) as pool:
        results = pool.map(chores.square, [0, 2, -3, -4])
        assert [next(results), next(results)] == [0, 4]
        with pytest.raises(chores.PickyError) as raised:
            next(results)
        assert (str(raised.value), raised.value.number) == ("-3 is negative.", -3)
        both = zip(pool.map(chores.square, range(40)), pool.map(abs, range(40)), strict=True)
        assert list(both) == [(number**2, number) for number in range(40)]


def test_a_killed_worker_costs_only_its_own_job_and_only_so_often(tmp_path, caplog):
    with open_pool(2) as pool:
        assert list(pool.map(partial(chores.dying, tmp_path, 2), range(4))) == [0, 1, 2, 3]
        assert [len((tmp_path / str(job)).read_text()) for job in range(4)] == [1, 3, 1, 1]
        assert caplog.text.count("ended with SIGKILL") == 2
        with pytest.raises(CellError, match=f"lost its worker {MOST_TRIES} times"):
            list(pool.map(partial(chores.dying, tmp_path, 99), [1]))
        assert len((tmp_path / "1").read_text()) == 3 + MOST_TRIES


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_or_scratch_file_outlives_its_command(tmp_path, number):
    (busy := tmp_path / "busy").mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    script = (
        "from functools import partial; from workers import chores\n"
        "from twinloop_workers.pool import open_pool\n"
        f"with open_pool(2) as pool: list(pool.map(partial(chores.endless, '{busy}'), range(9)))"
    )
    environment = PATH | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as running:
        try:
            wait_for("both workers", lambda: len(os.listdir(busy)) == 2)
            running.send_signal(number)
            running.wait(60)
        finally:
            running.kill()
    wait_for("the workers to end", lambda: not any(map(alive, os.listdir(busy))), 60)
    assert not os.listdir(scratch)


def test_a_script_needs_no_main_guard_and_runs_once(tmp_path):
    """A worker that ran the script again would repeat whatever it does to a live cell."""
    (script := tmp_path / "script.py").write_text(
        "from twinloop_workers.pool import open_pool\n"
        "open('runs', 'a').write('x')\n"
        "def twice(number): return 2 * number\n"
        "with open_pool(2) as pool: print(*pool.map(twice, range(3)))\n"
    )
    done = subprocess.run(
        [sys.executable, script],
        env=PATH,
        cwd=tmp_path,
        capture_output=True,
        timeout=60,
        check=True,
    )
    assert (done.stdout, done.stderr, (tmp_path / "runs").read_text()) == (b"0 2 4\n", b"", "x")


@pytest.mark.parametrize("address", ["", "local", "auto", "head", "head:0", "ray://head:10001"])
def test_an_address_that_is_not_a_head_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"), open_pool(1, address):
        pass


def test_a_cluster_that_is_not_there_costs_no_campaign(command, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = "qualify", "start", brief_pack(tmp_path), "--trials=1", "--name=one", "--ray"
        status, found = command(*words, f"127.0.0.1:{closed.getsockname()[1]}")
    assert (status, "nothing answers" in found["error"]) == (2, True)
    assert command("ledger", "verify")[1]["rows"] == 0
    assert "one trial at a time" in command(*words, "head:1", "--cell")[1]["error"]


def test_a_cluster_that_is_silent_or_deserted_is_not_awaited_for_ever(monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setattr(cluster, "PATIENCE_S", 0.3)
    monkeypatch.setattr(cluster, "relay", chores.deserted_relay)
    with open_pool(1, "head:1") as pool, pytest.raises(CellError, match=r"Waited 0\.3 s for"):
        list(pool.map(time.sleep, [0]))
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    monkeypatch.setattr(cluster, "relay", chores.silent_relay)
    with pytest.raises(InputError, match=r"Waited 0\.3 s for a Ray"), open_pool(1, "head:1"):
        pass
