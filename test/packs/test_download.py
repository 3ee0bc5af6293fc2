"""Against servers that each test starts on loopback."""

import datetime
import hashlib
import ipaddress
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from skill_executor.packs import download
from twinloop_types.errors import InputError


@pytest.fixture
def serve(built, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            serve.asked.append(self.path)
            kind, _, scheme = self.path[1:].partition("/")
            self.send_response({"to": 302, "gone": 404}.get(kind.partition("?")[0], 200))
            if kind == "to":
                self.send_header("Location", f"{scheme}://127.0.0.1:{self.server.server_port}/p")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(built.read_bytes()[: -9 if kind == "cut" else None])
                while kind == "dribble" and not over.wait(0.02):
                    self.wfile.write(b"x")

    def serve(tls=None):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

    serve.asked = []
    yield serve
    over.set()
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def tls(tmp_path):
    key, now = Ed25519PrivateKey.generate(), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "tls.pem").write_bytes(
        draft.add_extension(address, critical=False).sign(key, None).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.pem")
    return context


def test_a_link_installs_the_exact_bytes_unless_offline(serve, built, command, state_folder):
    link, digest = f"{serve()}/to/http", hashlib.sha256(built.read_bytes()).hexdigest()
    assert (command("pack", "install", link, "--offline")[0], serve.asked) == (2, [])
    assert command("pack", "install", link, "--sha256", digest.upper())[0] == 0
    assert (state_folder / "packs/probe.zip").read_bytes() == built.read_bytes()


@pytest.mark.parametrize(
    ("path", "cause"),
    [("gone?token=secret", "404"), ("cut", "truncated"), ("to/ftp", "from http to ftp")],
)
def test_a_bad_download_installs_nothing(serve, command, state_folder, path, cause):
    status, document = command("pack", "install", f"{serve()}/{path}")
    assert (status, (state_folder / "packs").exists(), len(serve.asked)) == (2, False, 1)
    assert cause in document["error"]
    assert "secret" not in document["error"]


def test_a_download_is_bounded_in_time_and_size(serve, monkeypatch):
    link = f"{serve()}/dribble"
    with pytest.raises(InputError, match=r"waited 0\.2 s"):
        download.download(link, 0.2)
    monkeypatch.setattr(download, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger than"):
        download.download(link, 60)


def test_https_is_checked_and_never_left_for_http(serve, tls, built, tmp_path, monkeypatch):
    link = serve(tls)
    with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
        download.download(link, 60)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "tls.pem"))
    assert download.download(f"{link}/to/https", 60) == built.read_bytes()
    with pytest.raises(InputError, match="from https to http"):
        download.download(f"{link}/to/http", 60)


def test_only_http_and_https_are_links(built, command):
    assert "not an http or https" in command("pack", "install", built.as_uri())[1]["error"]
