"""The rope's estimate, the user's mask and the skill's expectation, over real rclpy."""

import sys
import time
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from twinloop.msg import RopeEstimate

from hardware_profiles.loading import load_profile
from twinloop_io.ros import images, names

from ropes import lying, photograph
from support import write_profile

DOWNWARD = "optical_pose: {position_m: [0.5, 0, 0.7], rpy_rad: [3.141592654, 0, 0]}"


def test_a_masked_rope_is_found_where_it_is_expected_and_then_lost(background, probe, tmp_path):
    path = write_profile(tmp_path, f"camera: {{mask_topic: /mask, {DOWNWARD}}}")
    node = [sys.executable, "-m", "twinloop_runtime.ros.node_main", "perception"]
    background(*node, "--ros-args", "--disable-external-lib-logs", "-p", f"profile:={path}")
    camera = load_profile(path).camera
    drawn = photograph([lying(np.array([-0.25, 0.25]), np.full(2, y_m)) for y_m in (-0.15, 0.15)])
    mask = (drawn.rgb[..., 2] < 90).astype(np.uint8)
    kinds = {part: kind for part, kind in camera.message_types.items() if part != "mask"}
    publishers = {
        part: probe.create_publisher(images.message_class(kind), camera.topics[part], 2)
        for part, kind in kinds.items()
    }
    masks = probe.create_publisher(Image, "/mask", 2)
    expected = probe.create_publisher(PointStamped, names.ROPE_EXPECTED, 1)
    ropes, near = probe.collect(RopeEstimate, names.ROPE), Point(x=0.5)

    def publish():
        grey = replace(drawn, stamp_s=time.time() + 1000, rgb=np.full_like(drawn.rgb, 128))
        for part, message in images.frame_to_msgs(grey, camera.frame, kinds).items():
            publishers[part].publish(message)
        masks.publish(images.image_to_msg(mask, grey.stamp_s, camera.frame))
        expected.publish(PointStamped(header=Header(frame_id="base_link"), point=near))

    def found_near():
        return ropes and ropes[-1].points and abs(ropes[-1].points[50].y - near.y) < 0.002

    probe.create_timer(0.15, publish)
    for y_m in (0.15, -0.15):
        near.y = y_m
        probe.until(found_near, f"the rope at y = {y_m}")
    rope = ropes[-1]
    assert abs(rope.length_m - 0.5) < 0.01
    assert len(rope.sigma_m) == len(rope.visible) == len(rope.points)
    assert camera.max_latency_s <= rope.age_s + 1e-6 < 60  # Whatever the camera's clock says.
    mask[:] = 0
    probe.until(lambda: ropes[-1].lost and not ropes[-1].points, "word that it is lost")
