"""The samples that a policy is cloned from, out of bags and multiplied demonstrations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from hardware_profiles.schema import Profile
from qualification.ledger.chain import Ledger
from qualification.ledger.files import file_hash
from sim_bridge.plant.scene import Stream, draw_cell, random_stream
from skill_executor.learned.interface import PolicyInterface
from skill_executor.learned.observation import Observation
from twinloop_learning.demonstrations import stored
from twinloop_learning.demonstrations.demonstration import Demonstration, Glimpse, Track
from twinloop_learning.demonstrations.phases import holds, insertion
from twinloop_learning.demonstrations.playing import ROPE_EVERY
from twinloop_learning.demonstrations.qualified import QualificationTrials
from twinloop_learning.demonstrations.reading import bags_in, read_example, seed_of
from twinloop_learning.practice.senses import seen_rope_m
from twinloop_learning.training.samples import Samples
from twinloop_tasks.common.equipment import Eyelet
from twinloop_tasks.thread_rope.policy import Inserting
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose
from twinloop_types.seeds import seeds_from

_TARGET = ("target_x_m", "target_y_m", "target_z_m")
_LIFTED_M = 0.02
_LEAST_SHIFT_M, _LEAST_TURN_RAD = 0.002, 0.02
"""Less is only the end of a motion that is settling."""


def samples_from(
    paths: Sequence[Path], profile: Profile, interface: PolicyInterface, ledger: Ledger
) -> list[Samples]:
    """One for each episode that succeeded and shows the interface. Qualification trials are refused."""
    trials, found = QualificationTrials(ledger), []
    for path in bags_in(paths):
        if not _is_multiplied(path):
            if isinstance(demo := read_example(path, trials), Demonstration):
                found.append(_samples(demo, profile, interface))
        elif isinstance(interface, Inserting):
            found += [
                _samples(each, profile, interface) for each in _as_seen(path, profile, trials)
            ]
        else:
            stored.load_header(path)  # It may be no such file at all.
            raise InputError(f"{path}: it shows threading, not reaching. Give bags of reaching.")
    return [each for each in found if each]


def seeds_in(paths: Sequence[Path]) -> list[range]:
    """Of the plant: those recorded, and those that multiplying tried, whether kept or not."""
    seeds: set[int | None] = set()
    for path in bags_in(paths):
        if _is_multiplied(path):
            header = stored.load_header(path)
            seeds |= {*seeds_from(header.seeds_tried), *(each.seed for each in header.sources)}
        else:
            seeds.add(seed_of(path))
    ordered = sorted(seed for seed in seeds if seed is not None)
    runs = ([*run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]))
    return [range(run[0][1], run[-1][1] + 1) for run in runs]


def _samples(demo: Demonstration, profile: Profile, interface: PolicyInterface) -> Samples | None:
    if isinstance(interface, Inserting):
        aim, stretches = demo.required_eyelet(), _inserting(demo, profile)
    else:
        aim = _target(demo)
        stretches = _reaching(demo, profile, interface, aim)
    observations, actions = [], []
    for rows in stretches:
        for glimpse in demo.glimpses_in(rows):
            if (action := _action(demo.track, glimpse.row, rows, aim, interface)) is not None:
                observations.append(interface.vector(_observed(demo, glimpse, aim)))
                actions.append(action)
    if not actions:
        return None
    source = f"{demo.name} (sha256 {demo.sha256})"
    return Samples(np.array(observations), np.array(actions), source, demo.seed)


def _observed(demo: Demonstration, glimpse: Glimpse, aim: Pose) -> Observation:
    return Observation(demo.from_held_tip_m(glimpse), demo.track.pose(glimpse.row), aim)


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


def _inserting(demo: Demonstration, profile: Profile) -> list[range]:
    """The last one only: any before it was undone."""
    for hold in reversed(holds(demo)):
        if near := insertion(demo, hold, profile):
            tools_m = demo.track.positions_m[near[0].row : hold.stop]
            beyond_m = demo.required_eyelet().inverse().apply(tools_m)[:, 0]
            return [range(near[0].row, near[0].row + int(beyond_m.argmax()) + 1)]
    return []


def _reaching(
    demo: Demonstration, profile: Profile, interface: PolicyInterface, aim: Pose
) -> list[range]:
    """Putting the rope down after the tip has been at the target is no part of it."""
    lifted = demo.track.positions_m[:, 2] > profile.cell.table_height_m + _LIFTED_M
    stretches = holds(replace(demo, holding=demo.holding & lifted))
    there = [
        each.row
        for rows in stretches
        for each in demo.glimpses_in(rows)
        if interface.finished(_observed(demo, each, aim))
    ]
    last = max(there, default=len(lifted))
    return [range(rows.start, min(rows.stop, last + 1)) for rows in stretches]


def _target(demo: Demonstration) -> Pose:
    try:
        target_m = [float(str(demo.goal[name])) for name in _TARGET]
    except (KeyError, ValueError):
        target_m = [math.nan]
    if not np.isfinite(target_m).all():
        raise InputError(
            f"{demo.name}: its goal does not give {', '.join(_TARGET)}. Record a skill that takes "
            "them, or give each to `twinloop demos record` with --param."
        )
    return Pose(np.array(target_m), np.eye(3))


def _is_multiplied(path: Path) -> bool:
    return path.suffix.lower() == stored.SUFFIX


def _as_seen(path: Path, profile: Profile, trials: QualificationTrials) -> Iterator[Demonstration]:
    """With the errors of the profile's perception, and the eyelet as it was declared."""
    for source in stored.load_header(path).sources:
        trials.refuse_files(f"{path}: its source {source.name}", [source.sha256])
    sha256 = file_hash(path)
    for episode in stored.load_episodes(path):
        eyelet = Eyelet.of(profile.cell).entities(profile.cell)[0].at(episode.cell_from_eyelet)
        scene = draw_cell(profile, episode.seed, (1.0, 1.0))
        scene = scene.with_entity(eyelet, episode.told_cell_from_eyelet)
        scene = replace(scene, cell_from_camera=episode.cell_from_camera)
        random = random_stream(episode.seed, Stream.IMAGES)
        yield Demonstration(
            name=f"seed {episode.seed} of {path.name}",
            sha256=sha256,
            seed=episode.seed,
            track=episode.track,
            holding=episode.holding,
            glimpses=[
                Glimpse(ROPE_EVERY * index, seen_rope_m(profile, scene, rope_m, random))
                for index, rope_m in enumerate(episode.ropes_m)
                if episode.holding[ROPE_EVERY * index]
            ],
            eyelet=episode.told_cell_from_eyelet,
        )
