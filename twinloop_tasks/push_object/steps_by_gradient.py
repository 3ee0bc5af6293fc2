"""A push that is planned through a surrogate in the pack. Only running it needs torch."""

from functools import partial

from skill_executor.context import Context
from skill_executor.policies.schema import WeightsFile
from twinloop_tasks.push_object.planning.problem import PushPlanner
from twinloop_tasks.push_object.steps import PushCubes


class PushCubesByGradient(PushCubes):
    """As push_cubes, but plan through a surrogate of the profile's contact calibration."""

    surrogate: WeightsFile

    def surrogates(self) -> tuple[str, ...]:
        return (self.surrogate,)

    def planner(self, context: Context) -> PushPlanner:
        from twinloop_tasks.push_object.planning import gradient as pushing

        return partial(pushing.plan, context.surrogates[self.surrogate])
