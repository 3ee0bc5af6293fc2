"""The overload guard, and whether it can be relied on."""

import math
from dataclasses import dataclass

import numpy as np

from hardware_profiles.schema import Profile
from twinloop_types.estimates import ContactEstimate
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Array

_TIMEOUT_S = 0.5
_AFTER_BREAK_S = 1.0
"""A load that vanishes this soon after a break may have been zeroed away in it."""
_MOVED_RAD = 0.02


@dataclass(frozen=True)
class Strain:
    """A load too large to be an offset, and where the arm stood under it."""

    load_n: float
    positions_rad: tuple[float, ...]

    def is_at(self, positions_rad: Array) -> bool:
        return len(positions_rad) == len(self.positions_rad) and bool(
            np.abs(positions_rad - self.positions_rad).max() < _MOVED_RAD
        )


class WristWatch:
    """Sensors zero themselves when their driver or the robot's program starts, even under load.

    So a large load is taken to be gone only if it was seen to go, or the arm has since been moved.
    """

    def __init__(self, profile: Profile) -> None:
        self.strain: Strain | None = None
        """The last one that is not known to be gone. It must outlive a restart."""
        self._sensor, self._most_n = profile.maybe_wrist, profile.control.max_load_n
        self._contact: ContactEstimate | None = None
        self._heard_s, self._broken_s = -math.inf, math.inf
        self._hidden = False

    def observe(self, contact: ContactEstimate, now_s: float) -> None:
        zeroed_s = contact.wrist_zeroed_s
        if zeroed_s and self._contact and zeroed_s != self._contact.wrist_zeroed_s:
            self.strain, self._hidden = None, False
        self._contact, self._heard_s = contact, now_s

    def update(self, positions_rad: Array, now_s: float, *, running: bool) -> None:
        """Once a tick, while the positions can be believed."""
        load_n, strain = self._load_n(now_s), self.strain
        if math.isnan(load_n) or not running or self._broken_s > now_s:
            self._broken_s = now_s
        if strain and not strain.is_at(positions_rad):
            strain, self._hidden = None, False
        if self._sensor is None or math.isnan(load_n) or self._hidden:
            self.strain = strain
        elif load_n > self._sensor.max_offset_n:
            worse = strain is None or load_n > 1.1 * strain.load_n
            self.strain = Strain(load_n, tuple(positions_rad.tolist())) if worse else strain
        else:
            self._hidden = strain is not None and now_s - self._broken_s < _AFTER_BREAK_S
            self.strain = strain if self._hidden else None

    def overload(self, now_s: float) -> Fault | None:
        if not (load_n := self._load_n(now_s)) > self._most_n:
            return None
        unzeroed = self._contact and self._contact.wrist_fault
        found = f"{load_n:.0f} N on the wrist; at most {self._most_n:g}"
        return Fault(FaultCode.OVERLOAD, f"{found}. {_REMEDY}" if unzeroed else found)

    def hindrance(self, now_s: float) -> Fault | None:
        """Why an overload might go unnoticed."""
        if self._sensor is None:
            return None
        if self._contact is None or math.isnan(self._load_n(now_s)):
            return Fault(
                FaultCode.SENSOR_STALE,
                f"nothing guards against overload, since {self._sensor.topic} is silent or frozen, "
                "or reads NaN or exactly 0; start its driver, or set `wrist: null` if it has none",
            )
        if fault := self._contact.wrist_fault:
            return Fault(fault.code, f"{fault.message}. {_REMEDY}")
        if self._hidden and self.strain:
            return Fault(
                FaultCode.WRIST_NOT_ZEROED,
                f"the wrist bore {self.strain.load_n:.0f} N here, and its sensor may since have "
                f"zeroed itself under that load. {_REMEDY}",
            )
        return None

    def _load_n(self, now_s: float) -> float:
        fresh = self._contact and now_s - self._heard_s <= _TIMEOUT_S
        return self._contact.wrist_load_n if self._contact and fresh else math.nan


_REMEDY = "Free the tool with the pendant or, if nothing touches it, run `twinloop zero`"
