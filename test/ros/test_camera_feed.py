"""The camera's forms and faults, over real rclpy."""

import sys
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from twinloop.msg import RopeEstimate

from hardware_profiles.loading import load_profile
from sim_bridge.ros.drivers import playable
from twinloop_io.ros import images, names
from twinloop_runtime.doctor.examine import examine
from twinloop_runtime.ros.listener import listen
from twinloop_types.images import RgbdFrame

from support import write_profile

NODE = [sys.executable, "-m", "twinloop_runtime.ros.node_main"]
SMALL = "width_px: 160, height_px: 120, fx_px: 154, fy_px: 154, cx_px: 79.5, cy_px: 59.5"
COMPRESSED = (
    "color_topic: /rgb/compressed, color_transport: compressed, "
    "depth_topic: /depth/compressedDepth, depth_transport: compressedDepth"
)
CLOUD = "color_topic: null, depth_topic: null, cloud_topic: /points"


def start(background, role, tmp_path, form):
    text = f"camera: {{{form}, calibration: {{{SMALL}, distortion: [-0.36, 0.11]}}}}"
    path = write_profile(tmp_path, text)
    background(*NODE, role, "--ros-args", "--disable-external-lib-logs", "-p", f"profile:={path}")
    return playable(load_profile(path))


def test_bad_frames_are_counted_and_skipped_while_good_ones_go_on(background, probe, tmp_path):
    camera = start(background, "perception", tmp_path, COMPRESSED).camera
    publishers = {
        part: probe.create_publisher(images.message_class(kind), camera.topics[part], 5)
        for part, kind in camera.message_types.items()
    }
    ropes = probe.collect(RopeEstimate, names.ROPE)
    reports = probe.collect(DiagnosticArray, "/diagnostics")
    rgb, depth_mm = np.zeros((120, 160, 3), np.uint8), np.full((120, 160), 1000, np.uint16)
    plan = {"damage": False, "stamp_s": time.time()}

    def publish():
        plan["stamp_s"] += 1 / 15
        frame = RgbdFrame(plan["stamp_s"], rgb, depth_mm, camera.intrinsics)
        messages = images.frame_to_msgs(frame, camera.frame, camera.message_types)
        if plan["damage"]:
            messages["depth"].data = messages["depth"].data[:60]
        for part, message in messages.items():
            publishers[part].publish(message)

    def count(key):
        values = [value for each in reports for status in each.status for value in status.values]
        return max((int(value.value) for value in values if value.key == key), default=0)

    probe.create_timer(1 / 15, publish)
    probe.until(lambda: ropes and count("camera_paired"), "good frames")
    assert count("bad_frames") == 0
    plan["damage"] = True
    probe.until(lambda: count("bad_frames") >= 3, "bad frames in /diagnostics")
    ropes.clear()
    plan.update(damage=False, stamp_s=1.0)  # The camera has restarted, and its clock with it.
    probe.until(lambda: len(ropes) > 3 and count("camera_clock_restarts") == 1, "good frames again")


@pytest.mark.parametrize("form", [COMPRESSED, CLOUD], ids=["compressed", "cloud"])
def test_the_plant_sends_the_declared_form_and_doctor_finds_the_table(background, tmp_path, form):
    profile = start(background, "plant", tmp_path, form)
    checks = examine(profile, listen(profile, "/", listen_s=0.5, discovery_s=60))
    timed = ("rate_hz", "max_latency_s", "state_timeout_s")
    assert [c for c in checks if c.status != "ok" and not c.key.endswith(timed)] == []
    assert any(check.message.startswith("Depth puts") for check in checks)
