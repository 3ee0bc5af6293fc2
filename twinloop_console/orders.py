"""What the page may ask for."""

from typing import Annotated, Literal

from pydantic import Field

from hardware_profiles.documents import Document

Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
Values = Annotated[dict[Text, Text], Field(max_length=256)]


class Order(Document):
    format: Literal[1] = 1
    seen_s: float | None = None
    """When the state that the page showed was true, by the console's steady clock."""


class Run(Order):
    skill: Text
    parameters: Values = Field(default_factory=dict)
    commission: bool = False


class Cancel(Order):
    kind: Literal["skill", "move", "campaign"]
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Answer(Order):
    id: Annotated[int, Field(ge=0, lt=1 << 64)]
    answer: Text
    operator: Text = ""
    note: Text = ""


class Install(Order):
    source: Text
    """A link, or the name of the file that is uploaded."""
    sha256: Text = ""
    replace: bool = False


class Preview(Order):
    profile: Annotated[Text, Field(min_length=1)]


class Swap(Preview):
    before: Text
    after: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    """With `before`, the fingerprints that the operator was shown."""


class Campaign(Order):
    name: Text
    resume: bool = False
    skill: Text | None = None
    trials: int | None = None
    threshold: float | None = None
    seeds: Text | None = None
    plant: Literal["ideal", "workshop"] | None = None
    parameters: Values = Field(default_factory=dict)
    protocol: str | None = None
    """The text of a protocol file."""
