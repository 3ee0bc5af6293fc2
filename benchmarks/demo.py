"""Installs the committed HEAD in each supported way, and times its demo with no network.

python -m benchmarks.demo [make] [wheel] [git] [airgap]

Installing needs the network, but for `airgap`, which needs it only to prepare its wheels. Each
demo runs in an empty network namespace, which needs root or unprivileged user namespaces.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
_TIMEOUT_S = 900
_OF_THIS_ENVIRONMENT = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH")
_OFFLINE = ("unshare", "--map-root-user", "--net")
_LOOPBACK = ("sh", "-c", 'ip link set lo up && exec "$@"', "sh")
_AIR_GAPPED_INSTALL = """
(cd wheels && sha256sum --check --quiet SHA256SUMS)
"$0" -m venv env
env/bin/pip --isolated install --quiet --no-index --find-links wheels 'twinloop[standalone]'
"""


def _run(folder: Path, *command: str | Path) -> None:
    environment = {k: v for k, v in os.environ.items() if k not in _OF_THIS_ENVIRONMENT}
    environment["TWINLOOP_HOME"] = str(folder / "state")
    subprocess.run(
        command, cwd=folder, env=environment, stdout=sys.stderr, check=True, timeout=_TIMEOUT_S
    )


def install(way: str, folder: Path) -> list[str | Path]:
    """Returns the command that runs the demo and leaves its files in out/demo."""
    python = Path(sys.base_prefix, "bin/python3")
    if way == "make":
        _run(folder, "git", "clone", "--quiet", ROOT, ".")
        _run(folder, "make", f"PYTHON={python}", ".venv/twinloop.done")
        return ["make", "demo"]
    if way == "airgap":
        _run(folder, "git", "clone", "--quiet", ROOT, "connected")
        _run(folder, "make", "-C", "connected", f"PYTHON={python}", "wheels")
        (folder / "connected/out/wheels").rename(folder / "wheels")
        shutil.rmtree(folder / "connected")
        _run(folder, *_OFFLINE, *_LOOPBACK, "sh", "-ec", _AIR_GAPPED_INSTALL, python)
        return [*_LOOPBACK, "env/bin/twinloop", "demo", "--out", "out/demo"]
    _run(folder, python, "-m", "venv", "env")
    source = f"git+file://localhost{ROOT}"  # Older pips refuse a URL with no host.
    if way == "wheel":
        _run(folder, "env/bin/pip", "wheel", "--quiet", "--no-deps", source)
        source = next(folder.glob("twinloop-*.whl")).as_uri()
    _run(folder, "env/bin/pip", "install", "--quiet", f"twinloop[standalone] @ {source}")
    return ["env/bin/twinloop", "demo", "--out", "out/demo"]


def main() -> None:
    for way in sys.argv[1:] or ["make", "wheel", "git", "airgap"]:
        with tempfile.TemporaryDirectory() as name:
            folder, started_s = Path(name), time.monotonic()
            command, installed_s = install(way, folder), time.monotonic()
            _run(folder, *_OFFLINE, *command)
            demo_s = time.monotonic() - installed_s
            trial = json.loads((folder / "out/demo/trial.json").read_text())
            figures = {
                "way": way,
                "install_s": round(installed_s - started_s),
                "demo_s": round(demo_s),
                "replay_bytes": (folder / "out/demo/trial.html").stat().st_size,
                "sim_s": trial["sim_s"],
                "judged_success": trial["judged_success"],
                "recoveries": [recovery["fault"] for recovery in trial["recoveries"]],
            }
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
