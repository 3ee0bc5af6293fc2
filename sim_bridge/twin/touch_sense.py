"""Tells the moment of contact: by the wrist, or with none by the pads and the joints' lag.

The twin reads the wrist itself. Against a stiff table, each period of delay adds several newtons.
"""

import math
from collections import deque

import numpy as np

from hardware_profiles.collisions import posed
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.schema import Profile
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import DOWN_M_S2, IDENTITY, Array, Pose, unit
from twinloop_types.signals import Wrench

NEWEST_S = 0.008
_SIGMAS = 6.0
_SILENT_S = 0.1
_LAG_TICKS = 2
_KEEPS_UP, _HELD_BACK = 0.8, 0.5
"""Shares of the commanded advance."""
_RUN_UP_M, _LEAST_ADVANCE_M = 0.0003, 2e-6
_LEVER_M = 0.6


class TouchSense:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._wrist = profile, profile.maybe_wrist
        rate_hz = self._wrist.rate_hz if self._wrist else 1.0
        self._newest: deque[Array] = deque(maxlen=math.ceil(NEWEST_S * rate_hz))
        self._silent_s, self._heard_s = _SILENT_S + 3 / rate_hz, -math.inf
        self._run_up_m = _RUN_UP_M + 2 * _LEVER_M * profile.arm.per_joint("deadband_rad").max()
        self._tool_from_site = _tool_from_site(profile) if self._wrist else IDENTITY
        self.pads: ContactEstimate | None = None
        self.begin()

    @property
    def empty_handed(self) -> bool:
        return self.pads is None or self.pads.purchase is Purchase.NONE

    def observe(self, wrench: Wrench, now_s: float) -> None:
        if np.isfinite(values := np.append(wrench.force_n, wrench.torque_nm)).all():
            if not self.hears(now_s):
                self._newest.clear()
            self._newest.append(values)
            self._heard_s = now_s

    def hears(self, now_s: float) -> bool:
        return now_s - self._heard_s <= self._silent_s

    def begin(self) -> None:
        self._resting_n: list[Array] = []
        self._resting_m: list[float] = []
        self._advances_m: deque[Array] = deque(maxlen=_LAG_TICKS + 1)
        self._keeps_up, self._lag_m, self._shear_n = False, 0.0, math.nan

    def rest(self, tool: Pose, command_m: Array, normals: Array, now_s: float) -> None:
        """Each tick before the robot sets off: learns what no contact feels like, and its noise."""
        if self._wrist and self.hears(now_s):
            self._resting_n.append(self._force_n(tool, now_s))
        self._resting_m.append(float(tool.position_m @ normals[-1]))
        self._lag_m = float((tool.position_m - command_m) @ normals[-1])
        self._shear_n = self.pads.shear_n if self.pads else math.nan

    def push(self, tool: Pose, command_m: Array, normals: Array, now_s: float) -> Array | None:
        """The way in which a surface has begun to push, if one has. It may be any of `normals`."""
        least_n = self._profile.control.touch_n
        if not self._wrist:
            sheared = self.pads and self.pads.shear_n > self._shear_n + least_n / 2
            return normals[-1] if self._lags(tool, command_m, normals[-1]) or sheared else None
        if not self._resting_n:
            message = f"nothing would feel the surface, since {self._wrist.topic} is silent"
            raise FaultError(FaultCode.SENSOR_STALE, message)
        rise_n = self._force_n(tool, now_s) - np.mean(self._resting_n, axis=0)
        # Half the mean square of the differences, so that an arm that still settles is no noise.
        changes_n = np.diff(self._resting_n, axis=0, prepend=[self._resting_n[0]])
        noise_n = math.sqrt(np.square(changes_n).mean() / 2)
        return unit(rise_n) if (normals @ rise_n).max() > max(least_n, _SIGMAS * noise_n) else None

    def reading(self, tool: Pose, now_s: float) -> Array:
        """The force and the torque in the sensor's own axes, less the tool's weight."""
        wrist = self._profile.wrist
        if not self.hears(now_s):
            message = f"nothing would feel the surface, since {wrist.topic} is silent"
            raise FaultError(FaultCode.SENSOR_STALE, message)
        wrench = np.mean(self._newest, axis=0).reshape(2, 3) @ wrist.site_from_message.T
        wrench[0] -= self._weight_n(tool)
        return np.asarray(wrench.ravel())

    def as_reported(self, force_n: Array, tare: Array, tool: Pose) -> Array:
        """What the sensor's messages would say of this force on the tool, in the cell's frame."""
        in_site_n = force_n @ self._site(tool).rotation + tare[:3] + self._weight_n(tool)
        return np.asarray(in_site_n @ self._profile.wrist.site_from_message)

    def in_cell(self, reading: Array, tool: Pose, about_m: Array) -> Array:
        site = self._site(tool)
        force_n, torque_nm = reading.reshape(2, 3) @ site.rotation.T
        return np.append(force_n, torque_nm + np.cross(site.position_m - about_m, force_n))

    def _weight_n(self, tool: Pose) -> Array:
        weighed_kg = self._profile.wrist.weighed_kg(self._profile.cell.tool.payload_kg)
        return np.asarray(weighed_kg * DOWN_M_S2 @ self._site(tool).rotation)

    def _site(self, tool: Pose) -> Pose:
        return tool @ self._tool_from_site

    def _force_n(self, tool: Pose, now_s: float) -> Array:
        return self._site(tool).rotation @ self.reading(tool, now_s)[:3]

    def _lags(self, tool: Pose, command_m: Array, normal: Array) -> bool:
        """Friction holds the joints back at first, so they must have been seen to keep up."""
        self._advances_m.append(now_m := -np.array([tool.position_m, command_m]) @ normal)
        moved_m, wanted_m = now_m - self._advances_m[0]
        noise_m = float(np.std(np.diff([*self._resting_m[:1], *self._resting_m] or [0, 0])))
        if wanted_m > _LEAST_ADVANCE_M:
            if self._keeps_up and moved_m + 3 * noise_m < _HELD_BACK * wanted_m:
                return True
            self._keeps_up |= moved_m > _KEEPS_UP * wanted_m
        return bool(now_m[1] - now_m[0] - self._lag_m > self._run_up_m)


def _tool_from_site(profile: Profile) -> Pose:
    data, names = (
        posed(mounted_spec(profile).compile(), {}),
        (profile.arm.tool_site, profile.wrist.site),
    )
    tool, site = (Pose(each.xpos, each.xmat.reshape(3, 3)) for each in map(data.site, names))
    return tool.inverse() @ site
