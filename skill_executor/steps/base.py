"""What steps and checks are. Their fields are the arguments that a pack gives them."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section
from skill_executor.context import Context, Wait

Distance = Annotated[float, Field(gt=0, le=0.5), NOT_A_FLAG]


class Step(Section):
    @abstractmethod
    def run(self, context: Context) -> Wait[None]:
        """Do something, or raise a FaultError."""


class Check(Section):
    @abstractmethod
    def objection(self, context: Context) -> Wait[str | None]:
        """Ask the sensors a question, without moving. Why the answer is no, or None."""
