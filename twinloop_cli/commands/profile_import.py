"""`twinloop profile import`."""

from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Overwrite, ProfileArgument, ProfileOut
from twinloop_io.files import writable_folder, write_atomically
from twinloop_io.output import note


def import_files(
    profile: ProfileArgument,
    files: Annotated[list[Path], typer.Argument(help="Configuration files, read in order.")],
    out: ProfileOut,
    tf_prefix: Annotated[
        str, typer.Option(help="What the profile's joint names have before the file's.")
    ] = "",
    namespace: Annotated[
        str, typer.Option(help="The one that the cell will run in. Topics are written from it.")
    ] = "",
    loosen_limits: Annotated[
        bool, typer.Option("--loosen-limits", help="Take limits that are wider than the profile's.")
    ] = False,
    camera: Annotated[str, typer.Option(help="The one that a calibration is of.")] = "main",
    force: Overwrite = False,
) -> Answer:
    """Take in a camera's calibration, joint limits, controllers, kinematics or a planning scene."""
    from hardware_profiles.fingerprint import differences
    from hardware_profiles.importers.apply import import_file
    from hardware_profiles.importers.values import Options
    from hardware_profiles.loading import load_profile
    from hardware_profiles.writing import profile_yaml, refuse_existing

    if not force:
        refuse_existing(out)
    options = Options(
        tf_prefix=tf_prefix, namespace=namespace, loosen_limits=loosen_limits, camera=camera
    )
    current, reports, lines = load_profile(profile), [], []
    if camera != "main":
        current.camera_named(camera)
    for path in files:
        before, (current, found) = current, import_file(current, path, options)
        rows, fits = differences(before, current), bool(found.override)
        reports.append(
            {
                "file": str(path),
                "kind": found.kind,
                "fits": fits,
                "changes": rows,
                "notes": found.notes,
            }
        )
        lines.append(
            f"{path}: {found.kind}, " + (f"{len(rows)} changed" if fits else "nothing fits")
        )
        lines += [f"  {row['key']}: {row['a']} -> {row['b']}" for row in rows]
        lines += [f"  {text}" for text in found.notes]
    written = any(report["fits"] for report in reports)
    if written:
        writable_folder(out.parent)
        write_atomically(out, profile_yaml(current, out.parent).encode())
    note(f"Wrote {out}." if written else "Nothing fits this profile, so nothing was written.")
    return Answer(
        {"file": str(out) if written else None, "imports": reports},
        "\n".join(lines),
        0 if written else 1,
    )
