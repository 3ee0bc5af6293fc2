"""A hand-eye calibration beside a running cell, whose plant shows the camera a board."""

import json

from support import COMMAND, write_profile

LIGHT = """
touch: null
wrist: null
control: {commissioning_speed: 1}
cell: {eyelet: null}
camera:
  link: tool0
  optical_pose: {position_m: [0, 0.07, 0.075], rpy_rad: [-0.35, 0, 3.14]}
  calibration: {width_px: 320, height_px: 240, fx_px: 300, fy_px: 300, cx_px: 159.5, cy_px: 119.5}
  depth_topic: null
  rate_hz: 6
"""


def test_it_sees_the_board_moves_and_writes_nothing_if_cancelled(probe, background, tmp_path):
    profile, out = write_profile(tmp_path, LIGHT), tmp_path / "new.yaml"
    background(*COMMAND, "up", "--profile", profile, "--board", "main", "--clock", "lockstep")
    states = probe.twin()
    run = background(*COMMAND, "calibrate", "hand-eye", "--camera=main", "--out", out, "--json")
    probe.until(lambda: states[-1].lag_rad > 0.005 or run.poll() is not None, "a first step")
    run.ctrl_c()
    assert (run.wait(30), json.loads(run.output)["outcome"]) == (1, "cancelled")
    assert not out.exists()
