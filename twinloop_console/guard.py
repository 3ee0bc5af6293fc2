"""Who may use the console, and how much."""

import ipaddress
import re
import secrets
import socket
import time

from twinloop_types.errors import InputError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


def tunnel(port: int) -> str:
    return f"ssh -L {port}:127.0.0.1:{port} {socket.gethostname()}"


def require_loopback(host: str, port: int) -> None:
    """For a console with no TLS. A name is not looked up, since its address may change."""
    if not is_loopback(host):
        port = port or 8470
        raise InputError(
            f"Other machines may reach {host!r:.80}, and without TLS whoever reads the network "
            "learns the token and can move the robot. Add --tls. Or give --port "
            f"{port} and no --host, and on your own machine run: {tunnel(port)}. To accept the "
            "risk, add --send-token-without-tls."
        )


class Guard:
    def __init__(self, host: str, scheme: str = "http") -> None:
        self.token, self._scheme = secrets.token_urlsafe(32), scheme
        self._exposed = not is_loopback(host)
        self._own_names = {host.lower(), socket.gethostname().lower()}

    def stranger(self, host: str, origin: str | None) -> str | None:
        """Why a request with these headers is another site's. A tunnel may change the port."""
        found = _HOST.fullmatch(host.lower())
        name = (found[1] or found[2]) if found else ""
        # A site can point a name of its own at us, but it cannot be served from our address.
        ours = self._exposed and (name in self._own_names or _address(name))
        if not (is_loopback(name) or ours):
            return "The console is not served under this name. Use the link that it printed."
        if origin is not None and origin.lower() != f"{self._scheme}://{host.lower()}":
            return "Only the console's own page may call it."
        return None

    def admits(self, authorization: str) -> bool:
        given = authorization.encode(errors="replace")
        return secrets.compare_digest(given, f"Bearer {self.token}".encode())


class Allowance:
    """A token bucket."""

    def __init__(self, rate_hz: float, burst: int) -> None:
        self._rate_hz, self._burst = rate_hz, burst
        self._left, self._filled_s = float(burst), time.monotonic()

    def take(self) -> bool:
        now_s = time.monotonic()
        left = min(self._left + (now_s - self._filled_s) * self._rate_hz, self._burst)
        self._left, self._filled_s = left - (left >= 1), now_s
        return left >= 1
