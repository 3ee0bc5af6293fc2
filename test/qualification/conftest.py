from functools import partial

import pytest

from hardware_profiles.loading import load_profile
from qualification.campaigns import bridging, certificates
from qualification.ledger.chain import Ledger
from skill_executor.packs.library import open_bundle
from skill_executor.software import own, stamp

from campaigns import DEMANDING, PACK, brief_pack, scripted
from support import edited, write_profile

WEIGHTS = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'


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


@pytest.fixture
def site(tmp_path):
    return load_profile(write_profile(tmp_path, DEMANDING))


@pytest.fixture
def certified(harness, site, key, command, monkeypatch):
    """Runs a campaign on the harness's pack, installs it, and puts the certificate beside it."""
    (harness.folder / "w.safetensors").write_bytes(
        len(WEIGHTS).to_bytes(8, "little") + WEIGHTS + b"1"
    )
    (harness.folder / "evidence").mkdir()
    # Parsing the site's frozen copy again for each certificate would be most of a test's time.
    monkeypatch.setattr(certificates, "frozen_profile", lambda *_: site)

    def certified(script="SSSSS", name="one", text=PACK, **values):
        if "bridges" in values:
            values = bridging.completed(Ledger(), values)
        else:
            values = {"skill": harness.write(text), "thresholds": {"success": 0.5}, **values}
        scripted(site, values.pop("skill"), script, name, **values)
        code, issued = command("qualify", "certify", name, "--key", key, "--install")
        assert code == 0, issued
        file = f"evidence/{name}.json"
        (harness.folder / file).write_bytes(open_bundle("probe").files[file])
        return issued["certificate"]

    return certified


@pytest.fixture
def upgrade(monkeypatch):
    """Changes one of twinloop's files as it is read from disk; with no file, changes all back."""
    released = own.own_files()
    files = dict(released)
    monkeypatch.setattr(own, "own_files", files.copy)

    def upgrade(name="", old=None, new="\nSPARE = 1\n", restart=True):
        if not name:
            files.clear()
            files.update(released)
        elif old:
            files[name] = edited(files[name].decode(), old, new).encode()
        else:
            files[name] = files.get(name, b"") + new.encode()
        if restart:
            monkeypatch.setattr(stamp, "_AT_START", files.copy())

    return upgrade
