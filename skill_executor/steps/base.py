"""What steps and checks are. Their fields are the arguments that a pack gives them."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section
from skill_executor.context import Context, Wait

Distance = Annotated[float, Field(gt=0, le=0.5), NOT_A_FLAG]
Duration = Annotated[float, Field(ge=0, le=10), NOT_A_FLAG]


class Operation(Section):
    VERSION: ClassVar[int] = 1
    """Raise it when the behaviour changes: evidence for the packs that use it then lapses."""
    NEEDS_TOUCH: ClassVar[bool] = True
    """If false, it runs while the contact estimate is stale."""


class Step(Operation):
    @abstractmethod
    def run(self, context: Context) -> Wait[None]:
        """Do something, or raise a FaultError."""


class Check(Operation):
    VERIFIES: ClassVar[bool] = True
    """False if it can pass without the sensors showing a result, so that it is no verifier."""

    @abstractmethod
    def objection(self, context: Context) -> Wait[str | None]:
        """Ask the sensors a question, without moving. Why the answer is no, or None."""
