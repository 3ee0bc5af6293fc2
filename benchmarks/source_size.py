"""The source's size before and after the core was rebuilt: python -m benchmarks.source_size

`_NEW` lists what twinloop could not do before. All else was kept, moved or rebuilt.
"""

import ast
import json
import subprocess
from collections import Counter

from twinloop_io.packages import ROOT

_BEFORE = "5866a469"
_NOT_SOURCE = ("benchmarks/", "examples/", "launch/", "scripts/", "setup.py", "test/")
_NEW = (
    # Meshes, and finding, gripping and placing them.
    "hardware_profiles/shapes/",
    "perception_bridge/parts/",
    "sim_bridge/gates/meshes.py",
    "skill_executor/grasping/",
    "skill_executor/job.py",
    "skill_executor/parts/",
    "skill_executor/steps/motion.py",
    "skill_executor/steps/part",
    # Registration with no eyelet.
    "perception_bridge/landmarks.py",
    "perception_bridge/registrar.py",
    # Scenes and success as data.
    "hardware_profiles/schema/entities.py",
    "qualification/tasks/conditions.py",
    "qualification/tasks/declared.py",
    "qualification/tasks/pack_scene.py",
    "qualification/tasks/part_vetting.py",
    "qualification/tasks/vetting.py",
    "sim_bridge/plant/standing.py",
    "skill_executor/conditions.py",
    # The API, and the commands `new`, `scene`, `declare` and `compare`.
    "qualification/statistics/regression.py",
    "twinloop/",
    "twinloop_cli/commands/start.py",
    "twinloop_runtime/new_pack/",
    "twinloop_runtime/ros/declaring.py",
    "twinloop_runtime/scenes.py",
)


def _git(*words: str) -> str:
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True)


def size(revision: str) -> Counter[str]:
    lines: Counter[str] = Counter()
    for path in _git("ls-tree", "-r", "--name-only", revision).splitlines():
        if not path.endswith(".py") or path.startswith(_NOT_SOURCE):
            continue
        text = _git("show", f"{revision}:{path}")
        lines["all"] += text.count("\n")
        if revision != _BEFORE and path.startswith(_NEW):
            lines["new"] += text.count("\n")
            continue
        lines["rest"] += text.count("\n")
        lines["imports_in_rest"] += sum(
            (node.end_lineno or node.lineno) - node.lineno + 1
            for node in ast.parse(text).body
            if isinstance(node, ast.Import | ast.ImportFrom)
        )
    return lines


if __name__ == "__main__":
    print(json.dumps({"before": size(_BEFORE), "after": size("HEAD")}))
