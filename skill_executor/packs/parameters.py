"""A pack's typed parameters."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.documents import Section
from hardware_profiles.schema import Range
from hardware_profiles.schema.values import in_words

MAX_CHOICES = 16

Value = bool | int | float | str
Values = Mapping[str, Value]
Name = Annotated[
    str,
    Field(pattern=r"^[a-z][a-z0-9_]{0,63}$"),
    in_words("a lower-case letter, and then up to 63 of those, digits and _"),
]

_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Parameter(Section):
    type: Literal["number", "integer", "flag", "choice"] = "number"
    description: str
    default: Value | None = None
    """Without one, every goal must give a value."""
    range: Range | None = None
    choices: tuple[Annotated[str, Field(min_length=1)], ...] = Field((), max_length=MAX_CHOICES)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.range is None) == (self.type in ("number", "integer")):
            raise ValueError("give `range: [least, most]` to a number or an integer, and no other")
        if bool(self.choices) != (self.type == "choice"):
            raise ValueError("give `choices` to a parameter with `type: choice`, and no other")
        if self.type == "integer" and not all(end.is_integer() for end in self.range or ()):
            raise ValueError("an integer's range must have whole ends")
        if self.default is not None and self.read(self.default) is None:
            raise ValueError(f"the default, {self.default!r:.60}, must be {self.expected}")
        return self

    @property
    def expected(self) -> str:
        if self.range:
            least, most = self.extremes
            return f"a {'whole ' * (self.type == 'integer')}number from {least} to {most}"
        return f"one of {', '.join(self.choices)}" if self.choices else "true or false"

    @property
    def extremes(self) -> tuple[Value, ...]:
        """The values at which a procedure is tried out when it is loaded."""
        if self.range:
            return tuple(map(int, self.range)) if self.type == "integer" else self.range
        return self.choices or (False, True)

    def read(self, given: Value) -> Value | None:
        """As this type; None if it is not a value that is allowed."""
        text = str(given).strip()
        if self.range is None:
            if self.type == "flag":
                return _FLAGS.get(text.lower())
            return text if text in self.choices else None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not self.range[0] <= number <= self.range[1]:
            return None
        if self.type == "integer":
            return int(number) if number.is_integer() else None
        return number
