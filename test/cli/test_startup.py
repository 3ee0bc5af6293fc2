import os
import subprocess
import sys

import pytest

from skill_executor.packs.library import shipped_skills
from twinloop_runtime.ros.announcing import announce_often

from support import COMMAND


def test_help_imports_nothing_heavy():
    code = "import sys, twinloop_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()
    assert not {"aiohttp", "matplotlib", "mujoco", "numpy", "pydantic", "rclpy"} & set(loaded)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("calibrate c", ["contact"]),
        ("run p", [name for name in shipped_skills() if name.startswith("p")]),
        ("up --profile f", ["fr3_hand"]),
        ("up --fault missed_b", ["missed_bore"]),
    ],
)
def test_bash_completes(typed, offered):
    asked = {
        "_TWINLOOP_COMPLETE": "complete_bash",
        "COMP_WORDS": f"twinloop {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    said = subprocess.check_output(COMMAND, env=os.environ | asked, text=True, timeout=60)
    assert said.split() == offered


@pytest.mark.parametrize("family", ["FASTDDS", "FASTRTPS"])
def test_a_users_own_dds_settings_are_left_alone(family, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", own := {f"{family}_DEFAULT_PROFILES_FILE": "mine.xml"})
    announce_often()
    assert list(own.values()) == ["mine.xml"]
    own.clear()
    (tmp_path / f"DEFAULT_{family}_PROFILES.xml").touch()
    announce_often()
    assert not own
