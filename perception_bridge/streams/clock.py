"""When a frame was taken, by our clock, without trusting the camera's to agree with it."""

import math
from dataclasses import dataclass

_DRIFT = 1e-4
"""How much slower than ours the camera's clock may run."""
_JITTER_SHARE = 0.25
"""Of the declared latency: a guess at how much of it even the promptest frame has."""
_DELAY_SIGMA_S = 0.005


@dataclass(frozen=True)
class Exposure:
    likely_s: float
    earliest_s: float
    sigma_s: float = 0.0
    """Of `likely_s`."""
    stamped: bool = False
    """Whether `likely_s` is from a calibrated stamp, and so by the joint states' own clock."""


class CameraClock:
    """The promptest frame was within the declared latency. Stamps say how much later the others
    are, so a frame that was held up on the way keeps its age, however long that lasts.
    """

    def __init__(
        self, max_latency_s: float, delay_s: float | None = None, sigma_s: float | None = None
    ) -> None:
        """With `delay_s` a stamp is believed, for as long as the frames' arrival bears it out."""
        self._max_latency_s, self._delay_s = max_latency_s, delay_s
        self._sigma_s = sigma_s or _DELAY_SIGMA_S
        self._promptest_s = self._stamp_s = math.inf
        self._arrived_s = 0.0

    def exposure(self, stamp_s: float, arrived_s: float) -> Exposure:
        """Frames must come in order: a stamp that does not rise means a clock that restarted."""
        allowed_s = self._promptest_s + _DRIFT * (arrived_s - self._arrived_s)
        self._promptest_s = min(
            arrived_s - stamp_s, allowed_s if stamp_s > self._stamp_s else math.inf
        )
        self._stamp_s, self._arrived_s = stamp_s, arrived_s
        prompt_s = stamp_s + self._promptest_s
        earliest_s, jitter_s = prompt_s - self._max_latency_s, _JITTER_SHARE * self._max_latency_s
        if self._delay_s is not None and earliest_s <= stamp_s - self._delay_s <= prompt_s:
            return Exposure(stamp_s - self._delay_s, earliest_s, self._sigma_s, stamped=True)
        return Exposure(prompt_s - jitter_s, earliest_s, jitter_s)
