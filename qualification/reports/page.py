"""A campaign as one printable HTML file that needs no network."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from qualification.reports import wording

MOST_ROWS = 2000


def as_html(status: dict[str, Any]) -> bytes:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(percent=wording.percent, claim=wording.claim, detail=wording.detail)
    trials = status["trials"]
    if len(trials) > MOST_ROWS:
        trials = [each for each in trials if each["score"] != "success"][:MOST_ROWS]
    return pages.get_template("campaign.html").render(s=status, trials=trials).encode()
