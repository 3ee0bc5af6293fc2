"""The whole cell in one process: no ROS, in lockstep, and exactly repeatable from a seed."""

from collections.abc import Mapping

from hardware_profiles.schema import Profile
from perception_bridge.objects.items import ItemObserver
from perception_bridge.rope.observer import rope_observer_for
from perception_bridge.touch.observer import ContactObserver
from sim_bridge.plant.faults import InjectedFault
from sim_bridge.plant.plant import Plant, Readings
from sim_bridge.plant.task_scenes import stage
from sim_bridge.playback import SETPOINT_DRIVERS
from sim_bridge.twin.setpoints import SetpointPlayer
from sim_bridge.twin.shadow import make_twin
from sim_bridge.twin.twin import Commands
from sim_bridge.world.cell import TIMESTEP_S
from skill_executor.executor import Executor
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import TwinState
from twinloop_types.tasks import Task


class LocalCell:
    """Wires the nodes' logic together as the topics do, and passes nothing that they would not."""

    def __init__(
        self,
        profile: Profile,
        seed: int,
        fault: InjectedFault = InjectedFault.NONE,
        task: Task = Task.THREAD_ROPE,
        given: Mapping[str, str] | None = None,
    ) -> None:
        self.scene = scene = stage(profile, seed, task, given or {})
        self.goal = scene.goal
        self.plant = Plant(profile, scene, fault)
        self.twin = make_twin(profile)
        self.rope_observer = rope_observer_for(profile)
        self.item_observer = ItemObserver(profile)
        self.contact_observer = ContactObserver(profile)
        self.executor = Executor(profile, external=False)
        streams = profile.arm.driver in SETPOINT_DRIVERS
        self._player = SetpointPlayer(profile, self.twin.feedback) if streams else None
        self.frame: RgbdFrame | None = None
        self._steps, self._frame_s = 0, 0.0
        self._steps_per_tick = round(profile.control.period_s / TIMESTEP_S)

        told = scene.told_cell_from_eyelet
        self.twin.model.set_eyelet(told)
        if self.rope_observer:
            self.rope_observer.set_fixture(told, self.now_s)
        self.executor.context.cell_from_eyelet = told
        self.twin.model.set_layout(scene.told_layout)
        self.executor.context.layout = scene.told_layout

    @property
    def now_s(self) -> float:
        return self._steps * TIMESTEP_S

    def tick(self) -> TwinState:
        """One control period."""
        for _ in range(self._steps_per_tick):
            self._steps += 1
            self._stream_setpoint()
            self.deliver(self.plant.step(self.now_s))
        now_s, context = self.now_s, self.executor.context
        self.twin.tick(now_s)
        self.command(self.twin.commands(now_s))
        context.latest_twin = state = self.simulate_twin()
        if contact := self.contact_observer.update(state, now_s):
            context.latest_contact = contact
            self.twin.wrist.observe(contact, now_s)
        for request in self.executor.tick(now_s):
            self.twin.request(request, now_s)
        if self.rope_observer:
            self.rope_observer.twin.add(state, now_s)
            if (near_m := context.take_expectation()) is not None:
                self.rope_observer.expect(near_m)
        if context.take_items_wanted():
            self.item_observer.want(now_s, cubes=context.for_cubes)
        return state

    def simulate_twin(self) -> TwinState:
        return self.twin.simulate()

    def deliver(self, readings: Readings) -> None:
        now_s, context = self.now_s, self.executor.context
        self.twin.feedback.program_running = self.plant.program_running
        for sample in readings.joints:
            self.twin.feedback.observe_joints(sample, now_s)
        if readings.speed_scaling_percent is not None:
            self.twin.feedback.observe_speed_scaling(readings.speed_scaling_percent, now_s)
        if readings.wrench:
            self.contact_observer.observe_wrench(readings.wrench, now_s)
        if readings.touch:
            self.contact_observer.observe_touch(readings.touch, now_s)
        if readings.frame and self.rope_observer and readings.frame.stamp_s > self._frame_s:
            self._frame_s = readings.frame.stamp_s  # As pairing does: never an older frame.
            self.frame = readings.frame
            try:
                rope = self.rope_observer.observe(readings.frame, now_s)
            except ValueError:  # As the node does: the estimate goes stale.
                return
            context.latest_rope = rope
            self.twin.observe_rope(rope)
            items = self.item_observer
            if shot := items.shot(readings.frame, rope.stamp_s, self.rope_observer, now_s):
                context.latest_items = items.observe(shot)

    def command(self, output: Commands) -> None:
        if output.trajectory and self._player:
            self._player.start(output.trajectory, self.now_s)
        elif output.trajectory and (
            reason := self.plant.command_arm(output.trajectory, self.now_s)
        ):
            raise RuntimeError(f"the controller rejected the twin's trajectory: {reason}")
        if output.finger_position is not None:
            self.plant.command_gripper(output.finger_position)

    def _stream_setpoint(self) -> None:
        setpoint_rad = self._player.setpoint_rad(self.now_s) if self._player else None
        if setpoint_rad is not None:
            self.plant.command_positions(setpoint_rad)
