"""A camera's delay: how much later its stamps are than the robot's, for the same moment."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from perception_bridge.hand_eye.measurements import Measurements
from perception_bridge.hand_eye.problem import Model, Problem
from perception_bridge.hand_eye.solver import Fit, solve
from perception_bridge.hand_eye.transforms import motions_between
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

AROUND_S = 0.04
"""A velocity is taken over this long either way, so that jitter in the stamps does not show."""
_ROUNDS, _SETTLED_S = 8, 5e-5


@dataclass(frozen=True, eq=False)
class Timed:
    """Samples that were taken in motion."""

    links_at: Callable[[Array], Array]
    """The link's poses at any times on the robot's clock."""
    stamps_s: Array
    measured: Measurements
    on_link: bool

    def problem(self, delay_s: float) -> Problem:
        """The robot's one unknown is a further delay, in seconds."""
        before, now, after = (
            self.links_at(self.stamps_s - delay_s + by_s) for by_s in (-AROUND_S, 0, AROUND_S)
        )
        moves = motions_between(after, before)[..., None] / (2 * AROUND_S)
        return Problem(now, self.measured, self.on_link, moves)


@dataclass(frozen=True, eq=False)
class TimedFit:
    fit: Fit
    delay_s: float

    @property
    def sigma_s(self) -> float:
        return float(np.sqrt(self.fit.covariance[-1, -1]))

    def require_certainty(self, most_s: float) -> None:
        if not self.sigma_s <= most_s:
            raise InputError(
                f"too little motion for the delay: it is known only to {self.sigma_s * 1e3:.0f} "
                f"ms, of {most_s * 1e3:g} allowed. The camera must see the target while the arm "
                "speeds up, slows down and turns."
            )


def solve_timed(timed: Timed, delay_s: float, held: Model | None = None) -> TimedFit:
    """From about that delay. With `held`, the delay is all that is fitted."""
    model = held
    for _ in range(_ROUNDS):
        start = model and replace(model, robot=np.zeros(1))
        fit = solve(timed.problem(delay_s), start, only_last=bool(held), stream=not held)
        model, delay_s = fit.model, delay_s + float(fit.model.robot[0])
        if abs(model.robot[0]) < _SETTLED_S:
            break
    return TimedFit(fit, delay_s)
