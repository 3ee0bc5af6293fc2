"""Touch from a camera behind a gel that is printed with dark markers."""

from perception_bridge.touch.gel.grasp import GelReading
from perception_bridge.touch.gel.tracker import GelTracker

__all__ = ["GelReading", "GelTracker"]
