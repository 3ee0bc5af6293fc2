"""What a package contributes to a node: its logic for one profile, and the wiring to ROS."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

from twinloop_io.ros.node import CellNode


@dataclass(frozen=True)
class Health:
    level: str
    """OK, WARN or ERROR."""
    message: str
    values: dict[str, object] = field(default_factory=dict)


class Part(ABC):
    """Constructing one has no effect on the graph, so it can be built beside the one in use."""

    sets_time = False
    """If true, `tick` is called in a loop and paces itself."""

    @abstractmethod
    def __init__(self, node: CellNode, profile: Any, fingerprint: str) -> None: ...

    @abstractmethod
    def connect(self) -> None:
        """Create topics, services and timers. The node destroys them when the part is retired."""

    @abstractmethod
    def tick(self, now_s: float) -> None: ...

    @abstractmethod
    def health(self) -> Health: ...

    def check_graph(self, running: Self | None) -> None:
        """Raise if it may not join this graph. `running` is the part that it would replace."""
        return

    def disconnect(self) -> None:
        """End what the node cannot destroy, such as threads. `connect` may have failed."""
        return

    @property
    def busy(self) -> bool:
        return False

    def wind_down(self) -> bool:
        """Called on every tick once the part is to be retired. True when it may be."""
        return True

    def take_over(self, previous: Self) -> None:
        """Keep what must outlive a change of profile."""
        return
