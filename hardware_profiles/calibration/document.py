"""What every kind of calibration has."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Document, Section

MAX_PARAMETERS = 120
MAX_SETS = 64
MAX_RECORDINGS = 600

Number = Annotated[float, NOT_A_FLAG]
Size = Annotated[float, Field(gt=0), NOT_A_FLAG]
Values = Mapping[str, float]
"""One value for each of a calibration's parameters, by name."""


class Parameter(Section):
    value: Number
    """The best fit, which the twin uses."""
    range: tuple[Number, Number]
    """Claimed to hold the true value with the calibration's `coverage`."""
    searched: tuple[Number, Number]
    """What was thought possible before the recordings were seen."""
    identified: bool
    """False if the recordings narrowed the search by less than half."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if not self.range[0] <= self.value <= self.range[1]:
            raise ValueError("value is outside its range; calibrate again")
        return self


class Recording(Section):
    name: str = Field(max_length=300)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    use: Literal["fitted", "held_out"]


class Calibration(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    kind: str
    parameters: dict[str, Parameter] = Field(min_length=1, max_length=MAX_PARAMETERS)
    coverage: Annotated[float, Field(gt=0, lt=1), NOT_A_FLAG]
    plausible: tuple[tuple[Number, ...], ...] = Field(min_length=1, max_length=MAX_SETS)
    """Sets of values that all explain the recordings, each in the order of `parameters`."""
    errors: dict[str, Number] = Field(default_factory=dict, max_length=4 * MAX_PARAMETERS)
    """On what was not fitted."""
    errors_from: str = Field("", max_length=300)
    """What that was."""
    recordings: tuple[Recording, ...] = Field((), max_length=MAX_RECORDINGS)

    def limits(self) -> Mapping[str, tuple[float, float]]:
        """The parameters that this kind must have, and the values that a simulation can take."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        limits = self.limits()
        if odd := set(limits) ^ set(self.parameters):
            state = "missing" if min(odd) in limits else "unknown"
            raise ValueError(f"the parameter {min(odd)} is {state}; calibrate again")
        if any(len(each) != len(self.parameters) for each in self.plausible):
            raise ValueError("each plausible set needs one value a parameter; calibrate again")
        columns = zip(self.parameters.items(), zip(*self.plausible, strict=True), strict=True)
        for (name, parameter), drawn in columns:
            low, high = limits[name]
            if not all(low <= value <= high for value in (*parameter.range, *drawn)):
                raise ValueError(f"{name} must stay within {low:g} to {high:g}; calibrate again")
        return self

    @property
    def best(self) -> dict[str, float]:
        return {name: parameter.value for name, parameter in self.parameters.items()}

    def draw(self, random: np.random.Generator) -> dict[str, float]:
        """A whole set, since parameters that trade off are not plausible in every combination."""
        chosen = self.plausible[random.integers(len(self.plausible))]
        return dict(zip(self.parameters, chosen, strict=True))

    def digest(self) -> str:
        """Of all that changes behaviour, and so not of the recordings' names."""
        values = self.model_dump(
            mode="json", exclude={"recordings", "errors_from"}, exclude_none=True
        )
        values["order"] = list(self.parameters)
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
