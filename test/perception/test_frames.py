"""Every form of camera message gives the same frame, or is refused with its cause."""

from dataclasses import replace

import numpy as np
import pytest

from perception_bridge.streams.frames import Expected, FrameAssembler, decode_frame
from twinloop_types.images import Intrinsics

import bags

CAMERA = Intrinsics(64, 48, 60.0, 61.0, 31.0, 24.0)
EXPECTED = Expected(rate_hz=15, hold_s=0.5, intrinsics=CAMERA, frame=bags.OPTICAL)
_RANDOM = np.random.default_rng(0)
RGBA = _RANDOM.integers(0, 256, (48, 64, 4), np.uint8)
RGB, BGR = RGBA[..., :3], RGBA[..., 2::-1]
MM = _RANDOM.integers(300, 1500, (48, 64), np.uint16) * (_RANDOM.random((48, 64)) > 0.1)
METRES = np.where(MM, MM / 1e3, np.nan).astype(np.float32)
ROWS, COLUMNS = np.indices(MM.shape)
POINTS_M = np.dstack([(COLUMNS - 31) / 60, (ROWS - 24) / 61, np.ones(MM.shape)]) * METRES[..., None]
GOOD = {"color": bags.image(RGB, "rgb8"), "depth": bags.image(MM, "16UC1")}
HEADER = bytes(12)


def cut(message):
    return replace(message, data=message.data[: len(message.data) * 2 // 3])


@pytest.mark.parametrize(
    "parts",
    [
        {"info": bags.info(replace(CAMERA, fx_px=60.2))},
        {"color": bags.image(BGR, "bgr8", padding=3)},
        {"color": bags.image(RGBA, "rgba8")},
        {"color": bags.image(RGBA[..., [2, 1, 0, 3]], "bgra8")},
        {"color": bags.compressed(BGR, "rgb8; png compressed bgr8")},
        {"color": bags.compressed(RGB, "bgr8; png compressed rgb8")},
        {"color": bags.compressed(BGR, "png")},
        {"color": bags.compressed(RGB, "rgb8; tiff compressed ")},
        {"color": bags.compressed(BGR, "bgr8; tiff compressed ")},
        {"depth": bags.image(MM.astype(">u2"), "mono16", padding=1)},
        {"depth": bags.image(METRES.astype(">f4"), "32FC1", padding=4)},
        *(
            {"depth": bags.image(np.where(MM, METRES, hole), "32FC1")}
            for hole in (0, np.inf, -np.inf, 1e30)
        ),
        {"depth": bags.compressed(MM, "16UC1; compressedDepth png", prefix=HEADER)},
        {"depth": bags.compressed(MM, "16UC1; png compressed ")},
        {"depth": bags.compressed_metres(METRES)},
    ],
)
def test_every_form_gives_the_same_frame(parts):
    frame = decode_frame(GOOD | parts, EXPECTED)
    assert (frame.rgb.dtype, frame.depth_mm.dtype, frame.intrinsics) == ("u1", "u2", CAMERA)
    assert np.array_equal(frame.rgb, RGB)
    assert np.array_equal(frame.depth_mm, MM)


def test_another_cameras_info_is_refused_where_no_profile_can_tell():
    with pytest.raises(ValueError, match="camera_info: it is in 'depth'"):
        decode_frame(
            GOOD | {"info": bags.info(CAMERA, frame_id="depth")}, replace(EXPECTED, intrinsics=None)
        )


def test_grey_is_colour_too():
    frame = decode_frame(GOOD | {"color": bags.image(RGB[..., 0], "mono8")}, EXPECTED)
    assert np.array_equal(frame.rgb, RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("form", ["mono8", "mono16", "png", "jpeg"])
def test_a_mask_is_whatever_is_not_black(form):
    rope = abs(ROWS - COLUMNS) < 4
    levels = {"mono8": np.uint8(1), "mono16": np.uint16(256)}
    make = bags.image if form in levels else bags.compressed
    mask = make(rope * levels.get(form, np.uint8(255)), form)
    assert np.array_equal(decode_frame(GOOD | {"mask": mask}, EXPECTED).mask > 0, rope)


@pytest.mark.parametrize(
    "cloud",
    [
        bags.cloud(POINTS_M, RGB),
        bags.cloud(POINTS_M, RGB, real=">f8", name="rgba", padding=5),
        bags.cloud(POINTS_M[::-1], RGB[::-1]),
        bags.cloud(POINTS_M[MM > 0], RGB[MM > 0]),
        bags.cloud(np.vstack([POINTS_M, 2 * POINTS_M]), np.vstack([RGB, BGR])),
        bags.cloud(np.vstack([2 * POINTS_M, POINTS_M]), np.vstack([BGR, RGB])),
    ],
)
def test_a_cloud_gives_the_images_of_its_nearest_points(cloud):
    frame = decode_frame({"cloud": cloud}, EXPECTED)
    assert np.array_equal(frame.depth_mm, MM)
    assert np.array_equal(frame.rgb[MM > 0], RGB[MM > 0])


def test_a_cloud_with_no_colour_takes_it_from_the_image():
    parts = {"cloud": bags.cloud(POINTS_M), "color": GOOD["color"]}
    assert np.array_equal(decode_frame(parts, EXPECTED).rgb, RGB)
    assert not decode_frame({"cloud": bags.cloud(np.empty((0, 3)))}, EXPECTED).depth_mm.any()


def test_a_sparse_cloud_is_filled_between_its_points_and_nowhere_else():
    depth_m = np.where(COLUMNS < 30, 0.5, 0.8)
    depth_m[15:33, 39:57] = np.nan
    points_m = (CAMERA.every_ray * depth_m[..., None])[1::3, 1::3]
    found_mm = decode_frame({"cloud": bags.cloud(points_m)}, EXPECTED).depth_mm
    assert not found_mm[16:32, 40:56].any()
    assert np.array_equal(found_mm[depth_m > 0], 1e3 * depth_m[depth_m > 0])


@pytest.mark.parametrize(
    ("part", "message", "cause"),
    [
        ("color", bags.image(RGB, "yuv422"), "colour: its encoding is 'yuv422'; publish one of"),
        ("color", bags.compressed(BGR, "h264", prefix=HEADER), "its format is 'h264'"),
        ("mask", bags.compressed(RGB[..., 0] % 2, "jpeg"), "no bright pixel"),
        ("info", replace(bags.info(CAMERA), k=np.array([60, 4, 31, 0, 61, 24, 0, 0, 1.0])), "skew"),
        ("color", cut(GOOD["color"]), "bytes do not match"),
        ("color", replace(GOOD["color"], step=64, height=144), "bytes do not match"),
        ("color", cut(bags.compressed(BGR, "jpeg")), "cut short"),
        ("color", bags.compressed(MM, "16UC1; png compressed"), "16UC1"),
        ("depth", bags.image(MM[:, :60], "16UC1"), "60x48 .* 64x48; enable depth alignment"),
        ("depth", bags.image(MM, "16UC1", frame_id="depth_optical"), "enable depth alignment"),
        ("depth", bags.image(MM.astype("f4"), "32FC1"), "scale"),
        ("depth", bags.compressed(MM, "16UC1; compressedDepth rvl", prefix=HEADER), "RVL"),
        ("depth", bags.compressed(MM, "32FC1; compressedDepth", prefix=HEADER), "header"),
        ("depth", bags.compressed(BGR, "16UC1; jpeg compressed"), "compressedDepth topic"),
        ("depth", cut(bags.compressed_metres(METRES)), "cut short"),
        ("mask", bags.image(RGB[::2, ::2], "rgb8"), "mask: it is 32x24"),
        ("info", bags.info(replace(CAMERA, fx_px=0)), "calibrate the camera"),
        ("info", bags.info(replace(CAMERA, fx_px=66)), "contradicts the profile.* fx_px: 66 "),
        ("info", bags.info(replace(CAMERA, distortion=(0.1,))), r"distortion: \[0.1\]"),
        ("info", bags.info(replace(CAMERA, distortion_model="equidistant")), "equidistant"),
        ("cloud", bags.cloud(POINTS_M, frame_id="base_link"), "'base_link'.* optical frame"),
        ("cloud", bags.cloud(POINTS_M * [1, -1, -1]), "behind the camera"),
        ("cloud", bags.cloud(POINTS_M[..., [2, 0, 1]] * [1, -1, -1]), "optical frame"),
        ("cloud", bags.cloud(POINTS_M * 1e3), "scale"),
        ("cloud", cut(bags.cloud(POINTS_M)), "bytes do not match"),
        ("cloud", replace(bags.cloud(POINTS_M), fields=[]), "publish x, y and z"),
        ("cloud", replace(bags.cloud(POINTS_M), width=10**6), "crop it"),
    ],
)
def test_a_bad_part_is_refused_with_its_cause(part, message, cause, capfd):
    with pytest.raises(ValueError, match=cause):
        decode_frame(GOOD | {part: message}, EXPECTED)
    assert capfd.readouterr().err == ""


def test_rectified_binned_and_cropped_images_follow_their_camera_info():
    info = bags.info(Intrinsics(200, 150, 130.0, 130.0, 99.0, 75.0, distortion=(-0.3,)))
    info.p[[0, 2, 5, 6]] = 120, 98, 122, 78
    info.binning_x = info.binning_y = 2
    info.roi = replace(info.roi, x_offset=36, y_offset=30, width=128, height=96)
    unknown = replace(EXPECTED, intrinsics=None, rectified=True)
    assert decode_frame(GOOD | {"info": info}, unknown).intrinsics == CAMERA


def send(assembler, now_s, **stamps_s):
    for part, stamp_s in stamps_s.items():
        pixels, encoding = (MM, "16UC1") if part == "depth" else (RGB, "rgb8")
        assembler.add(part, bags.image(pixels, encoding, stamp_s), now_s)
    return assembler.frame(now_s)


def test_only_the_frame_that_is_used_is_decoded_and_it_says_how_long_it_waited():
    assembler = FrameAssembler(("color", "depth", "mask"), EXPECTED)
    assembler.add("color", bags.image(RGB, "nonsense", 1.0), 5.0)
    assert send(assembler, 5.0, depth=1.0) is send(assembler, 5.1, depth=1.1, color=1.1) is None
    frame = send(assembler, 5.4, mask=1.1)
    assert (frame.stamp_s, frame.waited_s) == pytest.approx((1.1, 0.3))
    assert assembler.frame(5.4) is None


def test_a_driver_that_does_not_stamp_is_paired_by_arrival():
    assembler = FrameAssembler(GOOD, EXPECTED)
    assert all(send(assembler, 5 + n / 15, depth=0, color=0) for n in range(5))


@pytest.mark.parametrize(
    ("parts", "cause"), [(GOOD, "stamps do not follow"), ([*GOOD, "info"], "no camera_info comes")]
)
def test_streams_that_never_make_a_frame_say_why(parts, cause):
    assembler = FrameAssembler(parts, EXPECTED)
    with pytest.raises(ValueError, match=cause):
        any(send(assembler, n / 15, depth=1 + n / 15, color=900 + n / 15) for n in range(40))
