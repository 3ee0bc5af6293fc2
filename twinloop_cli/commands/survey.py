"""`twinloop survey`."""

from dataclasses import asdict
from typing import Annotated

import typer

from twinloop_cli.answers import Answer
from twinloop_cli.arguments import Namespace, Overwrite, ProfileOut
from twinloop_cli.printing import ProgressLines, describe
from twinloop_runtime.isolation import require_ros
from twinloop_runtime.processes import stop_requests


def survey(
    out: ProfileOut,
    profile: Annotated[
        str | None, typer.Option(help="The cell's profile. Left out, the cell is asked for it.")
    ] = None,
    namespace: Namespace = "/",
    force: Overwrite = False,
) -> Answer:
    """Measure the running cell by touch and sight, and write its profile. The arm moves."""
    from hardware_profiles.loading import load_profile
    from twinloop_runtime.survey.outcome import check_not_extended, check_out, keep
    from twinloop_runtime.survey.report import report_of
    from twinloop_runtime.survey.run import SurveyRun
    from twinloop_types.faults import FaultError
    from twinloop_types.outcomes import Outcome, SkillResult

    check_out(out, force=force)
    if profile is not None:
        load_profile(profile)
    require_ros()
    from twinloop_runtime.ros import client, surveying

    with stop_requests() as cancel, client.connect(namespace) as cell:
        profile = surveying.cell_settings(cell)[0] if profile is None else profile
        declared = load_profile(profile)
        check_not_extended(out, profile)
        result, run = surveying.measure(cell, profile, SurveyRun, ProgressLines(), cancel.is_set)
    try:
        report = report_of(run.findings, declared) if result.outcome is Outcome.SUCCEEDED else None
    except FaultError as error:
        result, report = SkillResult(Outcome.FAILED, error.fault, (), result.elapsed_s), None
    document = result.to_json() | {"file": None, "changes": [], "notes": []}
    if not report:
        return Answer(document, f"survey {describe(document)}. Nothing was written.", 1)
    keep(report, declared, out, force=force)
    document |= {"file": str(out), "changes": [*map(asdict, report.changes)], "notes": report.notes}
    lines = [f"{each.key}: {each.text}" for each in report.changes]
    lines += [*report.notes, f"Wrote {out}. Load it with `twinloop profile use {out}`."]
    return Answer(document, "\n".join(lines))
