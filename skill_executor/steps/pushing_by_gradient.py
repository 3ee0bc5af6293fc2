"""A push that is planned through a surrogate in the pack. Only running it needs torch."""

from functools import partial

from sim_bridge.pushing.problem import PushPlanner
from skill_executor.context import Context
from skill_executor.packs.policies import WeightsFile
from skill_executor.steps.pushing import PushCubes


class PushCubesByGradient(PushCubes):
    """As push_cubes, but plan through a surrogate of the profile's contact calibration."""

    surrogate: WeightsFile

    def planner(self, context: Context) -> PushPlanner:
        from sim_bridge.surrogate import pushing

        return partial(pushing.plan, context.surrogates[self.surrogate])
