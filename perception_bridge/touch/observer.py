"""Contact and slip, from fingertip touch, wrist force and finger position."""

import math

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.geometry import Array
from twinloop_types.motion import TwinMode, TwinState
from twinloop_types.signals import Touch, Wrench

_GRAVITY_M_S2 = np.array([0.0, 0.0, -9.81])
_SMOOTHING_S = 0.04
_WRIST_TIMEOUT_S = 0.5
_TARE_S = 0.5
_MAX_TARE_N = 8.0
"""Once tared, a sudden load above this is a load and not drift."""
_GRIP_SHARE = 0.25
"""Of the gripper's force, on each pad."""
_GRIP_SETTLE_S = 0.1
_SLIP_M = 0.003
"""How far the centre of pressure may move along the finger."""
_BREAKAWAY_N = 3.0
"""A load on the wrist that falls by this much, and by half, has slipped."""
_PEAK_MEMORY_S = 0.2


class ContactObserver:
    """The pads say that something is squeezed, and the gap that it is a rope and not each other."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._touch = Touch(np.zeros((2, 1, 1, 3)))
        self._shear_n = np.zeros(2)
        self._force_n: Array | None = None
        self._offset_n: Array | None = None
        self._touch_s = self._wrench_s = self._last_s = -math.inf
        self._purchase = Purchase.NONE
        self._squeezed_s: float | None = None
        self._grasp_along_m = 0.0
        self._peak_load_n = 0.0

    def observe_touch(self, touch: Touch, now_s: float) -> None:
        sensor = self._profile.touch
        if touch.force_n.shape == (2, sensor.rows, sensor.columns, 3) and _finite(touch.force_n):
            # The pads face each other, so their "across" axes are opposed.
            left_n, right_n = touch.force_n[..., 1:].sum(axis=(1, 2))
            shear_n = left_n + right_n * [-1, 1]
            self._shear_n += _blend(sensor.rate_hz) * (shear_n - self._shear_n)
            self._touch, self._touch_s = touch, now_s

    def observe_wrench(self, wrench: Wrench, now_s: float) -> None:
        if _finite(wrench.force_n):
            last_n = wrench.force_n if self._force_n is None else self._force_n
            self._force_n = last_n + _blend(self._profile.wrist.rate_hz) * (wrench.force_n - last_n)
            self._wrench_s = now_s

    def update(self, twin: TwinState, now_s: float) -> ContactEstimate | None:
        """None until the arm and the wrist have been heard. Overload needs no touch sensor."""
        if self._force_n is None or twin.mode is TwinMode.WAITING:
            return None
        elapsed_s, self._last_s = max(now_s - self._last_s, 0.0), now_s
        normal_n = self._touch.force_n[..., 0]
        load_n = self._wrist_load_n(self._force_n, twin, elapsed_s)
        if self._profile.maybe_touch:
            self._judge(normal_n, load_n, twin, now_s)
        self._peak_load_n = max(load_n, self._peak_load_n * math.exp(-elapsed_s / _PEAK_MEMORY_S))
        return ContactEstimate(
            stamp_s=min(self._touch_s, self._wrench_s),
            purchase=self._purchase,
            normal_n=float(normal_n.sum() / 2),
            # A rope cannot pull towards the wrist: that load is the table, under closing pads.
            shear_n=math.hypot(self._shear_n[0], max(self._shear_n[1], 0.0)),
            wrist_load_n=load_n if now_s - self._wrench_s < _WRIST_TIMEOUT_S else math.nan,
        )

    def _wrist_load_n(self, force_n: Array, twin: TwinState, elapsed_s: float) -> float:
        mass_kg = self._profile.wrist.tool_mass_kg
        mass_kg += self._profile.cell.tool.payload_kg if mass_kg else 0.0
        sensor_from_tool = self._profile.cell.tool.pose.rotation
        weight_n = sensor_from_tool @ (mass_kg * _GRAVITY_M_S2 @ twin.cell_from_tool.rotation)
        unexplained_n = force_n - weight_n
        if self._offset_n is None:
            self._offset_n = unexplained_n
        load_n = float(np.linalg.norm(unexplained_n - self._offset_n))
        idle = twin.mode is not TwinMode.MOVING and self._purchase is Purchase.NONE
        if idle and load_n < _MAX_TARE_N:
            share = min(elapsed_s / _TARE_S, 1.0)
            self._offset_n = self._offset_n + share * (unexplained_n - self._offset_n)
        return load_n

    def _judge(self, normal_n: Array, load_n: float, twin: TwinState, now_s: float) -> None:
        profile = self._profile
        thinnest_m = profile.cell.rope.diameter_m[0]
        squeezed = (
            normal_n.sum(axis=(1, 2)).min() > _GRIP_SHARE * profile.gripper.force_n
            and twin.gap_m > thinnest_m / 2
        )
        if twin.gap_command_m > thinnest_m and not squeezed:  # Let go on purpose.
            self._purchase, self._squeezed_s = Purchase.NONE, None
        elif not squeezed:
            self._squeezed_s = None
            if self._purchase is not Purchase.NONE:
                self._purchase = Purchase.LOST
        else:
            rows_m = np.arange(profile.touch.rows) * profile.touch.pitch_m
            along_m = float(normal_n.sum(axis=(0, 2)) @ rows_m / normal_n.sum())
            self._squeezed_s = now_s if self._squeezed_s is None else self._squeezed_s
            broke_away = self._peak_load_n - load_n > max(_BREAKAWAY_N, load_n)
            if self._purchase is Purchase.NONE and now_s - self._squeezed_s >= _GRIP_SETTLE_S:
                self._purchase, self._grasp_along_m = Purchase.HELD, along_m
                self._peak_load_n = 0.0
            elif self._purchase is Purchase.HELD and (
                broke_away or abs(along_m - self._grasp_along_m) > _SLIP_M
            ):
                self._purchase = Purchase.SLIPPING


def _blend(rate_hz: float) -> float:
    return 1 / (1 + rate_hz * _SMOOTHING_S)


def _finite(values: Array) -> bool:
    return math.isfinite(values.sum())
