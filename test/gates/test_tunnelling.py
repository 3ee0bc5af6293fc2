import numpy as np
import pytest

from qualification.batch import LocalTrial
from qualification.judge import Judge
from qualification.trial import TrialSpec
from sim_bridge.plant.tunnelling import Tunnelling
from twinloop_types import polyline
from twinloop_types.geometry import Pose


def loop(over_m):
    """It crosses itself once, with the later strand so far over the earlier one."""
    along = np.linspace(-1.5, 1.5, 400)
    flat_m = 0.09 * np.column_stack([along**3 - along, 1 - along**2, 0 * along])
    return polyline.resample(flat_m + np.outer(along, [0, 0, over_m / 2]), 26)


def tunnels(frames_m):
    watch = Tunnelling(25, polyline.length_m(frames_m[0]) / 25)
    for each in frames_m:
        watch.watch(each)
    return watch.happened


@pytest.mark.parametrize("seed", range(20))
def test_a_crossing_that_changes_sides_is_caught_and_no_rigid_motion_is(seed):
    random = np.random.default_rng(seed)
    start, spin = random.normal(size=(2, 3))
    poses = [Pose.from_rpy(0.02 * n * spin, start + 0.05 * n * spin) for n in range(12)]
    sinking_m = np.linspace(0.006, -random.uniform(0.001, 0.05), 12)
    assert tunnels([pose.apply(loop(each)) for pose, each in zip(poses, sinking_m, strict=True)])
    assert not tunnels([pose.apply(loop(random.uniform(0.003, 0.05))) for pose in poses])


def test_strands_that_lie_side_by_side_on_a_table_have_not_crossed():
    out_m, random = np.outer(np.arange(13), [0.02, 0, 0]), np.random.default_rng(0)
    hairpin_m = np.vstack([out_m, out_m[::-1] + np.array([0, 0.006, 0])])
    assert not tunnels(hairpin_m + random.normal(0, 0.0003, (300, 26, 3)))


def test_a_trial_whose_rope_passed_through_itself_is_no_success(profile):
    staged = LocalTrial(profile, TrialSpec("thread_rope", 0))
    ticks, rope = staged.ticks(), staged.cell.plant.world.rope
    for over_m, healthy in ((0.03, True), (-0.03, False)):
        rope.lay(loop(over_m) + np.array([0.5, -0.3, 0.3]))
        truth = [next(ticks), next(ticks)][-1]
        assert truth.physics_healthy == healthy
    judge = Judge(staged.trial.start, staged.trial.judge.criterion)
    judge.watch(truth)
    assert "pass through itself" in judge.objection
