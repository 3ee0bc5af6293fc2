"""A log from a driver's bag: its joint states, and its commands as its controller played them."""

import math
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.calibration.actuator import MAX_JOINTS
from hardware_profiles.schema import Profile
from sim_bridge.calibration.actuator.logs import MAX_DURATION_S, Log, unwrapped
from sim_bridge.calibration.actuator.topics import Topics, beside, chosen, matching
from sim_bridge.playback import Playback
from twinloop_io.bags import bag_messages, open_bag
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory, TrajectoryPoint

MAX_MESSAGES = 12_000_000
"""An hour of three topics at 1 kHz."""
_LEAST_PERIOD_S = 0.0035
_SOON_S, _ONE_CYCLE_S = 0.5, 0.01
_STATES = "sensor_msgs/msg/JointState"
_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_POSITIONS = "std_msgs/msg/Float64MultiArray"
_SCALING = "std_msgs/msg/Float64"
_TRIAL_TOPIC = "/twinloop/trial/twin_joints"
_RECORD = "Record the driver's joint states and commands with `ros2 bag record`"


def read_bag_log(path: Path, topics: Topics, joints: Sequence[str], profile: Profile | None) -> Log:
    """On the recorder's clock, which like the twin's sees each message as it passes."""
    with open_bag(path) as reader:
        types = {link.topic: link.msgtype for link in reader.connections if link.msgcount}
        state, command, scaling = _chosen(path, types, topics, profile)
        links = [link for link in reader.connections if link.topic in (state, command, scaling)]
        if sum(link.msgcount for link in links) > MAX_MESSAGES:
            raise InputError(f"{path}: over {MAX_MESSAGES:,} messages. Split the bag.")
        player = _Player(tuple(joints or (profile.arm.names if profile else ())))
        first_s = None
        for topic, time_s, message in bag_messages(path, reader, links):
            first_s = time_s if first_s is None else first_s
            try:
                if message is None:
                    raise InputError("the message is damaged. Record again")
                if time_s - first_s > MAX_DURATION_S:
                    raise InputError(f"the bag is over {MAX_DURATION_S:g} s long. Split it")
                player.advance(time_s)
                if topic == state:
                    player.observe(message)
                elif topic == command:
                    player.command(message, types[command])
                else:
                    player.scale(message.data)
            except InputError as error:
                raise InputError(f"{path}: {topic} at {time_s - first_s:.2f} s: {error}.") from None
    if 0 < player.top_percent <= 1:
        raise InputError(
            f"{path}: {scaling} never passes 1, so it seems to be a fraction. "
            "Record it in percent, as UR's broadcaster publishes it."
        )
    if len(player.rows) < 2 or first_s is None:
        unheard = ", ".join(j for j in player.joints if j not in player.measured_rad) or "the arm"
        raise InputError(
            f"{path}: {state} has nothing of {unheard} after a command on {command}. "
            "Name the arm's topics with --state-topic and --command-topic."
        )
    times_s, commands_rad, measured_rad = map(np.array, zip(*player.rows, strict=True))
    times_s -= first_s
    return Log(
        path,
        player.joints,
        times_s,
        commands_rad,
        measured_rad,
        lambda row: f"{path}: {state} at {times_s[row]:.2f} s",
    )


def _chosen(
    path: Path, types: Mapping[str, str], topics: Topics, profile: Profile | None
) -> tuple[str, str, str | None]:
    if _TRIAL_TOPIC in types and topics.command in (None, _TRIAL_TOPIC):
        raise InputError(
            f"{path}: a trial's bag holds the twin's joints before the command filter, and not "
            f"what the arm was sent. {_RECORD}."
        )

    def of_type(*kinds: str) -> list[str]:
        return [topic for topic, kind in types.items() if kind in kinds]

    arm = profile.arm if profile else None
    states, commands = of_type(_STATES), of_type(_TRAJECTORY, _POSITIONS)
    usual = arm.command_topic if arm else None
    # Joint states are commands only to someone who says so.
    commands += states if topics.command else matching(states, usual)
    for role, able, kinds in (
        ("state", states, "JointState"),
        ("command", commands, "JointTrajectory or Float64MultiArray"),
    ):
        if not able:
            raise InputError(f"{path}: no {role} topic, with messages of {kinds}. {_RECORD}.")
    usual_state = arm.state_topic if arm else "joint_states"
    if topics.command and not topics.state:
        command = chosen(path, "command", commands, topics.command, usual)
        states = beside([each for each in states if each != command], command.rpartition("/")[0])
    state = chosen(path, "state", states or of_type(_STATES), topics.state, usual_state)
    commands = commands if topics.command else beside(commands, state)
    command = chosen(path, "command", commands, topics.command, usual)
    if command == state:
        raise InputError(f"{path}: {state} is given as both state and command. Give two topics.")
    namespace = posixpath.commonpath([f"/{state}", f"/{command}"]).rstrip("/") + "/"
    scalings, usual = of_type(_SCALING), arm.speed_scaling_topic if arm else None
    if not topics.scaling:
        # Not another arm's.
        scalings = [each for each in scalings if each.startswith(namespace)]
        scalings = matching(scalings, usual) or [t for t in scalings if t.endswith("speed_scaling")]
        if not scalings:
            return state, command, None
    return state, command, chosen(path, "scaling", scalings, topics.scaling, usual)


class _Player:
    """Stands in for the controller. It keeps a row for each joint state after the first command."""

    def __init__(self, joints: tuple[str, ...]) -> None:
        self.joints = joints
        self.measured_rad: dict[str, float] = {}
        self.rows: list[tuple[float, Array, Array]] = []
        self.top_percent = 0.0
        self._playback: Playback | None = None
        self._now_s, self._scaling, self._driver_ahead_s = 0.0, 1.0, 0.0

    def advance(self, now_s: float) -> None:
        if self._playback:
            self._playback.advance(max(now_s - self._now_s, 0.0) * self._scaling)
        self._now_s = now_s

    def scale(self, percent: float) -> None:
        self.top_percent = max(self.top_percent, percent)
        self._scaling = min(max(percent / 100, 0.0), 1.0) if math.isfinite(percent) else 0.0

    def observe(self, state: Any) -> None:
        pairs = zip(state.name, state.position.tolist(), strict=False)
        heard = {name: position for name, position in pairs if math.isfinite(position)}
        self.measured_rad |= heard
        if stamp_s := _seconds(state.header.stamp):
            self._driver_ahead_s = stamp_s - self._now_s
        due = not self.rows or self._now_s - self.rows[-1][0] >= _LEAST_PERIOD_S
        if self._playback and due and self.joints[0] in heard and self._scaling:
            self.rows.append((self._now_s, self._playback.setpoint_rad, self._pose_rad()))

    def command(self, message: Any, kind: str) -> None:
        if kind == _POSITIONS:
            if len(message.data) != len(self.joints):
                raise InputError(
                    f"{len(message.data)} positions with no names. "
                    "Name them all, in order, with --joints or --profile"
                )
            names = list(self.joints)
        else:
            names = message.joint_names if kind == _TRAJECTORY else message.name
        self.joints = self.joints or tuple(names)
        if not 0 < len(self.joints) <= MAX_JOINTS or len(set(self.joints)) < len(self.joints):
            raise InputError(f"it needs 1 to {MAX_JOINTS} joints, each once. Give --joints")
        if absent := set(self.joints) - set(names):
            raise InputError(f"it does not command {min(absent)}. Check --joints and --profile")
        if not set(self.joints) <= set(self.measured_rad):
            return
        order, pose_rad = [names.index(joint) for joint in self.joints], self._pose_rad()

        def picked(values: Array, *, needed: bool = True) -> Array:
            if not (needed or len(values)):
                return values
            if len(values) != len(names) or not np.isfinite(values).all():
                raise InputError("a command lacks a number for each joint. Record position control")
            return np.asarray(values[order])

        playback = self._playback = self._playback or Playback(self.joints, pose_rad)
        if kind != _TRAJECTORY:
            playback.jump(picked(message.data if kind == _POSITIONS else message.position))
            return
        points = tuple(
            TrajectoryPoint(
                _seconds(point.time_from_start),
                picked(point.positions),
                picked(point.velocities, needed=False),
                picked(point.accelerations, needed=False),
            )
            for point in message.points
        )
        start_s = _seconds(message.header.stamp)
        clock_s = self._now_s + self._driver_ahead_s - start_s if start_s else 0.0
        # The controller drops those that are empty, out of order or over.
        times_s = [point.time_s for point in points]
        if points and (np.diff(times_s) > 0).all() and times_s[-1] >= clock_s:
            # A first point one cycle away is the next setpoint: the arm's lag never gets into it.
            pose_rad = playback.setpoint_rad if times_s[0] <= _ONE_CYCLE_S else pose_rad
            # Only a wrapped angle is a whole turn from where it is to be so soon.
            from_rad = unwrapped(np.array([points[0].positions_rad, pose_rad]))[1]
            from_rad = from_rad if times_s[0] < _SOON_S else pose_rad
            playback.start(Trajectory(self.joints, points), from_rad, self._speeds_rad_s(), clock_s)

    def _pose_rad(self) -> Array:
        return np.array([self.measured_rad[joint] for joint in self.joints])

    def _speeds_rad_s(self) -> Array:
        """From positions: drivers' velocities may be missing."""
        if len(self.rows) < 2:
            return np.zeros(len(self.joints))
        (then_s, _, then_rad), (now_s, _, now_rad) = self.rows[-5:][0], self.rows[-1]
        return ((now_rad - then_rad + math.pi) % math.tau - math.pi) / (now_s - then_s)


def _seconds(time: Any) -> float:
    return float(time.sec + time.nanosec * 1e-9)
