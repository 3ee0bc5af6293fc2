"""A healthy cell's snapshot. Each test makes one mistake in it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hardware_profiles.loading import load_profile
from sim_bridge.twin.driver_settings import Settings
from twinloop_runtime.doctor import snapshot as heard
from twinloop_runtime.doctor.links import links
from twinloop_runtime.doctor.snapshot import Endpoint, Message, Snapshot
from twinloop_runtime.ros.listener import own_ends

from doctor.snapshots import (
    COLOR,
    DEPTH,
    GENTLE_ROBOTIQ,
    INFO,
    JOINTS,
    RUNNING,
    SCALING,
    START_S,
    TAXELS,
    WRENCH,
    joints,
    stream,
    table_depth_mm,
)
from support import write_profile


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """A site that has named its taxels, and measured its camera."""
    camera = "{calibration: {fx_px: 615.1}, optical_pose: {position_m: [1.28, 0.2401, 0.8]}}"
    own = f"touch: {{revisions: {{hardware: uSkin}}}}\ncamera: {camera}"
    return load_profile(write_profile(tmp_path_factory.mktemp("site"), own))


@pytest.fixture
def cell(profile):
    camera, snapshot = profile.camera, Snapshot(ended_s=START_S + 2, ours=own_ends(profile))
    for link in links(profile, "/").values():
        ends = snapshot.publishers if link.role == "listen" else snapshot.subscribers
        durability = "transient_local" if link.topic == RUNNING else "volatile"
        ends[link.topic] = [Endpoint("driver", link.type, "reliable", durability)]
        snapshot.importable_actions.add(link.type)
    scaled = {"joints": profile.arm.names, "speed_scaling_interface_name": "speed_scaling/factor"}
    snapshot.settings = {
        "arm": Settings(scaled),
        "gripper": Settings({"max_effort_interface": ""}, (GENTLE_ROBOTIQ,)),
    }
    snapshot.messages = {
        JOINTS: joints(profile.arm.names) + joints([profile.gripper.joint], rate_hz=50),
        SCALING: stream(100.0, 100),
        RUNNING: [Message(True, START_S)],
        COLOR: stream(heard.ImageFormat("rgb8", 640, 480), 15, camera.frame),
        DEPTH: stream(heard.ImageFormat("16UC1", 640, 480), 15, camera.frame),
        INFO: stream(replace(camera.intrinsics, distortion=(0.0,) * 5), 15, camera.frame),
        WRENCH: stream(heard.Force(finite=True), 500, profile.wrist.frame),
        TAXELS: stream(heard.TaxelGrid(7, 4, 168), 100, profile.touch.frame),
    }
    snapshot.frames["main"] = heard.Frames(table_depth_mm(camera))
    # UR's own kinematics at 0.1 rad on every joint, from its Denavit-Hartenberg twists.
    links_rad = [(0.1, twist) for twist in np.pi / 2 * np.array([1, 0, 0, 1, -1, 0])]
    snapshot.base_from_tcp = np.linalg.multi_dot(Rotation.from_euler("ZX", links_rad).as_matrix())
    return snapshot
