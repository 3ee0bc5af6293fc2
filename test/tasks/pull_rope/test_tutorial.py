"""The tutorial's skill, end to end and checked apart from the judge."""

import re
from pathlib import Path

import numpy as np
import pytest


def test_the_tutorial_runs_as_written(command, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/tutorial.md").read_text()
    (pack,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert pack.count("\n") < 40
    monkeypatch.chdir(tmp_path)
    Path("feed_rope").mkdir()
    Path("feed_rope/pack.yaml").write_text(pack)
    for line in re.findall(r"^twinloop (pack .*)", page, re.MULTILINE):
        assert command(*line.split())[0] == 0
    (options,) = re.findall(r'^twinloop trials "feed the rope" (.*)', page, re.MULTILINE)
    (trial,) = command("trials", "feed the rope", "--plant=ideal", *options.split())[1]["trials"]
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)
    moved_m = np.subtract(*(trial["truth"][f"{when}rope_points_m"][0] for when in ("", "start_")))
    assert np.linalg.norm(moved_m) == pytest.approx(float(trial["goal"]["distance_m"]), abs=0.01)
