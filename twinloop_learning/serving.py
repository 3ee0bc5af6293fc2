"""Serves a policy by openpi's websocket protocol."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.sync.server import ServerConnection, serve

from skill_executor.policies.wire import MAX_MESSAGE_BYTES, packed, unpacked
from twinloop_types.errors import InputError

Act = Callable[[dict[str, Any]], Any]
"""From an observation to the rows of actions. It may raise ValueError."""


@contextmanager
def served(
    new_run: Callable[[], Act], metadata: object = None, host: str = "127.0.0.1", port: int = 0
) -> Iterator[str]:
    """Its address. `new_run` is called for each connection."""

    def talk(connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            connection.send(packed(metadata or {}))
            act = new_run()
            try:
                for message in connection:
                    if not (
                        isinstance(message, bytes) and isinstance(seen := unpacked(message), dict)
                    ):
                        raise ValueError("an observation is a map, in msgpack")
                    connection.send(packed({"actions": act(seen)}))
            except ValueError as error:
                connection.send(str(error))
                connection.close(CloseCode.INTERNAL_ERROR)

    quiet = logging.Logger("policy server", logging.CRITICAL)
    try:  # A browser sends an origin, so no page that is open on this machine can use it.
        server = serve(
            talk,
            host,
            port,
            compression=None,
            max_size=4 * MAX_MESSAGE_BYTES,
            origins=[None],
            logger=quiet,
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://{host}:{server.socket.getsockname()[1]}"
