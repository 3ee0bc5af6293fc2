"""How far the arm's controller has played its trajectory."""


class ControllerClock:
    """A vendor's controller runs at our clock's rate times its speed scaling. Where twinloop
    plays the trajectory itself, the player says how far it has come."""

    def __init__(self) -> None:
        self.played_here = False
        self._played_s = self._taken_s = 0.0

    def advance(self, played_s: float) -> None:
        """For the player, which may be in another thread."""
        self.played_here = True
        self._played_s += played_s

    @property
    def untaken_s(self) -> float:
        return self._played_s - self._taken_s

    def take_s(self, scaled_s: float) -> float:
        """The time played since the last tick."""
        if not self.played_here:
            return scaled_s
        before_s, self._taken_s = self._taken_s, self._played_s
        return self._taken_s - before_s
