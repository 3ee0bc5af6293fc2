"""`twinloop replay`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force, require_suffix
from twinloop_io.files import writable_folder
from twinloop_io.writing import Output


def replay(
    trial: Annotated[str, typer.Argument(help="A bag, a trial's JSON record, or CAMPAIGN:NUMBER.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    profile: Annotated[str | None, typer.Option(help="If none was kept with the trial.")] = None,
    force: Force = False,
) -> Answer:
    """Write one trial as an HTML file that plays it."""
    from hardware_profiles.loading import load_profile
    from qualification.campaigns.record import record_of
    from qualification.ledger.chain import Ledger
    from qualification.reports import replay_sources

    require_suffix("--out", out, ".html", ".htm")
    file = Output(out, force=force, inputs=[trial, profile])
    writable_folder(out.parent)
    given = load_profile(profile) if profile else None
    if (attempt := re.fullmatch(r"([\w.-]+):([0-9]{1,9})", trial)) and not os.path.exists(trial):
        ledger = Ledger()
        record = record_of(ledger, attempt[1])
        page = replay_sources.of_attempt(ledger, record, int(attempt[2]))
    elif trial.lower().endswith(".json"):
        page = replay_sources.of_record(Path(trial), given)
    else:
        page = replay_sources.of_bag(Path(trial), given)
    file.write(page)
    return Answer({"file": str(out), "bytes": len(page)}, f"Wrote {out}.")
