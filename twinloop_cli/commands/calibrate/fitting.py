"""What the commands that fit the twin share: options, and the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Force
from twinloop_cli.progress import with_progress_bar
from twinloop_io.files import writable_folder
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.calibration.document import Calibration
    from sim_bridge.calibration.fit import Fit, Progress

HeldOut = Annotated[
    list[Path] | None,
    typer.Option("--held-out", help="A recording to be scored and not fitted. Repeatable."),
]
_Calibration = TypeVar("_Calibration", bound="Calibration")


@dataclass(frozen=True)
class Fitting:
    out: Annotated[Path, typer.Option(help="The calibration to write. Its plot goes beside it.")]
    held_out: HeldOut = None
    previous: Annotated[
        Path | None, typer.Option(help="The calibration in use, which newer recordings update.")
    ] = None
    force: Force = False

    def earlier(self, kind: str, schema: type[_Calibration]) -> _Calibration | None:
        from hardware_profiles.calibration.files import read_calibration

        return read_calibration(self.previous, {kind: schema}) if self.previous else None


def fit_and_write(
    fitter: Callable[["Progress"], "Fit"],
    options: Fitting,
    recordings: Sequence[Path],
    previous: "Calibration | None",
) -> Answer:
    from hardware_profiles.calibration.files import calibration_bytes
    from hardware_profiles.documents import MAX_BYTES
    from sim_bridge.calibration.plot import plot_png
    from sim_bridge.calibration.spread import drifted

    out, force, inputs = options.out, options.force, [*recordings, *(options.held_out or ())]
    model_file = Output(out, force=force, inputs=inputs, earlier=_is_calibration)
    plot = out.with_name(f"{out.name}.fit.png")
    plot_file = Output(plot, force=force, earlier=lambda _: _is_calibration(out))
    writable_folder(out.parent)
    fit = with_progress_bar("fitting", fitter)
    calibration, picture = fit.calibration, plot_png(fit)
    if len(content := calibration_bytes(calibration, out)) > MAX_BYTES:
        raise InputError(f"{out}: it would be too large to read again. Give fewer recordings.")
    model_file.write(content)
    plot_file.write(picture)

    moved = drifted(calibration, previous) if previous else []
    unidentified = [name for name, each in calibration.parameters.items() if not each.identified]
    for warning in fit.warnings:
        note(f"warning: {warning}")
    document = calibration.model_dump(mode="json", exclude_none=True) | {
        "file": str(out),
        "plot": str(plot),
        "unidentified": unidentified,
        "drifted": moved,
        "warnings": list(fit.warnings),
    }
    lines = [*_table(calibration, moved), *fit.summary, f"Wrote {out} and {plot}."]
    return Answer(document, "\n".join(lines))


def _is_calibration(path: Path) -> bool:
    from hardware_profiles.documents import read_source

    try:
        return {"kind", "plausible"} <= set(read_source(path).content)
    except InputError:
        return False


def _table(calibration: "Calibration", moved: Sequence[str]) -> list[str]:
    width = max(map(len, calibration.parameters))
    lines = [f"{'':{width}}  {'value':>10}  {calibration.coverage:.0%} range"]
    for name, each in calibration.parameters.items():
        remarks = ["not identified"] * (not each.identified) + ["drifted"] * (name in moved)
        span = f"{each.range[0]:.3g} to {each.range[1]:.3g}"
        lines.append(f"{name:{width}}  {each.value:10.4g}  {span:24}{', '.join(remarks)}".rstrip())
    return lines
