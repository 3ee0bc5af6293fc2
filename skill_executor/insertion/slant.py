"""The way down on which a hard part lands most lightly.

A joint that moves down pushes with all that it takes to overcome its friction, and the surface
gets that when the tool stops. One that moves up takes as much away.
"""

import numpy as np

from hardware_profiles.shapes.sections import WAYS
from sim_bridge.planning.kinematics import Kinematics
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Array, Pose

_SLIDES, _LEAST_FRICTION = 3.0, 0.5
"""A slant of this many times the friction makes the part slide. Stuck, the arm is far stiffer."""
_MOVING = 0.3
"""Of the descent. A joint that gives less of it may as well be still."""


def lightest_slant(
    kinematics: Kinematics, positions_rad: Array, frame: Pose, friction: float
) -> Array:
    """How far to go in the frame's x and y, for each metre down its z."""
    jacobian = kinematics.jacobian(positions_rad, frame)
    slants = _SLIDES * max(friction, _LEAST_FRICTION) * WAYS
    twists = np.column_stack([slants, -np.ones(len(WAYS)), np.zeros((len(WAYS), 3))])
    descents = -(twists @ np.linalg.pinv(jacobian).T) * jacobian[2]
    return slants[(np.tanh(descents / _MOVING) @ np.abs(jacobian[2])).argmin()]


def posture_near(kinematics: Kinematics, tool: Pose, now_rad: Array) -> Array:
    """The present one will do, if the tool cannot go straight there."""
    try:
        return kinematics.inverse(tool, now_rad)
    except FaultError:
        return now_rad
