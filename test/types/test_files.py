import errno
import os

import pytest

from twinloop_io.files import home, writable_folder, write_atomically
from twinloop_types.errors import InputError


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "record.json"
    write_atomically(path, b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match=r"record\.json.*No space"):
        write_atomically(path, b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [(path.name, b"old")]


def test_a_file_is_refused_as_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write here"):
        writable_folder(tmp_path / "file")


def test_state_defaults_to_the_xdg_data_folder(monkeypatch):
    monkeypatch.delenv("TWINLOOP_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert str(home()) == "/data/twinloop"
