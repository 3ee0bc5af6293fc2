"""Every check that applies to a profile, in the profile's order."""

from collections.abc import Iterator

from hardware_profiles.schema import Profile
from twinloop_cli.doctor import camera_pose, joints, sensors, timing
from twinloop_cli.doctor.check import Check
from twinloop_cli.doctor.links import Link, links
from twinloop_cli.doctor.snapshot import Calibration, Force, ImageFormat, Snapshot, TaxelGrid
from twinloop_cli.doctor.wiring import check_wiring, connected
from twinloop_types.signals import JointSample


def examine(profile: Profile, snapshot: Snapshot) -> list[Check]:
    checks: list[Check] = []
    used = links(profile, snapshot.namespace)
    for link in used.values():
        checks += check_wiring(link, snapshot)
        if link.role == "listen" and connected(link, snapshot):
            checks += _traffic(profile, link, snapshot)
    if profile.maybe_camera:
        checks += _camera(profile, used["camera.depth_topic"].topic, snapshot, checks)
    return checks


def _traffic(profile: Profile, link: Link, snapshot: Snapshot) -> Iterator[Check]:
    topic = link.topic
    if not snapshot.messages.get(topic):
        yield Check(
            link.key,
            topic,
            "error",
            "It has a publisher, but no message arrived.",
            "Activate the driver's controller or stream, and check that no firewall drops its "
            "data. A slow topic needs a longer --listen.",
        )
        return
    match snapshot.messages[topic][-1].content:
        case JointSample():
            if link.part == "arm":
                yield from joints.check_arm(profile, topic, snapshot)
            gripper = profile.maybe_gripper
            if gripper and (link.part == "gripper" or not gripper.state_topic):
                yield from joints.check_gripper(profile, topic, snapshot)
        case bool(running):
            yield joints.check_program_running(topic, running)
        case float(percent):
            yield joints.check_speed_scaling(topic, percent)
        case Calibration() as calibration:
            yield sensors.check_calibration(topic, calibration, profile.camera)
            yield sensors.check_frame(link, snapshot.messages[topic], profile.camera.frame)
        case ImageFormat() as image:
            yield from sensors.check_image(link, image, profile.camera)
            yield from _stream(profile, link, snapshot)
        case TaxelGrid() as grid:
            yield sensors.check_taxels(topic, grid, profile.touch)
            yield from _stream(profile, link, snapshot)
        case Force(finite):
            if not finite:
                remedy = "Check that the driver is connected to the sensor."
                yield Check(link.key, topic, "error", "Its wrench is not finite.", remedy)
            yield from _stream(profile, link, snapshot)


def _stream(profile: Profile, link: Link, snapshot: Snapshot) -> Iterator[Check]:
    sensor, topic, ended_s = getattr(profile, link.part), link.topic, snapshot.ended_s
    messages, rate_key = snapshot.messages[topic], f"{link.part}.rate_hz"
    yield sensors.check_frame(link, messages, sensor.frame)
    yield from timing.check_rate(rate_key, topic, messages, sensor.rate_hz, ended_s)
    pause_s = timing.longest_pause_s(sensor.rate_hz)
    yield from timing.check_pauses(rate_key, topic, messages, pause_s, ended_s)
    yield timing.check_latency(f"{link.part}.max_latency_s", topic, messages, sensor.max_latency_s)


def _camera(profile: Profile, topic: str, snapshot: Snapshot, so_far: list[Check]) -> list[Check]:
    checks = [*camera_pose.check_frame_name(profile.camera.frame), camera_pose.check_view(profile)]
    wrong = {check.key for check in so_far if check.status == "error"}
    if wrong & {"camera.calibration", "camera.color_topic", "camera.depth_topic"}:
        return checks  # Whatever depth showed would only follow from that.
    if snapshot.frame_problem:
        text = f"Colour, depth and camera_info do not make a frame: {snapshot.frame_problem}."
        checks.append(Check("camera", topic, "error", text, "Correct the camera's driver."))
    elif snapshot.depth_mm is not None:
        checks += camera_pose.check_table(profile, topic, snapshot.depth_mm)
    return checks
