"""Items on demand, over real rclpy."""

import sys
import time
from dataclasses import replace

import pytest
from std_msgs.msg import Header
from twinloop.msg import Items, RopeEstimate

from qualification.tasks.loading import task_named
from sim_bridge.plant.building import build_world
from sim_bridge.plant.camera import PlantCamera
from twinloop_io.ros import images
from twinloop_io.ros.entities import sightings_from_msg
from twinloop_tasks.common.items.item import ItemsEstimate

from made_up import (
    item_of,
)
from support import SEED


@pytest.mark.parametrize(
    ("task", "topic"),
    [
        pytest.param(task, topic, marks=pytest.mark.task(task))
        for task, topic in (("place_object", "items_wanted"), ("push_object", "cubes_wanted"))
    ],
)
def test_items_are_published_once_they_are_wanted(background, probe, profile, task, topic):
    node = [sys.executable, "-m", "twinloop_runtime.ros.node_main", "perception"]
    background(*node, "--ros-args", "--disable-external-lib-logs")
    camera, kinds = profile.camera, profile.camera.message_types
    # With no twin, perception does not register the camera.
    scene = task_named(task).stage(profile, SEED, {})
    scene = replace(scene, cameras={"main": camera.optical_pose.pose})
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
    estimate = ItemsEstimate.of(sightings_from_msg(heard[0]))
    assert (heard[0].header.frame_id, estimate.registered) == ("base_link", False)
    seen, staged = (
        sorted(items, key=lambda item: item.pose.position_m[0])
        for items in (
            estimate.items,
            [item_of(each) for each in scene.entities.values() if not each.fixed],
        )
    )
    for item, true in zip(seen, staged, strict=True):
        assert item.shape is true.shape
        assert item.pose.position_m == pytest.approx(true.pose.position_m, abs=0.002)
        assert sorted(item.size_m) == pytest.approx(sorted(true.size_m), abs=0.003)
