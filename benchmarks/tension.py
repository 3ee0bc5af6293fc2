"""Finds the tension up to which the simulated rope behaves: python -m benchmarks.tension

Each corner of the rope class is gripped and pulled harder and harder, at the cell's time step and
at a rehearsal's.
"""

import itertools
import json
from contextlib import suppress

from hardware_profiles.loading import load_profile
from sim_bridge.gates.grasp import QUIET_M_S, PullTest
from sim_bridge.gates.specimens import class_corners
from sim_bridge.twin.rehearsal import REHEARSAL_STEP_S
from sim_bridge.world.cell import TIMESTEP_S
from sim_bridge.world.steppers import UnsoundError

LOADS_N = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 4.5, 5.0, 6.0, 8.0, 12.0, 16.0)


def main() -> None:
    profile = load_profile("ur5e_2f85")
    for step_s, rope in itertools.product((TIMESTEP_S, REHEARSAL_STEP_S), class_corners(profile)):
        test, quiet_n = PullTest(profile, rope, profile.cell.rope.pad_friction[0], step_s), 0.0
        with suppress(UnsoundError):
            for load_n in LOADS_N:
                if not test.pull(load_n) < QUIET_M_S:
                    break
                quiet_n = load_n
        print(json.dumps({**vars(rope), "step_s": step_s, "quiet_up_to_n": quiet_n}), flush=True)


if __name__ == "__main__":
    main()
