"""Frames and images, as a camera's driver sends them."""

import array
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import sensor_msgs.msg
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header

from twinloop_io.image_codecs import swap_red_and_blue
from twinloop_io.image_messages import DEPTH_HEADER
from twinloop_io.ros.basic import header
from twinloop_types.images import COEFFICIENTS, Intrinsics, RgbdFrame

_ENCODINGS = {("uint8", 3): "rgb8", ("uint8", 2): "mono8", ("uint16", 2): "16UC1"}


def message_class(message_type: str) -> type:
    """From a name such as sensor_msgs/msg/Image."""
    return getattr(sensor_msgs.msg, message_type.rpartition("/")[2])


def image_to_msg(pixels: np.ndarray, stamp_s: float, frame_id: str) -> Image:
    """From 8-bit RGB or grey, or 16-bit depth."""
    return Image(
        header=header(stamp_s, frame_id),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=_ENCODINGS[pixels.dtype.name, pixels.ndim],
        step=pixels[0].nbytes,
        data=array.array("B", pixels.tobytes()),
    )


def frame_to_msgs(frame: RgbdFrame, frame_id: str, types: Mapping[str, str]) -> dict[str, Any]:
    """`types` has the message type of each part that is wanted: color, depth, cloud or info."""
    stamped, messages = header(frame.stamp_s, frame_id), {}
    for part, message_type in types.items():
        pixels = frame.rgb if part == "color" else frame.depth_mm
        if part == "info":
            messages[part] = _info(frame.intrinsics, stamped)
        elif part == "cloud":
            messages[part] = _cloud(frame, stamped)
        elif message_class(message_type) is CompressedImage:
            messages[part] = _compressed(pixels, stamped)
        else:
            messages[part] = image_to_msg(pixels, frame.stamp_s, frame_id)
    return messages


def _info(camera: Intrinsics, stamped: Header) -> CameraInfo:
    k = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
    unsaid = COEFFICIENTS[camera.distortion_model] - len(camera.distortion)
    return CameraInfo(
        header=stamped,
        height=camera.height_px,
        width=camera.width_px,
        distortion_model=camera.distortion_model,
        d=[*camera.distortion, *[0.0] * unsaid],
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=(k @ np.eye(3, 4)).ravel(),
    )


def _compressed(pixels: np.ndarray, stamped: Header) -> CompressedImage:
    """As image_transport's `compressed` and `compressedDepth` do by default."""
    if pixels.ndim == 3:
        form = "rgb8; jpeg compressed bgr8"
        data = cv2.imencode(".jpg", swap_red_and_blue(pixels))[1].tobytes()
    else:
        form = "16UC1; compressedDepth png"
        data = DEPTH_HEADER.pack(0, 0, 0) + cv2.imencode(".png", pixels)[1].tobytes()
    return CompressedImage(header=stamped, format=form, data=array.array("B", data))


def _cloud(frame: RgbdFrame, stamped: Header) -> PointCloud2:
    """Organized, with NaN where there is no depth."""
    height, width = frame.depth_mm.shape
    depth_m = np.where(frame.depth_mm, frame.depth_mm * np.float32(1e-3), np.nan)
    points = np.empty((height, width, 4), "<f4")
    np.multiply(frame.intrinsics.every_ray, depth_m[..., None], out=points[..., :3])
    points.view("<u4")[..., 3:] = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2BGRA).view("<u4")
    return PointCloud2(
        header=stamped,
        height=height,
        width=width,
        fields=[
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate(("x", "y", "z", "rgb"))
        ],
        point_step=points.strides[1],
        row_step=points.strides[0],
        data=array.array("B", points.tobytes()),
    )
