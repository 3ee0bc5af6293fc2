"""How a skill is going, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from twinloop_types.faults import Fault


class Purpose(StrEnum):
    """Why a skill is run. Only in service must it have evidence."""

    SERVICE = "service"
    COMMISSIONING = "commissioning"
    """At the profile's commissioning speed."""
    CAMPAIGN = "campaign"


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Recovery:
    fault: Fault
    step: str
    elapsed_s: float

    def to_json(self) -> dict[str, object]:
        return {
            "fault": self.fault.code.value,
            "message": self.fault.message,
            "step": self.step,
            "elapsed_s": round(self.elapsed_s, 3),
        }


@dataclass(frozen=True)
class PolicyRun:
    """One run of a policy, and how often the twin's shield stepped in."""

    policy: str = ""
    chunks: int = 0
    cut_chunks: int = 0
    ran_s: float = 0.0
    slowed_s: float = 0.0
    held_s: float = 0.0
    starved_s: float = 0.0

    def to_json(self) -> dict[str, object]:
        return {k: round(v, 3) if isinstance(v, float) else v for k, v in vars(self).items()}


@dataclass(frozen=True)
class Progress:
    step: str
    attempt: int
    recovering_from: Fault | None
    elapsed_s: float


@dataclass(frozen=True)
class SkillResult:
    outcome: Outcome
    fault: Fault | None
    recoveries: tuple[Recovery, ...] = ()
    elapsed_s: float = 0.0
    reasons: tuple[Fault, ...] = ()
    """Every reason why it was rejected."""
    warnings: tuple[str, ...] = ()
    policy_runs: tuple[PolicyRun, ...] = ()

    @classmethod
    def rejected(cls, reasons: Sequence[Fault], elapsed_s: float = 0.0) -> "SkillResult":
        """Its fault has the first reason's code, and all of their messages."""
        *earlier, last = (reason.message for reason in reasons)
        message = "; ".join([*(each.rstrip(".") for each in earlier), last])
        return cls(Outcome.REJECTED, Fault(reasons[0].code, message), (), elapsed_s, tuple(reasons))

    def to_json(self) -> dict[str, object]:
        return {
            "outcome": self.outcome.value,
            "fault": self.fault.code.value if self.fault else None,
            "message": self.fault.message if self.fault else None,
            "recoveries": [recovery.to_json() for recovery in self.recoveries],
            "reasons": [
                {"fault": reason.code.value, "message": reason.message} for reason in self.reasons
            ],
            "warnings": list(self.warnings),
            "policy_runs": [each.to_json() for each in self.policy_runs],
        }
