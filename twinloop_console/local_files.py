"""The console's work on this machine's packs, profiles and ledger. None of it reaches the cell."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hardware_profiles.fingerprint import differences, fingerprint
from hardware_profiles.loading import shipped_profiles
from hardware_profiles.schema import Profile
from qualification.campaigns.certificates import resting_on
from qualification.campaigns.options import protocol_from, too_few_trials
from qualification.campaigns.record import records
from qualification.campaigns.status import summary
from qualification.ledger.chain import Ledger
from qualification.reports.wording import headline
from sim_bridge.world.robot import robot_spec
from skill_executor.packs.library import library, load_pack
from twinloop_console import orders
from twinloop_runtime.table import TWINLOOP
from twinloop_types.errors import InputError

_INSTALL_S = 300.0


def catalogue() -> dict[str, Any]:
    packs, problems, paused = [], [], []
    for name in library():
        try:
            packs.append(
                load_pack(name).model_dump(mode="json", include={"name", "goal", "parameters"})
            )
        except InputError as error:
            problems.append(str(error))
    try:
        ledger = Ledger()
        on_cells = [each for each in records(ledger.read()).values() if each.frozen.host == "cell"]
        paused = [
            {"name": each["name"], "headline": headline(each)}
            for each in (summary(ledger, record) for record in on_cells)
            if each["state"] == "paused"
        ]
    except InputError as error:
        problems.append(str(error))
    return {
        "packs": packs,
        "problems": problems,
        "paused": paused,
        "profiles": [*shipped_profiles()],
    }


def known_skill(skill: str) -> str:
    if skill not in library():
        raise InputError(f"No skill {skill!r:.80} is installed. Choose one from the list.")
    return skill


def install(order: orders.Install, upload: bytes | None) -> dict[str, Any]:
    """By `pack install` itself, in a process of its own, where a large pack delays no stop."""
    if upload is None and not re.match(r"https?://", order.source, re.IGNORECASE):
        raise InputError("Give an http or https link, or choose a file.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pack.zip")
        path.write_bytes(upload or b"")
        words = [*TWINLOOP, "pack", "install", "--json", *["--replace"] * order.replace]
        words += [f"--sha256={order.sha256}"] * bool(order.sha256)
        words.append(order.source if upload is None else str(path))
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_INSTALL_S, check=False
        )
    if "error" in (reply := json.loads(done.stdout)):
        raise InputError(reply["error"].replace(str(path), order.source))
    return dict(reply)


def swap_preview(running: Profile | None, before: str, wanted: Profile) -> dict[str, Any]:
    """As `profile diff`. What is voided needs only the fingerprint of the running profile."""
    robot_spec(wanted)
    after, warnings = fingerprint(wanted), list[str]()
    lost = resting_on(Ledger(), before if after != before else "", warnings.append)
    if not running:
        warnings.append("The running profile is not at hand, so what differs is not listed.")
    # The fingerprint leaves this out, so the running cell's may differ from the file's unseen.
    demanded = wanted.cell.evidence or "hardware, or none with the plant"
    warnings.append(f"The evidence that it demands is {demanded}.")
    return {
        "before": before,
        "after": after,
        "differences": differences(running, wanted) if running else [],
        "voided_certificates": lost["voided_certificates"],
        "lapsed_campaigns": [headline(each) for each in lost["lapsed_campaigns"]],
        "warnings": warnings,
    }


def protocol_of(order: orders.Campaign) -> tuple[str, str | None]:
    """Its text, as `qualify start` would send it, and any warning."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "protocol")
        path.write_text(order.protocol or "", errors="replace")
        try:
            plan = protocol_from(
                None if order.protocol is None else path,
                "the form",
                skill=order.skill and known_skill(order.skill),
                plant=order.plant,
                trials=order.trials,
                seeds=order.seeds,
                threshold=order.threshold,
                parameters=order.parameters,
            )
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from error
    return plan.model_dump_json(), too_few_trials(plan)
