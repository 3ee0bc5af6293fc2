import json
import sys

import pytest

from skill_executor.steps import CHECKS, STEPS
from twinloop_cli.main import main

from scripted import SCRIPTED_CHECKS, SCRIPTED_STEPS, Bench


@pytest.fixture
def bench(profile, tmp_path, monkeypatch):
    for known, scripted in ((STEPS, SCRIPTED_STEPS), (CHECKS, SCRIPTED_CHECKS)):
        for name, operation in scripted.items():
            monkeypatch.setitem(known, name, operation)
    (tmp_path / "probe").mkdir()
    return Bench(profile, tmp_path / "probe")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs twinloop in this process. Returns its status and its JSON."""

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["twinloop", *map(str, words), "--json"])
        status, (out, errors) = main(), capsys.readouterr()
        assert "Internal error" not in errors, errors
        return status, json.loads(out)

    return command


@pytest.fixture
def built(bench, command, tmp_path):
    """A small pack's zip. Its folder is the bench's."""
    bench.write("aliases: [say a word]\nprocedure: [{step: say, with: {word: a}}]")
    assert command("pack", "build", bench.folder, "--out", tmp_path / "probe.zip")[0] == 0
    return tmp_path / "probe.zip"
