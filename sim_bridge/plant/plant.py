"""A simulated cell that takes what a driver takes and gives what a driver gives."""

from dataclasses import dataclass, field

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.faults import InjectedFault, SlipOnce
from sim_bridge.plant.force_sensors import PlantTouch, PlantWrist
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.trajectory_controller import TrajectoryController
from sim_bridge.plant.truth import Truth, rope_tension_n
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.robot import SERVO_LAG_S
from twinloop_types.signals import JointSample, RgbdFrame, Touch, Trajectory, Wrench

_STATUS_RATE_HZ = 100.0
_TENSION_SMOOTHING = 0.25
"""Per status cycle: averages over about 40 ms, so that one impact is not taken for tension."""


@dataclass
class Readings:
    """What the drivers publish after one step."""

    joints: list[JointSample] = field(default_factory=list)
    speed_scaling_percent: float | None = None
    wrench: Wrench | None = None
    touch: Touch | None = None
    frame: RgbdFrame | None = None


def build_world(profile: Profile, scene: Scene) -> World:
    world = World(
        profile,
        eyelet=(scene.cell_from_eyelet, scene.bore_radius_m) if profile.cell.maybe_eyelet else None,
        rope=scene.rope,
        pad_friction=scene.pad_friction,
        table_friction=scene.table_friction,
    )
    world.rope.lay(scene.rope_points_m)
    world.robot.place(profile.arm.per_joint("home_rad"), profile.gripper.opening[0][0])
    return world


class Plant:
    def __init__(
        self, profile: Profile, scene: Scene, fault: InjectedFault = InjectedFault.NONE
    ) -> None:
        self.speed_scaling = 1.0
        """The teach pendant's slider, from 0 to 1."""
        self.world = world = build_world(profile, scene)
        self._profile, self._scene, self._fault = profile, scene, fault
        self._names = profile.arm.names
        self._servo_rad = world.robot.positions_rad
        self._controller = TrajectoryController(self._names, self._servo_rad)
        # The joint servos supply part of the lag, and a first-order filter the rest.
        self._servo_gain = TIMESTEP_S / (TIMESTEP_S + scene.servo_lag_s - SERVO_LAG_S)
        self._finger_target = world.robot.finger_position
        self._camera = PlantCamera(profile.camera, scene, world)
        self._wrist = PlantWrist(profile.wrist, scene.seed, world)
        self._touch = PlantTouch(profile.touch, scene.seed, world)
        self._slip = SlipOnce(scene, world, profile.cell.table_height_m)
        self._steps = 0
        self._tension_n = self._peak_tension_n = 0.0

    def command_arm(self, trajectory: Trajectory, now_s: float) -> str | None:
        """Returns why the controller rejected it, if it did."""
        robot = self.world.robot
        return self._controller.receive(
            trajectory, robot.positions_rad, robot.velocities_rad_s, now_s
        )

    def command_gripper(self, position: float) -> None:
        if self._fault is not InjectedFault.JAWS_OPEN and np.isfinite(position):
            gripper = self._profile.gripper
            self._finger_target = gripper.position(gripper.gap_m(position))

    def step(self, now_s: float) -> Readings:
        """Advance by one physics step, which ends at `now_s`."""
        profile, robot = self._profile, self.world.robot
        setpoint_rad = self._controller.advance(TIMESTEP_S * self.speed_scaling)
        self._servo_rad = self._servo_rad + self._servo_gain * (setpoint_rad - self._servo_rad)
        robot.drive(self._servo_rad, self._finger_target)
        self.world.step()
        self._steps += 1

        readings = Readings(frame=self._camera.deliver(now_s))
        if self._due(profile.arm.state_rate_hz):
            readings.joints.append(
                JointSample(self._names, robot.positions_rad, robot.velocities_rad_s)
            )
        if self._due(profile.gripper.state_rate_hz):
            readings.joints.append(self._finger_sample())
        if self._due(profile.wrist.rate_hz):
            readings.wrench = self._wrist.read()
        if self._due(profile.touch.rate_hz):
            readings.touch = self._touch.read()
        if self._due(profile.camera.rate_hz):
            self._camera.expose(now_s)
        if self._due(_STATUS_RATE_HZ):
            readings.speed_scaling_percent = 100 * self.speed_scaling
            self._tension_n += _TENSION_SMOOTHING * (rope_tension_n(self.world) - self._tension_n)
            self._peak_tension_n = max(self._peak_tension_n, self._tension_n)
            if self._fault is InjectedFault.SLIP:
                self._slip.update(1 / _STATUS_RATE_HZ)
        return readings

    def truth(self) -> Truth:
        world, eyelet = self.world, self._scene.cell_from_eyelet
        return Truth(
            seed=self._scene.seed,
            scene_s=self._steps * TIMESTEP_S,
            rope_points_m=world.rope.points_m(),
            eyelet_center_m=eyelet.position_m,
            eyelet_axis=eyelet.rotation[:, 0],
            eyelet_radius_m=self._scene.bore_radius_m,
            robot_touches_rope=bool(world.robot.owns_geom[world.geoms_on_rope()[0]].any()),
            peak_tension_n=self._peak_tension_n,
            physics_healthy=world.healthy,
            qpos=world.data.qpos.copy(),
        )

    def _due(self, rate_hz: float) -> bool:
        cycles_per_step = rate_hz * TIMESTEP_S
        cycles = self._steps * cycles_per_step + 1e-9
        return int(cycles) > int(cycles - cycles_per_step)

    def _finger_sample(self) -> JointSample:
        gripper = self._profile.gripper
        step = gripper.stroke / gripper.steps
        position = np.rint(self.world.robot.finger_position / step) * step
        return JointSample((gripper.joint,), np.array([position]), np.zeros(1))
