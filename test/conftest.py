from twinloop_io.process import prepare_libraries

prepare_libraries()

import json  # noqa: E402
import sys  # noqa: E402
from copy import deepcopy  # noqa: E402
from functools import cache  # noqa: E402
from pathlib import Path  # noqa: E402

import pytest  # noqa: E402
import typer  # noqa: E402
from hypothesis import settings  # noqa: E402
from surrogates import SAMPLE  # noqa: E402

from hardware_profiles.loading import load_profile  # noqa: E402
from sim_bridge.plant import laying  # noqa: E402
from skill_executor.steps import CHECKS, STEPS  # noqa: E402
from twinloop_cli.main import main  # noqa: E402
from twinloop_io.plug_ins import SHIPPED  # noqa: E402

from scripted import SCRIPTED_CHECKS, SCRIPTED_STEPS, ExecutorHarness  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def is_shipped(task):
    return any((SHIPPED / task / each).exists() for each in ("task.py", "pack"))


collect_ignore = [
    str(folder) for folder in Path(__file__).parent.glob("tasks/*/") if not is_shipped(folder.name)
]


def pytest_collection_modifyitems(items):
    for item in items:
        for task in (task for mark in item.iter_markers("task") for task in mark.args):
            if not is_shipped(task):
                item.add_marker(pytest.mark.skip(reason=f"twinloop_tasks/{task} is absent"))


@pytest.fixture(scope="session")
def profile():
    return load_profile("ur5e_2f85")


@pytest.fixture(scope="session", autouse=True)
def ropes_settle_once():
    """Most tests lay the same few ropes, and each takes half a second to come to rest."""
    settle, settled = laying._settle, {}

    def remembered(cell, material, friction, points_m):
        key = cell.model_dump_json(), material, friction, points_m.tobytes()
        if key not in settled:
            settled[key] = settle(cell, material, friction, points_m)
        return deepcopy(settled[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(laying, "_settle", remembered)
        yield


@pytest.fixture(scope="session", autouse=True)
def commands_are_built_once():
    """typer would read every command's signature again for each of a thousand calls."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINLOOP_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TWINLOOP_DEBUG", "1")
    return tmp_path / "state"


@pytest.fixture
def harness(profile, tmp_path, monkeypatch):
    for known, scripted in ((STEPS, SCRIPTED_STEPS), (CHECKS, SCRIPTED_CHECKS)):
        for name, operation in scripted.items():
            monkeypatch.setitem(known, name, operation)
    (tmp_path / "probe").mkdir()
    return ExecutorHarness(profile, tmp_path / "probe")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs twinloop in this process. Returns its status and its JSON."""

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["twinloop", *map(str, words), "--json"])
        status, (out, errors) = main(), capsys.readouterr()
        assert "Internal error" not in errors, errors
        return status, json.loads(out)

    return command


@pytest.fixture(scope="session")
def surrogate():
    from sim_bridge.surrogate.files import read_surrogate

    return read_surrogate(SAMPLE)
