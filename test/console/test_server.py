"""The guards, with no ROS, against a server on loopback whose backend only takes notes."""

import http.client
import queue
import socket
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from twinloop_console import server
from twinloop_console.guard import Guard
from twinloop_console.opening import opened
from twinloop_types.errors import InputError

from browser import browser_page


class Served:
    def __init__(self, port, guard):
        self.port, self.token, self.taken = port, guard.token, []
        self.entered, self.released = threading.Semaphore(0), threading.Event()

    def state(self, scene, since_s):
        self.taken.append("state")
        return {}

    def picture(self, camera):
        self.taken.append("camera")
        return b""

    def command(self, name, values, upload):
        self.taken.append(name)
        if name == "slow":
            self.entered.release()
            self.released.wait(60)
        if name == "refused":
            raise InputError("No.")
        return {"values": values, "bytes": len(upload)}

    def ask(self, path="/api/stop", body=b"{}", method="POST", **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as line:
            given = {key: value for key, value in headers.items() if value is not None}
            line.request(method, path, body if method == "POST" else None, given)
            reply = line.getresponse()
            reply.body = reply.read()
            return reply


@pytest.fixture
def served():
    guard, ended = Guard("127.0.0.1"), threading.Event()
    with server.listening("127.0.0.1", 0) as listener:
        served = Served(listener.getsockname()[1], guard)
        run = server.Server(served, guard).run
        (thread := threading.Thread(target=run, args=(listener, ended.is_set))).start()
        yield served
        served.released.set()
        ended.set()
        thread.join()


def test_nothing_is_read_or_done_without_the_token_in_its_header(served):
    token = served.token
    for method, path in (("POST", "/api/stop"), ("GET", "/api/state"), ("GET", "/api/camera")):
        for wrong in (None, "", "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}x", "Bearer é"):
            reply = served.ask(
                f"{path}?token={token}", method=method, Authorization=wrong, Cookie=f"token={token}"
            )
            assert reply.status == 401
        assert not served.taken
        assert served.ask(path, method=method).status == 200
        assert len(served.taken) == 1
        served.taken.clear()


def test_another_site_is_refused_even_with_the_token(served):
    own = f"127.0.0.1:{served.port}"
    for origin in ("null", "http://other.test", "http://127.0.0.1:1", f"http://{own}.other.test"):
        assert served.ask(Origin=origin).status == 403
    for host in ("other.test", "localhost.other.test", "127.0.0.1@other.test", "192.0.2.1", ""):
        assert served.ask(Host=host, Origin=f"http://{host}").status == 403
        assert served.ask("/", method="GET", Host=host).status == 403
    assert not served.taken
    for host in (own, "localhost:9000", "[::1]:9000"):  # As through a tunnel.
        assert served.ask(Host=host, Origin=f"http://{host}").status == 200


def test_beyond_loopback_it_answers_to_addresses_and_its_own_name_alone():
    guard = Guard("cell.test")
    hosts = ("cell.test:80", "192.0.2.1:80", "other.test:80")
    assert [guard.stranger(host, None) is None for host in hosts] == [True, True, False]


def test_the_page_holds_no_secret_and_may_not_be_framed(served):
    page = served.ask("/", method="GET", Authorization=None)
    assert (page.status, served.token.encode() in page.body) == (200, False)
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    preflight = served.ask(method="OPTIONS", Authorization=None)
    assert not {"Set-Cookie", "Access-Control-Allow-Origin"} & {*page.headers, *preflight.headers}
    assert served.ask("/../guard.py", method="GET").status == 404


def test_bodies_are_limited_before_they_are_read_and_errors_are_told(served):
    for path, most in (("/api/run", server.MAX_COMMAND_BYTES), ("/api/upload", 64 << 20)):
        assert served.ask(path, b"", **{"Content-Length": str(most + 1)}).status == 413
    assert served.ask("/api/run", b"0\r\n\r\n", **{"Transfer-Encoding": "chunked"}).status == 411
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000):
        assert served.ask("/api/run", body).status == 400
    assert not served.taken
    assert b'"bytes": 1048576' in served.ask("/api/upload", bytes(1 << 20)).body
    assert served.ask("/api/refused").body == b'{"error": "No."}'


def test_a_stop_passes_slow_work_a_flood_and_idle_connections(served):
    for _ in range(server.MAX_AT_ONCE):
        threading.Thread(target=served.ask, args=["/api/slow"]).start()
        assert served.entered.acquire(timeout=30)
    assert served.ask("/api/run").status == 429
    with ExitStack() as stack:
        idle = []
        for _ in range(server.MAX_CONNECTIONS + 8):
            idle.append(stack.enter_context(socket.create_connection(("127.0.0.1", served.port))))
            assert served.ask().status == 200
        idle[0].settimeout(30)
        assert idle[0].recv(1) == b""
    assert "run" not in served.taken


def test_commands_are_limited_in_rate(served):
    assert any(served.ask("/api/run").status == 429 for _ in range(500))
    assert served.ask().status == 200


def test_a_port_in_use_is_refused(served):
    with pytest.raises(InputError, match="another --host or --port"):
        server.listening("127.0.0.1", served.port)


def test_the_browser_gets_the_token_by_a_private_file(served, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", (given := queue.Queue()).put)
    with opened(server.link("http", "127.0.0.1", served.port, served.token)):
        address = given.get(timeout=30)
        file = Path(address.removeprefix("file://"))
        assert served.token not in address
        assert file.stat().st_mode & 0o777 == 0o600
        with browser_page() as page:
            page.route("**/api/**", lambda route: None)
            with page.expect_request("**/api/state*") as asked:
                page.goto(address, wait_until="commit")
            assert asked.value.headers["authorization"] == f"Bearer {served.token}"
    assert not file.exists()
