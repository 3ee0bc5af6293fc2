"""`twinloop perceive slip`: slip and loss in marker-gel videos."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from twinloop_cli.answers import Answer
from twinloop_io.output import note
from twinloop_types.errors import InputError


def slip(
    videos: Annotated[list[str], typer.Argument(help="Each is one finger's gel camera.")],
) -> Answer:
    """Find where an object first slides, and where it is lost, in marker-gel videos."""
    from perception_bridge.touch.gel.events import watch

    results, refusals = [], []
    for name in videos:
        try:
            events, warnings = watch(Path(name))
        except InputError as error:
            refusals.append(str(error))
            continue
        for warning in warnings:
            note(f"{name}: {warning}")
        results.append({"file": name, **asdict(events), "warnings": warnings})
    if not results:
        raise InputError("\n".join(refusals))
    # One bad file does not cost the answers for the others.
    document: dict[str, Any] = {"videos": results}
    if refusals:
        document["error"] = "\n".join(refusals)
        note(document["error"])
    return Answer(document, "\n".join(map(_line, results)), 2 if refusals else 0)


def _line(result: dict[str, Any]) -> str:
    verbs = {"slip_frame": "slides", "lost_frame": "lost", "retouch_frame": "touched again"}
    told = [
        f"{verb} at frame {result[key]}" for key, verb in verbs.items() if result[key] is not None
    ]
    quiet = "no slip or loss" if result["contact_frames"] else "no contact seen"
    return f"{result['file']}: {', '.join(told) or quiet} ({result['frames']} frames)"
