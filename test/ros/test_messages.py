import array

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message

from twinloop_types.geometry import Pose
from twinloop_types.images import Intrinsics, RgbdFrame
from twinloop_types.motion import Grip, Halt, MotionRequest, MoveJoints, MoveTool, SyncRope
from twinloop_types.ros import images, messages
from twinloop_types.ros.basic import to_time


def wired(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    depth_mm = random.integers(0, 3, (4, 6), np.uint16) * 700
    rgb = random.integers(0, 256, (4, 6, 3), np.uint8)
    return RgbdFrame(12.5, rgb, depth_mm, Intrinsics(6, 4, 600.0, 610.0, 2.5, 1.5))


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


def test_other_encodings_and_padded_rows_give_the_same_frame(frame):
    color, depth, info = images.frame_to_msgs(frame, "optical")
    padded = np.pad(frame.rgb[..., ::-1].reshape(4, 18), ((0, 0), (0, 2)))
    color.encoding, color.step, color.data = "bgr8", 20, array.array("B", padded.tobytes())
    metres = np.where(frame.depth_mm, frame.depth_mm / 1000, np.nan).astype(">f4")
    depth.encoding, depth.step, depth.is_bigendian = "32FC1", 24, 1
    depth.data = array.array("B", metres.tobytes())
    read = images.frame_from_msgs(wired(color), wired(depth), wired(info))
    assert (read.stamp_s, read.intrinsics) == (frame.stamp_s, frame.intrinsics)
    assert np.array_equal(read.rgb, frame.rgb)
    assert np.array_equal(read.depth_mm, frame.depth_mm)


@pytest.mark.parametrize(
    ("which", "field", "value", "cause"),
    [
        (0, "encoding", "yuv422", "publish rgb8 or bgr8"),
        (1, "width", 3, "enable depth alignment"),
        (1, "step", 2, "do not match"),
        (2, "k", np.zeros(9), "calibrate the camera"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(frame, which, field, value, cause):
    parts = images.frame_to_msgs(frame, "optical")
    setattr(parts[which], field, value)
    with pytest.raises(ValueError, match=cause):
        images.frame_from_msgs(*parts)
