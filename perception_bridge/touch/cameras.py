"""A marker-gel camera on one pad or on each."""

import numpy as np

from hardware_profiles.schema import GelSensor
from perception_bridge.touch.channel import Channel
from perception_bridge.touch.feeling import Feeling, pull_n
from perception_bridge.touch.gel import GelReading, GelTracker
from twinloop_types.signals import GelFrame, Touch

_REST_EVERY_S = 10.0
"""Open fingers renew their reference image this often, since gel and lamps drift."""


class GelPads:
    source = "gel"

    def __init__(self, sensor: GelSensor) -> None:
        self._sensor, self._keys = sensor, sensor.fingers
        self.channels = {
            key: Channel(key.removesuffix("_topic"), noisy=sensor.noise_levels > 0)
            for key in self._keys.values()
        }
        self._trackers = {finger: GelTracker() for finger in self._keys}
        self._readings: dict[int, GelReading] = {}
        self._rested_s: dict[int, float] = {}
        self._clear = self._slipped = False

    def observe(self, frame: Touch | GelFrame, now_s: float) -> None:
        if not (isinstance(frame, GelFrame) and frame.finger in self._keys):
            return
        finger, sensor = frame.finger, self._sensor
        channel, tracker = self.channels[self._keys[finger]], self._trackers[finger]
        heard_s, shape = channel.heard_s, (sensor.height_px, sensor.width_px, 3)
        if not channel.admit(frame.rgb, shape, frame.stamp_s, now_s):
            return
        if self._clear and self._rest_is_due(finger, now_s):
            tracker.rest()
            self._rested_s[finger] = now_s
        try:
            reading = tracker.update(np.rot90(frame.rgb, -sensor.quarter_turns))
        except ValueError as error:
            channel.heard_s = heard_s
            channel.refuse(str(error))
        else:
            self._readings[finger] = reading
            self._slipped |= reading.slipping

    def rest(self, *, clear: bool, still: bool) -> None:
        self._clear = clear
        if not clear:
            self._rested_s.clear()

    def grasped(self) -> None:
        self._slipped = False

    def feel(self) -> Feeling:
        sensor, readings = self._sensor, self._readings
        # The cameras face each other, so their x axes are opposed. One gel feels half the pull.
        shears_px = [each.shear_px * [(-1) ** finger, 1] for finger, each in readings.items()]
        return Feeling(
            touching=any(each.contact for each in readings.values()),
            squeezed=all(each.contact for each in readings.values()),
            moved=self._slipped,
            normal_n=sensor.normal_n_per_unit
            * float(np.mean([r.normal for r in readings.values()])),
            shear_n=sensor.shear_n_per_px * pull_n(2 * np.mean(shears_px, axis=0)),
        )

    def _rest_is_due(self, finger: int, now_s: float) -> bool:
        if finger not in self._rested_s or finger not in self._readings:
            return True
        return now_s - self._rested_s[finger] > _REST_EVERY_S and not self._readings[finger].contact
