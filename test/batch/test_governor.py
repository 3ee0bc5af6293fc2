import mmap

import pytest

from sim_bridge.batch import governor, memory
from sim_bridge.batch.native import NativeBatch
from sim_bridge.batch.tapes import load_tape

MB = 2**20
MACHINE = {"proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n"}
NESTED = {
    "proc/self/cgroup": "0::/jobs/one\n",
    "sys/fs/cgroup/jobs/one/memory.max": "max",
    "sys/fs/cgroup/jobs/one/memory.current": 100 * MB,
    "sys/fs/cgroup/jobs/memory.max": 1000 * MB,
    "sys/fs/cgroup/jobs/memory.current": 400 * MB,
    "sys/fs/cgroup/jobs/memory.stat": f"anon 5\ninactive_file {50 * MB}\n",
}
OLD_CONTAINER = {
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 512 * MB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 112 * MB,
}


@pytest.mark.parametrize(("files", "free_mb"), [({}, 8192), (NESTED, 650), (OLD_CONTAINER, 400)])
def test_free_memory_respects_every_limit_above_the_process(tmp_path, files, free_mb):
    for name, content in (MACHINE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    assert memory.free_host_bytes(tmp_path) == free_mb * MB


def governed(monkeypatch, reserve_mb, fixed_mb=0):
    """Of 1,000 MB, for worlds of 10 MB. Also the size of each batch that was opened."""
    sizes = []

    def heavy(_, model, worlds, threads):
        batch = NativeBatch(model, worlds, threads)
        # Not by malloc, which may keep what an earlier batch freed, after some other tests.
        size = (fixed_mb + worlds * 10) * MB
        batch.ballast = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        sizes.append(worlds)
        return batch

    monkeypatch.setattr(governor, "open_batch", heavy)
    monkeypatch.setattr(memory, "free_host_bytes", lambda: 1000 * MB)
    tape = load_tape("swing")
    room = governor.govern(
        "native", tape.world.model, tape.start, reserve_mb=reserve_mb, rows=50, threads=1
    )
    return room, sizes


@pytest.mark.parametrize("reserve_mb", [0, 500, 970])
def test_the_count_follows_what_a_world_really_takes(monkeypatch, reserve_mb):
    room, sizes = governed(monkeypatch, reserve_mb)
    budget_mb = 1000 - reserve_mb
    assert 0.6 * budget_mb - 10 <= 10 * room.worlds <= budget_mb  # Less the rounding to a world.
    assert max(sizes) <= room.worlds


def test_what_a_batch_takes_once_is_not_charged_to_every_world(monkeypatch):
    room, _ = governed(monkeypatch, 0, fixed_mb=30)
    assert 1000 / 40 < room.worlds <= 97


def test_speed_is_given_for_each_world_and_in_total(command):
    status, found = command("backend", "speed", "native", "--worlds", 2, "--reserve-mb", 64)
    assert (status, found["worlds"], found["memory"]["reserve_mb"]) == (0, 2, 64)
    assert found["total_steps_per_s"] == pytest.approx(2 * found["steps"] / found["wall_s"])
    assert found["world_real_time_factor"] == pytest.approx(1.6 / found["wall_s"])
    assert "every solver step" in found["clock"]["includes"]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [(["--reserve-mb", 10**9], "Lower the reserve"), (["--worlds", 10**12], "Ask for fewer")],
)
def test_what_does_not_fit_is_refused(command, words, remedy):
    status, document = command("backend", "speed", "native", *words)
    assert status == 2
    assert remedy in document["error"]
