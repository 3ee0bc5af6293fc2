"""What is to be sent to a robot after a tick."""

from dataclasses import dataclass

from sim_bridge.twin.fingers import FingerOrder
from twinloop_types.signals import Trajectory


@dataclass(frozen=True)
class Commands:
    trajectory: Trajectory | None
    finger_position: float | None
    finger_order: FingerOrder | None
