"""`twinloop predict`: what a calibration or a surrogate expects of recordings, open loop."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force, Held, require_extra
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from sim_bridge.calibration.fit import Prediction

_Predicted = tuple[str, list["Prediction"], list[str]]
"""The model's kind, the predictions, and warnings."""


def predict(
    model: Annotated[Path, typer.Argument(help="A calibration, or a surrogate.")],
    recordings: Annotated[list[Path], typer.Argument(help="CSV, as that calibration reads.")],
    out: Annotated[Path, typer.Option(help="A folder for files of the same names and columns.")],
    held: Held = None,
    force: Force = False,
) -> Answer:
    """Replay each recording's commands from its first state, through a model."""
    from sim_bridge.surrogate.document import is_weights

    targets = _targets(model, recordings, out, force=force)
    kind, predictions, warnings = (
        _by_surrogate(model, recordings)
        if is_weights(model)
        else _by_calibration(model, recordings, held)
    )
    if held is not None and kind != "rope":
        raise InputError(f"--held is for a rope's tracks, and {model} is of {kind}. Leave it out.")
    for warning in warnings:
        note(f"warning: {warning}")
    files, lines = [], []
    for path, target, prediction in zip(recordings, targets, predictions, strict=True):
        target.write(prediction.content)
        files.append(
            {"recording": str(path), "file": str(target.path), "errors": prediction.errors}
        )
        errors = ", ".join(f"{name} {value:.3g}" for name, value in prediction.errors.items())
        lines.append(f"{target.path}: {errors or 'nothing measured to compare with'}")
    return Answer({"kind": kind, "files": files, "warnings": warnings}, "\n".join(lines))


def _by_calibration(model: Path, recordings: list[Path], held: str | None) -> _Predicted:
    from hardware_profiles.calibration.files import read_calibration
    from hardware_profiles.calibration.kinds import KINDS
    from sim_bridge.calibration.rope.tracks import held_markers

    calibration = read_calibration(model, KINDS)
    predictor = importlib.import_module(f"sim_bridge.calibration.{calibration.kind}.prediction")
    given = [held_markers(held)] if calibration.kind == "rope" else []
    found = [predictor.predict_file(calibration, path, *given) for path in recordings]
    return calibration.kind, found, [warning for each in found for warning in each.warnings]


def _by_surrogate(model: Path, recordings: list[Path]) -> _Predicted:
    require_extra("learn", "torch")
    from sim_bridge.surrogate.files import read_surrogate
    from sim_bridge.surrogate.prediction import predict_files

    surrogate = read_surrogate(model)
    predictions, warnings = predict_files(surrogate, recordings)
    return surrogate.card.kind, predictions, warnings


def _targets(model: Path, recordings: list[Path], out: Path, *, force: bool) -> list[Output]:
    sources: dict[Path, Path] = {}
    for path in recordings:
        if (target := out / path.name) in sources:
            raise InputError(f"{path}: {sources[target]} has the same name. Rename one.")
        sources[target] = path
    return [Output(target, force=force, inputs=(model, *recordings)) for target in sources]
