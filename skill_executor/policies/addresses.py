"""Where the site says that its policy servers are. A pack never does."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from twinloop_types.errors import InputError

Servers = Mapping[str, str]
"""Each address, by the name of a pack's policy; or by PACK.POLICY, which goes first."""

_EXAMPLE = "Write NAME=ADDRESS, as in vla=ws://127.0.0.1:8000."


def servers_from(pairs: Iterable[str]) -> dict[str, str]:
    servers: dict[str, str] = {}
    for name, _, address in (pair.partition("=") for pair in pairs):
        if "@" in address or "@" in name:
            raise InputError("--policy-server: an address may hold no password. Leave it out.")
        try:
            parts = urlsplit(address)
            sound = parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not (sound and re.fullmatch(r"[\w.-]+=[^\s#]{1,500}", f"{name}={address}", re.ASCII)):
            raise InputError(f"--policy-server is {f'{name}={address}'!r:.200}. {_EXAMPLE}")
        if servers.setdefault(name, address) != address:
            raise InputError(f"--policy-server gives {name} two addresses. Keep one.")
    return servers


def spelled(servers: Servers) -> list[str]:
    return [f"{name}={address}" for name, address in servers.items()]


def address_of(pack: str, name: str, servers: Servers) -> str:
    if not (address := servers.get(f"{pack}.{name}", servers.get(name))):
        raise InputError(
            f"The policy {name} runs on a server, and nobody has said where. Give "
            f"--policy-server {name}=ws://HOST:PORT."
        )
    return address
