"""`import twinloop`, against its page."""

import ast
import inspect
import re
import subprocess
import sys

import pytest
import twinloop

from qualification.tasks import loading
from skill_executor.steps import CHECKS, STEPS
from twinloop_io.packages import ROOT

from api_page import PAGE, run_examples


def test_the_pages_examples_run_and_its_classes_make_a_trial(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    names = run_examples(live=False)
    assert (names["trial"].success, names["status"]["counted"]) == (True, 2)
    monkeypatch.setitem(STEPS, "lift", names["Lift"])
    monkeypatch.setitem(CHECKS, "above", names["Above"])
    monkeypatch.setattr(loading, "task_for", lambda *_: names["Raise"](name="raise"))
    (tmp_path / "pack.yaml").write_text(
        "format: 3\nname: up\ngoal: Rise.\nprocedure: [{step: lift, with: {by_m: 0.25}}]\n"
        "verifier: {check: above, with: {z_m: 0.45}}\ntimeout_s: 20\n"
    )
    (trial,) = twinloop.run_trials(tmp_path, range(1), plant="ideal")
    assert trial.success, trial


@pytest.mark.parametrize("name", twinloop.__all__)
def test_each_name_is_on_the_page_with_its_true_arguments(name):
    value, prose = getattr(twinloop, name), re.sub(r"(?s)```python.*?```", "", PAGE)
    assert re.search(rf"[`(\n]{name}[`(.]", prose)
    if inspect.isfunction(value):
        written = re.search(rf"[`\n]{name}\((.*?)\)", prose)[1].replace("*, ", "")
        assert written.split(", ") == [*inspect.signature(value).parameters]


def test_a_type_checker_sees_the_names_that_python_does():
    tree = ast.parse((ROOT / "twinloop/__init__.py").read_text())
    typed = {
        (node.module, each.asname)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module != "typing"
        for each in node.names
    }
    assert typed == {(home, name) for home, names in twinloop._HOMES.items() for name in names}


def test_the_messages_stay_light_and_the_api_needs_no_ros():
    code = (
        "import sys; sys.modules['rclpy'] = None; import twinloop.msg\n"
        "assert not {'mujoco', 'pydantic', 'scipy'} & {*sys.modules}\n"
        "from twinloop import *\n"
        "print(twinloop.msg.TwinState.__name__, run_trials.__name__)"
    )
    said = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True, timeout=120)
    assert said.split() == ["TwinState", "run_trials"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"seeds": 5}, "Give range"),
        ({"seeds": range(0, 9, 2)}, "Give range"),
        ({"seeds": range(-1, 2)}, "0 <= A"),
        ({"parameters": {"speed": 1}}, "no parameter 'speed'"),
        ({"fault": "slip"}, "No fault 'slip'"),
    ],
)
def test_bad_arguments_are_refused(given, cause):
    with pytest.raises(twinloop.InputError, match=cause):
        twinloop.run_trials(ROOT / "examples/waypoints", **given)
