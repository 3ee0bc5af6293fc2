"""What a skill may ask of the twin, and what the twin reports back."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from twinloop_types.entities import Entity
from twinloop_types.faults import Fault
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.shapes import Solid

LEAST_SPEED = 0.01
MAX_ROUTE = 16
MOST_SEEN_M = 0.03
"""By which a camera may move the twin's table."""


@dataclass(frozen=True, eq=False)
class MoveTool:
    """A straight line. `speed` is a fraction of the profile's working speeds."""

    cell_from_tool: Pose
    speed: float = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class PushAgainst(MoveTool):
    """A line on which the fingers push one entity against another."""

    pushed: str
    against: str
    stop_m: Array
    """x and y. It is refused unless, in the twin, the second entity stops near there."""
    shove_m: float = 0.0
    """If not zero, the line is made in rising shoves.

    A shove goes this far past its place on the line and draws back, and gains less than that.
    """


@dataclass(frozen=True, eq=False, kw_only=True)
class Probe(MoveTool):
    """A line that is meant to end on contact, and so may lead into a surface."""

    throughout: bool = False
    """Contact may come anywhere, and not only where the twin expects, so all of it is slow."""


@dataclass(frozen=True)
class SyncTable:
    """What a camera shows of the table under the tool. It shortens the search for it."""

    higher_m: float
    """Than the twin now believes."""
    doubt_m: float


@dataclass(frozen=True)
class ForgetTouch:
    """Doubt the table again, as if it had never been felt."""


@dataclass(frozen=True, eq=False)
class MoveJoints:
    positions_rad: Array
    speed: float = 1.0


@dataclass(frozen=True)
class Grip:
    """Done when the fingers reach the gap or stop short of it."""

    gap_m: float


@dataclass(frozen=True)
class Halt:
    """Brake and hold, without latching a fault."""


@dataclass(frozen=True)
class SyncRope:
    """Lay the twin's rope where perception last saw the real one."""


@dataclass(frozen=True, eq=False)
class Belief:
    """Where an entity is taken to be. With no pose, the twin forgets it."""

    name: str
    pose: Pose | None
    solid: Solid | None = None
    """For an entity of one box whose size was not known: the box or cylinder that was seen."""
    tumbles: bool = False
    """With `solid`: it will turn freely, and so needs the inertia of its size."""


@dataclass(frozen=True, eq=False)
class SyncEntities:
    """Stand the twin's entities, at rest, where the real ones are."""

    beliefs: tuple[Belief, ...]


@dataclass(frozen=True, eq=False)
class LoadScene:
    """Give the twin a pack's entities, in place of the last pack's."""

    entities: tuple[Entity, ...]
    digest: str


@dataclass(frozen=True, eq=False)
class Rehearse:
    """Refused if the tool could not go through these poses in turn. Nothing moves."""

    route: tuple[Pose, ...]


Command: TypeAlias = (
    MoveTool
    | MoveJoints
    | Grip
    | Halt
    | SyncTable
    | ForgetTouch
    | SyncRope
    | SyncEntities
    | LoadScene
    | Rehearse
)


@dataclass(frozen=True)
class MotionRequest:
    id: int
    command: Command
    lease_s: float = 0.0
    """If not zero, the motion halts unless the request is repeated within this time."""


class TwinMode(StrEnum):
    WAITING = "waiting"
    """The robot has not been heard yet."""
    READY = "ready"
    MOVING = "moving"
    BRAKING = "braking"
    SHADOWING = "shadowing"
    """Following the robot, and sending nothing."""
    HELD = "held"
    """At rest with a latched fault."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TwinState:
    stamp_s: float
    mode: TwinMode
    fault: Fault | None
    """The latched fault; while WAITING, what is waited for."""
    request_id: int
    """The last request taken. It is finished once the mode is READY."""
    refusal: Fault | None
    """Why that request was not carried out."""
    twin_rad: Array
    measured_rad: Array
    cell_from_tool: Pose
    """From the measured joints."""
    gap_m: float
    """Measured; NaN while the gripper is silent."""
    gap_command_m: float
    lag_rad: float
    rope_points_m: Array
    """The twin's rope; empty until it has been synchronized."""
    rope_error_m: float
    """Mean distance from the last image's rope to the twin's; NaN when not measured."""
    hindrance: Fault | None = None
    """Why the arm may not move now, though nothing is latched."""
    scene: str = ""
    """The digest of the pack's scene that the twin has, if any."""
    correction: Pose = IDENTITY
    """Takes the tool to where it is over a table that is as declared."""
    doubt_m: float = 0.0
    """How far the table under the tool may still be from there."""
    felt_m: float = math.nan
    """How much higher than declared the table was last felt, or seen, to be."""
    touched: bool = False
    """The last request ended on contact."""
