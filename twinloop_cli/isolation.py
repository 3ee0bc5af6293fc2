"""A ROS graph of one's own, which no real driver can be on."""

import os
import random
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twinloop_types.errors import CellError

_DOMAINS = range(1, 101)
"""Higher domains use ports that Linux hands out to other programs."""
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250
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


@contextmanager
def private_graph() -> Iterator[str]:
    """Moves this process and its children to an unused domain on loopback. Yields a namespace.

    The namespace is random, so even a driver that joins the domain later shares no topic.
    """
    before = dict(os.environ)
    with socket.socket(socket.AF_UNIX) as claim:
        domain = _claim_domain(claim)
        for name in _WAYS_OUT:
            os.environ.pop(name, None)
        os.environ.update(
            ROS_DOMAIN_ID=str(domain),
            ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
            SKIP_DEFAULT_XML_FILE="1",
        )
        if not _loopback_is_up():  # As in an empty network namespace: use shared memory alone.
            os.environ.update(
                ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
                RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
                FASTDDS_BUILTIN_TRANSPORTS="SHM",
            )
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
    taken, own = domains_in_use(), os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    for domain in random.sample(_DOMAINS, len(_DOMAINS)):
        if domain not in taken and str(domain) != own:
            with suppress(OSError):
                claim.bind(f"\0twinloop-domain-{domain}")
                return domain
    raise CellError("Every ROS domain from 1 to 100 is in use on this machine. Free one.")
