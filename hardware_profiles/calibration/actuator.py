"""How an arm's joints follow their commands. Parameters are named JOINT.QUANTITY."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.calibration.document import Calibration

MAX_JOINTS = 12
MAX_CHAIN = 3
MAX_DELAY_S = 1.0
MAX_SLACK_RAD = 1.0

DYNAMICS = {
    "delay_s": (0.0, MAX_DELAY_S),
    "lag_s": (0.001, 2.0),
    "rise_s": (0.0, 1.0),
    "friction_rad": (0.0, MAX_SLACK_RAD),
    "load_friction": (0.0, 1.0),
    "backlash_rad": (0.0, MAX_SLACK_RAD),
    "max_speed_rad_s": (1e-3, 1e4),
    "max_acceleration_rad_s2": (1e-2, 1e6),
}
SAG = (
    "offset_rad",
    *(f"sag_{wave}{link + 1}_rad" for link in range(MAX_CHAIN) for wave in ("sin", "cos")),
)
QUANTITIES = (*DYNAMICS, *SAG)

Sense = Literal[1, -1]
Chain = Sequence[tuple[str, Sense]]
"""The joints that tilt the arm's links, from the base outwards, each with its sense."""


def quantities_of(joint: str, chain: Chain) -> tuple[str, ...]:
    """A joint of the chain bears its own link and those beyond it. The others bear none."""
    names = [name for name, _ in chain]
    first = names.index(joint) if joint in names else len(names)
    return (*DYNAMICS, SAG[0], *SAG[1 + 2 * first : 1 + 2 * len(names)])


class ActuatorCalibration(Calibration):
    kind: Literal["actuator"]
    joints: tuple[str, ...] = Field(min_length=1, max_length=MAX_JOINTS)
    sag_chain: tuple[tuple[str, Sense], ...] = Field((), max_length=MAX_CHAIN)
    """A link's tilt is the signed sum of these joints' angles, up to its own."""

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {
            f"{joint}.{quantity}": DYNAMICS.get(quantity, (-MAX_SLACK_RAD, MAX_SLACK_RAD))
            for joint in self.joints
            for quantity in quantities_of(joint, self.sag_chain)
        }

    def peak_error_rad(self, joint: str) -> float:
        """On what was not fitted."""
        return self.errors[f"{joint}.peak_rad"]

    @model_validator(mode="after")
    def _names_its_joints(self) -> Self:
        chained = [name for name, _ in self.sag_chain]
        if len(set(self.joints)) < len(self.joints) or len(set(chained)) < len(chained):
            raise ValueError("a joint is named twice; calibrate again")
        if stray := set(chained) - set(self.joints):
            raise ValueError(f"sag_chain has {min(stray)}, and joints does not; calibrate again")
        for joint in self.joints:
            if not self.errors.get(f"{joint}.peak_rad", -1) >= 0:
                raise ValueError(f"errors needs a {joint}.peak_rad of 0 or more; calibrate again")
        return self
