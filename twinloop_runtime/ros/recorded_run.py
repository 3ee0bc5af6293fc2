"""Records a goal on a running cell, as a campaign would."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from qualification.recording import new_recording
from qualification.ros.senses import Senses
from skill_executor.packs.library import load_entities, load_pack
from twinloop_runtime.ros.client import CELL_S, CellClient
from twinloop_types.errors import InputError
from twinloop_types.outcomes import Progress, SkillResult

Show = Callable[[Progress], None]


def recorded_run(
    cell: CellClient,
    folder: Path,
    profile: Profile,
    skill: str,
    parameters: Mapping[str, str],
    run: Callable[[Show], SkillResult],
    show: Show,
    every_image: bool,
) -> SkillResult:
    """`run` sends the goal, and shows its progress to what it is given."""
    pack = load_pack(skill)
    with (
        listening(cell, profile) as senses,
        new_recording(folder, profile, every_image=every_image) as recorder,
    ):
        recorder.now_s = senses.twin.stamp_s if senses.twin else 0.0
        recorder.goal(pack.bind(parameters), load_entities(skill, pack).values())

        def on_progress(progress: Progress) -> None:
            senses.record(recorder, progress)
            show(progress)

        with cell.meanwhile(lambda: senses.listen(recorder)):
            result = run(on_progress)
        recorder.conclude({"skill": skill, **result.to_json()})
    return result


@contextmanager
def listening(cell: CellClient, profile: Profile) -> Iterator[Senses]:
    """From when the twin has been heard."""
    if cell.profile_fingerprint(CELL_S) != fingerprint(profile):
        raise InputError(
            f"The cell does not run {profile.name} as it is on disk. To record, give the cell's "
            "own with --profile."
        )
    with Senses(cell.node, profile) as senses:
        with cell.meanwhile(senses.listen):
            cell.until(lambda: senses.twin is not None, CELL_S, "the twin's state")
        yield senses
