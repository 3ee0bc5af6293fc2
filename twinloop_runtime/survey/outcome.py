"""Whether a cell may be surveyed, and what is kept of a survey that succeeds."""

from pathlib import Path

from hardware_profiles.examples import examples
from hardware_profiles.loading import lineage_of, load_profile, shipped_profiles
from hardware_profiles.schema import Profile
from hardware_profiles.writing import profile_yaml, refuse_existing
from twinloop_io.files import writable_folder, write_atomically
from twinloop_runtime.doctor.surveyed import remember_survey
from twinloop_runtime.survey.draft import Report
from twinloop_runtime.survey.touching import SEARCH_M
from twinloop_types.errors import InputError
from twinloop_types.faults import Fault, FaultCode


def objections(profile: Profile, robot: str, measured: str = "") -> list[Fault]:
    """As to a commissioning run. `robot` is the cell's setting: sim, plant or external.

    Keys that end in `measured` may still be examples.
    """
    found = [
        f"{key} is a shipped example; {remedy}"
        for key, remedy in (examples(profile) if robot == "external" else {}).items()
        if not (measured and key.endswith(measured))
    ]
    if robot != "sim" and not profile.cell.confirmed:
        found.append(
            "the arm will cross the whole work area; check that every obstacle is declared, and "
            f"the table to within {SEARCH_M * 1e3:g} mm, then set cell.confirmed to true"
        )
    return [Fault(FaultCode.CELL_UNCONFIRMED, each) for each in found]


def check_out(out: Path, *, force: bool) -> None:
    """Before anything moves."""
    if out.suffix.lower() not in (".yaml", ".yml") or out.is_dir():
        raise InputError(f"--out is {out}. Give the name of a file that ends in .yaml.")
    if not force:
        refuse_existing(out)
    if out.exists() and any(out.samefile(path) for path in shipped_profiles().values()):
        raise InputError(f"{out}: it is a shipped profile. Choose another --out.")
    writable_folder(out.parent)


def check_not_extended(out: Path, profile: str) -> None:
    if out.exists() and any(out.samefile(each.path) for each in lineage_of(profile)[1:]):
        raise InputError(f"{out}: {profile} extends it. Choose another --out.")


def keep(report: Report, declared: Profile, out: Path, *, force: bool) -> None:
    """Writes the profile, and notes for `doctor` how far the cell is from the old and the new."""
    if not force:
        refuse_existing(out)
    write_atomically(out.resolve(), profile_yaml(report.profile, out.resolve().parent).encode())
    remember_survey(declared, report.errors)
    remember_survey(load_profile(out), report.left, made_from=declared)
