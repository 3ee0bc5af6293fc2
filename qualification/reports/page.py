"""HTML files that need no network. Their own script is the only one that may run."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from qualification.reports import wording

WEB = Path(__file__).parent / "web"
_SCRIPTS = ("viewer.js", "chart.js", "player.js")


def render(template: str, *, plays: bool, **values: Any) -> bytes:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = "".join((WEB / name).read_text("utf-8") for name in _SCRIPTS)
    values |= {
        "plays": plays,
        "say": wording,
        "style": (WEB / "page.css").read_text("utf-8"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return pages.get_template(template).render(values).encode(errors="replace")
