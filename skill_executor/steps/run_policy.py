"""Streams a policy's chunks of actions to the twin, and asks for the next while this one runs."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG
from hardware_profiles.schema import Profile
from hardware_profiles.schema.entities import EntityName
from hardware_profiles.schema.values import Positive
from skill_executor.context import Context, Wait
from skill_executor.controller import CHANNELS, Limits
from skill_executor.policies import channels
from skill_executor.policies.acting import Decoder
from skill_executor.policies.chunking import Chunking
from skill_executor.policies.schema import Policy
from skill_executor.steps.asking import AsksPolicy
from skill_executor.steps.base import Force
from skill_executor.steps.motion import Speed
from skill_executor.steps.policy_senses import PolicySenses, frames_named
from twinloop_types.entities import TABLE
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.motion import Chunk, TwinMode

_ENDED = Fault(FaultCode.INTERRUPTED, "another client halted the twin")


class RunPolicy(AsksPolicy):
    """Run a policy until its time is up, or it says that it is done."""

    FEELS: ClassVar[tuple[Force, ...]] = ()
    for_s: Annotated[float, Field(gt=0, le=3000), NOT_A_FLAG]
    touching: tuple[EntityName, ...] = Field((), max_length=16)
    """The fixtures, or `table`, that the hand may touch."""
    max_force_n: Annotated[float, Field(ge=6), NOT_A_FLAG] = 10.0
    patience_s: Positive = Field(1.5, le=60)
    speed: Speed = 1.0
    look_around: bool = True
    """First, so that what the camera sees and nobody declared is an obstacle."""

    def needs(self) -> tuple[str, ...]:
        return ("wrist",) if self.touching else ()

    def misfit(self, profile: Profile) -> str | None:
        if profile.control.mode == "step":
            return "a policy's stream needs control.mode: lead"
        if self.max_force_n > profile.control.max_load_n:
            return f"a max_force_n of {self.max_force_n:g} is more than control.max_load_n"
        return None

    def mistake_in(self, policy: Policy) -> str | None:
        return next(channels.mistakes(policy), None)

    def misfit_of(self, policy: Policy, profile: Profile) -> str | None:
        return next(channels.misfits(policy, profile), None)

    def entities(self, policy: Policy) -> list[str]:
        return sorted({*self.touching} - {TABLE} | frames_named(policy))

    def run(self, context: Context) -> Wait[None]:
        context.gripping = context.may_slip = False
        with self._asking(context) as asker, closing(PolicySenses(context, asker.policy)) as senses:
            yield from senses.prepare(around=self.look_around)
            like = Chunk(
                **self.model_dump(include={"touching", "max_force_n", "speed", "patience_s"})
            )
            yield from context.do(like)
            max_rad_s = context.profile.arm.per_joint("max_velocity_rad_s")
            decoder = Decoder(asker.policy, senses.body, max_rad_s, context.kinematics.inverse)
            stream = Chunking(context, asker, decoder, like)
            try:
                for _ in stream.play(senses, self.for_s / context.speed_scale):
                    yield
                    if context.twin.mode is TwinMode.READY:  # As when the shield gives up.
                        fault = context.twin.refusal or _ENDED
                        raise FaultError(fault.code, fault.message)
                    senses.update()
                yield from context.do(replace(like, ends=True))
            finally:
                if twin := context.latest_twin:
                    cut_chunks = twin.shielding.cut_chunks + stream.cut_chunks
                    run = replace(twin.shielding, policy=self.policy, cut_chunks=cut_chunks)
                    context.policy_runs.append(run)


class RunController(AsksPolicy, Limits):
    """Marks a pack that `policy export` wrote. Its own node runs it, and no executor does."""

    FEELS: ClassVar[tuple[Force, ...]] = ()
    NEEDS: ClassVar[tuple[str, ...]] = ("wrist",)

    def mistake_in(self, policy: Policy) -> str | None:
        names = {each.name for each in (*policy.observation, *policy.action)}
        if policy.protocol or names - {*CHANNELS}:
            return f"needs weights, and only the channels {', '.join(CHANNELS)}"
        return next(channels.mistakes(policy), None)

    def misfit_of(self, policy: Policy, profile: Profile) -> str | None:
        return next(channels.misfits(policy, profile), None)

    def run(self, context: Context) -> Wait[None]:
        yield from ()
        message = "an exported controller runs in its own node; run the pack that it was made from"
        raise FaultError(FaultCode.PROFILE_UNFIT, message)


def controller_step(procedure: Sequence[object]) -> RunController | None:
    """If that is all of a pack's planned procedure."""
    step = getattr(procedure[0], "operation", None) if len(procedure) == 1 else None
    return step if isinstance(step, RunController) else None
