"""Serves the page, and passes its requests on.

The page polls, rather than being pushed to: nothing can then wait in a buffer and arrive looking
fresh, and every request carries the token in a header, which no other site can make a browser send.
"""

import asyncio
import json
import logging
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

import qualification.reports
from skill_executor.packs import members
from twinloop_console.guard import HEADERS, Allowance, Guard
from twinloop_io.output import explain_error
from twinloop_types.errors import InputError
from twinloop_types.images import MAIN_CAMERA

MAX_COMMAND_BYTES = 512 << 10
MAX_CONNECTIONS = 64
MAX_AT_ONCE = 4
_BODY_S, _HANDSHAKE_S = 120.0, 5.0
_URGENT = ("stop", "cancel")
"""No limit on rate or on work under way holds these up."""
_FOLDERS = (Path(qualification.reports.__file__).with_name("web"), Path(__file__).with_name("web"))
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES[".svg"] = "image/svg+xml"

Json = dict[str, Any]


class Backend(Protocol):
    def state(self, scene: str, since_s: float) -> Json:
        """At once. The scene is left out if it is this one, and so is history up to `since_s`."""

    def picture(self, camera: str) -> bytes:
        """At once. A JPEG, or nothing."""

    def command(self, name: str, values: Json, upload: bytes) -> Json:
        """In a thread of its own."""


def listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host!r:.80}, port {port} ({error}). Give another --host or --port."
        ) from error


def link(scheme: str, host: str, port: int, token: str, *, without_tls: bool = False) -> str:
    """A browser sends the fragment to no server. The page too must be told to do without TLS."""
    query = "?send-token-without-tls" * without_tls
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}/{query}#{token}"


class Server:
    def __init__(self, backend: Backend, guard: Guard, tls: ssl.SSLContext | None = None) -> None:
        self._backend, self._guard, self._tls = backend, guard, tls
        self._files = {
            f"/{path.name}": (path.read_bytes(), _TYPES[path.suffix])
            for folder in _FOLDERS
            for path in folder.iterdir()
            if path.suffix in _TYPES
        }
        self._files["/"] = self._files["/index.html"]
        self._reads, self._commands = Allowance(200, 200), Allowance(5, 20)
        self._at_work = 0
        self._admitted: set[web.RequestHandler] = set()

    def run(self, listener: socket.socket, ended: Callable[[], bool]) -> None:
        asyncio.run(self._serve(listener, ended))

    async def _serve(self, listener: socket.socket, ended: Callable[[], bool]) -> None:
        silent = logging.Logger("console")  # A malformed request would be logged, token and all.
        silent.disabled = True
        server = web.Server(self._handle, logger=silent, access_log=None, auto_decompress=False)
        loop = asyncio.get_running_loop()
        door = await loop.create_server(
            partial(self._connection, server),
            sock=listener,
            ssl=self._tls,
            ssl_handshake_timeout=_HANDSHAKE_S if self._tls else None,
        )
        while not ended():
            await asyncio.sleep(0.1)
        door.close()
        await server.shutdown(0.1)

    def _connection(self, server: web.Server) -> web.RequestHandler:
        """Makes room by closing the oldest that never showed the token, so none can bar a stop."""
        present = [each for each in server.connections if each.transport]
        self._admitted.intersection_update(present)
        present.sort(key=self._admitted.__contains__)
        for each in present[: 1 - MAX_CONNECTIONS]:
            each.force_close()
        return server()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        response = await self._respond(request)
        response.headers.update(HEADERS)
        return response

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        if why := self._guard.stranger(headers.get("Host", ""), headers.get("Origin")):
            return _refusal(403, why)
        if request.method == "GET" and request.path in self._files:
            content, kind = self._files[request.path]
            return web.Response(body=content, content_type=kind, charset="utf-8")
        if not self._guard.admits(headers.get("Authorization", "")):
            return _refusal(401, "The token is wrong. Open the link that the console printed.")
        self._admitted.add(request.protocol)
        folder, _, name = request.path.rpartition("/")
        routes: dict[str, Callable[[web.BaseRequest, str], Awaitable[web.Response]]]
        routes = {"GET": self._read, "POST": self._order}
        if folder != "/api" or request.method not in routes:
            return _refusal(404, "There is nothing here.")
        try:
            return await routes[request.method](request, name)
        except (ValueError, RecursionError, TimeoutError, asyncio.IncompleteReadError):
            return _refusal(400, "The request is malformed or incomplete.")

    async def _read(self, request: web.BaseRequest, name: str) -> web.Response:
        if not self._reads.take():
            return _refusal(429, "Too many requests. Close some of the console's pages.")
        if name == "camera":
            jpeg = self._backend.picture(request.query.get("name", MAIN_CAMERA))
            return web.Response(body=jpeg, content_type="image/jpeg")
        if name != "state":
            return _refusal(404, "There is nothing here.")
        since_s = float(request.query.get("since_s", 0))
        return web.json_response(self._backend.state(request.query.get("scene", ""), since_s))

    async def _order(self, request: web.BaseRequest, name: str) -> web.Response:
        most = members.MAX_BYTES if name == "upload" else MAX_COMMAND_BYTES
        if request.content_length is None:
            return _refusal(411, "Give a Content-Length.")
        if request.content_length > most:
            return _refusal(413, f"That is larger than {most >> 10} KiB. Is it the right file?")
        ordinary = name not in _URGENT
        if ordinary and (self._at_work >= MAX_AT_ONCE or not self._commands.take()):
            return _refusal(429, "The console has too much to do. Try again.")
        self._at_work += ordinary
        try:
            async with asyncio.timeout(_BODY_S):
                body = await request.content.readexactly(request.content_length)
            values, upload = (dict(request.query), body) if name == "upload" else (_json(body), b"")
            reply = await _in_thread(partial(self._backend.command, name, values, upload))
        finally:
            self._at_work -= ordinary
        return web.json_response(reply)


def _json(body: bytes) -> Json:
    if not isinstance(values := json.loads(body or b"{}"), dict):
        raise ValueError
    return values


def _refusal(status: int, why: str) -> web.Response:
    response = web.json_response({"error": why}, status=status)
    response.force_close()
    return response


def _in_thread(work: Callable[[], Json]) -> Awaitable[Json]:
    """Not in a pool, whose queue could hold a stop back, or let a stale command out later."""
    done: Future[Json] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            reply = work()
        except Exception as error:
            reply = {"error": explain_error(error)[0]}
        with suppress(RuntimeError):  # The server has ended.
            done.set_result(reply)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(done)
