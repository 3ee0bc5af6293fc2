import pytest

from skill_executor.steps import CHECKS, STEPS

from scripted import SCRIPTED_CHECKS, SCRIPTED_STEPS, Bench


@pytest.fixture
def bench(profile, tmp_path, monkeypatch):
    for known, scripted in ((STEPS, SCRIPTED_STEPS), (CHECKS, SCRIPTED_CHECKS)):
        for name, operation in scripted.items():
            monkeypatch.setitem(known, name, operation)
    return Bench(profile, tmp_path)
