"""What every step that runs a policy shares: waiting for its reply, and naming it in a fault."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager

from hardware_profiles.schema import Profile
from skill_executor.context import Context
from skill_executor.policies.inference import Asker
from skill_executor.policies.schema import Policy
from skill_executor.steps.base import Step
from twinloop_types.faults import FaultCode, FaultError

_ITS_OWN = (FaultCode.BAD_ACTION, FaultCode.POLICY_UNAVAILABLE, FaultCode.POLICY_CHANGED)


class AsksPolicy(Step):
    policy: str
    """One of the pack's `policies`."""

    @abstractmethod
    def mistake_in(self, policy: Policy) -> str | None:
        """This and the next follow "it" in a sentence."""

    def misfit_of(self, policy: Policy, profile: Profile) -> str | None:
        return None

    def entities(self, policy: Policy) -> list[str]:
        """Each ENTITY or ENTITY/FRAME that it, or its policy, names."""
        return []

    @contextmanager
    def _asking(self, context: Context) -> Iterator[Asker]:
        try:
            with closing(Asker(context, context.policies[self.policy])) as asker:
                yield asker
        except FaultError as error:
            if error.fault.code not in _ITS_OWN:
                raise
            raise FaultError(error.fault.code, f"the policy {self.policy}: {error}") from error
