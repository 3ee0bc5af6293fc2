from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped

from benchmarks.object_scenes import film, looking_at, standing
from hardware_profiles.loading import load_profile
from hardware_profiles.ros.told import PoseInbox
from hardware_profiles.schema.values import Placement
from perception_bridge.objects.poses import apart
from perception_bridge.optics import Optics
from perception_bridge.registrar import Registrar
from perception_bridge.ros.objects import ObjectTopics
from twinloop_io.ros.basic import to_seconds
from twinloop_types.geometry import Pose
from twinloop_types.images import Intrinsics

from support import SEED, write_profile

CELL = """cell:
  objects: {cube: {size_m: [0.04, 0.04, 0.04]}, lid: {size_m: [0.08, 0.08, 0.02]}}
  eyelet: {markers: [{id: 3, size_m: 0.06, position_m: [0.05, 0, -0.038]}]}
"""
POST = """cell:
  entities:
    post:
      box_m: [0.08, 0.08, 0.004]
      fixed: true
      start: {x_m: [0.4, 0.6], y_m: [0.0, 0.2]}
      told_within: {position_m: 0.002, angle_rad: 0.02}
      markers: [{id: 4, size_m: 0.06, position_m: [0, 0, 0.002]}]
"""
NARROW = Intrinsics(240, 200, 615.0, 615.0, 119.5, 99.5)


def topics_for(probe, profile, calibrated):
    placement = Placement(
        position_m=tuple(calibrated.position_m), rpy_rad=tuple(calibrated.rpy_rad)
    )
    camera = profile.camera.model_copy(update={"optical_pose": placement})
    profile = profile.model_copy(update={"maybe_camera": camera})
    return ObjectTopics(probe, profile), Registrar(profile).unregistered


def test_any_marked_fixture_is_placed_and_again_once_the_camera_is_registered(probe, tmp_path):
    profile = load_profile(write_profile(tmp_path, POST))
    post, (marker,) = (
        Pose.from_rpy((0.5, 0.1, 0.002), (0, 0, 0.3)),
        profile.cell.entities["post"].markers,
    )
    view, error_m = looking_at(post.position_m, 0.9, 0.6, 1.0), np.array([0.006, 0, 0])
    frame = film(np.random.default_rng(SEED), view, [], [(marker, post @ marker.pose)], NARROW)
    topics, registration = topics_for(probe, profile, view.shifted(error_m))
    inbox, stamps_s = PoseInbox(probe, profile), count(10)

    def placed(registration):
        heard = {}

        def hear():
            topics.look(frame, registration, next(stamps_s))
            topics.publish()
            heard.update(inbox.take())
            return heard

        probe.until(hear, "the post's pose")
        return heard["post"]

    assert apart(placed(registration), post.shifted(error_m))[0] < 0.001
    assert np.less(
        apart(placed(replace(registration, without_fixtures=(view, Optics()))), post), (0.001, 0.02)
    ).all()


def test_the_fixture_is_latched_and_boxes_come_at_a_bounded_rate(probe, tmp_path):
    profile = load_profile(write_profile(tmp_path, CELL))
    eyelet, (marker,) = (
        profile.cell.eyelet.pose.shifted(np.array([0.03, 0, 0])),
        profile.cell.eyelet.markers,
    )
    view, cube = (
        looking_at(eyelet.position_m, 0.9, 0.6, 1.0),
        standing(np.full(3, 0.04), 0.5, 0.14, np.eye(3)),
    )
    frame = film(
        np.random.default_rng(SEED), view, [cube], [(marker, eyelet @ marker.pose)], NARROW
    )
    topics, registration = topics_for(probe, profile, view)
    heard = probe.collect(PoseWithCovarianceStamped, "twinloop/objects/cube")
    probe.until(lambda: probe.count_subscribers("/twinloop/objects/cube"), "discovery")
    for index in range(7):
        topics.look(frame, registration, 10 + index / 10)
        probe.until(lambda: topics.publish() or len(heard) > index // 2, "the cube")  # noqa: B023
    assert [to_seconds(each.header.stamp) for each in heard] == pytest.approx(
        [10, 10.2, 10.4, 10.6]
    )
    position, covariance = heard[-1].pose.pose.position, heard[-1].pose.covariance.reshape(6, 6)
    assert (position.x, position.y, position.z) == pytest.approx((0.5, 0.14, 0.02), abs=0.0015)
    assert np.linalg.eigvalsh(covariance).min() > 0
    assert topics.problems == {"box lid": "not seen"}

    inbox, poses = PoseInbox(probe, profile), []
    probe.until(lambda: poses.append(inbox.take()) or poses[-1], "the latched fixture")
    assert poses[-1]["eyelet"].position_m == pytest.approx(eyelet.position_m, abs=0.001)
