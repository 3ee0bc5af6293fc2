"""`twinloop calibrate rope`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Held, ProfileName, RayAddress, Workers
from twinloop_cli.commands.calibrate.fitting import Fitting, fit_and_write
from twinloop_io.output import note
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from hardware_profiles.schema import Profile
    from sim_bridge.calibration.rope.measurements import Measurements


_LONGEST_NAME = 80


def rope(
    recordings: Annotated[
        list[Path],
        typer.Argument(help="Bags of runs, or CSV of tracks, shapes, swings, pulls and twists."),
    ],
    options: Fitting,
    profile: ProfileName = DEFAULT_PROFILE,
    held: Held = None,
    mass_per_metre: Annotated[
        float | None, typer.Option(help="In kg/m, if it was weighed.")
    ] = None,
    specimen: Annotated[
        str | None, typer.Option(help="This rope's name, to keep it out of campaigns.")
    ] = None,
    workers: Workers = 1,
    ray: RayAddress = None,
) -> Answer:
    """Fit a rope's stiffness, damping, twist, drag and friction."""
    from hardware_profiles.calibration.rope import RopeCalibration
    from hardware_profiles.loading import load_profile
    from sim_bridge.calibration import fit
    from sim_bridge.calibration.rope.beliefs import MASS
    from sim_bridge.calibration.rope.fitting import fit_rope
    from twinloop_workers.pool import open_pool

    if mass_per_metre is not None and not MASS.low <= mass_per_metre <= MASS.high:
        raise InputError(
            f"--mass-per-metre is {mass_per_metre:g}: wrong units? "
            f"Give {MASS.low:g} to {MASS.high:g} kg/m."
        )
    if specimen is not None and not 0 < len(specimen.strip()) <= _LONGEST_NAME:
        raise InputError(f"--specimen is {specimen!r:.60}. Give 1 to {_LONGEST_NAME} characters.")
    loaded, listed = load_profile(profile), fit.recordings(recordings, options.held_out or [])
    before = options.earlier("rope", RopeCalibration)
    fitted, scored = (_read(each, loaded, held) for each in (recordings, options.held_out or []))
    if fitted.swings and not (fitted.spans or before):
        raise InputError(
            f"{fitted.swings[0].name}: a swing gives the damping only once the stiffness is known. "
            "Add a shape, or give --previous."
        )

    def fitter(progress: fit.Progress) -> fit.Fit:
        done = fit_rope(
            fitted,
            scored,
            loaded.cell.rope,
            mass_kg_m=mass_per_metre,
            previous=before,
            recordings=listed,
            progress=progress,
            pool=pool,
        )
        _keep_out_of_campaigns(fitted.seeds, specimen)
        return done

    with open_pool(workers, ray) as pool:
        return fit_and_write(fitter, options, recordings, before)


def _read(paths: list[Path], profile: "Profile", held: str | None) -> "Measurements":
    from sim_bridge.calibration.rope.from_log import measurements_in
    from sim_bridge.calibration.rope.from_sheets import MAX_SPANS, measurements_from
    from sim_bridge.calibration.rope.measurements import Measurements
    from sim_bridge.calibration.rope.tracks import held_markers
    from sim_bridge.calibration.rope.trial_log import read_trial_log
    from twinloop_io.bags import is_bag

    found = Measurements()
    for path in paths:
        found.extend(
            measurements_in(read_trial_log(path), profile)
            if is_bag(path)
            else measurements_from(path, held_markers(held))
        )
        if len(found) > 2 * MAX_SPANS:
            raise InputError(f"{path}: over {2 * MAX_SPANS} measurements so far. Give fewer.")
    return found


def _keep_out_of_campaigns(seeds: list[int], specimen: str | None) -> None:
    from qualification.campaigns.held_out import reserve
    from qualification.ledger.chain import Ledger
    from skill_executor.packs.tuning import TunedOn

    if seeds or specimen:
        spent = tuple(f"{seed}:{seed + 1}" for seed in sorted(set(seeds)))
        used = TunedOn(seeds=spent, specimens=(specimen,) if specimen else ())
        entry = reserve(Ledger(), used, "a rope's calibration")
        note(
            f"Ledger row {entry.seq} keeps {', '.join([*spent, *used.specimens])} out of campaigns."
        )
