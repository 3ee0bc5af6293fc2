"""A look for a part, over real rclpy, by a camera that has only a fixture to register on."""

import sys
import time
from dataclasses import replace

import numpy as np
from twinloop import msg

from benchmarks.part_scenes import Stage
from hardware_profiles.entities import cell_entities
from hardware_profiles.loading import load_profile
from perception_bridge.objects.poses import apart
from twinloop_io.ros import images, names
from twinloop_io.ros.entities import look_to_msg, sightings_from_msg
from twinloop_types.estimates import PARTS, Look
from twinloop_types.geometry import Pose

from support import SEED, write_profile

CELL = """cell:
  eyelet: null
  entities:
    block:
      box_m: [0.12, 0.08, 0.03]
      fixed: true
      start: {x_m: 0.5, y_m: 0.05}
      told_within: {position_m: 0.001, angle_rad: 0.005}
    brick: {box_m: [0.05, 0.03, 0.02], mass_kg: 0.05, start: {x_m: [0.4, 0.6], y_m: [-0.2, -0.1]}}
"""


def test_a_part_is_published_once_it_is_wanted(background, probe, tmp_path):
    profile = load_profile(path := write_profile(tmp_path, CELL))
    node = [sys.executable, "-m", "twinloop_runtime.ros.node_main", "perception"]
    background(*node, "--ros-args", "--disable-external-lib-logs", "-p", f"profile:={path}")
    *_, block, brick = cell_entities(profile.cell)
    truth = Pose.from_rpy((0.5, -0.12, 0.01), (0, 0, 0.4))
    frames = Stage(profile, [block, brick]).frames({"block": block.pose, "brick": truth}, SEED, 5)
    camera, kinds, random = profile.camera, profile.camera.message_types, np.random.default_rng(0)
    publishers = {
        part: probe.create_publisher(images.message_class(kind), camera.topics[part], 2)
        for part, kind in kinds.items()
    }

    def publish():
        fresh = replace(frames[random.integers(len(frames))], stamp_s=time.time())
        for part, message in images.frame_to_msgs(fresh, camera.frame, kinds).items():
            publishers[part].publish(message)

    asking, heard = (
        probe.create_publisher(msg.Look, names.LOOK, 1),
        probe.collect(msg.Items, names.SIGHTINGS),
    )
    probe.create_timer(0.1, publish)
    probe.create_timer(0.3, lambda: asking.publish(look_to_msg(Look(PARTS, ("brick",)))))
    probe.until(lambda: heard and heard[-1].registered, "the brick")
    (seen,) = sightings_from_msg(heard[-1]).seen
    off_m, off_rad = apart(brick.shape.symmetry.nearest(seen.pose, truth), truth)
    # With no arm in view, one small fixture leaves the camera's scale in some doubt.
    assert off_m < 3 * seen.sigma_m < 0.006
    assert off_rad < 3 * seen.sigma_rad < 0.1
