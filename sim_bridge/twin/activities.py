"""One request being carried out."""

from sim_bridge.twin.paths import Path
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array

_FINGER_START_S = 0.3
"""A gripper may take this long to react, so stillness before then means nothing."""
_FINGER_STILL_S = 0.15
_FINGER_TOLERANCE_RAD = 0.008


class Travel:
    def __init__(self, path: Path) -> None:
        self._path, self._time_s = path, 0.0

    def advance(self, paced_s: float) -> Array:
        self._time_s += paced_s
        return self._path.setpoint_rad(self._time_s)

    @property
    def overrun_s(self) -> float:
        """Time since the path's end; negative before it."""
        return self._time_s - self._path.duration_s


class FingerMove:
    """Judged from position alone, since grippers report no useful velocity."""

    def __init__(self, target_rad: float, start_rad: float, now_s: float) -> None:
        self._target_rad, self._last_rad = target_rad, start_rad
        self._still_by_s = now_s + _FINGER_START_S + _FINGER_STILL_S

    def ended(self, finger_rad: float | None, now_s: float) -> bool:
        if finger_rad is None:
            raise FaultError(FaultCode.SENSOR_STALE, "the gripper stopped reporting its position")
        if abs(finger_rad - self._last_rad) > _FINGER_TOLERANCE_RAD:
            self._last_rad, self._still_by_s = finger_rad, now_s + _FINGER_STILL_S
        return (
            abs(finger_rad - self._target_rad) < _FINGER_TOLERANCE_RAD or now_s >= self._still_by_s
        )
