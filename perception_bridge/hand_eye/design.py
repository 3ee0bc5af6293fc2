"""Which of many possible samples would tell the most about the camera's pose."""

import numpy as np

from perception_bridge.hand_eye.problem import Model, Problem
from perception_bridge.hand_eye.solver import prior_of
from twinloop_types.geometry import Array

_NOISE_PX, _LEVER_M = 0.1, 0.5


def most_telling(problem: Problem, model: Model, given: int, count: int) -> list[int]:
    """Beside the first `given`. Each in turn shrinks that pose's variance most (A-optimal)."""
    rows = problem.linearized(model)[1] / _NOISE_PX
    told = rows.mT @ rows
    taken, wanted = [*range(given)], np.eye(rows.shape[2])[:, :6] * np.repeat([1, _LEVER_M], 3)

    def doubt(known: Array) -> Array:
        return np.asarray((np.linalg.solve(known, wanted) * wanted).sum(axis=(1, 2)))

    for _ in range(min(count, len(told) - given)):
        doubts = doubt(prior_of(rows.shape[2]) + told[taken].sum(axis=0) + told)
        doubts[taken] = np.inf
        taken.append(int(doubts.argmin()))
    return taken[given:]
