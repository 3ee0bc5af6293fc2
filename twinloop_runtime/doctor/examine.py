"""Every check that applies to a profile, in the profile's order."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from hardware_profiles.examples import examples
from hardware_profiles.schema import Profile
from twinloop_runtime.doctor import camera_pose, controllers, joints, sensors, timing, wrist
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.drift import check_drift
from twinloop_runtime.doctor.links import Link, links
from twinloop_runtime.doctor.snapshot import Force, Frames, ImageFormat, Packed, Snapshot, TaxelGrid
from twinloop_runtime.doctor.wiring import check_wiring, connected
from twinloop_types.images import Intrinsics
from twinloop_types.signals import JointSample
from twinloop_types.text import listed


def examine(profile: Profile, snapshot: Snapshot) -> list[Check]:
    checks: list[Check] = []
    used = links(profile, snapshot.namespace)
    for link in used.values():
        checks += check_wiring(link, snapshot)
        if link.role == "listen" and connected(link, snapshot):
            checks += _traffic(profile, link, snapshot)
        elif link.role != "listen":
            checks += controllers.check_controller(profile, link, snapshot)
    checks += controllers.check_managers(snapshot)
    for name in profile.cameras:
        own = {link.stream: link for link in used.values() if link.camera == name}
        leading = own.get("depth") or own.get("cloud") or own["color"]
        checks += _camera(profile, leading, snapshot, checks)
    checks += check_drift(profile, snapshot)
    if not snapshot.has_plant:  # It plays whatever the profile says.
        text = "It is a shipped example, and describes no real cell."
        checks += [
            Check(key, None, "error", text, f"{remedy[0].upper()}{remedy[1:]}.")
            for key, remedy in examples(profile).items()
        ]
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
    contents = [message.content for message in snapshot.messages[topic]]
    match contents[-1]:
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
        case Intrinsics() as heard:
            yield sensors.check_calibration(link, heard, camera := profile.cameras[link.camera])
            yield sensors.check_frame(link, snapshot.messages[topic], camera.frame)
        case ImageFormat():
            sensor = _sensor(profile, link)
            size = getattr(sensor, "calibration", sensor)
            for image in dict.fromkeys(each for each in contents if isinstance(each, ImageFormat)):
                yield from sensors.check_image(link, image, f"{size.width_px}x{size.height_px}")
            yield from _stream(profile, link, snapshot)
        case Packed():
            yield from _stream(profile, link, snapshot)
        case TaxelGrid() | Force() as last:
            if isinstance(last, TaxelGrid):
                yield sensors.check_taxels(topic, last, profile.touch)
            else:
                yield from wrist.check_wrist(profile, topic, snapshot)
            if bad := sum(isinstance(c, TaxelGrid | Force) and not c.finite for c in contents):
                text = f"Its forces are not finite in {bad} of {len(contents)} messages."
                remedy = "Check the driver's connection to the sensor."
                yield Check(link.key, topic, "error", text, remedy)
            yield from _stream(profile, link, snapshot)


def _sensor(profile: Profile, link: Link) -> Any:
    return profile.cameras[link.camera] if link.camera else getattr(profile, link.part)


def _stream(profile: Profile, link: Link, snapshot: Snapshot) -> Iterator[Check]:
    sensor, topic, ended_s = _sensor(profile, link), link.topic, snapshot.ended_s
    messages, rate_key = snapshot.messages[topic], f"{link.part}.rate_hz"
    if timing.has_two_senders(messages):
        nodes = listed({end.node for end in snapshot.publishers[topic]})
        remedy = "Give each sensor's driver a namespace of its own, and stop any bag that plays."
        yield Check(link.key, topic, "error", f"More than one publisher sends: {nodes}.", remedy)
    if link.stream == "mask":  # It may come at any rate, and is matched by its stamp alone.
        most_s = sensor.max_latency_s + sensor.mask_latency_s
        yield timing.check_latency(f"{link.part}.mask_latency_s", topic, messages, most_s)
        return
    yield sensors.check_frame(link, messages, sensor.frame)
    faster_will_do = link.stream == "color" and sensor.has_depth  # That sets the rate of frames.
    yield from timing.check_rate(
        rate_key, topic, messages, sensor.rate_hz, ended_s, faster_will_do=faster_will_do
    )
    pause_s = timing.longest_pause_s(sensor.rate_hz)
    yield from timing.check_pauses(rate_key, topic, messages, pause_s, ended_s)
    yield timing.check_latency(f"{link.part}.max_latency_s", topic, messages, sensor.max_latency_s)


def _camera(
    profile: Profile, leading: Link, snapshot: Snapshot, so_far: list[Check]
) -> list[Check]:
    """`leading` is the stream that paces its frames."""
    key, topic, frames = leading.part, leading.topic, snapshot.frames.get(leading.camera, Frames())
    pose = camera_pose.PoseCheck(profile, leading.camera, snapshot.resting_rad(profile.arm.names))
    checks = [*pose.frame_name(), *pose.view()]
    causes = {f"{key}.calibration", f"{key}.frame"}
    causes |= {each for each in profile.topics() if each.startswith(f"{key}.")}
    explained = any(check.status == "error" and check.key in causes for check in so_far)
    if frames.problems and not explained:
        bad, good = len(frames.problems), frames.good
        cause, _, remedy = Counter(frames.problems).most_common(1)[0][0].partition("; ")
        text = f"Perception would skip {bad} of {bad + good} sampled frames ({cause})."
        remedy = f"{remedy[:1].upper()}{remedy[1:]}." if remedy else "Correct the camera's driver."
        checks.append(Check(key, topic, "error" if bad >= good else "warning", text, remedy))
    if frames.depth_mm is not None and leading.stream != "color":
        checks += pose.table(topic, frames.depth_mm)
    return checks
