"""The wrist's guard and a first move, as a person at a new cell meets them."""

import threading

import numpy as np
import pytest
from geometry_msgs.msg import WrenchStamped

from ros_support import node_command, panned, twinloop
from support import write_profile

LIGHT = "camera: null\ntouch: null\ncontrol: {state_timeout_s: 2, stall_timeout_s: 3}\n"
NUDGE = "--by=0.05,0,0,0,0,0"


@pytest.fixture
def wrist(probe):
    """A sensor that reads `force_n` once that is set. Commands block this thread, so it has one."""
    publisher = probe.create_publisher(WrenchStamped, "/wrench", 10)
    reading, ended, random = {}, threading.Event(), np.random.default_rng(0)

    def publish():
        while not ended.wait(0.02):
            if reading:
                message = WrenchStamped()
                message.wrench.force.z = reading["force_n"] + random.normal(0, 0.05)
                publisher.publish(message)

    thread = threading.Thread(target=publish)
    thread.start()
    yield reading
    ended.set()
    thread.join()


def test_the_arm_moves_only_once_its_wrist_is_heard_and_zeroed(
    probe, wrist, background, tmp_path, state_folder
):
    plant = write_profile(tmp_path, LIGHT + "wrist: null", "plant.yaml")
    cell = write_profile(tmp_path, LIGHT + "wrist: {topic: /wrench, tool_mass_kg: 0}")
    background(*node_command("plant", profile=plant))
    for role in ("twin", "perception", "executor"):
        background(*node_command(role, profile=cell, robot="plant"))
    states = probe.twin()
    assert "wrench is silent" in twinloop("status")[1]["hindrance"]

    wrist["force_n"] = 60.0
    probe.until(lambda: states[-1].fault.code == "overload", "the overload")
    probe.until(lambda: any(state_folder.glob("wrist/*.json")), "its record")
    assert twinloop("resume")[0] == 1
    assert twinloop("zero")[:2] == (0, {"zeroed": True, "message": None})
    probe.until(lambda: not any(state_folder.glob("wrist/*.json")), "the record to go")
    assert twinloop("resume")[0] == 0

    status, far, _ = twinloop("move", panned(1.0))
    assert (status, far["outcome"], far["fault"]) == (1, "rejected", "cell_unconfirmed")
    status, near, _ = twinloop("move", NUDGE, "--gap", 0.07)
    assert (status, near["outcome"]) == (0, "succeeded"), near
    now = twinloop("status")[1]
    assert (now["joints_rad"][0], now["gap_m"]) == pytest.approx((0.05, 0.07), abs=0.002)
