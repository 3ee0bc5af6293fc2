"""Decides from the plant's truth whether a trial succeeded, whatever the skill claims."""

from qualification.criteria import Criterion
from sim_bridge.plant.truth import Truth

STEADY_S = 0.25
MET_AT_START = "the goal was met before the skill began"


class Judge:
    """Watches for STEADY_S once the skill has ended."""

    def __init__(self, start: Truth, criterion: Criterion) -> None:
        self.objection: str | None = None
        self.decided = False
        self.criterion = criterion
        self._ended: Truth | None = None
        self.met_at_start = criterion.met_at(start)
        if self.met_at_start:
            self.objection = MET_AT_START

    def watch(self, truth: Truth) -> None:
        ended = self._ended = self._ended or truth
        self.objection = (
            self.objection or self._invalid(truth) or self.criterion.objection(truth, ended)
        )
        self.decided = truth.scene_s - ended.scene_s >= STEADY_S

    @property
    def success(self) -> bool:
        return self.decided and self.objection is None

    def _invalid(self, truth: Truth) -> str | None:
        if not truth.physics_healthy:
            return "the simulation went unstable or overflowed a buffer"
        if truth.peak_tension_n > self.criterion.max_tension_n:
            return (
                f"the rope's tension reached {truth.peak_tension_n:.1f} N, and the simulation "
                f"is valid to {self.criterion.max_tension_n} N"
            )
        return None
