"""All that one or more recordings hold of a rope."""

from dataclasses import dataclass, field

from sim_bridge.calibration.rope.loads import Pull, Twist
from sim_bridge.calibration.rope.spans import Span
from sim_bridge.calibration.rope.swings import Swing
from sim_bridge.calibration.rope.tracks import Track


@dataclass
class Measurements:
    spans: list[Span] = field(default_factory=list)
    swings: list[Swing] = field(default_factory=list)
    pulls: list[Pull] = field(default_factory=list)
    twists: list[Twist] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    diameters_m: list[float] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len([*self.spans, *self.swings, *self.pulls, *self.twists, *self.tracks])

    def extend(self, other: "Measurements") -> None:
        for name, values in vars(other).items():
            getattr(self, name).extend(values)
