import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from twinloop_cli.main import app
from twinloop_types.errors import InputError

from bags import DEPTH, image, records, write_bag, write_records
from ropes import errors_m, facing, photograph, wave
from support import twinloop

TRUE_M = wave(np.random.default_rng(1002))
ROPE = ["--rope-color", "#E8581C", "--diameter", "0.007"]
INFO = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [615, 0, 319.5, 0, 615, 239.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


def perceive(*arguments):
    result = CliRunner().invoke(
        app, ["perceive", *map(str, arguments), "--json"], catch_exceptions=False
    )
    return result.exit_code, json.loads(result.stdout)


@pytest.fixture(scope="module")
def frame():
    return photograph([TRUE_M], holes=0.05)


@pytest.fixture
def files(frame, tmp_path):
    def write(depth=frame.depth_mm):
        depth_file = tmp_path / ("depth.png" if depth.dtype == np.uint16 else "depth.tiff")
        cv2.imwrite(str(depth_file), depth)
        cv2.imwrite(str(tmp_path / "color.png"), frame.rgb[..., ::-1])
        (tmp_path / "info.yaml").write_text(INFO)
        return [
            "rope",
            "--color",
            tmp_path / "color.png",
            "--depth",
            depth_file,
            "--camera-info",
            tmp_path / "info.yaml",
        ]

    return write


def test_millimetres_and_metres_give_the_same_rope_and_an_overlay(frame, files, tmp_path):
    status, millimetres, _ = twinloop(
        "perceive", *files(), *ROPE, "--overlay", tmp_path / "seen.png"
    )
    depth_m = (frame.depth_mm / 1e3).astype(np.float32)
    depth_m[::2][depth_m[::2] == 0] = np.nan
    assert (status, millimetres) == perceive(*files(depth_m), *ROPE)
    points_m = np.array(millimetres["points_m"])
    assert errors_m(points_m, facing(points_m, TRUE_M))[0] < 0.005
    assert len(millimetres["sigma_m"]) == len(millimetres["visible"]) == len(points_m)
    drawn = cv2.imread(str(tmp_path / "seen.png"))
    column, row = (2 * frame.intrinsics.pixels(points_m[50]) + 0.5).round().astype(int)
    assert drawn[row, column].argmax() == 1


@pytest.mark.parametrize("scale", [4, 0.25])
def test_scaled_depth_is_refused_with_its_scale(frame, files, scale):
    with pytest.raises(InputError, match=rf"depth.png: .* {scale}(\.\d)? times .* scale of depth"):
        perceive(*files((frame.depth_mm * scale).astype(np.uint16)), *ROPE)


def test_no_rope_of_that_colour_is_a_no(files):
    status, document = perceive(*files(), "--rope-color", "#2040FF", "--diameter", "0.007")
    assert (status, document["found"], document["points_m"]) == (1, False, [])


@pytest.mark.parametrize("click", [False, True])
def test_no_colour_is_needed(frame, files, click):
    column, row = frame.intrinsics.pixels(TRUE_M[200]).astype(int)
    _, document = perceive(*files(), "--diameter", "0.007", *[f"--click={column},{row}"] * click)
    assert document["length_m"] == pytest.approx(0.45, abs=0.005)


def test_a_click_outside_the_image_is_refused(files):
    with pytest.raises(InputError, match="640,10 is outside the 640x480"):
        perceive(*files(), *ROPE, "--click", "640,10")


def test_a_mask_stands_in_for_the_colour(frame, files, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), (frame.rgb[..., 2] < 90).astype(np.uint8))
    _, document = perceive(*files(), "--mask", tmp_path / "mask.png", "--diameter", "0.007")
    assert document["length_m"] == pytest.approx(0.45, abs=0.005)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--diameter", "7"),
        ("--diameter", "nan"),
        ("--rope-color", "orange"),
        ("--length", "-1"),
        ("--near", "1,2"),
        ("--click", "left"),
        ("--overlay", "out.txt"),
    ],
)
def test_a_wrong_option_is_named(files, flag, value):
    with pytest.raises(InputError, match=flag):
        perceive(*files(), *ROPE, f"{flag}={value}")


def test_a_bag_is_tracked_past_a_bad_frame(tmp_path):
    ropes_m = [TRUE_M + np.array([0, 0.008 * index, 0]) for index in range(5)]
    frames = [photograph([m], stamp_s=10 + index / 15) for index, m in enumerate(ropes_m)]
    bad = image(np.zeros((480, 640), np.uint8), "mono8", frames[2].stamp_s)
    recorded = [
        (at_s, topic, bad if topic == DEPTH and index // 3 == 2 else message)
        for index, (at_s, topic, message) in enumerate(records(frames))
    ]
    bag = write_records(tmp_path / "bag", recorded)
    status, document = perceive("bag", bag, *ROPE, "--overlay", tmp_path / "seen")
    assert (status, document["found"], len(list((tmp_path / "seen").iterdir()))) == (0, 4, 4)
    assert "mono8" in document["bad_frames"][0]["problem"]
    points_m = np.array(document["frames"][-1]["points_m"])
    assert errors_m(points_m, facing(points_m, ropes_m[-1]))[0] < 0.005


def test_a_bag_of_scaled_depth_is_refused(frame, tmp_path):
    bag = write_bag(tmp_path / "bag", [replace(frame, stamp_s=1.0, depth_mm=4 * frame.depth_mm)])
    with pytest.raises(InputError, match="scale"):
        perceive("bag", bag, "--profile", "ur5e_2f85")
