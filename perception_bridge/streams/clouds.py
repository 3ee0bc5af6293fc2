"""A PointCloud2 in the optical frame, as the camera's images. ValueError names what is wrong."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from twinloop_types.images import Intrinsics, millimetres

MAX_POINTS = 2**22

_FLOATS = {7: "f4", 8: "f8"}
"""By PointField's datatype."""
_PACKED = (5, 6, 7)
"""The four-byte types, as any of which a colour is packed."""
_SAMPLED = 256
_LEAST_IN_VIEW = 0.1
_FARTHEST_FILL_PX = 8
_FILL_OF_SPACING = 0.75
"""The middle of a square of points is 0.71 spacings from each."""


def has_color(cloud: Any) -> bool:
    return any(field.name in ("rgb", "rgba") for field in cloud.fields)


def decode_cloud(cloud: Any, camera: Intrinsics) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """Colour, black if the cloud has none, and depth in millimetres."""
    points, shape = _points(cloud), (camera.height_px, camera.width_px)
    depth_mm = millimetres(points["z"].astype(np.float32))
    if (points["z"] < 0).sum() > np.count_nonzero(depth_mm):
        raise ValueError("its points are behind the camera; publish it in the optical frame")
    packed = points["rgb"].astype("<u4") if has_color(cloud) else np.zeros(points.shape, "<u4")
    if points.shape != shape or not _is_the_image(points, depth_mm, camera):
        depth_mm, packed = _projected(points, depth_mm, packed, camera)
    rgb = cv2.cvtColor(packed.view(np.uint8).reshape(*shape, 4), cv2.COLOR_BGRA2RGB)
    return np.asarray(rgb, np.uint8), depth_mm


def _points(cloud: Any) -> np.ndarray:
    """A view of the message, with fields x, y, z and perhaps rgb."""
    fields = {"rgb" if field.name == "rgba" else field.name: field for field in cloud.fields}
    if not all(axis in fields and fields[axis].datatype in _FLOATS for axis in "xyz"):
        found = ", ".join(fields) or "none"
        raise ValueError(f"its fields are {found:.80}; publish x, y and z as float metres")
    kinds = {axis: _FLOATS[fields[axis].datatype] for axis in "xyz"}
    if "rgb" in fields:
        if fields["rgb"].datatype not in _PACKED:
            raise ValueError("its colour is not packed in four bytes; publish it as PCL does")
        kinds["rgb"] = "u4"
    if cloud.width * cloud.height > MAX_POINTS:
        raise ValueError(f"it has over {MAX_POINTS} points; crop it or lower the resolution")
    # Many publishers of a single row leave row_step at 0 or at a stale value.
    row_bytes = cloud.width * cloud.point_step
    row_step = cloud.row_step if cloud.height > 1 else row_bytes
    end = max(fields[name].offset + int(kind[1]) for name, kind in kinds.items())
    if end > cloud.point_step or row_step < row_bytes or len(cloud.data) < row_step * cloud.height:
        raise ValueError(
            f"its {len(cloud.data)} bytes do not match {cloud.width}x{cloud.height} points with "
            f"point_step {cloud.point_step} and row_step {cloud.row_step}; correct the driver"
        )
    layout = np.dtype(
        {
            "names": list(kinds),
            "formats": [(">" if cloud.is_bigendian else "<") + kind for kind in kinds.values()],
            "offsets": [fields[name].offset for name in kinds],
            "itemsize": cloud.point_step,
        }
    )
    if not cloud.width * cloud.height:
        return np.zeros((1, 0), layout)
    strides = (row_step, cloud.point_step)
    return np.ndarray((cloud.height, cloud.width), layout, cloud.data, strides=strides)


def _pixels(points: np.ndarray, chosen: Any, camera: Intrinsics) -> np.ndarray:
    optical_m = np.stack([points[axis][chosen] for axis in "xyz"], dtype=np.float32).T
    with np.errstate(all="ignore"):
        return camera.pixels(optical_m)


def _some(indices: np.ndarray) -> np.ndarray:
    return indices[:: len(indices) // _SAMPLED | 1]


def _is_the_image(points: np.ndarray, depth_mm: np.ndarray, camera: Intrinsics) -> bool:
    """Whether each point already sits at its own pixel, which saves projecting them all."""
    rows, columns = np.divmod(_some(np.flatnonzero(depth_mm)), camera.width_px)
    errors_px = _pixels(points, (rows, columns), camera) - np.stack([columns, rows], axis=1)
    return bool((np.abs(errors_px) <= 0.5).all())


def _projected(
    points: np.ndarray, depth_mm: np.ndarray, packed: np.ndarray, camera: Intrinsics
) -> tuple[np.ndarray, np.ndarray]:
    valid, shape = depth_mm > 0, (camera.height_px, camera.width_px)
    columns, rows = np.rint(_pixels(points, valid, camera)).T
    inside = (columns >= 0) & (columns < shape[1]) & (rows >= 0) & (rows < shape[0])
    if inside.size and inside.mean() < _LEAST_IN_VIEW:
        raise ValueError(
            f"only {inside.mean():.0%} of its points are in the camera's view; publish it in the "
            "optical frame (z forward, y down)"
        )
    pixels = rows[inside].astype(np.intp) * shape[1] + columns[inside].astype(np.intp)
    # Depth in the high bits, so that a pixel's least value is its nearest point, with its colour.
    keys = depth_mm[valid][inside].astype(np.uint64) << np.uint64(32) | packed[valid][inside]
    empty = np.uint64(1 << 48)
    nearest = np.full(shape, empty)
    np.minimum.at(nearest.ravel(), pixels, keys)
    nearest = _filled(nearest, nearest != empty)
    return (nearest >> np.uint64(32)).astype(np.uint16), nearest.astype("<u4")


def _filled(image: np.ndarray, hit: np.ndarray) -> np.ndarray:
    """Between a sparse cloud's points, each pixel takes the nearest's value. Real holes stay."""
    if (spacing_px := _spacing_px(hit)) <= 1:
        return image
    distances_px, labels = cv2.distanceTransformWithLabels(
        (~hit).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    labels = np.asarray(labels, np.int32)
    values = np.zeros(labels.max() + 1, image.dtype)
    values[labels[hit]] = image[hit]
    return np.where(distances_px <= _FILL_OF_SPACING * spacing_px, values[labels], image)


def _spacing_px(hit: np.ndarray) -> float:
    """The usual distance to a point's fourth neighbour: on a grid, the grid's pitch."""
    reach = _FARTHEST_FILL_PX
    rows, columns = np.divmod(_some(np.flatnonzero(hit)), hit.shape[1])
    if not len(rows):
        return 0.0
    down, across = np.indices((2 * reach + 1,) * 2).reshape(2, -1)
    around = np.pad(hit, reach)[rows[:, None] + down, columns[:, None] + across]
    distances_px = np.where(around, np.hypot(down - reach, across - reach), reach)
    return float(np.median(np.partition(distances_px, 4, axis=1)[:, 4]))
