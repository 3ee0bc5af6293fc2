"""A camera's messages, to and from frames."""

import array

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from twinloop_types.image_messages import decode_color
from twinloop_types.images import Intrinsics, RgbdFrame
from twinloop_types.ros.basic import header, to_seconds

_LAYOUTS = {"rgb8": ("u1", 3), "bgr8": ("u1", 3), "16UC1": ("u2", 1), "32FC1": ("f4", 1)}
_ENCODINGS = {("uint8", 3): "rgb8", ("uint8", 2): "mono8", ("uint16", 2): "16UC1"}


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


def rgb_from_msg(message: Image | CompressedImage) -> NDArray[np.uint8]:
    """Raises ValueError, with the cause, if it cannot be read as colour."""
    return decode_color(message)


def frame_to_msgs(frame: RgbdFrame, frame_id: str) -> tuple[Image, Image, CameraInfo]:
    """Colour, depth and calibration, as a RealSense sends them."""
    camera, stamped = frame.intrinsics, header(frame.stamp_s, frame_id)
    color, depth = (
        Image(
            header=stamped,
            height=camera.height_px,
            width=camera.width_px,
            encoding=encoding,
            step=pixels.strides[0],
            data=array.array("B", pixels.tobytes()),
        )
        for pixels, encoding in ((frame.rgb, "rgb8"), (frame.depth_mm, "16UC1"))
    )
    k = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
    info = CameraInfo(
        header=stamped,
        height=camera.height_px,
        width=camera.width_px,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=(k @ np.eye(3, 4)).ravel(),
    )
    return color, depth, info


def frame_from_msgs(color: Image, depth: Image, info: CameraInfo) -> RgbdFrame:
    """Raises ValueError, with the cause, if the three do not make one frame."""
    if len({(message.width, message.height) for message in (color, depth, info)}) > 1:
        raise ValueError("colour, depth and camera_info differ in size; enable depth alignment")
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    if not (fx > 0 and fy > 0 and np.isfinite(info.k).all()):
        raise ValueError("camera_info has no focal length; calibrate the camera")
    rgb, depth_mm = _pixels(color, "rgb8", "bgr8"), _pixels(depth, "16UC1", "32FC1")[..., 0]
    if depth.encoding == "32FC1":
        depth_mm = np.where((depth_mm > 0) & (depth_mm < 65), np.rint(depth_mm * 1e3), 0)
    return RgbdFrame(
        to_seconds(color.header.stamp),
        np.ascontiguousarray(rgb[..., ::-1] if color.encoding == "bgr8" else rgb),
        np.ascontiguousarray(depth_mm, np.uint16),
        Intrinsics(info.width, info.height, fx, fy, cx, cy),
    )


def _pixels(image: Image, *encodings: str) -> np.ndarray:
    if image.encoding not in encodings:
        raise ValueError(f"an image is {image.encoding!r}; publish {' or '.join(encodings)}")
    kind, channels = _LAYOUTS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    row_bytes = image.width * channels * dtype.itemsize
    if not 0 < row_bytes <= image.step or len(image.data) != image.step * image.height:
        raise ValueError("an image's data do not match its width, height and step")
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row_bytes]
    return np.ascontiguousarray(rows).view(dtype).reshape(image.height, image.width, channels)
