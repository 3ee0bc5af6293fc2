"""The hardware profile: all that the rest of twinloop may know about a cell."""

from hardware_profiles.schema.camera import Camera
from hardware_profiles.schema.cell import Cell
from hardware_profiles.schema.profile import Profile
from hardware_profiles.schema.robot import Gripper
from hardware_profiles.schema.touch import ContactSensor, GelSensor, TouchSensor, WristSensor
from hardware_profiles.schema.values import Number, Positive, Range

__all__ = [
    "Camera",
    "Cell",
    "ContactSensor",
    "GelSensor",
    "Gripper",
    "Number",
    "Positive",
    "Profile",
    "Range",
    "TouchSensor",
    "WristSensor",
]
