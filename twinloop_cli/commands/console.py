"""`twinloop console`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.arguments import Json, Namespace
from twinloop_cli.commands.qualify.running import Attesting
from twinloop_io.output import answer, note
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_types.errors import InputError


def console(
    attesting: Attesting,
    profile: Annotated[
        str | None, typer.Option(help="A copy of the cell's, if its path is not valid here.")
    ] = None,
    namespace: Namespace = "/",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    tls: Annotated[
        bool, typer.Option("--tls", help="Serve HTTPS, with a certificate of its own making.")
    ] = False,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Serve HTTPS, with this certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Its key, if that is in another file.")
    ] = None,
    without_tls: Annotated[
        bool,
        typer.Option(
            "--send-token-without-tls",
            help="Allow a --host beyond loopback with no TLS, where others can read the token.",
        ),
    ] = False,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
    as_json: Json = False,
) -> None:
    """Watch and operate a cell from a browser. Ending it changes nothing in the cell."""
    require_ros()
    if not host:  # To a socket, that is every address.
        raise InputError("--host is empty. Give an address, such as 127.0.0.1.")
    if tls_key and not tls_cert:
        raise InputError("--tls-key needs its certificate. Add --tls-cert.")
    from hardware_profiles.loading import load_profile
    from twinloop_console.desk import Desk
    from twinloop_console.guard import Guard, is_loopback, require_loopback, tunnel
    from twinloop_console.opening import opened
    from twinloop_console.ros.calls import calls_on
    from twinloop_console.ros.watch import watching
    from twinloop_console.server import Server, link, listening
    from twinloop_console.tls import own_certificate, tls_context

    scheme = "https" if tls or tls_cert else "http"
    if loopback_only := scheme == "http" and not without_tls:
        require_loopback(host, port)
    if profile:
        load_profile(profile)
    attester, guard = attesting.attester(), Guard(host, scheme)
    with (
        listening(host, port) as listener,
        stop_requests() as stop,
        calls_on(namespace) as calls,
        watching(namespace, profile) as watch,
    ):
        address, port = listener.getsockname()[:2]
        if loopback_only:  # Even `localhost` is whatever this machine's files say.
            require_loopback(address, port)
        url = link(scheme, host, port, guard.token, without_tls=without_tls)
        context = digest = None
        lines = [f"Console: {url}", "Whoever has this link can move the robot."]
        if scheme == "https":
            context, digest = tls_context(tls_cert or own_certificate(host), tls_key)
            lines.append(f"If the browser warns, go on only if it shows the SHA-256 {digest}.")
        elif address == "127.0.0.1":
            lines.append(f"To open it on another machine, first run there: {tunnel(port)}")
        elif not is_loopback(address):
            note("WARNING: there is no TLS. Whoever reads the network can move the robot.")
        desk, shown = Desk(watch, calls, attester), {"url": url, "host": host, "port": port}
        answer(shown | {"certificate_sha256": digest}, "\n".join(lines), as_json=as_json)
        with opened(url) if open_browser else nullcontext():
            server = Server(desk, guard, context)
            server.run(listener, lambda: stop.is_set() or bool(watch.failure))
        desk.close()
