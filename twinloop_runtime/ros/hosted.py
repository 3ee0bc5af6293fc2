"""A part with the profile that it was built for, and its hold on the graph."""

from typing import Any

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import as_run
from twinloop_io.ros.node import CellNode
from twinloop_io.ros.part import Part

_ENTITIES = ("publisher", "subscription", "client", "service", "timer", "waitable")


class Hosted:
    def __init__(self, node: CellNode, part_class: type[Part], name: str, mode: str) -> None:
        profile = as_run(name, mode)
        self.name, self.fingerprint = name, fingerprint(profile)
        self.part = part_class(node, profile, self.fingerprint)
        self._node, self._period_s = node, profile.control.period_s
        self._entities: list[tuple[str, Any]] = []

    def connect(self) -> None:
        """If this raises, nothing of the part is left on the graph."""
        before = self._all_entities()
        try:
            try:
                self.part.connect()
            finally:
                self._entities = [each for each in self._all_entities() if each not in before]
        except Exception:
            self.disconnect()
            raise
        self._node.set_period(self._period_s)

    def disconnect(self) -> None:
        self.part.disconnect()
        self._node.inboxes.clear()
        for kind, entity in self._entities:
            if kind == "waitable":
                entity.destroy()
            else:
                getattr(self._node, f"destroy_{kind}")(entity)
        self._entities = []

    def replace(self, running: "Hosted") -> None:
        """If this raises, the other is running again."""
        self.part.take_over(running.part)
        running.disconnect()
        try:
            self.connect()
        except Exception:
            running.connect()
            raise

    def _all_entities(self) -> list[tuple[str, Any]]:
        return [(kind, entity) for kind in _ENTITIES for entity in getattr(self._node, f"{kind}s")]
