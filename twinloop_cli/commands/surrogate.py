"""`twinloop surrogate`: a differentiable network that stands in for the calibrated twin."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import Force, require_extra
from twinloop_cli.commands.calibrate.fitting import HeldOut
from twinloop_cli.progress import with_progress_bar
from twinloop_io.files import read_start, writable_folder
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED

if TYPE_CHECKING:
    from sim_bridge.calibration.fit import Progress
    from sim_bridge.surrogate.making import Made

app = Commands("Learn a differentiable stand-in for the twin.")

_Out = Annotated[Path, typer.Option("--out", help="The surrogate to write, as safetensors.")]
_Seed = Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Of all that is drawn.")]
_Updates = Annotated[int, typer.Option(min=1, max=1_000_000, help="Steps of the optimizer.")]
_Device = Annotated[Literal["cpu", "cuda"], typer.Option(help="Where torch learns.")]


@app.command()
def train(
    model: Annotated[Path, typer.Argument(help="What `twinloop calibrate contact` wrote.")],
    out: _Out,
    trajectories: Annotated[int, typer.Option(min=10, max=30_000, help="To learn from.")] = 3000,
    updates: _Updates = 10_000,
    seed: _Seed = 0,
    backend: Annotated[Literal["native", "warp"], typer.Option(help="That plays them.")] = "native",
    device: _Device = "cpu",
    force: Force = False,
) -> Answer:
    """Generate trajectories in the calibrated MuJoCo, and train a graph network on them."""
    from hardware_profiles.calibration.contact import ContactCalibration
    from hardware_profiles.calibration.files import read_calibration
    from sim_bridge.surrogate.document import Training, is_weights

    require_extra("learn", "torch")
    if backend == "warp":
        require_extra("gpu", "mujoco_warp")
    if is_weights(model):
        raise InputError(f"{model}: these are weights. Give what `calibrate contact` wrote.")
    calibration = read_calibration(model, {"contact": ContactCalibration})
    file = _output(out, [model], force=force)
    from sim_bridge.surrogate import making

    asked = Training(seed=seed, trajectories=trajectories, updates=updates, backend=backend)
    heading = "Error against MuJoCo, on scenes that it did not learn from:"
    return _make(partial(making.train, calibration, asked, device), file, heading)


@app.command()
def fine_tune(
    model: Annotated[Path, typer.Argument(help="What `twinloop surrogate train` wrote.")],
    tosses: Annotated[list[Path], typer.Argument(help="Of the calibration's box: CSV or bags.")],
    out: _Out,
    held_out: HeldOut = None,
    topic: Annotated[str | None, typer.Option(help="A bag's PoseStamped or Odometry.")] = None,
    updates: _Updates = 200,
    seed: _Seed = 0,
    device: _Device = "cpu",
    force: Force = False,
) -> Answer:
    """Fit a surrogate's contact with the table to tracked tosses."""
    require_extra("learn", "torch")
    file = _output(out, [model, *tosses, *(held_out or ())], force=force)
    from sim_bridge.surrogate import making
    from sim_bridge.surrogate.files import read_surrogate

    work = partial(
        making.fine_tune,
        read_surrogate(model),
        tosses,
        held_out=held_out or (),
        topic=topic,
        updates=updates,
        seed=seed,
        device=device,
    )
    return _make(work, file, "Error on the held-out tosses:")


def _output(out: Path, inputs: Sequence[Path], *, force: bool) -> Output:
    from sim_bridge.surrogate.document import MAX_BYTES, card_text

    def is_surrogate(path: Path) -> bool:
        return card_text(read_start(path, MAX_BYTES)) is not None

    file = Output(out, force=force, inputs=inputs, earlier=is_surrogate)
    writable_folder(out.resolve().parent)
    return file


def _make(work: Callable[["Progress"], "Made"], file: Output, heading: str) -> Answer:
    from sim_bridge.surrogate.files import surrogate_bytes

    out, started_s, made = file.path, time.monotonic(), with_progress_bar("learning", work)
    if not all(math.isfinite(value) for each in made.errors.values() for value in each.values()):
        raise InputError(f"{out}: not written, since the network diverges. Try another --seed.")
    file.write(surrogate_bytes(made.surrogate))
    for warning in made.warnings:
        note(f"warning: {warning}")
    document = made.surrogate.card.model_dump(mode="json", exclude={"calibration"}) | {
        "file": str(out),
        "errors": made.errors,
        "warnings": list(made.warnings),
        "wall_s": round(time.monotonic() - started_s, 1),
    }
    rows = [
        f"  {name:7}{each['position_m'] * 1e3:6.1f} mm {math.degrees(each['rotation_rad']):5.1f}°"
        for name, each in made.errors.items()
    ]
    return Answer(document, "\n".join([heading, *rows, f"Wrote {out}."]))
