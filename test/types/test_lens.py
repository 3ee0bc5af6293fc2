"""The lens models, against OpenCV's."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from twinloop_types.images import Intrinsics

PINHOLE = Intrinsics(640, 480, 440.0, 437.0, 306.0, 244.0)
LENSES = [
    PINHOLE,
    replace(PINHOLE, distortion=(-0.36, 0.11, 0.001, 0.0005)),
    replace(PINHOLE, distortion=(0.16, -0.12, 0.01, -0.02, 0.01)),
    Intrinsics(
        *(640, 576, 504.0, 504.0, 320.0, 330.0),
        "rational_polynomial",
        (5.2, 3.4, 1e-4, -1e-4, 0.17, 5.5, 5.1, 0.93),
    ),
    replace(
        PINHOLE, fx_px=300, fy_px=300, distortion_model="equidistant", distortion=(0.02, -0.01)
    ),
    replace(PINHOLE, distortion_model="equidistant"),
]


def opencv_pixels(camera, points_m):
    k = np.array([[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1.0]])
    fisheye, none = camera.distortion_model == "equidistant", np.zeros(3)
    d = np.array([*camera.distortion, *[0.0] * 8][: 4 if fisheye else 8])
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    return project(points_m[None], none, none, k, d)[0].reshape(-1, 2)


@pytest.mark.parametrize("camera", LENSES)
def test_rays_and_pixels_agree_with_opencv_out_to_the_corners(camera):
    camera.check()
    shares = np.vstack([np.random.default_rng(0).random((500, 2)), list(np.ndindex(2, 2))])
    seen_px = shares * (camera.width_px - 1, camera.height_px - 1)
    points_m = 0.7 * camera.rays(*seen_px.T)
    assert opencv_pixels(camera, points_m) == pytest.approx(seen_px, abs=0.01)
    assert camera.pixels(points_m) == pytest.approx(opencv_pixels(camera, points_m), abs=1e-6)
    assert camera.pixels(points_m[0]).shape == (2,)
    assert camera.rays(np.empty(0), np.empty(0)).shape == (0, 3)


@pytest.mark.parametrize("camera", [*LENSES, replace(PINHOLE, distortion=(-0.15,))])
def test_nothing_out_of_view_folds_into_the_image(camera):
    points_m = np.random.default_rng(1).normal(size=(20000, 3))
    seen_px = camera.pixels(points_m)
    inside = ((seen_px >= 0) & (seen_px < (camera.width_px, camera.height_px))).all(axis=1)
    assert inside.sum() > 1000
    back_m = camera.rays(*seen_px[inside].T) * np.abs(points_m[inside, 2:])
    assert back_m == pytest.approx(points_m[inside], abs=1e-3)
    assert (camera.pixels(np.array([0.0, 0.0, -1.0])) < 0).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fx_px": 0}, "no positive focal length"),
        ({"cy_px": np.nan}, "not finite"),
        ({"fx_px": 3.6, "fy_px": 3.6}, "in pixels"),
        ({"fy_px": 43.7}, "in pixels"),
        ({"width_px": 1280, "height_px": 720}, "about 612x488, not 1280x720"),
        ({"width_px": 320}, "not 320x480"),
        ({"distortion_model": "omni"}, "'omni'; use one of plumb_bob"),
        ({"distortion": (0.01,) * 8}, "plumb_bob takes 5"),
        ({"distortion": (-0.3, 0.1, 0.4)}, "the order is"),
        ({"distortion": (-3.6,)}, "gives out"),
        ({"distortion": (36.0,)}, "more than doubles"),
        ({"distortion": (1e300, -1e300)}, "calibrate again"),
    ],
)
def test_an_impossible_calibration_is_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        replace(PINHOLE, **changes).check()


def test_a_cropped_sensor_is_not_refused():
    Intrinsics(1280, 720, 1300, 1300, 620, 240).check()
