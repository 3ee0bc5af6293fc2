"""What a pack needs of a cell, and the limits within which it is meant to run."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.entities import EntityName
from hardware_profiles.schema.values import Positive, PositiveRange, Range
from skill_executor.packs.parameters import Name

_Sensor = Literal["camera", "touch", "gel", "wrist"]
_AnyOfSensors = Annotated[
    tuple[_Sensor, ...],
    Field(min_length=1),
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class RobotNeeds(Section):
    min_joints: Annotated[int, Field(ge=1), NOT_A_FLAG] = 1
    models: tuple[str, ...] = ()
    """Any of these, by the profile's arm.revisions.hardware."""


class GripperNeeds(Section):
    min_opening_m: Positive | None = None
    force_n: Range | None = None


class ControllerNeeds(Section):
    modes: tuple[Literal["lead", "step"], ...] = ()
    drivers: tuple[str, ...] = ()
    min_rate_hz: Positive | None = None


class RuntimeNeeds(Section):
    components: tuple[Name, ...] = ()
    memory_mb: Positive | None = None


class Requires(Section):
    robot: RobotNeeds = RobotNeeds()
    gripper: GripperNeeds = GripperNeeds()
    controller: ControllerNeeds = ControllerNeeds()
    sensors: tuple[_AnyOfSensors, ...] = ()
    fixtures: tuple[EntityName, ...] = ()
    """Sections of the profile's cell, or its entities."""
    runtime: RuntimeNeeds = RuntimeNeeds()


class RopeLimits(Section):
    """The profile's rope class must lie inside each range."""

    length_m: PositiveRange | None = None
    diameter_m: PositiveRange | None = None
    modulus_pa: PositiveRange | None = None
    pad_friction: PositiveRange | None = None


class Limits(Section):
    rope: RopeLimits = RopeLimits()
    max_load_n: Positive | None = None
    """On the wrist."""
    max_pull_n: Positive | None = None
    """On what is held."""
