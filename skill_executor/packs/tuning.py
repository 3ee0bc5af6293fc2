"""The seeds and specimens that went into making something, and so cannot test it."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from hardware_profiles.documents import Section
from twinloop_types.seeds import seeds_from, spelled

Seeds = Annotated[str, BeforeValidator(lambda given: spelled(seeds_from(given)))]
Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=80),
    BeforeValidator(lambda given: str(given) if type(given) is int else given),
]


class TunedOn(Section):
    seeds: tuple[Seeds, ...] = Field(default=(), max_length=1000)
    specimens: tuple[Label, ...] = Field(default=(), max_length=1000)
