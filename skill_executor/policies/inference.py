"""The one way in which any policy is asked for actions, whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread
from typing import Protocol

from skill_executor.policies.observing import Inputs
from skill_executor.policies.schema import Policy
from twinloop_types.faults import FaultCode, FaultError

_GRACE_S = 0.5
"""So that the model's own account of a timeout comes first."""


class Model(Protocol):
    """Of one run. Nothing about it takes time, not even making it."""

    def ask(self, inputs: Callable[[], Inputs]) -> Future[object]:
        """The actions, unchecked; or a FaultError. It is asked once at a time."""

    def close(self) -> None:
        """An inference that is under way gives up."""


class Threaded(ABC):
    @abstractmethod
    def infer(self, inputs: Inputs) -> object: ...

    def ask(self, inputs: Callable[[], Inputs]) -> Future[object]:
        """`inputs` runs in the other thread too, since images take time to decode and resize."""
        reply: Future[object] = Future()

        def work() -> None:
            try:
                reply.set_result(self.infer(inputs()))
            except Exception as error:
                reply.set_exception(error)

        Thread(target=work, daemon=True).start()  # One that hangs must not keep the process alive.
        return reply


@dataclass(frozen=True)
class LoadedPolicy:
    policy: Policy
    open: Callable[[], Model]
    probes: int = 0
    """Asks that come before its first, to know its server."""


class Clock(Protocol):
    now_s: float
    lockstep: bool
    """Its time waits for whoever reads it."""


class Asker:
    def __init__(self, clock: Clock, loaded: LoadedPolicy) -> None:
        self.policy, self._clock, self._model = loaded.policy, clock, loaded.open()
        self._asks = 1 + loaded.probes

    def reply(self, inputs: Callable[[], Inputs]) -> Generator[None, None, object]:
        """In lockstep it takes the declared time, however long the inference really does."""
        clock, policy, reply = self._clock, self.policy, self._model.ask(inputs)
        within_s, self._asks = self._asks * policy.timeout_s + _GRACE_S, 1
        until_s = clock.now_s + (policy.simulated_latency_s - 1e-6 if clock.lockstep else within_s)
        while clock.now_s < until_s and (clock.lockstep or not reply.done()):
            yield
        try:
            return reply.result(within_s * clock.lockstep)
        except TimeoutError as error:
            raise unanswered(policy) from error

    def close(self) -> None:
        self._model.close()


def unavailable(cause: str) -> FaultError:
    return FaultError(FaultCode.POLICY_UNAVAILABLE, cause)


def unanswered(policy: Policy) -> FaultError:
    source = "server" if policy.protocol else "model"
    return unavailable(
        f"its {source} timed out, with no reply in {policy.timeout_s:g} s; if it is only slow, "
        "raise the policy's timeout_s"
    )
