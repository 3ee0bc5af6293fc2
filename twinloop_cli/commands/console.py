"""`twinloop console`."""

import threading
from typing import Annotated

import typer

from twinloop_cli.arguments import Json, Namespace, require_ros
from twinloop_cli.commands.qualify.running import Attest, Key, Operator, Serial
from twinloop_cli.output import answer, note
from twinloop_cli.processes import stop_requests
from twinloop_types.errors import InputError


def console(
    profile: Annotated[
        str | None, typer.Option(help="A copy of the cell's, if its path is not valid here.")
    ] = None,
    namespace: Namespace = "/",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
    attest: Attest = None,
    operator: Operator = "",
    serial: Serial = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Watch and operate a cell from a browser. Ending it changes nothing in the cell."""
    require_ros()
    if not host:  # To a socket, that is every address.
        raise InputError("--host is empty. Give an address, such as 127.0.0.1.")
    import webbrowser

    from hardware_profiles.loading import load_profile
    from twinloop_cli.console.desk import Desk
    from twinloop_cli.console.guard import Guard, is_loopback
    from twinloop_cli.console.paperwork import Attester
    from twinloop_cli.console.server import Server, link, listening
    from twinloop_cli.ros.console_calls import calls_on
    from twinloop_cli.ros.console_watch import watching

    if profile:
        load_profile(profile)
    attester, guard = Attester(attest, operator, serial, key), Guard(host)
    with (
        listening(host, port) as listener,
        stop_requests() as stop,
        calls_on(namespace) as calls,
        watching(namespace, profile) as watch,
    ):
        address, port = listener.getsockname()[:2]
        if not is_loopback(address):
            note(
                f"WARNING: other machines can reach {host}, and there is no TLS. Whoever reads "
                "the network learns the token, and can move the robot. Prefer the default host "
                f"and a tunnel: ssh -L {port}:127.0.0.1:{port} THIS_MACHINE"
            )
        url, desk = link(host, port, guard.token), Desk(watch, calls, attester)
        text = f"Console: {url}\nWhoever has this link can move the robot."
        answer({"url": url, "host": host, "port": port}, text, as_json=as_json)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        Server(desk, guard).run(listener, lambda: stop.is_set() or bool(watch.failure))
        desk.close()
