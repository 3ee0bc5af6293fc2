from functools import partial

import pytest

from campaigns import brief_pack, scripted


@pytest.fixture
def pack(tmp_path):
    return brief_pack(tmp_path / "brief")


@pytest.fixture
def campaign(profile, pack):
    return partial(scripted, profile, pack)


@pytest.fixture
def key(command, tmp_path):
    """One that the site trusts."""
    command("pack", "keygen", "--out", tmp_path / "key")
    command("pack", "trust", tmp_path / "key.pub")
    return tmp_path / "key"
