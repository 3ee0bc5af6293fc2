import numpy as np

from perception_bridge.rope.overlay import rope_overlay
from twinloop_types.estimates import RopeEstimate
from twinloop_types.images import RgbdFrame


def test_only_what_is_ahead_of_the_lens_is_drawn(profile):
    lens = profile.camera.intrinsics
    frame = RgbdFrame(0.0, np.zeros((480, 640, 3), np.uint8), np.zeros((480, 640), np.uint16), lens)
    line_m = np.linspace([0.1, 0, -0.2], [0.1, 0, 0.8], 100)
    rope = RopeEstimate(
        stamp_s=0, points_m=line_m, visible=np.ones(100, bool), sigma_m=np.full(100, 0.001)
    )
    image = rope_overlay(frame, rope)
    columns = np.nonzero(image[:960].any(axis=2))[1] / 2
    assert abs(columns.min() - (lens.cx_px + lens.fx_px * 0.1 / 0.8)) < 4
