"""The kinds of calibration, and a profile's section of them."""

from hardware_profiles.calibration.actuator import ActuatorCalibration
from hardware_profiles.calibration.contact import ContactCalibration
from hardware_profiles.calibration.document import Calibration
from hardware_profiles.calibration.rope import RopeCalibration
from hardware_profiles.documents import Section

KINDS: dict[str, type[Calibration]] = {
    "contact": ContactCalibration,
    "actuator": ActuatorCalibration,
    "rope": RopeCalibration,
}


class Calibrations(Section):
    """In a file, each is a path from that file's folder, or the calibration written out."""

    contact: ContactCalibration | None = None
    actuator: ActuatorCalibration | None = None
    rope: RopeCalibration | None = None
