"""The samples that a policy is cloned from, out of bags and multiplied demonstrations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hardware_profiles.schema import Profile
from qualification.ledger.chain import Ledger
from qualification.ledger.files import file_hash
from sim_bridge.plant.streams import Stream, random_stream
from skill_executor.learned.interface import PolicyInterface
from twinloop_learning.demonstrations import stored
from twinloop_learning.demonstrations.demonstration import Demonstration, Glimpse, Track
from twinloop_learning.demonstrations.multiplying import ROPE_EVERY
from twinloop_learning.demonstrations.qualified import QualificationTrials
from twinloop_learning.demonstrations.reading import bags_in, read_example, seed_of
from twinloop_learning.practice.senses import Viewpoint, seen_rope_m
from twinloop_learning.recipes import Recipe
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose
from twinloop_types.seeds import merged, seeds_from

_LEAST_SHIFT_M, _LEAST_TURN_RAD = 0.002, 0.02
"""Less is only the end of a motion that is settling."""


@dataclass(frozen=True, eq=False)
class Samples:
    """One episode's observations, and the actions to take, a row each, in SI units."""

    observations: Array
    actions: Array
    source: str
    """For the pack's record: a recording's name and hash, a seed, or the policy that acted."""
    seed: int | None = None
    """The plant's, if it was simulated. No campaign may then use it."""


def samples_from(
    paths: Sequence[Path], profile: Profile, recipe: Recipe, ledger: Ledger
) -> list[Samples]:
    """One for each episode that succeeded and shows the task. Qualification trials are refused."""
    trials, found = QualificationTrials(ledger), []
    for path in bags_in(paths):
        if _is_multiplied(path):
            demos = _as_seen(path, profile, recipe, trials)
            found += [_samples(each, profile, recipe) for each in demos]
        elif isinstance(demo := read_example(path, trials), Demonstration):
            found.append(_samples(demo, profile, recipe))
    return [each for each in found if each]


def seeds_in(paths: Sequence[Path]) -> list[range]:
    """Of the plant: those recorded, and those that multiplying tried, whether kept or not."""
    runs: list[range] = []
    for path in bags_in(paths):
        header = stored.load_header(path) if _is_multiplied(path) else None
        recorded = [each.seed for each in header.sources] if header else [seed_of(path)]
        runs += [range(seed, seed + 1) for seed in recorded if seed is not None]
        runs += [seeds_from(header.seeds_tried)] if header else []
    return merged(runs)


def _samples(demo: Demonstration, profile: Profile, recipe: Recipe) -> Samples | None:
    interface = recipe.practice.INTERFACE(profile)
    aim, stretches = recipe.stretches(demo, profile)
    observations, actions = [], []
    for rows in stretches:
        for glimpse in demo.glimpses_in(rows):
            if (action := _action(demo.track, glimpse.row, rows, aim, interface)) is not None:
                observations.append(interface.vector(demo.observation(glimpse, aim)))
                actions.append(action)
    if not actions:
        return None
    source = f"{demo.name} (sha256 {demo.sha256})"
    return Samples(np.array(observations), np.array(actions), source, demo.seed)


def _action(
    track: Track, row: int, rows: range, aim: Pose, interface: PolicyInterface
) -> Array | None:
    """To the next rest, or as far as one action goes. Neither depends on the pace."""
    ahead = slice(row, rows.stop)
    shifts_m = (track.positions_m[ahead] - track.positions_m[row]) @ aim.rotation
    turns_rad = track.headings_rad[ahead] - track.headings_rad[row]
    gone_m = np.linalg.norm(shifts_m, axis=1)
    turned = np.minimum(abs(turns_rad), interface.MOST_TURN_RAD) > _LEAST_TURN_RAD
    moved = (gone_m > _LEAST_SHIFT_M) | turned
    ends = (moved & track.resting[ahead]) | (gone_m >= interface.MOST_SHIFT_M)
    end = int(ends.argmax()) if ends.any() else -1
    return interface.bounded(np.append(shifts_m[end], turns_rad[end])) if moved[end] else None


def _is_multiplied(path: Path) -> bool:
    return path.suffix.lower() == stored.SUFFIX


def _as_seen(
    path: Path, profile: Profile, recipe: Recipe, trials: QualificationTrials
) -> Iterator[Demonstration]:
    """With the errors of the profile's perception, and the fixture as it was declared."""
    header, sha256 = stored.load_header(path), file_hash(path)
    if header.task != recipe.task or not recipe.multiplier:
        raise InputError(f"{path}: it shows {header.task:.80}. Give recordings of {recipe.task}.")
    for source in header.sources:
        trials.refuse_files(f"{path}: its source {source.name}", [source.sha256])
    for episode in stored.load_episodes(path):
        told_from_true = episode.told_cell_from_fixture @ episode.cell_from_fixture.inverse()
        camera = Viewpoint(episode.cell_from_camera.position_m, told_from_true)
        random = random_stream(episode.seed, Stream.IMAGES)
        yield Demonstration(
            name=f"seed {episode.seed} of {path.name}",
            sha256=sha256,
            seed=episode.seed,
            track=episode.track,
            holding=episode.holding,
            glimpses=[
                Glimpse(ROPE_EVERY * index, seen_rope_m(profile, camera, rope_m, random))
                for index, rope_m in enumerate(episode.ropes_m)
                if episode.holding[ROPE_EVERY * index]
            ],
            fixtures={recipe.multiplier.fixture: episode.told_cell_from_fixture},
        )
