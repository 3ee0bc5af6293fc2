"""Faults that a trial can ask of the plant."""

from enum import StrEnum

from sim_bridge.plant.scene import Scene, Stream, random_stream
from sim_bridge.world.cell import World
from twinloop_types.errors import InputError

_SLICK_FRICTION = 1e-4
"""Even at its least force the gripper squeezes with hundreds of times the rope's weight."""
_LIFTED_M = 0.015
_ONSET_S = (0.2, 1.0)


class InjectedFault(StrEnum):
    NONE = "none"
    SLIP = "slip"
    JAWS_OPEN = "jaws_open"


def injected_fault(name: str) -> InjectedFault:
    try:
        return InjectedFault(name or "none")
    except ValueError as error:
        raise InputError(f"No fault {name!r}. Use one of: {', '.join(InjectedFault)}.") from error


class SlipOnce:
    """Soon after the rope is first lifted the pads turn slick, until it has left them."""

    def __init__(self, scene: Scene, world: World, table_height_m: float) -> None:
        self._world, self._friction = world, scene.pad_friction
        self._lifted_m = table_height_m + _LIFTED_M
        self._countdown_s = random_stream(scene.seed, Stream.FAULT).uniform(*_ONSET_S)
        self._slick = self._spent = False

    def update(self, elapsed_s: float) -> None:
        if self._spent:
            return
        world = self._world
        pinched = set(world.robot.pads) <= set(world.geoms_on_rope()[0].tolist())
        if self._slick and not pinched:
            world.set_pad_friction(self._friction)
            self._spent = True
        elif pinched and world.robot.cell_from_tool.position_m[2] > self._lifted_m:
            self._countdown_s -= elapsed_s
            if self._countdown_s <= 0:
                world.set_pad_friction(_SLICK_FRICTION)
                self._slick = True
