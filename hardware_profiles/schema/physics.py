"""The solver's settings, which `twinloop backend check` tests."""

from typing import Annotated, Literal

from pydantic import Field

from hardware_profiles.documents import NOT_A_FLAG, Section


class Physics(Section):
    substeps: Annotated[int, Field(ge=1, le=8), NOT_A_FLAG] = 1
    """Into how many solver steps each 2 ms is divided."""
    cone: Literal["elliptic", "pyramidal"] = "elliptic"
    """The friction cone's shape."""
    noslip_iterations: Annotated[int, Field(ge=0, le=50), NOT_A_FLAG] = 3
    """Of the pass that stops a held object from creeping."""
    impratio: Annotated[float, Field(ge=0.1, le=100), NOT_A_FLAG] = 1.0
    """How much harder a contact is along its surface than into it."""
    contact_time_s: Annotated[float, Field(ge=0.0005, le=0.2), NOT_A_FLAG] = 0.005
    """A contact's time constant: longer is softer. Pads keep the model's own."""
    memory_mb: Annotated[float, Field(ge=1, le=1024), NOT_A_FLAG] | None = None
    """For each world's contacts and solver. Unset, it is the model's, or MuJoCo's choice."""
