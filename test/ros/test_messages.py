from dataclasses import replace

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message

from hardware_profiles.schema.camera import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE
from perception_bridge.streams.frames import Expected, decode_frame
from twinloop_io.image_messages import decode_color
from twinloop_io.ros import images, messages
from twinloop_io.ros.basic import to_time
from twinloop_types.geometry import Pose
from twinloop_types.images import Intrinsics, RgbdFrame
from twinloop_types.motion import Grip, Halt, MotionRequest, MoveJoints, MoveTool, SyncRope


def wired(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    depth_mm = random.integers(0, 3, (4, 6), np.uint16) * 700
    rgb = random.integers(0, 256, (4, 6, 3), np.uint8)
    return RgbdFrame(
        12.5, rgb, depth_mm, Intrinsics(6, 4, 6.0, 6.1, 2.5, 1.5, distortion=(-0.2, 0.05))
    )


def test_nanoseconds_never_round_up_to_a_second():
    time = to_time(1.9999999999)
    assert (time.sec, time.nanosec) == (2, 0)


@pytest.mark.parametrize(
    "command",
    [
        Halt(),
        SyncRope(),
        Grip(0.03),
        MoveJoints(np.arange(6.0), 0.5),
        MoveTool(Pose.from_rpy((1, 2, 3), (0.1, 0.2, 0.3)), 0.25),
    ],
)
def test_requests_survive_the_wire(command):
    request = MotionRequest(7, command)
    assert repr(messages.request_from_msg(wired(messages.request_to_msg(request)))) == repr(request)


@pytest.mark.parametrize(
    "types",
    [
        {"color": IMAGE, "depth": IMAGE, "info": CAMERA_INFO},
        {"color": IMAGE, "depth": COMPRESSED_IMAGE, "info": CAMERA_INFO},
        {"cloud": CLOUD, "info": CAMERA_INFO},
    ],
)
def test_frames_survive_the_wire(frame, types):
    sent = images.frame_to_msgs(frame, "optical", types)
    read = decode_frame({part: wired(sent[part]) for part in sent}, Expected(rate_hz=15, hold_s=1))
    assert (read.stamp_s, read.intrinsics) == (frame.stamp_s, frame.intrinsics)
    assert np.array_equal(read.rgb, frame.rgb)
    assert np.array_equal(read.depth_mm, frame.depth_mm)


def test_a_jpeg_keeps_its_colours(frame):
    orange = replace(frame, rgb=np.full_like(frame.rgb, (232, 88, 28)))
    sent = images.frame_to_msgs(orange, "optical", {"color": COMPRESSED_IMAGE})["color"]
    assert decode_color(wired(sent)) == pytest.approx(orange.rgb.astype(int), abs=2)


def test_a_view_of_an_image_is_sent_with_its_own_step(frame):
    turned = np.rot90(frame.rgb)
    assert np.array_equal(decode_color(wired(images.image_to_msg(turned, 1, ""))), turned)
