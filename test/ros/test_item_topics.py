# ruff: noqa: F821
"""Items on demand, over real rclpy."""

import sys
import time
from dataclasses import replace

import pytest
from std_msgs.msg import Header
from twinloop.msg import Items, RopeEstimate

from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.plant import build_world
from twinloop_io.ros import images

from support import SEED


@pytest.mark.parametrize(
    ("task", "topic"), [("place_object", "items_wanted"), ("push_object", "cubes_wanted")]
)
def test_items_are_published_once_they_are_wanted(background, probe, profile, task, topic):
    node = [sys.executable, "-m", "twinloop_runtime.ros.node_main", "perception"]
    background(*node, "--ros-args", "--disable-external-lib-logs")
    camera, kinds = profile.camera, profile.camera.message_types
    # With no twin, perception does not register the camera.
    scene = stage(profile, SEED, task, {})
    scene = replace(scene, cell_from_camera=camera.optical_pose.pose)
    lens = PlantCamera(camera, scene, build_world(profile, scene))
    lens.expose(0.0)
    frame = lens.deliver(1.0)
    publishers = {
        part: probe.create_publisher(images.message_class(kind), camera.topics[part], 2)
        for part, kind in kinds.items()
    }

    def publish():
        fresh = replace(frame, stamp_s=time.time())
        for part, message in images.frame_to_msgs(fresh, camera.frame, kinds).items():
            publishers[part].publish(message)

    wanted = probe.create_publisher(Header, f"twinloop/{topic}", 1)
    ropes, heard = (
        probe.collect(RopeEstimate, "twinloop/rope"),
        probe.collect(Items, "twinloop/items"),
    )
    probe.create_timer(0.15, publish)
    probe.until(lambda: len(ropes) > 3, "frames to be seen")
    assert not heard
    probe.create_timer(0.3, lambda: wanted.publish(Header()))
    probe.until(lambda: heard, "the items")
    estimate = items_from_msg(heard[0])
    assert (heard[0].header.frame_id, estimate.registered) == ("base_link", False)
    seen, staged = (
        sorted(filter(None, items), key=lambda item: item.pose.position_m[0])
        for items in (estimate.items, (scene.item, scene.struck))
    )
    for item, true in zip(seen, staged, strict=True):
        assert item.shape is true.shape
        assert item.pose.position_m == pytest.approx(true.pose.position_m, abs=0.002)
        assert sorted(item.size_m) == pytest.approx(sorted(true.size_m), abs=0.003)
