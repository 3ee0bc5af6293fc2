"""The load on the tool: the wrist's force, less the tool's weight and inertia and the offset.

Torque is checked for bad values and not used: removing the tool's share of it would take its
centre of mass and its inertia, which a profile does not give.
"""

import math
from collections import deque

import numpy as np

from hardware_profiles.schema import Profile
from perception_bridge.touch.channel import Channel
from perception_bridge.touch.offset import WristOffset
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import DOWN_M_S2, Array, turn_rad
from twinloop_types.motion import TwinState
from twinloop_types.signals import Wrench

_SMOOTHING_S = 0.03
_WINDOW_S = 0.2
"""Over less than this, jitter in the poses' times would pass for acceleration."""
_MOST_M_S2 = 3.0
"""A sudden force is believed at once if it would take more acceleration than this to explain."""


class Wrist:
    def __init__(self, profile: Profile) -> None:
        sensor, tool = profile.wrist, profile.cell.tool
        self.channel = Channel("wrist", noisy=sensor.noise_n > 0)
        self.load_n: Array = np.zeros(3)
        """In the site's frame, whose z points out of the fingers."""
        self.zeroed_s = 0.0
        self._sensor, self._site_from_message = sensor, sensor.site_from_message
        self._mass_kg = sensor.weighed_kg(tool.payload_kg)
        self._sensor_from_tool = tool.pose.rotation
        self._contact_n, self._delay_s = sensor.contact_n, sum(sensor.delay_s) / 2
        self._offset = WristOffset(sensor)
        self._sum_n, self._samples, self._last_s = np.zeros(3), 0, -math.inf
        self._quick_n = np.zeros(3)
        self._force_n: Array = np.zeros(3)
        self._rotation: Array | None = None
        self._forces: deque[tuple[float, Array]] = deque()
        self._positions: deque[tuple[float, Array]] = deque()

    @property
    def touching(self) -> bool:
        return math.hypot(*self.load_n) > self._contact_n

    @property
    def unloaded(self) -> tuple[Array, float] | None:
        """While it bears no load: what it reads, and how far the tool leans from straight down."""
        if self._rotation is None or self.touching:
            return None
        return self._force_n, math.acos(np.clip(-self._rotation[2, 2], -1, 1))

    @property
    def fault(self) -> Fault | None:
        if self._offset.known:
            return None
        return Fault(
            FaultCode.WRIST_NOT_ZEROED,
            f"the wrist has read {math.hypot(*self.load_n):.0f} N from the start, which is more "
            f"than its offset can be (wrist.max_offset_n is {self._sensor.max_offset_n:g})",
        )

    def zero(self, now_s: float) -> None:
        """Take the present force for no load, whatever its size."""
        self._offset.zero(self._force_n)
        self.zeroed_s = now_s

    def observe(self, wrench: Wrench, now_s: float) -> None:
        values = np.concatenate([wrench.force_n, wrench.torque_nm], dtype=float)
        if self._sensor.noise_n and not values.any():  # As drivers send when they have no reading.
            self.channel.refuse("every value is exactly 0, which wrist.noise_n rules out")
        elif self.channel.admit(values, (6,), wrench.stamp_s, now_s):
            self._sum_n, self._samples = self._sum_n + values[:3], self._samples + 1

    def update(self, twin: TwinState, now_s: float, *, idle: bool) -> None:
        if not self._positions or twin.stamp_s > self._positions[-1][0]:
            _keep(self._positions, twin.stamp_s, twin.cell_from_tool.position_m)
        if not self._samples:
            return
        rotation = twin.cell_from_tool.rotation
        turned_rad = 0.0 if self._rotation is None else turn_rad(self._rotation, rotation)
        self._rotation, sensor_from_cell = rotation, self._sensor_from_tool @ rotation.T
        weight_n = self._mass_kg * sensor_from_cell @ DOWN_M_S2
        force_n = self._site_from_message @ self._sum_n / self._samples - weight_n
        elapsed_s, self._last_s = now_s - self._last_s, now_s
        self._sum_n, self._samples = np.zeros(3), 0
        self._quick_n += -math.expm1(-elapsed_s / _SMOOTHING_S) * (force_n - self._quick_n)
        elapsed_s = min(elapsed_s, _WINDOW_S)
        _keep(self._forces, now_s - elapsed_s / 2 - self._delay_s, force_n)

        steady_n = self._steady_n(sensor_from_cell)
        sudden = math.dist(self._quick_n, steady_n) > self._contact_n + self._mass_kg * _MOST_M_S2
        self._force_n = self._quick_n if sudden else steady_n
        self.load_n = self._offset.removed(self._force_n, elapsed_s, turned_rad, idle=idle)

    def _steady_n(self, sensor_from_cell: Array) -> Array:
        """A parabola through the tool's positions gives its acceleration, averaged with weights
        (1 - u²)² over the window. The force is averaged with the same, so that inertia cancels.
        """
        times_s, positions_m = map(np.array, zip(*self._positions, strict=True))
        middle_s, span_s = (times_s[0] + times_s[-1]) / 2, times_s[-1] - times_s[0]
        felt_s, forces_n = map(np.array, zip(*self._forces, strict=True))
        if len(times_s) < 4 or span_s < _WINDOW_S / 2:
            return forces_n.mean(axis=0)
        half_s = span_s / 2 * len(times_s) / (len(times_s) - 1)
        weights = np.maximum(1 - ((felt_s - middle_s) / half_s) ** 2, 1e-3) ** 2
        parabola = np.linalg.lstsq(np.vander(times_s - middle_s, 3), positions_m)[0]
        inertia_n = self._mass_kg * sensor_from_cell @ (2 * parabola[0])
        return weights @ forces_n / weights.sum() + inertia_n


def _keep(window: deque[tuple[float, Array]], time_s: float, value: Array) -> None:
    window.append((time_s, value))
    while window[0][0] < time_s - _WINDOW_S - 1e-6:
        window.popleft()
