from itertools import pairwise

import mujoco
import numpy as np
import pytest

from hardware_profiles.collisions import posed, touching, with_surroundings
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import mounted_spec
from sim_bridge.planning.free_space import FreeSpace
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.offline import plan_between
from sim_bridge.planning.search import Effort, Search
from sim_bridge.twin.model import TwinModel
from sim_bridge.world.cell import World
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose
from twinloop_types.work import at_once

from support import twinloop, write_profile

WALL = "cell: {obstacles: {wall: {position_m: [0.55, 0.12, 0.3], size_m: [0.4, 0.004, 0.6]}}}"
HOME_RAD = np.array([0, -1.85, 2.05, -1.7708, -1.5708, -1.5708])
PAN = np.eye(6)[0]
LEFT_RAD, RIGHT_RAD = HOME_RAD + 0.8 * PAN, HOME_RAD - 0.9 * PAN


@pytest.fixture(scope="module")
def walled(tmp_path_factory):
    return write_profile(tmp_path_factory.mktemp("walled"), WALL)


def densely(path_rad):
    return [
        q for a, b in pairwise(path_rad) for q in np.linspace(a, b, int(abs(a - b).max() * 400) + 2)
    ]


def hits(profile, path_rad):
    model = with_surroundings(mounted_spec(profile), profile.cell).compile()
    data = posed(model, {})
    poses = (dict(zip(profile.arm.names, each, strict=True)) for each in densely(path_rad))
    return set().union(*(touching(model, posed(model, each, data)) for each in poses))


@pytest.mark.parametrize("seed", range(4))
def test_a_path_goes_around_a_thin_wall_and_repeats_from_its_seed(walled, seed):
    profile = load_profile(walled)
    assert hits(profile, [LEFT_RAD, RIGHT_RAD])
    first, again = (plan_between(profile, LEFT_RAD, RIGHT_RAD, Effort(seed=seed)) for _ in range(2))
    assert not hits(profile, first.path_rad)
    assert np.array_equal([first.path_rad[0], first.path_rad[-1]], [LEFT_RAD, RIGHT_RAD])
    assert np.array_equal(first.path_rad, again.path_rad)
    assert first.duration_s > 1.7 / profile.control.joint_speed_rad_s


def test_the_proof_catches_whatever_the_coarse_checks_miss(walled, monkeypatch):
    monkeypatch.setattr("sim_bridge.planning.search._SHARES", [])
    profile = load_profile(walled)
    assert not hits(profile, plan_between(profile, LEFT_RAD, RIGHT_RAD, Effort()).path_rad)


def test_a_cup_is_kept_upright(walled):
    profile = load_profile(walled)
    kinematics = Kinematics(profile)

    def tilt_rad(effort):
        path_rad = plan_between(profile, LEFT_RAD, RIGHT_RAD, effort).path_rad
        assert not hits(profile, path_rad)
        return max(
            np.arccos(min(-kinematics.forward(q).rotation[2, 2], 1)) for q in densely(path_rad)
        )

    assert tilt_rad(Effort(max_tilt_rad=0.15)) < 0.16 < tilt_rad(Effort())


@pytest.mark.parametrize("end", ["start", "goal"])
def test_an_end_in_collision_names_both_things(walled, end):
    ends = (HOME_RAD, LEFT_RAD)[:: 1 if end == "start" else -1]
    with pytest.raises(
        FaultError, match=f"the {end} has (.+ against obstacle wall|obstacle wall against .+)"
    ):
        plan_between(load_profile(walled), *ends, Effort())


def test_no_path_in_the_time_is_a_fault_that_a_pack_may_recover_from(walled):
    with pytest.raises(FaultError) as raised:
        plan_between(load_profile(walled), LEFT_RAD, RIGHT_RAD, Effort(within_s=0.0002))
    assert raised.value.fault.code is FaultCode.NO_PATH
    assert FaultCode.NO_PATH.recoverable


def test_a_goal_that_the_search_cannot_use_ends_it_and_does_not_hang(profile):
    space = FreeSpace(World(profile, [], pad_friction=1.0, table_friction=1.0))
    search = Search(profile, space, HOME_RAD, Effort(max_tilt_rad=0.1, within_s=0.05))
    with pytest.raises(FaultError, match="no clear path"):
        at_once(search.path_to([HOME_RAD + 0.5 * np.eye(6)[4]]))


def test_the_command_answers_refuses_and_says_no(walled):
    def plan(start_rad, goal_rad):
        ends = (",".join(map(str, each)) for each in (start_rad, goal_rad))
        return twinloop("plan", "--profile", walled, f"--from={next(ends)}", f"--to={next(ends)}")

    status, found, _ = plan(LEFT_RAD, RIGHT_RAD)
    assert (status, hits(load_profile(walled), np.array(found["path_rad"]))) == (0, set())
    assert 0 < found["plan_s"] < found["duration_s"]
    status, found, _ = plan(LEFT_RAD, HOME_RAD)
    assert (status, found["path_rad"], found["fault"]) == (1, [], "would_collide")
    assert plan(LEFT_RAD, [1, 2])[0] == 2


def test_no_box_near_the_fingers_goes_unseen(tmp_path):
    block = "cell: {obstacles: {block: {position_m: [0.45, 0.1, 0.1], size_m: [0.04, 0.04, 0.2]}}}"
    profile = load_profile(write_profile(tmp_path, block))
    world, kinematics = TwinModel(profile).world, Kinematics(profile)
    space, random, model = FreeSpace(world), np.random.default_rng(0), world.model
    down, near = kinematics.forward(HOME_RAD).rotation, 0
    (block,) = np.flatnonzero((model.geom_size == [0.02, 0.02, 0.1]).all(axis=1))
    for _ in range(150):
        place_m = random.uniform([0.38, 0.05, 0.19], [0.52, 0.15, 0.23])
        joints_rad = kinematics.inverse(Pose(place_m, down), HOME_RAD) + random.normal(0, 0.01, 6)
        world.robot.place(joints_rad)
        gaps_m = [
            mujoco.mj_geomDistance(model, world.data, pad, block, 1, None)
            for pad in world.robot.pads
        ]
        near += 0 < min(gaps_m) < 0.025
        assert space.clearance_m(joints_rad) < max(min(gaps_m), 0) + 0.0005
    assert near > 50
