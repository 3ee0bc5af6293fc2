from functools import partial

from sensor_msgs.msg import Image

from benchmarks.slip import GEL
from perception_bridge.ros.touch_feed import TouchFeed
from perception_bridge.touch.observer import ContactObserver
from sim_bridge.plant.plant import Plant
from sim_bridge.ros.plant_topics import PlantTopics
from twinloop_io.ros.node import Inbox

from support import SEED, Furnished, changed


def test_the_plants_gels_and_wrist_reach_the_observer_and_a_bad_image_is_counted(probe, profile):
    profile = changed(profile, maybe_camera=None, maybe_touch=None, maybe_gel=GEL)
    probe.inbox = partial(Inbox, probe)
    plant, topics = (
        Plant(profile, Furnished().stage(profile, SEED, {})),
        PlantTopics(probe, profile),
    )
    feed, observer = TouchFeed(probe, profile), ContactObserver(profile)

    def all_heard():
        now_s = plant.world.data.time + 0.002
        topics.publish(plant.step(now_s), True, now_s)
        feed.pour(observer, now_s)
        return all(channel.fresh(now_s) for channel in observer.channels.values())

    probe.until(all_heard, "both gels and the wrist")
    assert set(observer.channels) == {"gel.left_topic", "gel.right_topic", "wrist.topic"}
    assert not observer.counts

    stray = probe.create_publisher(Image, GEL.right_topic, 1)

    def counted():
        stray.publish(Image(width=320, height=240, encoding="rgb8", step=960))
        feed.pour(observer, plant.world.data.time)
        return observer.counts

    probe.until(counted, "the empty image")
    assert set(observer.counts) == {"gel.right bad"}
