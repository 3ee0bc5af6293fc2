"""The perception node, from the twin's topic and a made-up rope estimate to the contact topic."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
from twinloop import msg

from benchmarks.slip import kits
from perception_bridge.ros.camera_feed import CameraFeed
from perception_bridge.ros.objects import ObjectTopics
from perception_bridge.ros.perception_part import PerceptionPart
from perception_bridge.vision import Vision
from qualification.host import LocalCell
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.node import Inbox
from twinloop_types.estimates import RopeEstimate, RopeSize
from twinloop_types.motion import TwinMode

from support import SEED, changed


def test_a_rope_that_is_seen_to_slide_is_published_as_slipping(probe, profile, monkeypatch):
    profile = kits(profile)["fingers"]
    state = LocalCell(changed(profile, maybe_camera=None), SEED).tick()
    seen = SimpleNamespace(gap_m=0.03, tail_m=0.07)

    def observe(vision, frame, now_s):
        along_m = np.linspace([0, 0, 0], [0.5, 0, 0], 100) - [seen.tail_m, 0, 0]
        return RopeEstimate(
            stamp_s=now_s - 0.1,
            points_m=state.cell_from_tool.position_m + along_m,
            visible=np.ones(100, bool),
            sigma_m=np.full(100, 0.0007),
            size=RopeSize(length_m=0.5, diameter_m=0.006),
            registered=True,
        )

    monkeypatch.setattr(Vision, "observe", observe)
    monkeypatch.setattr(CameraFeed, "frame", lambda *_: SimpleNamespace(waited_s=0.0))
    monkeypatch.setattr(ObjectTopics, "look", lambda *_: None)
    probe.inbox, probe.now_s = partial(Inbox, probe), 1.0
    (part := PerceptionPart(probe, profile, "")).connect()
    twin = probe.create_publisher(msg.TwinState, names.TWIN_STATE, qos.sensor(4))
    contacts = probe.collect(msg.ContactEstimate, names.CONTACT)

    def lasts(purchase):
        probe.now_s += 0.02
        told = {"stamp_s": probe.now_s, "gap_m": seen.gap_m, "gap_command_m": 0.0}
        ready = replace(state, mode=TwinMode.READY, **told)
        twin.publish(messages.twin_state_to_msg(ready, profile.frame, ""))
        part.tick(probe.now_s)
        return [each.purchase for each in contacts[-20:]] == [purchase] * 20

    probe.until(partial(lasts, "none"), "empty fingers")
    seen.gap_m = 0.006
    probe.until(partial(lasts, "held"), "the grasp")
    seen.tail_m = 0.062
    probe.until(partial(lasts, "slipping"), "the slide")
