"""When the camera's rope may correct the twin's."""

import math

from sim_bridge.twin.model import TwinModel
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import FaultCode, FaultError

_FRESH_S = 1.0


class RopeWatch:
    """Images are late and the twin is early, so they agree only while the rope is left alone."""

    def __init__(self, model: TwinModel) -> None:
        self._model = model
        self.error_m = math.nan
        self._latest: RopeEstimate | None = None
        self._still_since_s = math.inf

    def observe(self, estimate: RopeEstimate) -> None:
        self._latest = estimate
        if estimate.stamp_s >= self._still_since_s:
            self.error_m = self._model.correct_rope(estimate)

    def synchronize(self, now_s: float) -> None:
        latest = self._latest
        if not (latest and latest.found and now_s - latest.stamp_s < _FRESH_S):
            raise FaultError(FaultCode.ROPE_NOT_SEEN, "the twin has no fresh rope estimate")
        self._model.sync_rope(latest)

    def disturb(self) -> None:
        self._still_since_s, self.error_m = math.inf, math.nan
        self._model.release_rope()

    def leave_alone(self, now_s: float) -> None:
        self._still_since_s = min(self._still_since_s, now_s)

    def awaits_image(self, since_s: float, now_s: float) -> bool:
        """True until one taken since then has come, unless the camera is silent."""
        return bool(self._latest and now_s - _FRESH_S < self._latest.stamp_s < since_s)
