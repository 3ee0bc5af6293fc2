import pytest


@pytest.fixture
def built(harness, command, tmp_path):
    """A small pack's zip. Its folder is the harness's."""
    harness.write("aliases: [say a word]\nprocedure: [{step: say, with: {word: a}}]")
    assert command("pack", "build", harness.folder, "--out", tmp_path / "probe.zip")[0] == 0
    return tmp_path / "probe.zip"
