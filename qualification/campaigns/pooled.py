"""A simulated campaign on workers, with the attempts that one process would have made.

Workers run ahead, but attempts are opened, written and scored one at a time, in order. A result
that is early waits in memory and is shown to nobody, and is dropped if its turn never comes.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from hardware_profiles.schema import Profile
from qualification.batch import TrialJob
from qualification.campaigns.attestation import Standing
from qualification.campaigns.campaign import Campaign, Draw, OpenTrial, Played
from qualification.campaigns.copies import frozen_profile
from qualification.campaigns.local import play, run_locally
from qualification.campaigns.record import Attempt
from qualification.campaigns.slices import slices_of
from qualification.judge import MET_AT_START
from qualification.ledger.files import recording_folder
from qualification.portable import PortablePack, PortablePlant, PortableProfile, files_in
from qualification.recording import Recorder
from qualification.tasks.loading import task_of
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.scene import NoRoomError
from twinloop_workers.pool import InProcess, Pool
from twinloop_workers.scratch import scratch_folder

_ON_WORKERS = Standing("simulation", "the plant ran on the campaign's workers")


def run_on(
    pool: Pool, campaign: Campaign, stopping: Callable[[], bool] = lambda: False
) -> Iterator[Attempt]:
    """Each attempt, once it is on disk. `stopping` aborts the one whose turn it is."""
    if isinstance(pool, InProcess) or campaign.scoring.next_seed is None:
        yield from run_locally(campaign, stopping)
        return
    portable = PortableProfile.of(frozen_profile(campaign.ledger, campaign.record))
    portable_plant = PortablePlant.of(campaign.spec.plant)
    with portable.opened() as profile, portable_plant.opened() as plant:
        campaign.start_or_resume(_ON_WORKERS, profile)
        while draw := campaign.next_draw():  # Again, to make up for starts that were refused.
            first = TrialJob(portable, PortablePack.of(draw.spec.skill), portable_plant, draw.spec)
            seeds, number = campaign.scoring.coming_seeds, len(campaign.record.attempts) + 1
            jobs = _handed_out(campaign, first, seeds, number)
            with closing(pool.map(_played, jobs, stopping)) as results:
                while (draw := campaign.next_draw()) and draw.spec.seed in seeds:
                    slices = _slices(campaign, profile, plant, draw)
                    if stopping():
                        raise KeyboardInterrupt
                    campaign.receive(draw, slices, partial(next, results))
                    yield campaign.record.attempts[-1]


def _handed_out(
    campaign: Campaign, like: TrialJob, seeds: range, first_number: int
) -> Iterator[tuple[str, TrialJob]]:
    """Each with the name of its recording, which a bag's files carry."""
    for number, seed in enumerate(seeds, first_number):
        campaign.hand_out(seed)
        name = recording_folder(campaign.ledger, campaign.frozen.name, number).name
        yield name, replace(like, spec=replace(like.spec, seed=seed))


def _slices(campaign: Campaign, profile: Profile, plant: PlantSpec, draw: Draw) -> dict[str, str]:
    task = task_of(draw.spec.skill)
    try:
        scene = task.stage(profile, draw.spec.seed, draw.spec.parameters, plant)
    except NoRoomError:  # Its worker will say so.
        return {}
    return slices_of(campaign.protocol, task, profile, scene)


def _played(named: tuple[str, TrialJob]) -> Played:
    name, job = named
    try:
        with job.staged() as staged, scratch_folder() as scratch:
            if staged.trial.judge.met_at_start:
                return Played.refused(MET_AT_START)
            with closing(Recorder(folder := scratch / name, job.profile.profile)) as recorder:
                play(staged, trial := OpenTrial(folder, recorder), lambda: False)
            return Played({**trial.ending, "peak_force_n": recorder.peak_force_n}, files_in(folder))
    except NoRoomError as error:
        return Played.refused(str(error))
