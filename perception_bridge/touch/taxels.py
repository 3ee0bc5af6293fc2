"""A grid of three-axis taxels on each pad."""

import numpy as np

from hardware_profiles.schema import TouchSensor
from perception_bridge.touch.channel import Channel
from perception_bridge.touch.feeling import GRIP_SHARE, Feeling, pull_n
from twinloop_types.geometry import Array
from twinloop_types.signals import GelFrame, Touch

_SMOOTHING_S = 0.04
_TARE_S = 0.5
_DRIFT_S = 2.0
_QUIET_SIGMAS = 5.0
_TOUCH_N = 0.1
"""The least on one taxel that counts, however quiet the sensor."""
_SLIP_M = np.array([0.001, 0.002])
"""How far the centre of pressure may move along the finger, and across it. A rope lies across, and
shifts its pressure that way by merely rocking."""


class TaxelPads:
    source = "taxels"

    def __init__(self, sensor: TouchSensor, grip_n: float) -> None:
        self._channel = Channel("touch", noisy=sensor.noise_n > 0)
        self.channels = {"touch.topic": self._channel}
        self._period_s, self._least_n = 1 / sensor.rate_hz, GRIP_SHARE * grip_n
        self._quiet_n = max(_QUIET_SIGMAS * sensor.noise_n, _TOUCH_N)
        self._places_m = np.indices((sensor.rows, sensor.columns)) * sensor.pitch_m
        self._offset_n = np.zeros((2, sensor.rows, sensor.columns, 3))
        self._force_n: Array = np.zeros_like(self._offset_n)
        self._smooth_n = np.zeros_like(self._offset_n)
        self._grasp_m: Array | None = None
        self._resting = False
        self._tared_n = self._offset_n.copy()
        self.eased = False
        """The grip may be so light that most of it lies on taxels that seem idle."""

    def observe(self, touch: Touch | GelFrame, now_s: float) -> None:
        if not isinstance(touch, Touch):
            return
        if self._channel.admit(touch.force_n, self._offset_n.shape, touch.stamp_s, now_s):
            self._force_n = touch.force_n - self._offset_n
            self._smooth_n += self._share(_SMOOTHING_S) * (self._force_n - self._smooth_n)
            self._follow_drift()

    def rest(self, *, clear: bool, still: bool) -> None:
        """`clear`: the fingers are open. `still`: the arm is too, so they are meeting nothing."""
        self._resting = clear and still

    def grasped(self) -> None:
        self._grasp_m = self._centre_m()

    def feel(self) -> Feeling:
        normals_n = self._force_n[..., 0].sum(axis=(1, 2))
        squeezed = bool(normals_n.min() > self._least_n)
        loaded = self._smooth_n[..., :1] > self._quiet_n
        felt_n = self._smooth_n * loaded
        if self._lightly_held():
            felt_n = self._smooth_n + self._offset_n - self._tared_n
            normals_n = felt_n[..., 0].sum(axis=(1, 2))
        # The pads face each other, so their "across" axes are opposed.
        left_n, right_n = felt_n[..., 1:].sum(axis=(1, 2))
        grasp_m = self._grasp_m
        moved_m = np.zeros(2) if grasp_m is None else np.abs(self._centre_m() - grasp_m)
        return Feeling(
            touching=squeezed or bool(loaded.any()),
            squeezed=squeezed,
            moved=squeezed and bool((moved_m > _SLIP_M).any()),
            normal_n=max(float(normals_n.mean()), 0.0),
            shear_n=pull_n(left_n + right_n * [-1, 1]),
        )

    def _lightly_held(self) -> bool:
        return self.eased and bool(self._force_n[..., 0].sum(axis=(1, 2)).min() <= self._least_n)

    def _centre_m(self) -> Array:
        """Of both pads together, so that a twist, which shifts them apart, is not a slip."""
        left_n, right_n = np.maximum(self._force_n[..., 0] - self._quiet_n, 0)
        pressure_n = left_n + right_n[:, ::-1]
        return (self._places_m * pressure_n).sum(axis=(1, 2)) / max(pressure_n.sum(), 1e-9)

    def _follow_drift(self) -> None:
        force_n = self._smooth_n
        if self._lightly_held():
            return
        if self._resting and self._force_n[..., 0].sum(axis=(1, 2)).min() < self._least_n:
            self._offset_n += self._share(_TARE_S) * force_n
            self._tared_n = self._offset_n.copy()
            return
        # An unloaded taxel shows its own drift. A loaded one is taken to drift as its pad does.
        idle = force_n[..., :1] < self._quiet_n
        own_n = force_n * idle
        shared_n = own_n.sum(axis=(1, 2)) / np.maximum(idle.sum(axis=(1, 2)), 1)
        self._offset_n += self._share(_DRIFT_S) * np.where(idle, own_n, shared_n[:, None, None])

    def _share(self, time_s: float) -> float:
        return self._period_s / (self._period_s + time_s)
