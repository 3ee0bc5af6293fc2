"""How the twin leads the arm, and the bounds that it supervises."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.values import Positive, Range
from twinloop_types.geometry import Array


class Workspace(Section):
    """A box in the cell's frame, which the tool may not leave."""

    x_m: Range
    y_m: Range
    z_m: Range

    def outside_m(self, point_m: Array) -> float:
        low_m, high_m = np.transpose([self.x_m, self.y_m, self.z_m])
        return float(np.linalg.norm(point_m - np.clip(point_m, low_m, high_m)))


class Control(Section):
    mode: Literal["lead", "step", "shadow"] = "lead"
    rate_hz: Annotated[float, Field(ge=20, le=250), NOT_A_FLAG] = 50.0
    first_point_s: Annotated[float, Field(gt=0, le=0.05), NOT_A_FLAG] = 0.001
    """At most one cycle of the trajectory controller."""
    tool_speed_m_s: Positive = 0.3
    tool_acceleration_m_s2: Positive = 0.8
    joint_speed_rad_s: Positive = 1.0
    commissioning_speed: Annotated[float, Field(ge=0.01, le=1), NOT_A_FLAG] = 0.25
    """The fraction of the joint speed at which `move` runs."""
    touch_speed_m_s: Annotated[float, Field(ge=0.0002, le=0.05), NOT_A_FLAG] = 0.003
    """The fastest that the robot closes on a surface that may be there already."""
    max_touch_n: Positive = 8.0
    """It goes more slowly still if the twin's arm would otherwise press harder than this.

    Friction in the joints adds to it, at any speed.
    """
    touch_n: Positive = 2.0
    """The least rise of force that is taken for that surface. Noise may raise it."""
    servo_delay_s: Annotated[float, Field(ge=0, le=0.5), NOT_A_FLAG] = 0.06
    """The most by which the arm trails its command. Compliance must be stable with it."""
    workspace: Workspace | None = None
    settled_rad: Positive = 0.0008
    """A motion ends when every joint is this near its goal."""
    slow_lag_rad: Positive = 0.08
    wait_lag_rad: Positive = 0.15
    max_lag_rad: Positive = 0.35
    max_stray_rad: Positive = 0.03
    max_load_n: Positive = 40.0
    state_timeout_s: Annotated[float, Field(gt=0, le=2), NOT_A_FLAG] = 0.25
    stall_timeout_s: Annotated[float, Field(gt=0, le=3), NOT_A_FLAG] = 1.0

    @model_validator(mode="after")
    def _lags_rise(self) -> Self:
        if not self.settled_rad < self.slow_lag_rad < self.wait_lag_rad < self.max_lag_rad:
            raise ValueError("settled_rad, slow_lag_rad, wait_lag_rad and max_lag_rad must rise")
        return self

    @property
    def period_s(self) -> float:
        return 1 / self.rate_hz
