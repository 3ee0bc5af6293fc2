"""Records a shadowing cell, while someone else moves its arm."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardware_profiles.schema import Profile
from qualification.recording import new_recording
from twinloop_io.output import note
from twinloop_learning.demonstrations.reading import BY_HAND
from twinloop_runtime.ros.client import CELL_S, CellClient
from twinloop_runtime.ros.recorded_run import listening
from twinloop_types.errors import CellError, InputError
from twinloop_types.motion import TwinMode

_SENSES_S = 10.0


@dataclass(frozen=True)
class Heard:
    duration_s: float
    missing: list[str]
    """What a demonstration needs, and the cell never gave."""


def record_shadow(
    cell: CellClient,
    folder: Path,
    profile: Profile,
    goal: Mapping[str, str],
    for_s: float,
    stop: Callable[[], bool],
    every_image: bool,
) -> Heard:
    """`for_s` is by the cell's clock."""
    with cell.twin_states() as states:
        cell.until(
            lambda: stop() or any(each.mode != TwinMode.WAITING for each in states),
            CELL_S,
            cell.named("arm"),
        )
    if stop():
        raise KeyboardInterrupt
    cell.insist_on_one_cell()
    if states[-1].mode != TwinMode.SHADOWING:
        raise InputError(
            "The cell is not shadowing. Start it with `twinloop up --mode shadow`, or record a "
            "skill with `twinloop run --record`."
        )
    with listening(cell, profile) as senses:

        def sees_rope() -> bool:
            """What is recorded for its images need have no rope."""
            return every_image or bool(senses.rope and senses.rope.found)

        # Whatever stays away is reported at the end.
        with cell.meanwhile(senses.listen), suppress(CellError):
            cell.until(lambda: stop() or bool(senses.contact and sees_rope()), _SENSES_S, "")
        with new_recording(folder, profile, every_image=every_image) as recorder:
            senses.listen(recorder)
            recorder.event(BY_HAND)
            recorder.goal(goal)
            note("Recording. Ctrl-C ends it.")
            started_s, gap, rope = recorder.now_s, False, False
            with cell.meanwhile(lambda: senses.listen(recorder)):
                while not stop() and recorder.now_s - started_s < for_s:
                    last = senses.twin
                    cell.until(
                        lambda: stop() or senses.twin is not last,  # noqa: B023
                        CELL_S,
                        f"the twin's next state. What came before is kept in {folder}",
                    )
                    gap |= bool(senses.twin and math.isfinite(senses.twin.gap_m))
                    rope |= sees_rope()
            given = {
                "gap between the fingers": gap,
                "estimate of the rope": rope,
                "estimate of contact": senses.contact is not None,
            }
    return Heard(recorder.now_s - started_s, [what for what, came in given.items() if not came])
