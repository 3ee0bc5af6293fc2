"""Whether the tests pass with a shipped task deleted: python -m benchmarks.deletion [--task NAME]

It works on a copy of the tree. What follows `--` goes to pytest, as in `-- --collect-only`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from twinloop_io.packages import ROOT
from twinloop_io.plug_ins import SHIPPED

_NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out")


def tested_without(task: str, arguments: list[str]) -> int:
    """pytest's exit status."""
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(ROOT, Path(folder, "twinloop"), ignore=_NOT_SOURCE)
        shutil.rmtree(tree / SHIPPED.name / task)
        # An editable install would find the missing package in the original tree.
        with (tree / SHIPPED.name / "__init__.py").open("a") as package:
            package.write(f'\nimport sys\n\nsys.modules[f"{{__name__}}.{task}"] = None\n')
        path = os.pathsep.join(filter(None, [str(tree), os.environ.get("PYTHONPATH")]))
        return subprocess.run(
            [sys.executable, "-m", "pytest", *arguments],
            cwd=tree,
            env=os.environ | {"PYTHONPATH": path},
            stdout=sys.stderr,
            check=False,
        ).returncode


def main() -> int:
    tasks = sorted(path.parent.name for path in SHIPPED.glob("*/task.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", action="append", choices=tasks, help="Default: each in turn.")
    parser.add_argument("pytest", nargs="*", help="Arguments for pytest.")
    given = parser.parse_args()
    passed = {task: tested_without(task, given.pytest) == 0 for task in given.task or tasks}
    print(json.dumps({"passed_without": passed}))
    return int(not all(passed.values()))


if __name__ == "__main__":
    sys.exit(main())
