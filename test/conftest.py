from twinloop_types.process import prepare_libraries

prepare_libraries()

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from hardware_profiles.loading import load_profile  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def profile():
    return load_profile("ur5e_2f85")


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINLOOP_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TWINLOOP_DEBUG", "1")
    return tmp_path / "state"
