"""Finds the tension up to which the simulated rope behaves: python -m benchmarks.tension

A taut chain of light segments buzzes above some load, and a buzzing rope creeps out of a grasp as
if friction were low. Each corner of the rope class is gripped and pulled harder and harder.
"""

import itertools
import json

import numpy as np

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.rope import RopeMaterial

QUIET_M_S = 0.001
LOADS_N = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 4.5, 5.0, 6.0, 8.0, 12.0, 16.0)


class PullTest:
    """A straight rope in the closed gripper, without gravity, pulled by its far end."""

    def __init__(self, profile: Profile, rope: RopeMaterial, pad_friction: float) -> None:
        self.world = world = World(
            profile,
            eyelet=None,
            rope=rope,
            pad_friction=pad_friction,
            table_friction=1.0,
        )
        self._home_rad = profile.arm.per_joint("home_rad")
        self._closed_rad = profile.gripper.position(0.0)
        world.model.opt.gravity[:] = 0
        world.robot.place(self._home_rad, profile.gripper.position(rope.diameter_m + 0.001))
        tool = world.robot.cell_from_tool
        self._direction = tool.rotation[:, 1]
        ends_m = [[0, -0.07, -0.01], [0, rope.length_m - 0.07, -0.01]]
        world.rope.lay(tool.apply(np.array(ends_m)))
        self._load_n = 0.0
        self.pull(0.0)

    def pull(self, load_n: float) -> float:
        """Ramp to a load and hold it. Returns the fastest that the rope then moves, in m/s."""
        world, steps = self.world, round(0.5 / TIMESTEP_S)
        ramp_n = np.concatenate([np.linspace(self._load_n, load_n, steps), [load_n] * steps])
        speeds_m_s = []
        for force_n in ramp_n:
            before_m = world.rope.centres_m()
            world.data.xfrc_applied[world.rope.bodies.stop - 1, :3] = force_n * self._direction
            world.robot.drive(self._home_rad, self._closed_rad)
            world.step()
            speeds_m_s.append(np.abs(world.rope.centres_m() - before_m).max() / TIMESTEP_S)
        self._load_n = load_n
        return float(max(speeds_m_s[-steps // 5 :]))


def class_corners(profile: Profile) -> list[RopeMaterial]:
    rope = profile.cell.rope
    return [
        RopeMaterial(
            length_m=length_m,
            diameter_m=diameter_m,
            modulus_pa=modulus_pa,
            density_kg_m3=rope.density_kg_m3[0],
        )
        for length_m, diameter_m, modulus_pa in itertools.product(
            rope.length_m, rope.diameter_m, rope.modulus_pa
        )
    ]


def main() -> None:
    profile = load_profile("ur5e_2f85")
    for rope in class_corners(profile):
        test, quiet_n = PullTest(profile, rope, profile.cell.rope.pad_friction[0]), 0.0
        for load_n in LOADS_N:
            if not test.pull(load_n) < QUIET_M_S:
                break
            quiet_n = load_n
        print(json.dumps({**vars(rope), "quiet_up_to_n": quiet_n}), flush=True)


if __name__ == "__main__":
    main()
