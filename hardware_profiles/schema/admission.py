"""How good a certificate must be to admit a skill at full speed."""

from typing import Annotated

from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section


class AdmissionRules(Section):
    """Like `cell.evidence`, they are no part of the fingerprint."""

    min_success_rate: Annotated[float, Field(gt=0, lt=1), NOT_A_FLAG] = 0.9
    """The least rate that a certificate must show."""
    min_confidence: Annotated[float, Field(ge=0.8, le=0.9999), NOT_A_FLAG] = 0.95
    """And the least confidence with which it must show it."""
    bridges: bool = True
    """Whether a short campaign after an upgrade may carry over the rate of a full one."""
