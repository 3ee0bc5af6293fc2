import pytest


@pytest.fixture
def built(bench, command, tmp_path):
    """A small pack's zip. Its folder is the bench's."""
    bench.write("aliases: [say a word]\nprocedure: [{step: say, with: {word: a}}]")
    assert command("pack", "build", bench.folder, "--out", tmp_path / "probe.zip")[0] == 0
    return tmp_path / "probe.zip"
