"""Opens the console in a browser, whose command line every user of the machine can read."""

import html
import os
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile


@contextmanager
def opened(url: str) -> Iterator[None]:
    """The browser is given a file that only this user can read, and the token is in that."""
    # Not in /tmp, nor hidden: a browser that is a snap can read neither.
    with NamedTemporaryFile("w", prefix="twinloop-", suffix=".html", dir=_folder()) as page:
        page.write(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
        page.flush()
        address = Path(page.name).as_uri()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield


def _folder() -> Path | None:
    return Path.home() if os.access(Path.home(), os.W_OK) else None
