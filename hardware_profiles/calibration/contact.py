"""How a box meets the table."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.calibration.document import Calibration
from hardware_profiles.documents import NOT_A_FLAG, Section

EDGE_M = (0.005, 2.0)
MASS_KG = (1e-4, 500.0)
MOST_TABLE_HEIGHT_M = 5.0
LIMITS = {
    "friction": (0.001, 5.0),
    "solref_time_s": (1e-4, 0.2),
    "solref_damping_ratio": (0.01, 20.0),
    "solimp_at_touch": (0.01, 0.9999),
    "solimp_at_width": (0.01, 0.9999),
    "solimp_width_m": (1e-5, 0.05),
    "inertia_scale": (0.1, 10.0),
    "edge_scale": (0.8, 1.2),
    "length_scale": (0.8, 1.2),
    "rest_offset_m": (-0.2, 0.2),
}

Cone = Literal["elliptic", "pyramidal"]
_Edge = Annotated[float, Field(ge=EDGE_M[0], le=EDGE_M[1]), NOT_A_FLAG]
_Inertia = Annotated[float, Field(ge=1e-12, le=1e4), NOT_A_FLAG]


class Rig(Section):
    """The box and the table, as they were declared."""

    edges_m: tuple[_Edge, _Edge, _Edge]
    mass_kg: Annotated[float, Field(ge=MASS_KG[0], le=MASS_KG[1]), NOT_A_FLAG]
    inertia_kgm2: tuple[_Inertia, _Inertia, _Inertia]
    """About the box's own axes, through its centre."""
    table_height_m: Annotated[
        float, Field(ge=-MOST_TABLE_HEIGHT_M, le=MOST_TABLE_HEIGHT_M), NOT_A_FLAG
    ] = 0.0
    """In the recordings' frame."""

    @model_validator(mode="after")
    def _is_a_body(self) -> Self:
        if 2 * max(self.inertia_kgm2) >= sum(self.inertia_kgm2):
            raise ValueError("each inertia must be less than the sum of the other two")
        return self

    @property
    def size_m(self) -> float:
        """The mean edge, which position errors are a share of."""
        return sum(self.edges_m) / 3


class ContactCalibration(Calibration):
    kind: Literal["contact"]
    rig: Rig
    cone: Cone = "elliptic"
    """Every other solver setting is the cell's."""

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return LIMITS
