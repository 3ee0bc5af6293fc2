import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from qualification.batch import LocalTrial
from qualification.trial import TrialSpec
from sim_bridge.plant.errors import IDEAL

from learned import BLIND
from support import write_profile


@pytest.fixture
def blind(tmp_path):
    return write_profile(tmp_path, BLIND)


@pytest.fixture
def run(blind):
    """A trial's summary, with the plant's own joints and tool at every tick."""

    def run(pack, server=None, plant=IDEAL, profile=None, seed=1000):
        servers = {"vla": server.address} if server else {}
        spec = TrialSpec(str(pack), seed, plant=plant, servers=servers)
        staged = LocalTrial(profile or load_profile(blind), spec)
        robot = staged.cell.plant.world.robot
        track = [(robot.positions_rad, each.cell_from_tool.position_m) for each in staged.ticks()]
        joints_rad, tools_m = map(np.array, zip(*track, strict=True))
        return staged.trial.summary(0) | {"joints_rad": joints_rad, "tools_m": tools_m}

    return run
