"""What steps and checks are. Their fields are the arguments that a pack gives them."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema import Profile
from skill_executor.context import Context, Wait

Distance = Annotated[float, Field(gt=0, le=0.5), NOT_A_FLAG]
Duration = Annotated[float, Field(ge=0, le=10), NOT_A_FLAG]
Force = Literal["shear_n", "wrist_load_n"]
"""A field of the contact estimate."""


class Operation(Section):
    VERSION: ClassVar[int] = 1
    """Part of the pack hash. Evidence lapses with the code, whether or not this is raised."""
    NEEDS_TOUCH: ClassVar[bool] = True
    """If false, it runs while the contact estimate is stale, and needs no sensor for `FEELS`."""
    FEELS: ClassVar[tuple[Force, ...]] = ("shear_n",)
    """The forces that guard it. It is refused on a real robot that cannot measure one."""
    NEEDS: ClassVar[tuple[str, ...]] = ()
    """The sections of a profile that it cannot run without, such as `gripper` and `camera`."""
    REFERENCES: ClassVar[tuple[str, ...]] = ()
    """Its fields that name an entity, or ENTITY/FRAME. They are checked when a pack is read."""
    ALSO: ClassVar[tuple[str, ...]] = ()
    """What `entity` or `against` may be besides a rigid one: `tool`, `table`, or `rope`."""

    def needs(self) -> tuple[str, ...]:
        """Override it if that depends on the arguments."""
        return self.NEEDS

    def misfit(self, profile: Profile) -> str | None:
        """Why its arguments will not do for a cell that has all that it needs."""
        return None

    def surrogates(self) -> tuple[str, ...]:
        """The pack's files that it plans through."""
        return ()


class Step(Operation):
    FLOWS: ClassVar[bool] = False
    """It may begin while the last step's motion is still under way."""

    @abstractmethod
    def run(self, context: Context) -> Wait[None]:
        """Do something, or raise a FaultError."""


class Check(Operation):
    FEELS: ClassVar[tuple[Force, ...]] = ()
    VERIFIES: ClassVar[bool] = True
    """False if it can pass without the sensors showing a result, so that it is no verifier."""

    @abstractmethod
    def objection(self, context: Context) -> Wait[str | None]:
        """Ask the sensors a question, without moving. Why the answer is no, or None."""

    def implied_task(self) -> str | None:
        """The task that judges a pack which has this verifier, and names none."""
        return None
