"""Evidence names the code and libraries that acted, and lapses with them and with nothing else."""

import os
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest

from qualification.campaigns.opening import reopen
from qualification.ledger.chain import Ledger
from skill_executor.packs.library import open_bundle
from skill_executor.software import own, stamp
from skill_executor.software.plug_ins import as_loaded
from skill_executor.software.reading import Reader
from skill_executor.software.stamp import Installed, Setting
from skill_executor.steps import registry
from twinloop_types.errors import InputError

from campaigns import HARDWARE, IN_PROCESS, play, reasons
from support import JOB

ACTING = (
    "perception_bridge/rope/tracker.py",
    "perception_bridge/ros/perception_part.py",
    "perception_bridge/brand_new.py",
    "perception_bridge/rope/table.csv",
    "sim_bridge/twin/twin.py",
    "sim_bridge/plant/plant.py",
    "skill_executor/steps/motion.py",
    "hardware_profiles/schema/control.py",
    "twinloop_types/geometry.py",
    "twinloop_runtime/ros/managed_node.py",
    "qualification/tasks/conditions.py",
)
IDLE = (
    "qualification/reports/campaign.py",
    "qualification/reports/campaign.html",
    "qualification/statistics/bounds.py",
    "twinloop_console/server.py",
    "twinloop_console/web/main.js",
    "twinloop_cli/commands/stats.py",
    "sim_bridge/calibration/plot.py",
    "sim_bridge/surrogate/network.py",
    "hardware_profiles/importers/arm.py",
    "twinloop_tasks/pull_rope/pack/pack.yaml",
)


def test_it_lapses_with_what_acts_and_says_what_changed(certified, site, upgrade, command):
    certified()
    for name in IDLE:
        upgrade(name)
    upgrade("sim_bridge/twin/twin.py", new='\n# A remark.\n"""And a docstring."""\n')
    upgrade("sim_bridge/fresh/__init__.py", new='"""Nothing yet."""')
    assert reasons(site, "probe") == ""
    for name in ACTING:
        upgrade()
        upgrade(name)
        assert f"lapsed, as the software has changed: {name} " in reasons(site, "probe")
    assert ACTING[-1] in command("qualify", "status", "one")[1]["lapsed"][0]
    assert ACTING[-1] in command("pack", "inspect", "probe")[1]["evidence"][0]["flaws"][0]
    upgrade()
    assert reasons(site, "probe") == ""


def test_an_idle_module_counts_once_acting_code_imports_it_however_late(upgrade, pack):
    lazy = "\ndef later():\n    from ..calibration import plot\n"
    upgrade("sim_bridge/twin/twin.py", new=lazy)
    found = Installed(open_bundle(pack)).on_disk(Setting())
    assert "sim_bridge/calibration/plot.py" in found.files
    assert "matplotlib" in found.libraries


def test_the_plant_does_not_act_on_hardware(certified, site, upgrade):
    certified(judge="operator", standing=HARDWARE, host="cell")
    upgrade("sim_bridge/plant/plant.py")
    assert reasons(site, "probe", serial="0") == ""


def test_code_that_is_put_back_under_a_running_cell_needs_a_restart(certified, site, upgrade):
    certified()
    upgrade("sim_bridge/twin/twin.py")
    upgrade(restart=False)
    assert "needs a restart: sim_bridge/twin/twin.py changed" in reasons(site, "probe")
    with pytest.raises(InputError, match="needs a restart"):
        certified(name="two")


@pytest.mark.parametrize(("library", "lapses"), [("mujoco", True), ("jinja2", False)])
def test_it_lapses_with_a_library_that_acts(
    certified, site, tmp_path, monkeypatch, library, lapses
):
    assert {"mujoco", "cv2", "ruckig", "daqp"} <= certified()["software"]["libraries"].keys()
    (info := tmp_path / f"{library}-99.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {library}\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    found = reasons(site, "probe")
    assert f"{library} is 99 and was " in found if lapses else found == ""


def test_a_campaign_does_not_go_on_across_a_change(campaign, profile, upgrade, command):
    campaign("S", trials=3)
    upgrade("perception_bridge/rope/fit.py")
    code, refusal = command("qualify", "resume", "one")
    assert (code, "rope/fit.py changed" in refusal["error"]) == (2, True)
    upgrade()
    with reopen(Ledger(), "one") as again:
        play(again, profile, "S", IN_PROCESS)
        upgrade("perception_bridge/rope/fit.py", restart=False)
        with pytest.raises(InputError, match="cannot go on"):
            again.next_draw()
    assert command("qualify", "status", "one")[1]["counted"] == 2


@pytest.mark.parametrize(
    ("name", "first", "alike", "other"),
    [
        ("a.py", "def f():\n  pass", 'def f( ):  # no\r\n\t"""Doc."""', "def f():\n  return 1"),
        ("a.py", "x = 'a b'", 'x = ("a "\n "b")', "x = 'a', 'b'"),
        ("a.py", "x = 1", "x = 0x1", "x = 1.0"),
        ("a.py", "f('')", 'f("")', "f()"),
        ("a.py", "if a:\n b\n c", "if a: b; c", "if a:\n b\nc"),
        ("a.py", "x = {**a, b: c}", "x = {**a,b:c}", "x = {b: a, **c}"),
        ("a.py", "x = a[1:]", "x = a[1 :]", "x = a[:1]"),
        ("a.py", "x = (", "x = (", "x = ["),
        ("a.xml", "<a b='1'/>", '<a  b="1"><!-- no --></a>', "<a b='2'/>"),
        ("a.yaml", "a: [1]", "# no\na:\n- 1", "a: ['1']"),
    ],
)
def test_only_meaning_counts(name, first, alike, other):
    a, b, c = (Reader().read(name, each.encode()).digest for each in (first, alike, other))
    assert a == b != c


STEP = """
from skill_executor.steps.base import Step
class Hum(Step):
    def run(self, context):
        import numpy, acme_helper
        yield
"""
PLUG_IN = {
    "acme/__init__.py": "",
    "acme/steps.py": STEP,
    "acme/by_name.py": "A = 1",
    "acme/data/gains.json": "[1]",
    "acme_helper.py": "import importlib; importlib.import_module('acme_deep'); open('gain.txt')",
    "acme_deep.py": "A = 1",
    "gain.txt": "1",
}


@pytest.fixture
def acme(tmp_path, monkeypatch):
    points = "[twinloop.steps]\nhum = acme.steps:Hum\n[twinloop.arm_drivers]\nacme = acme_deep:A"
    about = {"METADATA": "Name: acme\nVersion: 1\n", "entry_points.txt": points}
    files = PLUG_IN | {f"acme-1.dist-info/{name}": text for name, text in about.items()}
    for name, text in files.items():
        (tmp_path / "lib" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lib" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "lib")

    def edit(name, more):
        (tmp_path / "lib" / name).write_text(PLUG_IN[name] + more)
        registry._load.cache_clear()
        as_loaded.cache_clear()

    yield edit
    edit("gain.txt", "")
    for name in ("acme", "acme.steps"):
        sys.modules.pop(name, None)


def test_it_lapses_with_a_plug_ins_helpers_and_data(acme, certified, site):
    certified(text=JOB + "procedure: [{step: hum}]")
    for name in PLUG_IN:
        acme(name, "\nB = 2")
        assert f"software has changed: {name} " in reasons(site, "probe")
        acme(name, "\n# A remark." if name.endswith(".py") else "")
        assert reasons(site, "probe") == ""


def test_a_driver_from_another_package_is_named(acme, pack):
    setting = Setting(on_cell=True, drivers={"arm": "acme", "gripper": "forward_position"})
    assert "acme_deep.py" in Installed(open_bundle(pack)).on_disk(setting).files


def test_a_wheel_and_an_install_of_links_have_the_same_code_as_a_checkout(tmp_path, pack):
    """The links are to what pyproject.toml puts in a wheel."""
    project = tomllib.loads((own.ROOT / "pyproject.toml").read_text())
    data = project["tool"]["setuptools"]["package-data"]
    shipped = ["*.py", *(f"{name}/{each}" for name in data for each in data[name])]
    for name in own.own_files():
        if any(fnmatch(name, pattern) for pattern in shipped):
            (tmp_path / "lib" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "lib" / name).symlink_to(own.ROOT / name)
    (tmp_path / "lib/sim_bridge/twin/twin.py.orig").write_text("left by an editor")
    setting = "Setting(on_cell=True, with_plant=True)"
    here = Installed(open_bundle(pack)).on_disk(eval(setting))
    reader = Reader()
    reader._learned = True
    reader.keep()
    script = (
        f"from {stamp.__name__} import *; from skill_executor.packs.library import open_bundle;"
        f"print(own.ROOT, Installed(open_bundle('{pack}')).on_disk({setting}).digest)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "lib")}
    root, digest = subprocess.check_output([sys.executable, "-Pc", script], env=environment).split()
    assert (Path(root.decode()), digest.decode()) == (tmp_path / "lib", here.digest)
