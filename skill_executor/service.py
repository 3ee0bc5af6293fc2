"""Suspends a certificate when its skill fails in service more often than it allows."""

import json
import math
import time
from contextlib import suppress

from skill_executor.packs import suspensions
from skill_executor.packs.certificate import Certificate
from skill_executor.packs.records import encoded, sha256
from twinloop_io.files import home
from twinloop_types.faults import FaultCode
from twinloop_types.outcomes import Outcome, SkillResult

RUNS_BETWEEN_FALSE_ALARMS = 1000
"""At the least, on average, while the skill is as good as certified."""
_WORSE_ODDS = 9.0
_ALARM = math.log(RUNS_BETWEEN_FALSE_ALARMS)
_FORMAT = 1
_MOST_RUNS = 500


def surprise(failed: list[bool], certified_rate: float) -> tuple[float, int]:
    """Page's CUSUM against odds of failure that are nine times worse, and the runs it spans."""
    each_run = -math.log1p((_WORSE_ODDS - 1) * (1 - certified_rate))
    total, span = 0.0, 0
    for failure in failed:
        total, span = total + each_run + failure * math.log(_WORSE_ODDS), span + 1
        if total <= 0:
            total, span = 0.0, 0
    return total, span


class ServiceWatch:
    """What it has seen outlives a restart, in the state folder."""

    def __init__(self, certificate: Certificate) -> None:
        self._certificate = certificate
        # By its campaign, so that signing that again does not start the count afresh.
        campaign = {"pack_hash", "profile_fingerprint", "began", "ended"}
        self._name = sha256(encoded(certificate.model_dump(include=campaign)))
        self._path = home() / "service" / f"{self._name}.json"
        self._failed: list[bool] = []
        with suppress(OSError, ValueError, LookupError, TypeError):  # Then it starts afresh.
            self._failed = [*map(bool, json.loads(suspensions.kept(self._path))["failed"])]

    def count(self, result: SkillResult) -> str | None:
        """Returns a warning if this run raises the alarm. A cancel or a stop is no failure."""
        stopped = result.fault and result.fault.code is FaultCode.STOPPED
        if result.outcome not in (Outcome.SUCCEEDED, Outcome.FAILED) or stopped:
            return None
        claim = self._certificate
        failed = [*self._failed, result.outcome is Outcome.FAILED][-_MOST_RUNS:]
        total, span = surprise(failed, claim.rate)
        self._failed = failed[len(failed) - span :]
        warning = None
        if total >= _ALARM:
            alarm = suspensions.Setback(
                cause=f"{sum(self._failed)} of the last {span} runs failed in service, which "
                f"contradicts a success rate of {claim.rate:.1%}",
                time=max(suspensions.timestamp(time.time()), claim.ended),  # A clock may be wrong.
                in_service=True,
                **claim.model_dump(
                    include={"pack_hash", "profile_fingerprint", "parameters", "serial"}
                ),
            )
            suspensions.record(f"alarm-{self._name[:16]}", alarm)
            warning = f"its certificate no longer admits it; {alarm.explained(claim)}"
        suspensions.keep(self._path, encoded({"format": _FORMAT, "failed": self._failed}))
        return warning
