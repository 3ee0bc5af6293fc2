"""The observers of rigid things that a cell has."""

from collections.abc import Callable, Iterable

from hardware_profiles.schema import Profile
from hardware_profiles.shapes.symmetry import origin_shift_m
from perception_bridge.parts.observer import PartObserver
from perception_bridge.shots import Observer
from perception_bridge.surroundings.observer import SurroundingsObserver
from perception_bridge.tool_observer import ToolObserver
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import TOOL, Entity
from twinloop_types.estimates import PARTS, SURROUNDINGS

FRAMES = 5
"""Parts are found in the average of this many frames."""


def observers_of(profile: Profile) -> dict[str, Observer]:
    makers: dict[str, Callable[[Profile], Observer | None]] = {
        PARTS: PartObserver,
        TOOL: ToolObserver,
        SURROUNDINGS: SurroundingsObserver,
        **{name: each.load() for name, each in shipped("observers").items()},
    }
    made = {name: make(profile) for name, make in makers.items()}
    return {name: observer for name, observer in made.items() if observer}


def frames_for(entities: Iterable[Entity]) -> int:
    """It takes more to tell apart two turns that look almost alike, and that move an origin.

    So it does to tell apart the parts of a heap.
    """
    hard = (
        each.heap or origin_shift_m(each.shape.symmetry) > origin_shift_m(each.shape.exact)
        for each in entities
    )
    return 3 * FRAMES if any(hard) else FRAMES
