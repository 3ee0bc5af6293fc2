"""Why a motion or a skill ended early."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import takewhile


class FaultCode(StrEnum):
    """A task may add recoverable ones: `FaultCode("name")`, offered in `twinloop.faults`."""

    # A pack may recover from these.
    ROPE_NOT_SEEN = "rope_not_seen"
    FIXTURE_NOT_SEEN = "fixture_not_seen"
    GRASP_MISSED = "grasp_missed"
    GRASP_SLIPPED = "grasp_slipped"
    TIP_NOT_ALIGNED = "tip_not_aligned"
    BORE_MISSED = "bore_missed"
    SNAGGED = "snagged"
    NOT_VERIFIED = "not_verified"
    UNREACHABLE = "unreachable"
    WOULD_COLLIDE = "would_collide"
    SENSOR_STALE = "sensor_stale"
    OBJECT_NOT_SEEN = "object_not_seen"
    OBJECT_MOVED = "object_moved"
    TIP_HIDDEN = "tip_hidden"
    WOULD_OVERLOAD = "would_overload"
    WOULD_MISS = "would_miss"
    CONDITION_BROKEN = "condition_broken"
    UNEXPECTED_CONTACT = "unexpected_contact"
    NO_PATH = "no_path"
    FORCE_LIMIT = "force_limit"
    TRAVEL_LIMIT = "travel_limit"
    HOLE_NOT_FOUND = "hole_not_found"
    JAMMED = "jammed"
    POLICY_UNAVAILABLE = "policy_unavailable"
    BAD_ACTION = "bad_action"
    UNSAFE_ACTION = "unsafe_action"

    # The supervisor latches these until `resume`.
    STOPPED = "stopped"
    ROBOT_STOPPED = "robot_stopped"
    ARM_STATE_LOST = "arm_state_lost"
    ARM_STALLED = "arm_stalled"
    DIVERGED = "diverged"
    OUTSIDE_WORKSPACE = "outside_workspace"
    OVERLOAD = "overload"
    TWIN_COLLISION = "twin_collision"
    TWIN_UNSTABLE = "twin_unstable"
    TWIN_LATE = "twin_late"
    OTHER_DRIVER = "other_driver"

    # These refuse or end a goal, and neither latch nor recover.
    BAD_GOAL = "bad_goal"
    BUSY = "busy"
    NOT_READY = "not_ready"
    SHADOW_MODE = "shadow_mode"
    CELL_UNCONFIRMED = "cell_unconfirmed"
    WRIST_NOT_ZEROED = "wrist_not_zeroed"
    GRIPPER_STUCK = "gripper_stuck"
    TIMED_OUT = "timed_out"
    INTERRUPTED = "interrupted"
    PROFILE_UNFIT = "profile_unfit"
    EVIDENCE_MISSING = "evidence_missing"
    PRECONDITION_UNMET = "precondition_unmet"
    LIMIT_EXCEEDED = "limit_exceeded"
    POLICY_CHANGED = "policy_changed"
    STEP_CRASHED = "step_crashed"

    @classmethod
    def _missing_(cls, value: object) -> "FaultCode | None":
        if not (isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,63}", value)):
            return None
        code = str.__new__(cls, value)
        code._name_, code._value_ = value.upper(), value
        return code

    @property
    def recoverable(self) -> bool:
        return self in RECOVERABLE or self.name not in FaultCode.__members__


RECOVERABLE = frozenset(takewhile(lambda code: code is not FaultCode.STOPPED, FaultCode))
"""Those that are listed before the supervisor's."""
FORESEEN = frozenset(
    {FaultCode.UNREACHABLE, FaultCode.WOULD_COLLIDE, FaultCode.WOULD_OVERLOAD, FaultCode.NO_PATH}
)
"""What a rehearsal refuses a motion with."""

BROADER = {
    FaultCode.OBJECT_MOVED: FaultCode.GRASP_MISSED,
    FaultCode.TIP_HIDDEN: FaultCode.TIP_NOT_ALIGNED,
    FaultCode.WOULD_OVERLOAD: FaultCode.SNAGGED,
    FaultCode.UNEXPECTED_CONTACT: FaultCode.GRASP_MISSED,
    FaultCode.NO_PATH: FaultCode.WOULD_COLLIDE,
    FaultCode.HOLE_NOT_FOUND: FaultCode.NOT_VERIFIED,
    FaultCode.JAMMED: FaultCode.NOT_VERIFIED,
}
"""A pack with no recovery for the first uses its recovery for the second."""


@dataclass(frozen=True)
class Fault:
    code: FaultCode
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class FaultError(Exception):
    """Carries a fault out of a step or a motion."""

    def __init__(self, code: FaultCode, message: str) -> None:
        super().__init__(message)
        self.fault = Fault(code, message)
