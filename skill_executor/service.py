"""Notices when a skill in service fails more often than its certificate allows."""

import json
import math
from contextlib import suppress

from skill_executor.packs.evidence import Certificate
from skill_executor.packs.records import encoded, sha256
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultCode
from twinloop_types.files import home, writable_folder, write_atomically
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
        self._path = home() / "service" / f"{sha256(encoded(certificate.model_dump()))}.json"
        self._failed: list[bool] = []
        with suppress(OSError, ValueError, LookupError, TypeError):  # Then it starts afresh.
            self._failed = [bool(each) for each in json.loads(self._path.read_bytes())["failed"]]

    def count(self, result: SkillResult) -> str | None:
        """Returns the warning, while there is one. A cancel or a stop is no failure."""
        stopped = result.fault and result.fault.code is FaultCode.STOPPED
        if result.outcome not in (Outcome.SUCCEEDED, Outcome.FAILED) or stopped:
            return None
        rate = self._certificate.lower_bound
        failed = [*self._failed, result.outcome is Outcome.FAILED][-_MOST_RUNS:]
        total, span = surprise(failed, rate)
        self._failed = failed[len(failed) - span :]
        with suppress(InputError):  # A full disk must not change how a goal ends.
            writable_folder(self._path.parent)
            write_atomically(self._path, encoded({"format": _FORMAT, "failed": self._failed}))
        if total < _ALARM:
            return None
        return (
            f"{sum(self._failed)} of the last {span} runs failed, which contradicts the certified "
            f"success rate of at least {rate:.1%}; inspect the cell and qualify the skill again"
        )
