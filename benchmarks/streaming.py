"""How the time of a trajectory's first point affects a lagging arm: python -m benchmarks.streaming

The controller restarts every message from the measured state. The same joint move is streamed with
the first point one controller cycle away, and one of our own periods away.
"""

import json

import numpy as np

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from sim_bridge.plant.plant import Readings
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_types.motion import MotionRequest, MoveJoints

_SEEDS = range(100000, 100005)


class _Watched(LocalCell):
    def __init__(self, profile: Profile, seed: int) -> None:
        super().__init__(profile, seed)
        self.pan_rad: list[float] = []

    def deliver(self, readings: Readings) -> None:
        self.pan_rad.append(float(self.plant.world.robot.positions_rad[0]))
        super().deliver(readings)


def measure(profile: Profile, seed: int) -> tuple[float, float]:
    """The arm's greatest acceleration, and its greatest lag behind the command."""
    cell, lags_rad = _Watched(profile, seed), []
    cell.tick()
    goal_rad = profile.arm.per_joint("home_rad") + np.eye(6)[0]
    cell.twin.request(MotionRequest(1, MoveJoints(goal_rad)), cell.now_s)
    while cell.now_s < 2.5:
        lags_rad.append(cell.tick().lag_rad)
    return float(np.abs(np.diff(cell.pan_rad, 2)).max() / TIMESTEP_S**2), max(lags_rad)


def main() -> None:
    shipped = load_profile("ur5e_2f85")
    for first_point_s in (shipped.control.first_point_s, shipped.control.period_s):
        control = shipped.control.model_copy(update={"first_point_s": first_point_s})
        profile = shipped.model_copy(update={"control": control})
        peaks = np.max([measure(profile, seed) for seed in _SEEDS], axis=0).round(3)
        figures = {"peak_acceleration_rad_s2": peaks[0], "peak_lag_rad": peaks[1]}
        print(json.dumps({"first_point_s": first_point_s, **figures}))


if __name__ == "__main__":
    main()
