"""`twinloop backend`: test the physics, and time it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import ProfileName, require_extra
from twinloop_io.output import note
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.schema import Profile
    from sim_bridge.gates.check import Job
    from sim_bridge.gates.readings import Reading

app = Commands("Test the physics against known answers, and time batches of worlds.")

BackendName = Annotated[
    str,
    typer.Argument(
        metavar="BACKEND",
        help="native: MuJoCo on the CPU. warp: MuJoCo Warp, on a GPU if there is one.",
        autocompletion=lambda: ["native", "warp"],
    ),
]
Checked = Annotated[
    str,
    typer.Argument(
        metavar="BACKEND",
        help="native or warp, as for `speed`. newton: Newton's rod, against a rope's gates alone.",
        autocompletion=lambda: ["native", "warp", "newton"],
    ),
]
_WORLDS_A_CORE = 4
_WORLDS_A_GPU = 8192
"""More only take longer to time."""


@app.command()
def check(name: Checked, profile: ProfileName = DEFAULT_PROFILE) -> Answer:
    """Run the physics gates with a profile's settings, and with coarse ones that must be caught."""
    from tqdm import tqdm

    from hardware_profiles.fingerprint import fingerprint
    from hardware_profiles.loading import load_profile
    from sim_bridge.gates.check import skipped

    loaded = load_profile(profile)
    device, jobs = _jobs(name, loaded)
    left_out = {} if name == "newton" else skipped(loaded)
    rows = [row for job in tqdm(jobs, "gates", leave=False, mininterval=1) for row in job()]
    passes = sum(row.passed for row in rows)
    document = {
        "backend": name,
        "device": device,
        "profile": loaded.name,
        "fingerprint": fingerprint(loaded),
        "passed": passes == len(rows),
        "gates": [asdict(row) for row in rows],
        "skipped": [{"name": gates, "reason": why} for gates, why in left_out.items()],
    }
    misses: dict[str, Reading] = {}
    for row in rows:
        if row.remedy:
            misses.setdefault(row.name.partition(":")[0], row)
    lines = [
        *_table(rows),
        *(f"Skipped {gates}: {why}." for gates, why in left_out.items()),
        *(f"{row}. {row.remedy}" for row in misses.values() if name != "newton"),
        f"{passes} of {len(rows)} passed for {loaded.name} on {name} ({device}).",
    ]
    return Answer(document, "\n".join(lines), 0 if document["passed"] else 1)


@app.command()
def speed(
    name: BackendName,
    reserve_mb: Annotated[
        int, typer.Option(min=0, max=10**9, help="Memory to leave free, on the host or the GPU.")
    ] = 1024,
    worlds: Annotated[
        int | None,
        typer.Option(min=1, help="By default enough to keep the device busy, or all that fit."),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="For native. By default, every core.")
    ] = None,
) -> Answer:
    """Find how many worlds fit in memory, and time a batch that grasps a rope and swings it."""
    from tqdm import tqdm

    from sim_bridge.batch.governor import govern
    from sim_bridge.batch.speed import CLOCK_EXCLUDES, CLOCK_INCLUDES, ROWS, measure_speed
    from sim_bridge.batch.tapes import VERSION, load_tape

    if threads and name == "warp":
        raise InputError("--threads is for the native back end. Leave it out.")
    device, tape, threads = _device(name), load_tape("swing"), threads or 0
    room = govern(
        name, tape.world.model, tape.start, reserve_mb=reserve_mb, rows=ROWS, threads=threads
    )
    if worlds and worlds > room.worlds:
        raise InputError(
            f"--worlds is {worlds}, and {room.worlds} fit on {device} beside a reserve of "
            f"{reserve_mb} MB. Ask for fewer, or lower --reserve-mb."
        )
    enough = _WORLDS_A_CORE * room.threads if device == "cpu" else _WORLDS_A_GPU
    with tqdm(desc="steps", total=len(tape.controls), leave=False, mininterval=1) as bar:
        found = measure_speed(name, tape, worlds or min(enough, room.worlds), threads, bar.update)
    document = {
        "backend": name,
        "device": device,
        "tape": f"swing {VERSION}",
        **asdict(found),
        "clock": {"includes": CLOCK_INCLUDES, "excludes": CLOCK_EXCLUDES},
        "memory": asdict(room),
    }
    lines = [
        f"{name} ({device}): worlds {found.worlds}, threads {found.threads}, "
        f"{found.steps} steps of {1000 * found.timestep_s:g} ms in {found.wall_s:.2f} s.",
        f"Each world {found.world_steps_per_s:12,.0f} steps/s "
        f"{found.world_real_time_factor:10.2f} times real time",
        f"In total   {found.total_steps_per_s:12,.0f} steps/s "
        f"{found.total_real_time_factor:10.2f} times real time",
        f"The clock includes: {'; '.join(CLOCK_INCLUDES)}.",
        f"It leaves out: {'; '.join(CLOCK_EXCLUDES)}.",
        f"{room.worlds:,} worlds of {room.world_mb:.2g} MB fit in the {room.free_mb:,.0f} MB that "
        f"are free, less {reserve_mb:,} in reserve. A trial batch of {room.probed_worlds:,} "
        f"peaked at {room.probed_peak_mb:.0f} MB.",
    ]
    return Answer(document, "\n".join(lines))


def _jobs(name: str, profile: "Profile") -> "tuple[str, list[Job]]":
    """And the device that they run on."""
    from sim_bridge.gates.backends import BACKENDS
    from sim_bridge.gates.check import batch_jobs, coarse_jobs, profile_jobs, rod_jobs

    if name == "newton":
        require_extra("newton", "newton")
        from sim_bridge.rods.vbd import Vbd

        note("This takes several minutes. Newton's first run also compiles kernels.")
        return "cpu", rod_jobs(profile, Vbd())
    device = _device(name)
    jobs = profile_jobs(profile, BACKENDS[name]) + coarse_jobs(BACKENDS[name])
    return device, jobs + (rod_jobs(profile) if name == "native" else batch_jobs(profile, name))


def _device(name: str) -> str:
    from sim_bridge.batch.backends import checked_backend

    if checked_backend(name) == "native":
        return "cpu"
    require_extra("gpu", "mujoco_warp")
    from sim_bridge.batch.warp_batch import default_device

    device = default_device()
    note(f"Warp is on {device}. Its first run compiles kernels, which takes a minute or more.")
    return device


def _table(rows: "list[Reading]") -> list[str]:
    """A line for each answer, with its time steps side by side."""
    groups: dict[str, list[Reading]] = {}
    for row in rows:
        groups.setdefault(row.name if row.coarse else row.name.rpartition(" at ")[0], []).append(
            row
        )
    steps_s = sorted({row.timestep_s for row in rows if not row.coarse}, reverse=True)
    width = max(len(name) for name, group in groups.items() if not group[0].coarse)
    heads = "".join(f"{f'{1000 * step_s:.3g} ms':>11}" for step_s in steps_s)
    lines = [f"{'':6} {'gate':{width}} {'expected':>22}{heads}"]
    for name, (first, *others) in groups.items():
        if first.coarse:
            lines.append(
                f"{'caught' if first.passed else 'MISSED'} {str(first).partition(': ')[2]}"
            )
            continue
        found = {
            row.timestep_s: ("unsound" if row.trouble else f"{row.measured:.4g}")
            + "!" * (not row.passed)
            for row in (first, *others)
        }
        verdict = "ok" if all(row.passed for row in (first, *others)) else "FAILED"
        expected = f"{first.expected:.4g} ± {first.tolerance:.2g} {first.unit}"
        values = "".join(f"{found.get(step_s, '-'):>11}" for step_s in steps_s)
        lines.append(f"{verdict:6} {name:{width}} {expected:>22}{values}")
    return lines
