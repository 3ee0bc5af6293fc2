"""A camera's registration, held against the profile's survey."""

import numpy as np

from hardware_profiles.drift import CAMERA, TABLE, Drift, camera_drift, seen_table_drift
from hardware_profiles.schema import Profile
from perception_bridge.cell_errors import TABLE_HEIGHT
from perception_bridge.registrar import Registration


def registered_drift(profile: Profile, registration: Registration) -> Drift:
    """Empty unless the profile was surveyed and the camera is registered."""
    if not (profile.survey and (errors := registration.errors)):
        return {}
    middle_m = profile.cell.middle_m
    rows = errors.derivatives(lambda each: each.robot_m(middle_m))
    off_m = float(np.linalg.norm(errors.robot_m(middle_m) - middle_m))
    sigma_m = np.sqrt(np.linalg.eigvalsh(rows @ errors.covariance @ rows.T).max())
    table_sigma_m = np.sqrt(errors.covariance[TABLE_HEIGHT, TABLE_HEIGHT])
    return {
        CAMERA: camera_drift(profile, off_m, sigma_m),
        TABLE: seen_table_drift(profile, errors.values[TABLE_HEIGHT], table_sigma_m),
    }
