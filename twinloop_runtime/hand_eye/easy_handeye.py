"""Reads the `.calib` file that easy_handeye2 saves: its HandeyeCalibration message, as YAML."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ConfigDict

from hardware_profiles.documents import Section, read_source, validated
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from hardware_profiles.schema.values import Number
from twinloop_runtime.hand_eye.result import Calibration
from twinloop_runtime.hand_eye.robot_frames import mount_from_frame
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose

_OFF_UNIT = 0.01
_FURTHEST_M = {"eye_in_hand": 1.0, "eye_on_base": 10.0}


class _Part(Section):
    model_config = ConfigDict(extra="ignore")


class _Parameters(_Part):
    calibration_type: Literal["eye_in_hand", "eye_on_base"]
    robot_base_frame: str
    robot_effector_frame: str
    tracking_base_frame: str


class _Vector(_Part):
    x: Number
    y: Number
    z: Number


class _Quaternion(_Vector):
    w: Number


class _Transform(_Part):
    translation: _Vector
    rotation: _Quaternion


class _Result(_Part):
    parameters: _Parameters
    transform: _Transform
    """Of tracking_base_frame: in the effector's frame if in hand, and else in the base's."""


def from_easy_handeye(
    path: Path, profile: Profile, name: str, robot_frame: str | None, optical: Pose | None
) -> Calibration:
    """`robot_frame` is the profile's name for the file's. `optical` is in the tracking frame."""
    camera, source = profile.camera_named(name), read_source(path)
    result = validated(source.content, _Result, source.place)
    given, key = result.parameters, camera_key(name)

    def refusal(field: str, cause: str) -> InputError:
        place = source.place(("parameters", field))
        return InputError(f"{place}: {field} is {getattr(given, field)!r:.80}, and {cause}")

    in_hand = given.calibration_type == "eye_in_hand"
    if in_hand != bool(camera.link):
        how = f"is carried by {camera.link}" if camera.link else "is fixed"
        remedy = f"Choose another --camera, or {'set' if in_hand else 'remove'} {key}.link."
        raise refusal("calibration_type", f"the camera {name} {how}. {remedy}")
    tracking, own = given.tracking_base_frame.lstrip("/"), camera.frame.lstrip("/")
    if tracking != own and not optical:
        raise refusal(
            "tracking_base_frame",
            f"{key}.frame is {own!r}. A camera's frames differ by an offset that only its driver "
            f"knows. Run `ros2 run tf2_ros tf2_echo {tracking} {own}`, and give what it prints as "
            "--optical-pose=X,Y,Z,QX,QY,QZ,QW.",
        )
    if tracking == own and optical:
        raise refusal("tracking_base_frame", f"that is {key}.frame. Leave out --optical-pose.")
    field = "robot_effector_frame" if in_hand else "robot_base_frame"
    try:
        mount = mount_from_frame(profile, camera, robot_frame or getattr(given, field))
    except InputError as error:
        raise refusal(field, str(error)) from error
    pose = _pose(result, source.place(("transform",)))
    note = "The file has no uncertainty and no delay, and nothing was checked against the cell."
    return Calibration(pose=mount @ pose @ (optical or IDENTITY), notes=[note])


def _pose(result: _Result, place: str) -> Pose:
    position_m, quat = ([value for _, value in part] for _, part in result.transform)
    if abs(np.linalg.norm(quat) - 1) > _OFF_UNIT:
        raise InputError(f"{place}: the rotation is not a quaternion of unit length. Correct it.")
    if not any(position_m):
        raise InputError(
            f"{place}: the translation is 0, so it was never computed. Calibrate again."
        )
    if (far_m := np.linalg.norm(position_m)) > _FURTHEST_M[result.parameters.calibration_type]:
        raise InputError(f"{place}: the camera is {far_m:.3g} m away. Give metres.")
    return Pose.from_quat(position_m, quat)
