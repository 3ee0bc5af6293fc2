"""When a frame was taken, by our clock, without trusting the camera's to agree with it."""

from collections import deque
from dataclasses import dataclass

_WINDOW_S = 10.0
"""Short enough that two clocks drift by no more than a millisecond."""
_STUCK_S = 1.0
_JITTER_SHARE = 0.25
"""Of the declared latency: a guess at how much of it even the promptest frame has."""


@dataclass(frozen=True)
class Exposure:
    likely_s: float
    earliest_s: float


class CameraClock:
    """The promptest recent frame was within the declared latency. Stamps say how much later the
    others are, so a frame that was held up on the way keeps its age.
    """

    def __init__(self, max_latency_s: float) -> None:
        self._max_latency_s = max_latency_s
        self._offsets: deque[tuple[float, float]] = deque()
        self._stamp_s = 0.0

    def exposure(self, stamp_s: float, arrived_s: float) -> Exposure:
        offsets, offset_s = self._offsets, arrived_s - stamp_s
        if not stamp_s or stamp_s < self._stamp_s - _STUCK_S:  # No clock, or one that restarted.
            offsets.clear()
        self._stamp_s = stamp_s
        while offsets and offsets[-1][1] >= offset_s:
            offsets.pop()
        offsets.append((arrived_s, offset_s))
        while offsets[0][0] < arrived_s - _WINDOW_S:
            offsets.popleft()
        prompt_s = stamp_s + offsets[0][1]
        return Exposure(
            prompt_s - _JITTER_SHARE * self._max_latency_s, prompt_s - self._max_latency_s
        )
