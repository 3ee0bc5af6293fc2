"""Whether the tests pass with shipped tasks deleted: python -m benchmarks.deletion

Each test runs once, in a copy of the tree that has lost every task but those that the test
declares. That is the harshest deletion that it is meant to survive. With `--task NAME`, only that
folder is deleted and all the tests run. What follows `--` goes to pytest.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from twinloop_io.packages import ROOT
from twinloop_io.plug_ins import SHIPPED

TASKS = frozenset(
    path.parent.name for path in (*SHIPPED.glob("*/task.py"), *SHIPPED.glob("*/pack"))
)
_NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out")


class _Sorter:
    """A pytest plug-in that sorts the tests by the tasks that they declare."""

    def __init__(self) -> None:
        self.tests: dict[frozenset[str], list[str]] = defaultdict(list)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        marked = {task for mark in item.iter_markers("task") for task in mark.args}
        self.tests[TASKS & {*marked, *item.path.parts}].append(item.nodeid)


def passes_without(tasks: Iterable[str], arguments: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(ROOT, Path(folder, "twinloop"), ignore=_NOT_SOURCE)
        for task in tasks:
            shutil.rmtree(tree / SHIPPED.name / task)
            # An editable install would find the missing package in the original tree.
            with (tree / SHIPPED.name / "__init__.py").open("a") as package:
                package.write(f'\nimport sys\n\nsys.modules[f"{{__name__}}.{task}"] = None\n')
        path = os.pathsep.join(filter(None, [str(tree), os.environ.get("PYTHONPATH")]))
        return not subprocess.run(
            [sys.executable, "-m", "pytest", *arguments],
            cwd=tree,
            env=os.environ | {"PYTHONPATH": path},
            stdout=sys.stderr,
            check=False,
        ).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=sorted(TASKS))
    parser.add_argument("pytest", nargs="*", help="Options for pytest.")
    given = parser.parse_args()
    if given.task:
        runs = {TASKS - {given.task}: ["test"]}
    else:
        sorter = _Sorter()
        with redirect_stdout(sys.stderr):
            if pytest.main(["--collect-only", "-qq", "-s", str(ROOT / "test")], plugins=[sorter]):
                return 2
        runs = sorter.tests
    failed = False
    for kept, tests in runs.items():
        passed = passes_without(TASKS - kept, [*given.pytest, *tests])
        print(json.dumps({"kept": sorted(kept), "passed": passed}), flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
