"""`twinloop demos`: record demonstrations, split them into phases, and multiply them."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import (
    EveryImage,
    Force,
    Namespace,
    Plot,
    ProfileName,
    RayAddress,
    Workers,
    parameter_pairs,
    require_suffix,
)
from twinloop_io.files import writable_folder
from twinloop_io.output import note
from twinloop_io.writing import Output
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError
from twinloop_types.seeds import seed_range, spelled

if TYPE_CHECKING:
    from hardware_profiles.schema import Profile
    from twinloop_learning.demonstrations.demonstration import Demonstration
    from twinloop_learning.demonstrations.multiplying import Dataset
    from twinloop_learning.demonstrations.phases import Boundary

MAX_RECORDING_S = 1800.0
MAX_COUNT = 5000

app = Commands("Record demonstrations, and turn a few into many.")
Bags = Annotated[list[Path], typer.Argument(metavar="BAG...", help="Bags, or folders of them.")]


@app.command()
def record(
    out: Annotated[Path, typer.Option(help="A new folder, for the bag.")],
    for_s: Annotated[
        float, typer.Option("--for", metavar="S", help="Stop after this many seconds.")
    ] = MAX_RECORDING_S,
    param: Annotated[
        list[str] | None, typer.Option("--param", metavar="K=V", help="The goal that is shown.")
    ] = None,
    profile: Annotated[str, typer.Option(help="The cell's profile.")] = DEFAULT_PROFILE,
    every_image: EveryImage = False,
    namespace: Namespace = "/",
) -> Answer:
    """Record a shadowing cell while someone else moves the arm, until Ctrl-C. It sends nothing."""
    if not 0 < for_s <= MAX_RECORDING_S:
        raise InputError(f"--for is {for_s:g}. Give over 0, and up to {MAX_RECORDING_S:g} s.")
    if out.exists() or out.is_symlink():
        raise InputError(f"{out}: it exists. Choose another --out.")
    goal = parameter_pairs(param)
    require_ros()
    from hardware_profiles.loading import as_run
    from twinloop_runtime.ros.client import connect
    from twinloop_runtime.ros.shadowed import record_shadow

    loaded = as_run(profile, "shadow")
    with stop_requests() as stop, connect(namespace) as cell:
        heard = record_shadow(cell, out, loaded, goal, for_s, stop.is_set, every_image)
    for what in heard.missing:
        note(f"Warning: the cell gave no {what}. Check it with `twinloop doctor`.")
    return Answer(
        {"bag": str(out), "duration_s": round(heard.duration_s, 2), "missing": heard.missing},
        f"Recorded {heard.duration_s:.1f} s in {out}. See its phases with `twinloop demos show`.",
        1 if heard.missing else 0,
    )


@app.command()
def show(bags: Bags, profile: ProfileName = DEFAULT_PROFILE) -> Answer:
    """List each demonstration's phases."""
    from hardware_profiles.loading import load_profile
    from twinloop_learning.demonstrations.reading import bags_in, read_demonstration

    loaded = load_profile(profile)
    shown = [_described(read_demonstration(path), loaded) for path in bags_in(bags)]
    lines = []
    for each in shown:
        lines.append(f"{each['name']}: {each['failure']}" if each["failure"] else each["name"])
        lines += [
            "  {start_s:6.1f} s  {kind:7}{duration_s:5.1f} s {travel_m:6.3f} m  {event}".format(
                **row
            )
            for row in each["phases"]
        ]
    return Answer({"demonstrations": shown}, "\n".join(lines))


@app.command()
def multiply(
    bags: Bags,
    count: Annotated[int, typer.Option(min=1, max=MAX_COUNT, help="How many to keep.")],
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    profile: ProfileName = DEFAULT_PROFILE,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="A:B", help="Scenes to try, in turn. By default five times --count."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="What they show. By default the first task that can.")
    ] = None,
    workers: Workers = 1,
    ray: RayAddress = None,
    plot: Plot = None,
    force: Force = False,
) -> Answer:
    """Warp demonstrations onto new scenes, and keep those that succeed."""
    started_s, chosen = time.monotonic(), seed_range(f"0:{5 * count}" if seeds is None else seeds)
    from tqdm import tqdm

    from hardware_profiles.loading import load_profile
    from qualification.gating import require_gates
    from qualification.ledger.chain import Ledger
    from twinloop_learning.demonstrations import multiplying, stored
    from twinloop_learning.demonstrations.qualified import QualificationTrials
    from twinloop_learning.demonstrations.reading import bags_in, read_example
    from twinloop_learning.recipes import multiplier_for
    from twinloop_workers.pool import open_pool

    task, multiplier = multiplier_for(task)
    require_suffix("--out", out, stored.SUFFIX)
    if out.exists():
        raise InputError(f"{out}: it exists. Remove it, or choose another --out.")
    writable_folder(out.parent)
    drawing = Output(plot, force=force) if plot else None
    loaded, trials = load_profile(profile), QualificationTrials(Ledger())
    sources = []
    for path in bags_in(bags):
        if isinstance(demo := read_example(path, trials), str):
            raise InputError(f"{path}: {demo}. Leave it out.")
        sources.append(demo)
    scripts = [multiplier.script(each, loaded) for each in sources]
    require_gates(loaded, profile)
    often_s = 0.5 if sys.stderr.isatty() else 30
    with (
        open_pool(workers, ray) as pool,
        tqdm(desc="kept", total=count, mininterval=often_s) as bar,
    ):

        def progress(dataset: "Dataset") -> None:
            bar.set_postfix(tried=len(dataset.tried), refresh=False)
            bar.update(len(dataset.episodes) - bar.n)

        dataset = multiplying.multiply(
            loaded, multiplier.play, scripts, chosen, count, pool, progress
        )
    stored.save(out, task, loaded, sources, dataset)
    if drawing:
        drawing.write(multiplier.picture(sources, dataset.episodes, drawing.path.suffix))
    report = {"file": str(out), "seeds": spelled(dataset.tried), **dataset.summary()}
    report["sources"] = dataset.by_source([each.name for each in sources])
    report["wall_s"] = round(time.monotonic() - started_s, 3)
    return Answer(report, _dataset_text(report, count), 1 if report["kept"] < count else 0)


def _described(demo: "Demonstration", profile: "Profile") -> dict[str, Any]:
    from twinloop_learning.demonstrations.phases import phases_of
    from twinloop_learning.recipes import multipliers
    from twinloop_types import polyline

    def within(hold: range) -> "list[Boundary]":
        """By the first task that finds any."""
        found = (each.phases_in(demo, profile, hold) for each in multipliers().values())
        return next(filter(None, found), [])

    phases = []
    for phase in phases_of(demo, within):
        track = demo.track.rows(slice(phase.rows.start, phase.rows.stop + 1))
        phases.append(
            {
                "kind": phase.kind,
                "event": phase.event,
                "start_s": round(float(track.times_s[0] - demo.track.times_s[0]), 3),
                "duration_s": round(float(track.times_s[-1] - track.times_s[0]), 3),
                "travel_m": round(polyline.length_m(track.positions_m), 4),
            }
        )
    names = ("name", "sha256", "seed", "failure")
    return {**{name: getattr(demo, name) for name in names}, "phases": phases}


def _dataset_text(report: dict[str, Any], count: int) -> str:
    lines = [
        "Kept {kept} of {attempts} attempts ({yield:.0%}) on seeds {seeds}, in {file} "
        "({wall_s:.0f} s).".format(**report),
        *("  from {name}: {kept} of {attempts}".format(**each) for each in report["sources"]),
        *(f"  failed, {cause}: {number}" for cause, number in report["causes"].items()),
    ]
    if report["kept"] < count:
        lines.append(f"The seeds ran out before {count} were kept. Give more with --seeds.")
    return "\n".join(lines)
