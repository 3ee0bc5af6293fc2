"""Fetches a pack's bytes over HTTP or HTTPS, within limits on size and time."""

import http.client
import queue
import re
import threading
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from skill_executor.packs import bundle, records
from skill_executor.packs.members import MAX_BYTES, TOO_LARGE, read_file
from twinloop_types.errors import InputError

_ONWARDS = {"http": ("http", "https"), "https": ("https",)}


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self, req: urllib.request.Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> urllib.request.Request | None:
        fp.close()  # Its body would otherwise be read, however long.
        before, after = urlsplit(req.full_url).scheme, urlsplit(newurl).scheme
        if after not in _ONWARDS[before]:
            raise urllib.error.URLError(f"it redirects from {before} to {after}")
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def shown(link: str) -> str:
    """Without a password or a query, which may hold a token."""
    scheme, _, rest = link.partition("://")
    host, slash, path = rest.partition("?")[0].partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def fetch(source: str, sha256: str | None, timeout_s: float, *, offline: bool) -> bundle.Bundle:
    """The verified pack in a file or at a link."""
    wanted = None if sha256 is None else sha256.strip().lower().removeprefix("sha256:")
    if wanted is not None and not re.fullmatch(r"[0-9a-f]{64}", wanted):
        raise InputError(f"--sha256 is {sha256!r:.80}. Give 64 hexadecimal digits.")
    is_link = re.match(r"[A-Za-z][\w+.-]*://", source)
    place = shown(source) if is_link else source
    if is_link and offline:
        raise InputError(f"{place}: --offline refuses links. Give a file.")
    content = download(source, timeout_s) if is_link else read_file(Path(source))
    if wanted not in (None, actual := records.sha256(content)):
        raise InputError(f"{place}: its SHA-256 is {actual}, not the one given. Check the source.")
    return bundle.verify(place, content)


def download(link: str, timeout_s: float) -> bytes:
    if link.partition("://")[0].lower() not in _ONWARDS:
        raise InputError(f"{shown(link)}: not an http or https link. Give one, or a file.")
    if "@" in link.partition("://")[2].partition("/")[0]:
        raise InputError(f"{shown(link)}: a link may not hold a login. Download the file first.")
    ending: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()

    def fetch() -> None:
        try:
            ending.put(_fetch(link, timeout_s))
        except Exception as error:
            ending.put(error)

    # In a thread, because a socket's timeout does not bound a server that dribbles.
    threading.Thread(target=fetch, daemon=True).start()
    try:
        content = ending.get(timeout=timeout_s)
    except queue.Empty:
        raise InputError(
            f"{shown(link)}: waited {timeout_s:g} s for it. Try again, or raise --timeout."
        ) from None
    if isinstance(content, Exception):
        raise content
    return content


def _fetch(link: str, timeout_s: float) -> bytes:
    try:
        opener = urllib.request.build_opener(_Redirects)
        with opener.open(link, timeout=2 * timeout_s) as response:
            too_large = (response.length or 0) > MAX_BYTES
            content = b"" if too_large else response.read(MAX_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = str(error.reason if type(error) is urllib.error.URLError else error)
        raise InputError(
            f"{shown(link)}: cannot download it ({cause:.200}). Check the link and the network."
        ) from error
    if too_large or len(content) > MAX_BYTES:
        raise InputError(f"{shown(link)}: {TOO_LARGE}")
    return content
