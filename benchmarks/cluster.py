"""A Ray cluster in namespaces of its own, with no route out. It ends with its first process."""

import os
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

HEAD_IP, NODE_IP = "10.77.0.1", "10.77.0.2"
ADDRESS = f"{HEAD_IP}:6379"
_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
_START_S = 180.0
_SEEKS_ADDRESS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
"""Unless it is 0, Ray's processes find their own address by the route to a public DNS server."""
_RAY = """
import os, sys
os.environ[{key!r}] = "1"  # Only so does a second node start. Its children get 0.
from ray._private import services
from ray.scripts.scripts import main
os.environ[{key!r}] = "0"
services.get_node_ip_address = lambda *_: {ip!r}
sys.exit(main())
"""


def isolated(command: Sequence[str]) -> list[str]:
    """However that command or its caller ends, the kernel ends all that it started."""
    as_root = ["--map-root-user"] if os.geteuid() else []
    return ["setpriv", "--pdeathsig", "KILL", *_UNSHARE, *as_root, *command]


def obstacle() -> str | None:
    """Why this machine cannot make the namespaces."""
    trial = isolated(["ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far"])
    try:
        done = subprocess.run(trial, capture_output=True, text=True, timeout=30, check=False)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or "unshare failed") if done.returncode else None


def wait_for(what: str, ready: Callable[[], object], timeout_s: float = _START_S) -> None:
    deadline_s = time.monotonic() + timeout_s
    while not ready():
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"Waited {timeout_s:g} s for {what}.")
        time.sleep(0.05)


def start_head(folder: Path, cpus: int) -> None:
    """In this process's namespaces, which must be `isolated`. All its files go in `folder`."""
    if os.getpid() != 1:
        raise RuntimeError("Ray is started only by the first process of an isolated command.")
    _run(f"ip link set lo up && ip address add {HEAD_IP}/32 dev lo")
    (folder / "tmp").mkdir()
    # Without this file the head asks the clouds' metadata services where it is, even when its
    # usage statistics are off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=str(folder), TMPDIR=str(folder / "tmp"), RAY_USAGE_STATS_ENABLED="0")
    os.environ.update({"RAY_AUTH_TOKEN": secrets.token_hex(32), _SEEKS_ADDRESS: "0"})
    os.environ.update(RAY_worker_niceness="0")  # At the default, a busy machine starves them.
    options = f"--head --port=6379 --include-dashboard=false --temp-dir={folder / 'ray'}"
    _run(_ray_start(HEAD_IP, cpus, options))


class Node:
    """Another machine: its own network and processes, and it sees nothing of the head's folder."""

    def __init__(self, folder: Path, cpus: int) -> None:
        script = f"""
            mount -t tmpfs none {folder} && mkdir {folder}/tmp && touch {folder}/apart && read go &&
            ip link set lo up && ip address add {NODE_IP}/24 dev far && ip link set far up &&
            {_ray_start(NODE_IP, cpus, f"--address={ADDRESS}")} && touch {folder}/joined &&
            exec sleep infinity"""
        self._process = node = subprocess.Popen(
            [*_UNSHARE, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        self.folder = Path(f"/proc/{node.pid}/root{folder}")
        """As the node sees it."""
        wait_for("the node's namespaces", (self.folder / "apart").exists)
        _run(
            f"ip link add name near type veth peer name far netns {node.pid} && "
            f"ip link set near up && ip route add {NODE_IP} dev near src {HEAD_IP}"
        )
        assert node.stdin
        with node.stdin:
            node.stdin.write(b"\n")
        wait_for("the node to join", lambda: node.poll() or (self.folder / "joined").exists())
        if node.returncode:
            raise RuntimeError(f"The node ended with status {node.returncode}.")

    def kill(self) -> None:
        """Every process at once, by SIGKILL, and then its link."""
        self._process.kill()
        self._process.wait()


def _ray_start(ip: str, cpus: int, options: str) -> str:
    ray = shlex.join([sys.executable, "-P", "-c", _RAY.format(key=_SEEKS_ADDRESS, ip=ip)])
    return (
        f"{ray} start {options} --node-ip-address={ip} --num-cpus={cpus} --num-gpus=0 "
        "--disable-usage-stats --object-store-memory=100000000"
    )


def _run(script: str) -> None:
    subprocess.run(
        ["sh", "-c", script],
        stdout=subprocess.DEVNULL,
        timeout=_START_S,
        check=True,
    )
