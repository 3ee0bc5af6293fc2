"""The token leaves loopback only under TLS. Nothing here listens on any other address."""

import hashlib
import http.client
import json
import socket
import ssl
import threading
from contextlib import closing, contextmanager, nullcontext
from unittest.mock import Mock

import pytest
from cryptography.hazmat.primitives import serialization

from twinloop_console import server
from twinloop_console.guard import Guard

from browser import browser_page


@pytest.fixture
def console(command, monkeypatch):
    """The command with no cell. Whatever the host, its socket is on loopback, and only says not."""
    listening, bound = server.listening, []

    def on_loopback(host, port):
        bound.append(host)
        return nullcontext(Mock(getsockname=lambda: (console.address or host, 8470)))

    def console(*words, visit=None):
        def run(self, *_):
            with serving(lambda *given: original(self, *given), listening) as port:
                console.visited = visit(port, self._guard.token)

        monkeypatch.setattr(server.Server, "run", run if visit else lambda *_: None)
        return command("console", *words)

    original, console.bound, console.address = server.Server.run, bound, None
    monkeypatch.setattr(server, "listening", on_loopback)
    watch = Mock(state=lambda *_: {"live": False})
    monkeypatch.setattr("twinloop_console.ros.watch.watching", lambda *_: nullcontext(watch))
    monkeypatch.setattr("twinloop_console.ros.calls.calls_on", lambda _: nullcontext(Mock()))
    return console


@contextmanager
def serving(run, listening=server.listening):
    ended = threading.Event()
    with listening("127.0.0.1", 0) as listener:
        (thread := threading.Thread(target=run, args=(listener, ended.is_set))).start()
        try:
            yield listener.getsockname()[1]
        finally:
            ended.set()
            thread.join()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "cell.test", "0"])
def test_a_host_beyond_loopback_is_refused_before_it_listens(console, host):
    code, reply = console("--host", host, "--port", 9000)
    assert (code, console.bound) == (2, [])
    for way in ("--tls", "ssh -L 9000:127.0.0.1:9000", "--send-token-without-tls"):
        assert way in reply["error"]


def test_so_is_a_localhost_that_turns_out_to_be_another_address(console):
    console.address = "192.0.2.1"
    assert "192.0.2.1" in console("--host", "localhost")[1]["error"]
    console.address = "127.0.0.1"
    assert console("--host", "localhost")[1]["url"].startswith("http://localhost:8470/#")


def test_the_user_may_say_so_in_those_words(console):
    code, reply = console("--host", "192.0.2.1", "--send-token-without-tls")
    assert (code, reply["url"].partition(":8470")[0]) == (0, "http://192.0.2.1")


def test_with_tls_it_speaks_nothing_else_and_keeps_its_certificate(console, state_folder):
    pem = state_folder / "console/tls.pem"

    def visit(port, token):
        with socket.create_connection(("127.0.0.1", port), 30) as plain:
            plain.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            assert b"HTTP" not in plain.recv(100)
        statuses, trust = [], ssl.create_default_context(cafile=pem)
        for scheme in ("https", "http"):
            headers = {"Authorization": f"Bearer {token}", "Origin": f"{scheme}://127.0.0.1:{port}"}
            with closing(http.client.HTTPSConnection("127.0.0.1", port, context=trust)) as line:
                line.request("GET", "/api/state", headers=headers)
                seen = hashlib.sha256(line.sock.getpeercert(True)).hexdigest()
                statuses.append(line.getresponse().status)
        return statuses, seen

    code, reply = console("--host", "192.0.2.1", "--tls", visit=visit)
    assert (code, reply["url"].partition(":8470")[0]) == (0, "https://192.0.2.1")
    assert console.visited == ([200, 403], reply["certificate_sha256"])
    assert pem.stat().st_mode & 0o077 == 0
    assert console("--tls")[1]["certificate_sha256"] == reply["certificate_sha256"]


def test_a_sites_certificate_is_used_or_refused_with_the_cause(console, state_folder, tmp_path):
    digest = console("--tls")[1]["certificate_sha256"]
    certificate, mark, rest = (
        (state_folder / "console/tls.pem").read_bytes().partition(b"-----BEGIN P")
    )
    locked = serialization.load_pem_private_key(mark + rest, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"word"),
    )
    for name, content in (("crt", certificate), ("key", mark + rest), ("locked", locked)):
        (tmp_path / name).write_bytes(content)

    def given(*names):
        flags = zip(("--tls-cert", "--tls-key"), names, strict=False)
        return console("--host", "192.0.2.1", *(f"{a}={tmp_path / b}" for a, b in flags))[1]

    assert given("crt", "key")["certificate_sha256"] == digest
    assert "no private key" in given("crt")["error"]
    assert "no certificate" in given("key", "crt")["error"]
    assert "passphrase" in given("crt", "locked")["error"]
    assert "no such file" in given("crt", "absent")["error"]
    assert "--tls-cert" in console("--tls-key", tmp_path / "key")[1]["error"]


def test_a_page_that_came_through_a_plain_proxy_keeps_its_token():
    guard, backend = Guard("127.0.0.1"), Mock(command=lambda *_: {}, picture=bytes)
    with serving(server.Server(backend, guard).run) as port, browser_page() as page:
        sent = []
        page.route(
            "**/api/*",
            lambda route: (
                sent.append(json.dumps(route.request.headers)),
                route.fulfill(json={"error": "No."}),
            ),
        )
        page.add_init_script("Object.defineProperty(window, 'isSecureContext', {value: false})")
        page.goto(f"http://127.0.0.1:{port}/#{guard.token}")
        page.click("#stop")
        page.get_by_text("STOP IS NOT CONFIRMED").wait_for()
        assert not any(guard.token in each for each in sent)
        assert "without TLS" in page.inner_text("#silence")
        page.route("**/api/state*", lambda route: None)  # Left unanswered.
        with page.expect_request("**/api/state*") as asked:
            page.goto(server.link("http", "127.0.0.1", port, guard.token, without_tls=True))
        assert guard.token in asked.value.headers["authorization"]
