"""Who holds the arm, as the twin's fault tells it."""

from twinloop_types.faults import Fault, FaultCode

BY_CAMPAIGN = Fault(FaultCode.STOPPED, "a campaign holds the arm")
BY_STOP = Fault(FaultCode.STOPPED, "a stop was requested")


def with_stop(latched: Fault) -> Fault:
    """A person's stop shows whatever held the arm first. A fault keeps its code and its cause."""
    if latched in (BY_CAMPAIGN, BY_STOP):
        return BY_STOP
    return Fault(latched.code, f"{latched.message}; then {BY_STOP.message}")


def is_stop(fault: Fault | None) -> bool:
    return fault is not None and fault.message.endswith(BY_STOP.message)
