"""The way from a sensor to its topic."""

from collections import deque
from typing import Generic, TypeVar

from hardware_profiles.schema import ContactSensor
from sim_bridge.plant.streams import Stream, random_stream

T = TypeVar("T")


class Link(Generic[T]):
    """Readings arrive in order, late or never, as the sensor's profile declares."""

    def __init__(self, seed: int, stream: Stream) -> None:
        self._random = random_stream(seed, stream)
        self._in_flight: deque[tuple[float, T]] = deque()

    def send(self, reading: T, sensor: ContactSensor, now_s: float) -> None:
        if self._random.random() >= sensor.dropout_share:
            least_s, most_s = sensor.delay_s
            delay_s = least_s + self._random.random() * (most_s - least_s)
            self._in_flight.append((now_s + delay_s, reading))

    def receive(self, now_s: float) -> T | None:
        if self._in_flight and self._in_flight[0][0] <= now_s + 1e-9:
            return self._in_flight.popleft()[1]
        return None
