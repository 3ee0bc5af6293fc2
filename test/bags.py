"""Camera messages as a bag holds them, and bags of them. Made apart from the product's encoders."""

import struct

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

COLOR = "/camera/camera/color/image_raw"
DEPTH = "/camera/camera/aligned_depth_to_color/image_raw"
INFO = "/camera/camera/color/camera_info"
MASK = "/rope_mask"
OPTICAL = "camera_color_optical_frame"
STORE = get_typestore(Stores.ROS2_JAZZY)


def _message(kind, stamp_s, frame_id, **fields):
    time = STORE.types["builtin_interfaces/msg/Time"](*divmod(round(stamp_s * 1e9), 10**9))
    header = STORE.types["std_msgs/msg/Header"](time, frame_id)
    return STORE.types[f"sensor_msgs/msg/{kind}"](header=header, **fields)


def _padded_rows(array, padding):
    rows = np.frombuffer(array.tobytes(), np.uint8).reshape(len(array), -1)
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=77)


def image(pixels, encoding, stamp_s=1.0, frame_id=OPTICAL, padding=0):
    rows = _padded_rows(pixels, padding)
    return _message(
        "Image",
        stamp_s,
        frame_id,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def compressed(pixels, form, stamp_s=1.0, prefix=b""):
    suffix = ".jpg" if "jpeg" in form else ".tiff" if "tiff" in form else ".png"
    data = prefix + cv2.imencode(suffix, pixels)[1].tobytes()
    return _message(
        "CompressedImage", stamp_s, OPTICAL, format=form, data=np.frombuffer(data, "u1")
    )


def compressed_metres(depth_m, stamp_s=1.0):
    """With compressedDepth's defaults: a quantization of 100, and 10 m at most."""
    a = 100.0 * 101.0
    b = 1 - a / 10.0
    inverse = np.where(depth_m < 10, a / depth_m + b, 0).astype(np.uint16)
    return compressed(inverse, "32FC1; compressedDepth", stamp_s, struct.pack("<iff", 0, a, b))


def info(camera, stamp_s=1.0, frame_id=OPTICAL):
    k = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]])
    return _message(
        "CameraInfo",
        stamp_s,
        frame_id,
        height=camera.height_px,
        width=camera.width_px,
        distortion_model=camera.distortion_model,
        d=np.array(camera.distortion, float),
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=(k @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=STORE.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False),
    )


def cloud(points_m, rgb=None, stamp_s=1.0, frame_id=OPTICAL, real="<f4", name="rgb", padding=0):
    """`points_m` is (rows, columns, 3), or (count, 3) for a cloud that is not organized."""
    points_m = points_m if points_m.ndim == 3 else points_m[None]
    layout = [("x", real), ("y", real), ("z", real), ("gap", "u2"), (name, f"{real[0]}u4")]
    points = np.zeros(points_m.shape[:2], layout)
    points["x"], points["y"], points["z"] = np.moveaxis(points_m, -1, 0)
    kinds = dict.fromkeys("xyz", 7 if real[2] == "4" else 8)
    if rgb is not None:
        points[name], kinds[name] = rgb.astype(int) @ [1 << 16, 1 << 8, 1], 7
    rows, field = _padded_rows(points, padding), STORE.types["sensor_msgs/msg/PointField"]
    return _message(
        "PointCloud2",
        stamp_s,
        frame_id,
        height=points.shape[0],
        width=points.shape[1],
        fields=[field(key, points.dtype.fields[key][1], kind, 1) for key, kind in kinds.items()],
        is_bigendian=real[0] == ">",
        point_step=points.itemsize,
        row_step=rows.shape[1],
        data=rows.ravel(),
        is_dense=False,
    )


def records(frames, latency_s=0.05):
    """(arrival, topic, message) for RgbdFrames, under the shipped profiles' names."""
    for frame in frames:
        stamp_s = frame.stamp_s
        yield stamp_s + latency_s, INFO, info(frame.intrinsics, stamp_s)
        yield stamp_s + latency_s, COLOR, image(frame.rgb, "rgb8", stamp_s)
        yield stamp_s + latency_s, DEPTH, image(frame.depth_mm, "16UC1", stamp_s)
        if frame.mask is not None:
            yield stamp_s + 3 * latency_s, MASK, image(frame.mask, "mono8", stamp_s)


def write_records(path, recorded, storage="mcap"):
    """A message given as bytes is written as it is."""
    connections = {}
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage.upper()]) as bag:
        for arrived_s, topic, message in sorted(recorded, key=lambda record: record[0]):
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, message.__msgtype__, typestore=STORE)
            raw = isinstance(message, bytes)
            data = message if raw else STORE.serialize_cdr(message, message.__msgtype__)
            bag.write(connections[topic], round(arrived_s * 1e9), data)
    return path


def write_bag(path, frames, storage="mcap", latency_s=0.05):
    """Writes RgbdFrames to a new folder, as mcap or sqlite3, and returns it."""
    return write_records(path, records(frames, latency_s), storage)
