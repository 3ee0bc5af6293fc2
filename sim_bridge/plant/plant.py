"""A simulated cell that takes what a driver takes and gives what a driver gives."""

import math
from dataclasses import dataclass, field

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.actuators import PlantActuators, servo_gain
from sim_bridge.plant.building import build_world, per_joint
from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.faults import JAWS_OPEN, NO_FAULT, NO_MOTION, Injector
from sim_bridge.plant.force_sensors import PlantTouch, PlantWrist
from sim_bridge.plant.gel import PlantGel
from sim_bridge.plant.link import Link
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream
from sim_bridge.plant.trajectory_controller import TrajectoryController, rejection
from sim_bridge.plant.truth import Truth, TruthKeeper
from sim_bridge.world.cell import TIMESTEP_S
from sim_bridge.world.turns import shifted, whole_turns_rad
from twinloop_types.geometry import Array
from twinloop_types.images import MAIN_CAMERA, RgbdFrame
from twinloop_types.signals import GelFrame, JointSample, Touch, Trajectory, Wrench

_STATUS_RATE_HZ = 100.0


@dataclass
class Readings:
    """What the drivers publish after one step."""

    joints: list[JointSample] = field(default_factory=list)
    speed_scaling_percent: float | None = None
    wrench: Wrench | None = None
    touch: Touch | GelFrame | None = None
    frames: list[RgbdFrame] = field(default_factory=list)
    """At most one of each camera."""


class Plant:
    def __init__(
        self,
        profile: Profile,
        scene: Scene,
        fault: str = NO_FAULT,
        injector: type[Injector] = Injector,
    ) -> None:
        """`profile` is the declared one. The scene says how the plant differs from it."""
        self.speed_scaling = 1.0
        """The teach pendant's slider, from 0 to 1."""
        self.program_running = True
        """False after a protective stop or a reflex. The controller keeps its old trajectory."""
        self.filming = set(profile.cameras)
        """The cameras that take frames. A host that needs few may save their rendering."""
        self.world = world = build_world(profile, scene)
        declared, profile = profile, scene.plant.profile or profile
        self._profile, self._scene, self._fault = profile, scene, fault
        self._names = profile.arm.names
        self._servo_rad = world.robot.positions_rad
        self._controller = TrajectoryController(self._names, self._servo_rad)
        self._servo_gain = servo_gain(scene)
        self._actuators = PlantActuators(profile, scene, world.robot) if scene.actuators else None
        self._finger_target = world.robot.finger_position
        self._grip_n = profile.gripper.force_n if profile.maybe_gripper else math.nan
        self._cycles = max(round(profile.arm.state_rate_hz * TIMESTEP_S), 1)
        self._deadband_rad = profile.arm.per_joint("deadband_rad")
        self._dragged_rad = self._geared_rad = self._servo_rad
        self._play_rad = per_joint(profile, scene.errors, "backlash", 0.0) / 2
        self.cameras = {
            name: PlantCamera(profile.cameras[name], scene, world, name)
            for name in declared.cameras
        }
        for name, camera in self.cameras.items():
            camera.reported_lens = declared.cameras[name].intrinsics
        self._wrist = PlantWrist(profile.wrist, scene.seed, world) if profile.maybe_wrist else None
        if self._wrist and (scene.errors or scene.plant.profile):
            self._wrist.misjudge(declared, scene.errors)
        self._touch = PlantTouch(profile.touch, scene.seed, world) if profile.maybe_touch else None
        self._gel = PlantGel(profile.gel, scene.seed, world) if profile.maybe_gel else None
        self._wrenches: Link[Wrench] = Link(scene.seed, Stream.WRIST_LINK)
        self._touches: Link[Touch | GelFrame] = Link(scene.seed, Stream.TOUCH_LINK)
        self._last_step_rad = 0 * self._servo_rad
        self._injector = injector(fault, scene, world, profile.cell)
        self._steps, self._was_running = 0, True
        self._truth = TruthKeeper(world, scene)

    @property
    def following(self) -> bool:
        """Whether the controller is still playing a trajectory."""
        return self._controller.playing

    def command_arm(self, trajectory: Trajectory, now_s: float) -> str | None:
        """Returns why the controller rejected it, if it did."""
        if reason := rejection(trajectory, self._names, now_s):
            return reason
        if self._deaf:
            return None
        robot = self.world.robot
        order = [trajectory.names.index(name) for name in self._names]
        first_rad = trajectory.points[0].positions_rad[order]
        turns_rad = whole_turns_rad(self._profile, robot.positions_rad - first_rad)
        on_our_turn = shifted(trajectory, turns_rad[np.argsort(order)])
        return self._controller.receive(
            on_our_turn, self._encoders_rad, robot.velocities_rad_s, now_s
        )

    def command_positions(self, positions_rad: Array) -> None:
        """A forward controller: no interpolation, no limit and no timeout."""
        if self._deaf:
            return
        last_rad = self._controller.setpoint_rad
        positions_rad = positions_rad + whole_turns_rad(self._profile, last_rad - positions_rad)
        step_rad, most_rad = positions_rad - last_rad, self._profile.arm.quirks.reflex_step_rad
        if most_rad and np.abs(step_rad - self._last_step_rad).max() > most_rad:
            self.program_running = False
        self._last_step_rad = step_rad
        self._controller.jump(positions_rad)

    def command_gripper(self, position: float) -> None:
        if self._fault != JAWS_OPEN and np.isfinite(position):
            gripper = self._profile.gripper
            self._finger_target = gripper.position(gripper.gap_m(position))

    def grip_with(self, force_n: float) -> None:
        """From now on, whatever the profile declares."""
        servo = self.world.model.actuator(self._profile.gripper.joint)
        for values in (servo.gainprm, servo.biasprm, servo.forcerange):
            values[:] *= force_n / self._grip_n
        self._grip_n = force_n

    def step(self, now_s: float) -> Readings:
        """Advance by one physics step, which ends at `now_s`."""
        profile, robot = self._profile, self.world.robot
        scaling = self.speed_scaling * self.program_running
        if self._wrist and self.program_running and not self._was_running:
            self._wrist.start_program()
        self._was_running = self.program_running
        setpoint_rad = self._cycle_controller(scaling)
        if self._actuators:
            self._servo_rad = self._actuators.step(setpoint_rad, running=self.program_running)
        elif self.program_running:
            target_rad = self._against_friction(setpoint_rad)
            self._servo_rad = self._servo_rad + self._servo_gain * (target_rad - self._servo_rad)
        self._geared_rad = _trailing(self._geared_rad, self._servo_rad, self._play_rad)
        robot.drive(self._geared_rad, self._finger_target)
        self.world.step()
        self._injector.step()
        self._steps += 1
        self._truth.step()
        readings = Readings()
        if self._due(profile.arm.state_rate_hz):
            wrapped_rad = self._encoders_rad - whole_turns_rad(profile, self._encoders_rad)
            readings.joints.append(JointSample(self._names, wrapped_rad, robot.velocities_rad_s))
        if profile.maybe_gripper and self._due(profile.gripper.state_rate_hz):
            readings.joints.append(self._finger_sample())
        if self._injector.silent != "touch":
            self._feel(now_s)
        readings.wrench = self._wrenches.receive(now_s)
        readings.touch = self._touches.receive(now_s)
        for name, camera in self.cameras.items():
            if frame := camera.deliver(now_s):
                readings.frames.append(frame)
            silent = self._injector.silent == "camera" and name == MAIN_CAMERA
            if name in self.filming and not silent and self._due(camera.rate_hz):
                # MuJoCo leaves its bodies where they were before its last step.
                camera.expose(now_s - self.world.model.opt.timestep, self._injector.hidden_m)
        if self._due(_STATUS_RATE_HZ):
            readings.speed_scaling_percent = 100 * scaling
            self._truth.look()
        return readings

    def truth(self) -> Truth:
        return self._truth.truth(self._steps * TIMESTEP_S, fault_begun=self._injector.begun)

    @property
    def _encoders_rad(self) -> Array:
        """They are on the motors' side of the backlash."""
        return self.world.robot.positions_rad + (self._servo_rad - self._geared_rad)

    @property
    def _deaf(self) -> bool:
        starting = self._steps * TIMESTEP_S < self._profile.arm.quirks.deaf_for_s
        return starting or self._fault == NO_MOTION

    def _cycle_controller(self, scaling: float) -> Array:
        """A controller that is faster than the physics is felt as the mean of its cycles."""
        cycles = self._cycles
        total_rad = self._controller.advance(TIMESTEP_S * scaling / cycles)
        for _ in range(cycles - 1):
            total_rad = total_rad + self._controller.advance(TIMESTEP_S * scaling / cycles)
        return total_rad / cycles

    def _against_friction(self, setpoint_rad: Array) -> Array:
        """A joint stays where it is until its setpoint is a deadband away."""
        self._dragged_rad = _trailing(self._dragged_rad, setpoint_rad, self._deadband_rad)
        return self._dragged_rad

    def _due(self, rate_hz: float) -> bool:
        cycles_per_step = rate_hz * TIMESTEP_S
        cycles = self._steps * cycles_per_step + 1e-9
        return int(cycles) > int(cycles - cycles_per_step)

    def _feel(self, now_s: float) -> None:
        profile = self._profile
        if self._wrist and self._due(profile.wrist.rate_hz):
            self._wrenches.send(self._wrist.read(now_s), profile.wrist, now_s)
        if self._touch and self._due(profile.touch.rate_hz):
            self._touches.send(self._touch.read(now_s), profile.touch, now_s)
        if self._gel and self._due(profile.gel.rate_hz):
            for finger in profile.gel.fingers:
                self._touches.send(self._gel.read(finger, now_s), profile.gel, now_s)

    def _finger_sample(self) -> JointSample:
        gripper = self._profile.gripper
        step = gripper.stroke / gripper.steps
        position = np.rint(self.world.robot.finger_position / step) * step
        return JointSample((gripper.joint,), np.array([position]), np.zeros(1))


def _trailing(last_rad: Array, leader_rad: Array, slack_rad: Array) -> Array:
    return leader_rad + (last_rad - leader_rad).clip(-slack_rad, slack_rad)
