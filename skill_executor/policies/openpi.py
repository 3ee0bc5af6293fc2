"""A policy behind a server that speaks openpi's websocket protocol."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from skill_executor.policies.acting import bad_action
from skill_executor.policies.inference import Threaded, unanswered, unavailable
from skill_executor.policies.observing import Inputs
from skill_executor.policies.schema import Policy
from skill_executor.policies.wire import MAX_MESSAGE_BYTES, packed, unpacked

_QUIET = logging.Logger("policy server", logging.CRITICAL)
"""What goes wrong is a fault, with its cause."""


class OpenpiModel(Threaded):
    """One connection, so that a server with a memory starts each run afresh."""

    def __init__(
        self, address: str, policy: Policy, vet: Callable[[object], None] | None = None
    ) -> None:
        """`vet` is told what this connection's server says of itself, and may raise."""
        self._address, self._policy, self._vet = address, policy, vet
        self._socket: socket.socket | None = None
        self._connection: ClientConnection | None = None
        self._metadata: object = None
        self._closed = False

    @property
    def metadata(self) -> object:
        """What the server says of itself."""
        with self._failures():
            self._connected()
        return self._metadata

    def infer(self, inputs: Inputs) -> object:
        vet, self._vet = self._vet, None
        if vet:
            vet(self.metadata)
        with self._failures():
            (connection := self._connected()).send(packed(inputs))
            reply = self._received(connection)
        if not (isinstance(reply, dict) and self._policy.action_key in reply):
            found = f"{[*reply]!s:.200}" if isinstance(reply, dict) else f"a {type(reply).__name__}"
            raise bad_action(f"its reply has no {self._policy.action_key!r}, but {found}")
        return reply[self._policy.action_key]

    def close(self) -> None:
        self._closed = True
        if own := self._connection.socket if self._connection else self._socket:
            with suppress(OSError):
                own.shutdown(socket.SHUT_RDWR)

    def _connected(self) -> ClientConnection:
        if not self._connection:
            # With a socket of our own, no proxy or redirect can take the images elsewhere.
            uri, timeout_s = parse_uri(self._address), self._policy.timeout_s
            self._socket = socket.create_connection((uri.host, uri.port), timeout_s)
            self._socket.settimeout(None)
            self._connection = connect(
                self._address,
                sock=self._socket,
                compression=None,
                open_timeout=timeout_s,
                ping_interval=None,  # openpi's server answers none while it infers.
                max_size=MAX_MESSAGE_BYTES,
                max_queue=2,
                logger=_QUIET,
            ).__enter__()
            if self._closed:
                self.close()
            self._metadata = self._received(self._connection)
        return self._connection

    def _received(self, connection: ClientConnection) -> Any:
        message = connection.recv(self._policy.timeout_s)
        if isinstance(message, str):  # A traceback, whose last line has the cause.
            last = message.strip().rpartition("\n")[2]
            raise unavailable(f"its server failed, and said {last!r:.300}")
        try:
            return unpacked(message)
        except ValueError as error:
            raise bad_action(
                f"its server's reply is not openpi's msgpack: {error!s:.200}"
            ) from error

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise unanswered(self._policy) from error
        except ConnectionClosed as error:
            if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
                most = f"{MAX_MESSAGE_BYTES >> 20} MiB"
                raise bad_action(f"its server's reply is too large, at over {most}") from error
            raise unavailable("its server closed the connection") from error
        except (OSError, ValueError, WebSocketException) as error:
            cause = f"{getattr(error, 'strerror', None) or error!s:.200}"
            raise unavailable(f"its server cannot be reached ({cause}); start it") from error
