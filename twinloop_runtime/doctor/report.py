"""The findings, for a terminal."""

from twinloop_runtime.doctor.check import Check


def report(checks: list[Check]) -> str:
    """Errors, then warnings, each with its remedy. What is well is only counted."""
    errors, warnings, passed = (
        [check for check in checks if check.status == status]
        for status in ("error", "warning", "ok")
    )
    lines = []
    for check in errors + warnings:
        where = f"{check.key} ({check.topic})" if check.topic else check.key
        lines += [f"{check.status:8}{where}: {check.message}", f"{'':8}Fix: {check.remedy}"]
    counts = f"errors: {len(errors)}, warnings: {len(warnings)}, ok: {len(passed)}"
    return "\n".join([*lines, f"{counts} (--json lists every check)"])
