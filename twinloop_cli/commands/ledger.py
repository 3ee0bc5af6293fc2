"""`twinloop ledger`."""

import re
from typing import Annotated

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_types.errors import InputError

app = Commands("Audit the record of campaigns.")

_MOST_SHOWN = 20


@app.command()
def verify(
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="HASH", help="A row's hash that was noted elsewhere."),
    ] = None,
) -> Answer:
    """Find any row that was edited, removed or reordered, and any changed recording."""
    from qualification.ledger.audit import audit
    from qualification.ledger.chain import Ledger

    hashes = [digest.strip().lower() for digest in expect or []]
    if wrong := [digest for digest in hashes if not re.fullmatch(r"[0-9a-f]{64}", digest)]:
        raise InputError(f"--expect is {wrong[0]!r:.80}. Give 64 hexadecimal digits.")
    found = audit(Ledger(), hashes)
    lines = [f"{found['ledger']} is intact: {found['rows']} rows and {found['files']} files."]
    if problems := found["problems"]:
        lines = [f"{found['ledger']} is NOT intact:", *(f"  {p}" for p in problems[:_MOST_SHOWN])]
        lines += [f"  and {len(problems) - _MOST_SHOWN} more"] * (len(problems) > _MOST_SHOWN)
    elif found["head"]:
        lines.append(f"Keep its last hash somewhere else: {found['head']}")
    return Answer(found, "\n".join(lines), 1 if problems else 0)


@app.command()
def reserve(
    purpose: Annotated[str, typer.Option("--for", help="Such as training or calibration.")],
    seeds: Annotated[list[str] | None, typer.Option(metavar="A:B", help="Seeds A to B-1.")] = None,
    specimen: Annotated[list[str] | None, typer.Option(help="A specimen's name.")] = None,
) -> Answer:
    """Record that seeds or specimens were used, so that no campaign may use them."""
    from pydantic import ValidationError

    from hardware_profiles.documents import explain
    from qualification.campaigns import held_out
    from qualification.ledger.chain import Ledger
    from skill_executor.packs.tuning import TunedOn

    if not (seeds or specimen):
        raise InputError("Give --seeds or --specimen.")
    try:
        used = TunedOn(seeds=tuple(seeds or ()), specimens=tuple(specimen or ()))
    except ValidationError as error:
        raise InputError(explain(error.errors()[0], [])) from error
    entry = held_out.reserve(Ledger(), used, purpose[:200])
    return Answer({"row": entry.seq, **used.model_dump()}, f"Reserved in row {entry.seq}.")
