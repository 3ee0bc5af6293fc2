"""Keeps a simulation off every ROS graph that a real robot can be on.

A simulation stays on loopback. It claims its ROS domain on this machine, and so does a cell that
reaches the network, and each refuses the other's. The plant watches for drivers on this machine.
"""

import importlib.util
import os
import random
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twinloop_io.output import note
from twinloop_types.errors import CellError, InputError

_DOMAINS = range(1, 101)
"""Higher domains use ports that Linux hands out to other programs."""
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250
_MAX_DOMAIN = 232
_REACH = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_WAYS_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "ROS2_EASY_MODE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "CYCLONEDDS_URI",
    "ZENOH_SESSION_CONFIG_URI",
    "ZENOH_CONFIG_OVERRIDE",
)


def claim_graph(robot: str, *, share: bool = False) -> socket.socket:
    """Call before ROS starts, and keep the socket for as long as the cell runs.

    `share` is the user's leave for a simulation to be on a real robot's graph.
    """
    claim, domain = socket.socket(socket.AF_UNIX), _domain()
    if share or (robot == "external" and not _reaches_network()):
        return claim
    ours, theirs = ("real", "simulation") if robot == "external" else ("simulation", "real")
    claim.bind(f"\0twinloop-{ours}-{domain}-{secrets.token_hex(8)}")
    if _is_claimed(theirs):
        claim.close()
        raise InputError(
            f"A simulation runs in ROS domain {domain} on this machine, and robot external would "
            "join it to the network. To practise on it, use robot plant. To drive a real robot, "
            "end the simulation first."
            if robot == "external"
            else f"A cell for a real robot runs in ROS domain {domain} on this machine. For the "
            "simulation, set ROS_DOMAIN_ID to a free domain."
        )
    if robot != "external":
        _stay_on_loopback()
    return claim


def simulation_here() -> bool:
    """In this ROS domain, on this machine."""
    return _is_claimed("simulation")


def keep_to_simulation() -> bool:
    """A command given beside a simulation is meant for it. True if that narrows its reach."""
    if narrowed := simulation_here() and _reaches_network():
        _stay_on_loopback()
    return narrowed


def require_ros(*, anywhere: bool = False) -> None:
    """`anywhere` is for a stop, which must reach a real cell even from beside a simulation."""
    if importlib.util.find_spec("rclpy") is None:
        raise InputError(
            "This command needs rclpy. Source a ROS 2 installation, or install twinloop with its "
            "`standalone` extra."
        )
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not (domain.isdecimal() and int(domain) <= _MAX_DOMAIN):
        raise InputError(f"ROS_DOMAIN_ID is {domain!r}. Set it to 0 to {_MAX_DOMAIN}, or unset it.")
    if not anywhere and keep_to_simulation():
        note("A simulation runs in this ROS domain, so this command stays on this machine.")


@contextmanager
def private_graph() -> Iterator[str]:
    """Moves this process and its children to an unused domain on loopback. Yields a namespace.

    The namespace is random, so even a driver that joins the domain later shares no topic.
    """
    before = dict(os.environ)
    with socket.socket(socket.AF_UNIX) as claim:
        os.environ["ROS_DOMAIN_ID"] = str(_claim_domain(claim))
        _stay_on_loopback()
        try:
            yield f"/private_{secrets.token_hex(8)}"
        finally:
            os.environ.clear()
            os.environ.update(before)


def domains_in_use() -> set[int]:
    """A DDS participant binds UDP ports that follow from its domain."""
    ports = set()
    for table in ("/proc/net/udp", "/proc/net/udp6"):
        with suppress(OSError):
            for row in Path(table).read_text().splitlines()[1:]:
                ports.add(int(row.split()[1].rpartition(":")[2], 16))
    return {(port - _FIRST_PORT) // _PORTS_PER_DOMAIN for port in ports}


def _stay_on_loopback() -> None:
    for name in _WAYS_OUT:
        os.environ.pop(name, None)
    os.environ.update({_REACH: "LOCALHOST", "SKIP_DEFAULT_XML_FILE": "1"})
    if not _loopback_is_up():  # As in an empty network namespace: use shared memory alone.
        os.environ.update(
            {_REACH: "SYSTEM_DEFAULT"},
            RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
            FASTDDS_BUILTIN_TRANSPORTS="SHM",
        )


def _reaches_network() -> bool:
    if os.environ.get("FASTDDS_BUILTIN_TRANSPORTS") == "SHM" and not _loopback_is_up():
        return False
    return os.environ.get(_REACH) != "LOCALHOST" or any(map(os.environ.get, _WAYS_OUT))


def _domain() -> str:
    return os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")[:8] or "0"


def _is_claimed(kind: str) -> bool:
    """Abstract sockets reach as far as loopback does, and go when their process ends."""
    name = f" @twinloop-{kind}-{_domain()}-"
    return name.encode() in Path("/proc/net/unix").read_bytes()


def _loopback_is_up() -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", 0))
            probe.connect(probe.getsockname())
        except OSError:
            return False
    return True


def _claim_domain(claim: socket.socket) -> int:
    """An abstract socket is the lock, since the kernel frees it however this process ends."""
    taken, own = domains_in_use(), _domain()
    for domain in random.sample(_DOMAINS, len(_DOMAINS)):
        if domain not in taken and str(domain) != own:
            with suppress(OSError):
                claim.bind(f"\0twinloop-domain-{domain}")
                return domain
    raise CellError("Every ROS domain from 1 to 100 is in use on this machine. Free one.")
