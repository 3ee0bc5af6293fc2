"""Touch from a camera behind a gel that is printed with dark markers."""

from perception_bridge.touch.gel.tracker import GelReading, GelTracker

__all__ = ["GelReading", "GelTracker"]
