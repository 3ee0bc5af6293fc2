import io
import sys

import pytest

from skill_executor.packs.library import (
    load_pack,
    open_bundle,
    resolve,
    shipped_pack,
    shipped_skills,
)
from skill_executor.software.plug_ins import as_loaded
from skill_executor.steps import registry
from twinloop_cli.arguments import checked_goal
from twinloop_cli.main import main
from twinloop_types.errors import InputError

from support import borrowing, write_job

PLUG_IN = """
from skill_executor.steps.base import Check, Step
class Hum(Step):
    VERSION = 7
    def run(self, context):
        context.said.append("hum")
        yield
class Quiet(Check):
    def objection(self, context):
        yield
        return "too loud"
"""
ENTRY_POINTS = """[twinloop.steps]
hum = acme_steps:Hum
look = acme_steps:Hum
wrong = acme_steps:Quiet
broken = acme_absent:Step
[twinloop.checks]
quiet = acme_steps:Quiet
"""


def sources(command):
    return {row["name"]: row["source"] for row in command("pack", "list")[1]["packs"]}


@pytest.fixture
def install(harness, command, tmp_path):
    def install(name, *options, goal="G."):
        harness.write("aliases: [Say a word]\nprocedure: [{step: doze}]")
        path = harness.folder / "pack.yaml"
        path.write_text(path.read_text().replace("probe", name).replace("G.", goal))
        command("pack", "build", harness.folder, "--out", tmp_path / "made.zip")
        return command("pack", "install", tmp_path / "made.zip", *options)

    return install


def test_an_installed_pack_keeps_its_bytes_until_removed(built, command, tmp_path):
    content = built.read_bytes()
    assert (
        "not the one given" in command("pack", "install", built, "--sha256", "0" * 64)[1]["error"]
    )
    assert [command("pack", "install", built, "--offline")[0] for _ in range(2)] == [0, 0]
    built.unlink()
    command("pack", "export", "say a word", "--out", tmp_path / "out.zip")
    assert (tmp_path / "out.zip").read_bytes() == content
    assert sources(command)["probe"] == "installed"
    assert [command("pack", "remove", "probe")[0] for _ in range(2)] == [0, 2]
    assert list(sources(command)) == shipped_skills()


def test_an_installed_pack_is_verified_at_each_load(harness, built, command, state_folder):
    command("pack", "install", built)
    assert load_pack("probe").goal == "G."
    (state_folder / "packs/probe.zip").write_bytes(built.read_bytes().replace(b"G.", b"H."))
    refusal = harness.executor.start("probe", {}, 0.0).fault
    assert (refusal.code, "altered" in refusal.message) == ("bad_goal", True)
    assert [row["name"] for row in command("pack", "list")[1]["packs"] if row["error"]] == ["probe"]


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize("name", ["probe", "thread_rope"])
def test_a_name_changes_its_meaning_only_with_replace(install, command, name):
    install("probe")
    before = load_pack(name).goal
    assert "--replace" in install(name, goal="Other.")[1]["error"]
    assert load_pack(name).goal == before
    assert install(name, "--replace", goal="Other.")[0] == 0
    assert load_pack(name).goal == "Other."
    command("pack", "remove", name)
    assert sources(command)["thread_rope"] == "shipped"


@pytest.mark.parametrize("name", borrowing(*shipped_skills()))
def test_a_shipped_skill_exports_and_installs(command, tmp_path, name):
    exported = command("pack", "export", name, "--out", tmp_path / "a.zip")[1]
    assert command("pack", "build", shipped_pack(name), "--out", tmp_path / "a.zip")[1] == exported
    assert "ships with twinloop" in command("pack", "remove", name)[1]["error"]
    assert command("pack", "install", tmp_path / "a.zip")[1]["sha256"] == exported["sha256"]


@pytest.mark.task("thread_rope")
def test_a_skill_is_found_however_it_is_spelled(install, built):
    install("probe")
    assert [resolve(text) for text in ("  SAY a-word!", "Probe", "thread rope", str(built))] == [
        "probe",
        "probe",
        "thread_rope",
        str(built),
    ]
    with pytest.raises(InputError, match="No skill"):
        resolve("./probe")


def test_when_two_fit_only_a_terminal_is_asked(install, command, monkeypatch):
    install("first")
    install("second")
    status, document = command("run", "say a word")
    assert (status, "fits first and second" in document["error"]) == (2, True)
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})
    monkeypatch.setattr(sys, "stdin", terminal("2\nfirst\n3\n"))
    monkeypatch.setattr(sys, "stderr", terminal())
    assert [checked_goal("say a word", None)[0] for _ in range(2)] == ["second", "first"]
    with pytest.raises(InputError):
        checked_goal("say a word", None)


def test_a_packs_text_cannot_drive_the_terminal(install, monkeypatch, capsys):
    install("probe", goal=r'"\e[2Jclear"')
    monkeypatch.setattr(sys, "argv", ["twinloop", "pack", "list"])
    main()
    assert r"\x1b[2Jclear" in capsys.readouterr().out


@pytest.fixture
def acme(tmp_path, monkeypatch):
    (tmp_path / "acme_steps.py").write_text(PLUG_IN)
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("acme_steps", None)
    registry._load.cache_clear()
    as_loaded.cache_clear()


def test_another_package_provides_steps_only_when_named(acme, harness, command, tmp_path):
    assert registry.find("step", "look").provider == "twinloop"
    load_pack(write_job(tmp_path / "job", "[{step: release}]"))
    assert "acme_steps" not in sys.modules
    result = harness.run("procedure: [{step: hum}]\nverifier: {check: quiet}")
    assert (harness.said, result.fault.message) == (["hum"], "too loud")
    dependencies = command("pack", "inspect", harness.folder)[1]["dependencies"]
    hum = {"kind": "step", "name": "hum", "version": 7, "provider": "acme"}
    (named,) = (each for each in dependencies if hum.items() <= each.items())
    assert len(named["sha256"]) == 64


@pytest.mark.parametrize(
    ("step", "cause"), [("wrong", "not a complete Step"), ("broken", "ModuleNotFoundError")]
)
def test_a_faulty_entry_point_is_refused_with_the_cause(acme, harness, step, cause):
    assert cause in harness.run(f"procedure: [{{step: {step}}}]").fault.message


@pytest.mark.parametrize("name", borrowing(*shipped_skills()))
def test_a_shipped_pack_uses_nothing_of_another_tasks(name):
    used = [
        registry.find(each.kind, each.name).operation for each in open_bundle(name).dependencies
    ]
    modules = [operation.__module__.split(".") for operation in used]
    assert {each[1] for each in modules if each[0] == "twinloop_tasks"} - {"common"} <= {name}
