"""`twinloop perceive trace`: tells crossing ropes apart in binary masks."""

from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force
from twinloop_io.writing import Output
from twinloop_types.errors import InputError

_LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".pgm")


def trace(
    masks: Annotated[list[Path], typer.Argument(help="Images that are nonzero on rope.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the labels.")],
    force: Force = False,
) -> Answer:
    """Separate crossing ropes in binary masks: 0 for background, 1 to n for ropes."""
    import cv2

    from perception_bridge.streams.files import read_image
    from perception_bridge.tracing.labels import label_ropes
    from perception_bridge.tracing.masks import as_mask

    targets = [Output(path, force=force, inputs=masks) for path in _targets(masks, out)]
    results, contents = [], []
    for mask, target in zip(masks, targets, strict=True):
        image = read_image(mask)
        try:
            labels = label_ropes(as_mask(image))
        except InputError as error:
            raise InputError(f"{mask}: {error}") from error
        results.append({"file": str(mask), "labels": str(target.path), "ropes": int(labels.max())})
        contents.append(cv2.imencode(target.path.suffix.lower(), labels)[1].tobytes())
    # Only now, so that a refused mask leaves nothing behind.
    for target, content in zip(targets, contents, strict=True):
        target.write(content)
    lines = [
        f"{r['labels']}: {r['ropes']} {'rope' if r['ropes'] == 1 else 'ropes'}" for r in results
    ]
    return Answer({"masks": results}, "\n".join(lines))


def _targets(masks: list[Path], out: Path) -> list[Path]:
    named: dict[str, Path] = {}
    targets = []
    for mask in masks:
        target = out / (mask.name if mask.suffix.lower() in _LOSSLESS else f"{mask.stem}.png")
        # Some file systems ignore case.
        if other := named.get(target.name.casefold()):
            raise InputError(
                f"{other} and {mask} would both be written to {target}. "
                "Rename one, or trace them into separate folders."
            )
        named[target.name.casefold()] = mask
        targets.append(target)
    return targets
