"""What the camera sees and nobody declared is an obstacle: looking for it, and asking after it."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.parts.beliefs import known_poses
from twinloop_types.entities import MOST_UNDECLARED, UNDECLARED, Sighting
from twinloop_types.estimates import RECENT_S, SURROUNDINGS, Look
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import Belief, SyncEntities
from twinloop_types.shapes import Solid

_SLOTS = tuple(UNDECLARED.format(number) for number in range(1, MOST_UNDECLARED + 1))


class Boxed(Protocol):
    """Anything that a box with these sides holds, about its pose."""

    @property
    def pose(self) -> Pose: ...

    @property
    def size_m(self) -> Array: ...


def look_around(
    context: Context, handled: Iterable[Boxed] = (), sought: Sequence[str] = ()
) -> Wait[None]:
    """Stands boxes in the twin around all that is undeclared. The arm must be at rest.

    The robot, the rope and every entity with a told or believed pose are left out. So are the
    things in `handled`, and the entities named in `sought`, wherever those are found.
    """
    if not context.profile.maybe_camera:
        return
    look = Look(
        SURROUNDINGS,
        tuple(sought),
        believed=known_poses(context, sought),
        handled=tuple(Sighting(name="", pose=each.pose, size_m=each.size_m) for each in handled),
        remembered=undeclared(context),
        age_s=RECENT_S,
    )
    boxes = {each.name: each for each in (yield from context.see(look)).seen if each.name in _SLOTS}
    context.memory[SURROUNDINGS] = tuple(boxes.values())
    yield from context.do(SyncEntities(tuple(_belief(name, boxes.get(name)) for name in _SLOTS)))


def forget_surroundings(context: Context) -> Wait[None]:
    """For a new goal, since anything may have been cleared away."""
    if undeclared(context):
        yield from context.do(SyncEntities(tuple(_belief(name, None) for name in _SLOTS)))
        del context.memory[SURROUNDINGS]


def undeclared(context: Context) -> tuple[Sighting, ...]:
    """Upright boxes that stand on the table: each the pose of its middle, and its whole sides."""
    return context.memory.get(SURROUNDINGS, ())


def undeclared_near(context: Context, place_m: Array, within_m: float) -> Sighting | None:
    """The nearest that comes so close to a place, seen from above."""

    def gap_m(box: Sighting) -> float:
        outside_m = np.abs(box.pose.inverse().apply(place_m)) - box.size_m / 2
        return float(np.linalg.norm(np.maximum(outside_m[:2], 0)))

    return min(
        (box for box in undeclared(context) if gap_m(box) <= within_m), key=gap_m, default=None
    )


def in_words(box: Sighting) -> str:
    (x_m, y_m, _), height_mm = box.pose.position_m, box.size_m[2] * 1e3
    return f"something undeclared, up to {height_mm:.0f} mm high, at ({x_m:.3f}, {y_m:.3f}) m"


def _belief(name: str, box: Sighting | None) -> Belief:
    if box is None:
        return Belief(name, None)
    return Belief(name, box.pose, Solid(kind="box", size_m=box.size_m / 2))
