"""What a skill may ask of the twin, and what the twin reports back."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

import numpy as np

from twinloop_types.entities import Entity
from twinloop_types.faults import Fault
from twinloop_types.geometry import IDENTITY, Array, Pose
from twinloop_types.outcomes import PolicyRun
from twinloop_types.shapes import Solid

LEAST_SPEED = 0.01
MAX_ROUTE = 16
MAX_POINTS = 10_000
"""Of a trajectory that was planned elsewhere."""
MAX_ROWS = 1000
"""Of a policy's chunk."""
MOST_SEEN_M = 0.03
"""By which a camera may move the twin's table."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Motion:
    """What all motions of the arm share."""

    blend_m: float = 0.0
    """If not zero, the next motion may take over this far from the end, with no stop between."""
    gap_m: float = -1.0
    """Unless it is negative, the fingers go to this gap on the way."""


@dataclass(frozen=True, eq=False)
class MoveTool(Motion):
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
class MoveJoints(Motion):
    """A straight line in the joints."""

    positions_rad: Array
    speed: float = 1.0


@dataclass(frozen=True, eq=False)
class MovePlanned(Motion):
    """To any one of the poses, or else to the joints: straight if that is clear, or else around."""

    poses: tuple[Pose, ...] = ()
    """The likeliest first."""
    positions_rad: Array = field(default_factory=lambda: np.empty(0))
    speed: float = 1.0
    max_tilt_rad: float = math.inf
    """By which the tool may tip from how it starts, as for a vessel that is full."""
    within_s: float = 5.0
    """How long the twin may search."""
    seed: int = 0


@dataclass(frozen=True, eq=False)
class MoveAlong(Motion):
    """Through joint positions that were planned elsewhere, and no faster than they were timed."""

    positions_rad: Array
    """One point after another, in a single row."""
    times_s: Array
    speed: float = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Comply:
    """The tool follows a straight line, and yields from it to the wrench on the wrist.

    Each array has x, y and z of the task frame, and then the turns about them.
    """

    cell_from_tool: Pose
    """Where the line ends."""
    speed_m_s: float
    cell_from_task: Pose
    """Its origin goes with the tool, and the tool turns about that. Its axes stay."""
    touching: tuple[str, ...]
    """The entities, or `table`, that the hand or what it holds is meant to touch."""
    max_force_n: float
    max_travel_m: float = 0.01
    """By which it may yield."""
    stiffness: Array = field(default_factory=lambda: np.full(6, math.inf))
    """In N/m and Nm/rad. An infinite one makes that axis rigid."""
    damping: Array = field(default_factory=lambda: np.zeros(6))
    """In Ns/m and Nms/rad. For a 0, the twin takes the least that is well damped on steel."""
    wrench: Array = field(default_factory=lambda: np.zeros(6))
    """What the tool is to apply, in N and Nm."""
    until_n: float = math.inf
    """It ends, and backs off, when the force against the line's direction has risen by this."""
    for_s: float = 0.0
    """It goes on for so long after the line has ended."""
    ramp_s: float = 0.0
    """It takes at least so long to gather speed, and to lose it."""
    loaded_first: bool = False
    """The line, and `for_s`, begin only once the tool applies its wrench.

    The line is then slowed wherever that wrench cannot be kept up.
    """


@dataclass(frozen=True, eq=False, kw_only=True)
class Chunk:
    """A policy's next actions. The twin plays them through its shield, until another follows.

    Their clock stands while the arm is held back or has nothing to do, and slows when it does.
    """

    positions_rad: Array = field(default_factory=lambda: np.empty(0))
    """One point after another, in a single row."""
    times_s: Array = field(default_factory=lambda: np.empty(0))
    gaps_m: Array = field(default_factory=lambda: np.empty(0))
    """With none, the fingers stay as they are."""
    touching: tuple[str, ...] = ()
    """The fixtures, or `table`, that the hand may touch."""
    max_force_n: float = 10.0
    speed: float = 1.0
    patience_s: float = 1.5
    """For how long the shield may hold the arm back."""
    ends: bool = False


ArmMove: TypeAlias = MoveTool | MoveJoints | MovePlanned | MoveAlong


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
    planned: tuple[int, ...] = ()
    """The indices of those that it may go around things to reach. The rest are straight lines."""
    seed: int = 0
    gap_m: float = -1.0
    """Unless it is negative, the fingers are to have gone to this gap by the first pose."""


class Around(Pose):
    """In a route: a pose that the tool may go around things to reach."""

    @classmethod
    def to(cls, pose: Pose) -> "Around":
        return cls(pose.position_m, pose.rotation)


Command: TypeAlias = (
    ArmMove
    | Comply
    | Chunk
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
    follows: bool = False
    """It is to begin where the last request ends, which may still be under way."""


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
    bound_for_rad: Array = field(default_factory=lambda: np.empty(0))
    """Where the last request will end, while it is under way and another may follow it."""
    touched_at: Pose = IDENTITY
    """Where the tool was when a `Comply` ended on contact."""
    wrench: Array = field(default_factory=lambda: np.empty(0))
    """What the tool applied at the end of the last `Comply`, or applies now, in its task frame.

    While it follows chunks, that is the tool's place with the cell's axes.
    """
    played_s: float = 0.0
    """How far the measured arm has got, by the chunks' clock."""
    shielding: PolicyRun = field(default_factory=PolicyRun)
