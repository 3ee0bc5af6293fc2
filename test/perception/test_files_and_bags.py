import struct
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

from hardware_profiles.loading import load_profile
from perception_bridge.streams.bag import read_bag
from perception_bridge.streams.files import read_frame, read_image, read_intrinsics
from twinloop_types.errors import InputError
from twinloop_types.images import Intrinsics, RgbdFrame

import bags
from support import write_profile

CAMERA = Intrinsics(64, 48, 60.0, 61.0, 31.0, 24.0, distortion=(-0.2, 0.05))
_RANDOM = np.random.default_rng(0)
RGB = _RANDOM.integers(0, 2, (48, 64, 3), np.uint8) * 255
MM = _RANDOM.integers(300, 1500, (48, 64), np.uint16) * (_RANDOM.random((48, 64)) > 0.1)
METRES = np.where(MM, MM / 1e3, np.nan)
FRAMES = [RgbdFrame(n / 10, RGB, MM + n, CAMERA) for n in range(5)]
K, D, P = (
    [60, 0, 31, 0, 61, 24, 0, 0, 1],
    [-0.2, 0.05, 0, 0, 0],
    [55, 0, 30, 0, 0, 56, 23] + [0] * 5,
)
YAML = f"""image_width: 64
image_height: 48
camera_matrix: {{rows: 3, cols: 3, data: {K}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {D}}}
projection_matrix: {{rows: 3, cols: 4, data: {P}}}
"""
ECHO = "header:\n  frame_id: optical\nheight: 48\nwidth: 64\ndistortion_model: plumb_bob\n"
ECHO += yaml.safe_dump({"d": D, "k": K}) + "---\n"
INI = "[image]\nwidth\n64\nheight\n48\n[c]\ncamera matrix\n{}\ndistortion\n{}\n".format(
    *(" ".join(map(str, values)) for values in (K, D))
)


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            assert cv2.imwrite(str(path), content)
        elif isinstance(content, Image.Image):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def files(save):
    color = save("color.png", RGB[..., ::-1])
    return {"color": color, "depth": save("mm.png", MM), "camera_info": save("info.yaml", YAML)}


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def png_that_claims(side_px):
    data, header = encoded(".png", MM), b"IHDR" + struct.pack(">IIB4x", side_px, side_px, 16)
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("key", "name", "content"),
    [
        ("color", "a.png", Image.fromarray(RGB).convert("RGBA")),
        ("color", "a.png", Image.fromarray(RGB).quantize(8)),
        ("color", "a.png", RGB[..., ::-1] * np.uint16(257)),
        ("color", "a.tif", RGB[..., ::-1] * np.uint16(257)),
        ("color", "a.tif", Image.fromarray(RGB).quantize(8)),
        ("color", "façade.jpg", encoded(".png", RGB[..., ::-1])),
        ("depth", "a.tif", Image.fromarray(MM.astype(">u2"))),
        ("depth", "a.tif", METRES.astype("f4")),
        ("depth", "a.tif", np.nan_to_num(METRES, nan=np.inf)),
        ("camera_info", "a.txt", ECHO),
        ("camera_info", "a.txt", (ECHO * 2 + ECHO[:40]).replace("\n", "\r\n").encode("utf-16")),
        ("camera_info", "a.txt", ECHO.replace("\nk:", "\nK:").replace("\nd:", "\nD:")),
        ("camera_info", "a.yml", "%YAML:1.0\n---\n" + YAML.replace("{r", "!!opencv-matrix {r")),
        ("camera_info", "a.ini", INI),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_every_way_to_save_a_frame_reads_the_same(files, save, key, name, content):
    frame = read_frame(**files | {key: save(name, content)})
    assert frame.intrinsics == CAMERA
    assert np.array_equal(frame.rgb, RGB)
    assert np.array_equal(frame.depth_mm, MM)


@pytest.mark.parametrize("mode", ["1", "L", "LA"])
def test_grey_files(files, save, mode):
    path = save("grey.png", Image.fromarray(RGB[..., 0]).convert(mode))
    assert np.array_equal(read_frame(**files | {"color": path}).rgb, RGB[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("key", "name", "content", "cause"),
    [
        ("color", "a.png", b"", "not a readable image"),
        ("color", "a.png", encoded(".png", RGB)[:-200], "cut short"),
        ("color", "a.jpg", encoded(".jpg", RGB)[:-200], "cut short"),
        ("color", "a.png", RGB[:40], "64x48 .* 64x40"),
        ("depth", "a.tif", encoded(".tif", MM)[:-300], "cut short"),
        ("depth", "a.png", png_that_claims(9000), "9000x9000, over the limit"),
        ("depth", "a.png", png_that_claims(10**6), "lower resolution"),
        ("depth", "a.png", RGB[..., 0], "8-bit"),
        ("depth", "a.png", RGB, "colour, not depth"),
        ("depth", "a.png", 0 * MM, "no depth"),
        ("depth", "a.tif", MM.astype("f4"), "scale"),
        ("camera_info", "a.png", RGB, "not text"),
        ("camera_info", "a.yaml", "name: a", "no camera_matrix"),
        ("camera_info", "a.yaml", YAML.replace("64", "72"), "72x48, and .* 64x48"),
        ("camera_info", "a.yaml", YAML.replace("64", "64.5"), "whole number"),
        ("camera_info", "a.yaml", YAML.replace("[60", "[0"), "focal length"),
        ("camera_info", "a.yaml", YAML.replace("[60", "[.nan"), "finite"),
        ("camera_info", "a.yaml", YAML.replace("[60, 0", "[60"), "8 numbers"),
        ("camera_info", "a.yaml", YAML.replace("plumb_bob", "omni"), "omni"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_refused_by_name_and_quietly(files, save, capfd, key, name, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_frame(**files | {key: save(name, content)})
    assert name in str(refusal.value)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_damage_anywhere_is_read_or_refused_and_never_printed(save, capfd, suffix):
    random, refused = np.random.default_rng(2), 0
    for _ in range(100):
        data = np.frombuffer(encoded(suffix, RGB[:8, :8]), np.uint8).copy()
        data[random.integers(len(data), size=3)] = random.integers(256, size=3)
        try:
            read_image(save(f"a{suffix}", data.tobytes()))
        except InputError:
            refused += 1
    assert refused > 10
    assert capfd.readouterr().err == ""


def test_swapped_files_and_rectified_ones(files):
    with pytest.raises(InputError, match="Swap"):
        read_frame(files["depth"], files["color"], files["camera_info"])
    rectified = read_intrinsics(files["camera_info"], rectified=True)
    assert rectified == Intrinsics(64, 48, 55, 56, 30, 23)


@pytest.fixture
def camera(tmp_path):
    size = "width_px: 64, height_px: 48, fx_px: 60, fy_px: 61, cx_px: 31, cy_px: 24"
    text = f"camera: {{calibration: {{{size}, distortion: {D}}}}}"
    return load_profile(write_profile(tmp_path, text)).camera


def frames_in(path, camera=None, **topics):
    """Each frame's number, or else its problem."""
    return [
        each.problem or int(each.frame.depth_mm.max() - MM.max())
        for each in read_bag(path, camera, topics)
    ]


@pytest.mark.parametrize(("storage", "suffix"), [("mcap", "mcap"), ("sqlite3", "db3")])
def test_a_bag_reads_as_a_folder_or_a_file_and_not_when_cut(tmp_path, camera, storage, suffix):
    folder = bags.write_bag(tmp_path / "bag", FRAMES, storage)
    file = folder / f"bag.{suffix}"
    for each, frame in zip(read_bag(folder, None, {}), FRAMES, strict=True):
        assert (each.frame.stamp_s, each.arrived_s - 0.05) == pytest.approx((frame.stamp_s,) * 2)
        assert each.frame.intrinsics == CAMERA
        assert np.array_equal(each.frame.rgb, RGB)
    (folder / "metadata.yaml").unlink()
    assert frames_in(file, camera) == frames_in(folder) == [0, 1, 2, 3, 4]
    file.write_bytes(file.read_bytes()[:30000])
    with pytest.raises(InputError, match="cannot read the bag"):
        frames_in(file)


def test_bad_frames_in_a_bag_are_told_and_passed(tmp_path):
    recorded = list(bags.records(FRAMES))
    recorded[5][2].encoding = "8UC1"
    recorded[10] = (*recorded[10][:2], b"\0\1\0\0junk")
    first, bad, second, damaged, last = frames_in(bags.write_records(tmp_path / "bag", recorded))
    assert (first, second, last) == (0, 2, 4)
    assert "8UC1" in bad
    assert f"{bags.COLOR} is damaged" in damaged


def test_a_whole_drivers_topics_are_told_apart_but_two_cameras_are_not(tmp_path, camera):
    recorded = [
        *bags.records(FRAMES),
        (0, f"{bags.COLOR}/compressed", bags.compressed(RGB, "jpeg")),
        (0, "/camera/camera/depth/image_rect_raw", bags.image(MM, "16UC1", frame_id="depth")),
        (0, "/camera/camera/infra1/image_rect_raw", bags.image(RGB[..., 0], "mono8")),
        (0, "/camera/camera/aligned_depth_to_color/camera_info", bags.info(CAMERA)),
    ]
    assert frames_in(bags.write_records(tmp_path / "one", recorded)) == [0, 1, 2, 3, 4]
    second = [(time_s, f"/left{topic}", each) for time_s, topic, each in bags.records(FRAMES[:2])]
    two = bags.write_records(tmp_path / "two", recorded + second)
    with pytest.raises(InputError, match=rf"(?s)name one.*/left{bags.DEPTH} \(2 Image\)"):
        frames_in(two)
    assert frames_in(two, camera) == [0, 1, 2, 3, 4]
    assert frames_in(two, camera, depth=f"left{bags.DEPTH}") == [0, 1]
    assert frames_in(bags.write_records(tmp_path / "left", second), camera) == [0, 1]
    with pytest.raises(InputError, match="no PointCloud2 is recorded on /points"):
        frames_in(two, camera, cloud="/points")


def test_rectified_images_are_not_undistorted_again(tmp_path, camera):
    recorded = [*bags.records(FRAMES), (0, "/image_rect_color", bags.image(RGB, "rgb8"))]
    with pytest.raises(InputError, match="is rectified"):
        frames_in(bags.write_records(tmp_path / "bag", recorded), camera, color="image_rect_color")


def test_clouds_and_late_masks_in_a_bag(tmp_path):
    points_m, mask = CAMERA.every_ray * METRES[..., None], bags.image(RGB[..., 0], "mono8", 2)
    recorded = [(time_s, "/points", bags.cloud(points_m, RGB, time_s)) for time_s in (1.9, 2, 2.1)]
    recorded += [(2.3, "/mask", mask), (9, "/info", bags.info(CAMERA))]
    bag = bags.write_records(tmp_path / "bag", recorded)
    assert frames_in(bag) == [0, 0, 0]
    (masked,) = read_bag(bag, None, {"mask": "/mask"})
    assert (masked.frame.stamp_s, masked.frame.waited_s) == pytest.approx((2, 0.3))
    assert np.array_equal(masked.frame.mask, RGB[..., 0])


def test_a_bag_in_which_nothing_pairs_is_refused(tmp_path):
    recorded = list(bags.records(FRAMES))
    for _, _, color in recorded[1::3]:
        color.header.stamp = replace(color.header.stamp, sec=500)
    with pytest.raises(InputError, match="stamps do not follow"):
        frames_in(bags.write_records(tmp_path / "bag", recorded))
