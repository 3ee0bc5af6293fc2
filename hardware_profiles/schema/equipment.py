"""Sections of a profile's `cell` that the shipped tasks add: each is a family of entities."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

from hardware_profiles.documents import Section
from hardware_profiles.schema.values import declared
from twinloop_types.entities import Entity, Poses
from twinloop_types.geometry import Array
from twinloop_types.shapes import Shape

if TYPE_CHECKING:
    from hardware_profiles.schema.cell import Cell


class Equipment(Section):
    KEY: ClassVar[str]
    """Its key under `cell`."""
    ENTITY: ClassVar[str] = ""
    """The name of its fixture. `{}` stands for a number from 1, if there are several."""
    DATUM: ClassVar[bool] = False
    """See `Cell.datum`."""

    @classmethod
    def maybe(cls, cell: "Cell") -> Self | None:
        return getattr(cell, cls.KEY)

    @classmethod
    def of(cls, cell: "Cell") -> Self:
        return declared(cls.maybe(cell), f"cell.{cls.KEY}")

    def check(self, cell: "Cell") -> None:
        """Raise ValueError if it cannot stand in this cell."""

    @abstractmethod
    def entities(self, cell: "Cell") -> list[Entity]:
        """As the twin is to believe them. One that is put away, or yet to be seen, has no pose."""

    def placed(self, poses: Poses) -> dict[str, Any]:
        """The keys to change, for its fixtures to stand at these poses."""
        return {}

    @classmethod
    def shape(cls, kind: str, size_m: Array) -> Shape | None:
        """Of one of its family, for drawing. None for any other kind."""
        return None
