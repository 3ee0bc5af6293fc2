"""The whole cell in one process: no ROS, in lockstep, and exactly repeatable from a seed."""

from collections.abc import Mapping

from hardware_profiles.schema import Profile
from perception_bridge.touch.observer import ContactObserver
from perception_bridge.vision import Vision, vision_for
from qualification.recording import Recorder
from qualification.runner import Turn
from qualification.tasks.loading import IDLE_TASK, task_named
from qualification.tasks.task import Task
from sim_bridge.plant.errors import IDEAL, PlantSpec
from sim_bridge.plant.faults import NO_FAULT
from sim_bridge.plant.plant import Plant, Readings
from sim_bridge.plant.truth import Truth
from sim_bridge.playback import SETPOINT_DRIVERS
from sim_bridge.twin.commands import Commands
from sim_bridge.twin.feedback import RobotFeedback
from sim_bridge.twin.setpoints import SetpointPlayer
from sim_bridge.twin.shadow import make_twin
from sim_bridge.world.cell import TIMESTEP_S
from skill_executor.context import Wait
from skill_executor.executor import Executor
from skill_executor.runs import Run
from twinloop_types.entities import Poses
from twinloop_types.estimates import RopeEstimate
from twinloop_types.images import Picture, RgbdFrame
from twinloop_types.motion import MotionRequest, TwinState
from twinloop_types.outcomes import Progress, Purpose, SkillResult


class LocalCell:
    """Wires the nodes' logic together as the topics do, and passes nothing that they would not."""

    def __init__(
        self,
        profile: Profile,
        seed: int,
        fault: str = NO_FAULT,
        task: Task | str = IDLE_TASK,
        given: Mapping[str, str] | None = None,
        plant: PlantSpec = IDEAL,
    ) -> None:
        task = task_named(task) if isinstance(task, str) else task
        self.scene = scene = task.stage(profile, seed, given or {}, plant)
        self.goal = scene.goal
        self.plant = Plant(profile, scene, task.fault(fault), task.INJECTOR)
        self.twin = make_twin(profile)
        self.vision = vision_for(profile)
        self.contact_observer = ContactObserver(profile)
        self.executor = Executor(profile, external=False)
        self.executor.context.lockstep = True
        self.play_setpoints(self.twin.feedback)
        self.frames: dict[str, RgbdFrame] = {}
        """The latest of each camera."""
        self._steps = 0
        self._steps_per_tick = round(profile.control.period_s / TIMESTEP_S)

        self._run: Run | SkillResult | None = None
        self._recorded_frames: dict[str, RgbdFrame] = {}
        self._recorded_rope: RopeEstimate | None = None
        self.tell(scene.told)

    @property
    def now_s(self) -> float:
        return self._steps * TIMESTEP_S

    def play_setpoints(self, feedback: RobotFeedback) -> None:
        """For whoever commands the arm, if its driver needs that."""
        profile = self.executor.context.profile
        streams = profile.arm.driver in SETPOINT_DRIVERS
        self._player = SetpointPlayer(profile, feedback) if streams else None

    def tell(self, poses: Poses) -> None:
        """As a message on twinloop/poses would."""
        self.twin.model.tell(poses)
        (told := self.executor.context.told).tell(poses)
        if self.vision:
            self.vision.rearrange(told, self.now_s)

    def start_skill(self, skill: str, parameters: Mapping[str, str]) -> None:
        self._run = self.executor.start(skill, parameters, self.now_s, Purpose.CAMPAIGN)

    def turn(self, recorder: Recorder | None) -> Wait[Turn]:
        yield from ()
        self.tick()
        run, truth = self._run, self.plant.truth()
        progress, result = (run.progress, run.result) if isinstance(run, Run) else (None, run)
        if recorder:
            self._record(recorder, truth, progress)
        return Turn([truth], progress, result)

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
            self.twin.observe_contact(contact, now_s)
        context.drift |= self.contact_observer.drift | (self.vision.drift if self.vision else {})
        for request in self.executor.tick(now_s):
            self.ask_twin(request)
        if self.vision:
            self.vision.twin.add(state, now_s)
            if (near_m := context.take_expectation()) is not None:
                self.vision.expect_rope(near_m)
            if context.take_scene() is not None:
                self.vision.rearrange(context.told, now_s)
            if look := context.take_look():
                self.vision.looks.want(look, now_s)
        return state

    def ask_twin(self, request: MotionRequest) -> None:
        self.twin.request(request, self.now_s)

    def simulate_twin(self) -> TwinState:
        return self.twin.simulate()

    def report(self, feedback: RobotFeedback, readings: Readings) -> None:
        feedback.program_running = self.plant.program_running
        for sample in readings.joints:
            feedback.observe_joints(sample, self.now_s)
        if readings.speed_scaling_percent is not None:
            feedback.observe_speed_scaling(readings.speed_scaling_percent, self.now_s)

    def deliver(self, readings: Readings) -> None:
        now_s = self.now_s
        self.report(self.twin.feedback, readings)
        if readings.wrench:
            self.contact_observer.observe_wrench(readings.wrench, now_s)
            self.twin.touch.observe(readings.wrench, now_s)
        if readings.touch:
            self.contact_observer.observe_touch(readings.touch, now_s)
        for frame in readings.frames:
            last = self.frames.get(frame.camera)  # As in pairing, an older frame is never used.
            if not last or frame.stamp_s > last.stamp_s:
                self.frames[frame.camera] = frame
                self.executor.context.pictures[frame.camera] = Picture(now_s, frame.rgb.view)
                if self.vision:
                    self._see(self.vision, frame)

    def _see(self, vision: Vision, frame: RgbdFrame) -> None:
        context = self.executor.context
        try:
            rope = vision.observe(frame, self.now_s)
        except ValueError:  # As the node does: the estimate goes stale.
            return
        if rope:
            context.latest_rope = rope
            self.twin.observe_rope(rope)
            self.contact_observer.observe_rope(rope)
        context.latest_sightings = vision.looks.take() or context.latest_sightings

    def command(self, output: Commands) -> None:
        if output.trajectory and self._player:
            self._player.start(output.trajectory, self.now_s)
        elif output.trajectory and (
            reason := self.plant.command_arm(output.trajectory, self.now_s)
        ):
            raise RuntimeError(f"the controller rejected the twin's trajectory: {reason}")
        if output.finger_position is not None:
            self.plant.command_gripper(output.finger_position)

    def _record(self, recorder: Recorder, truth: Truth, progress: Progress | None) -> None:
        context, recorder.now_s = self.executor.context, self.now_s
        recorder.truth(truth)
        if progress:
            recorder.progress(progress)
        if context.latest_twin:
            recorder.twin(context.latest_twin)
        if context.latest_contact:
            recorder.contact(context.latest_contact)
        if (rope := context.latest_rope) and rope is not self._recorded_rope:
            recorder.rope(rope)
            self._recorded_rope = rope
        if self.frames and recorder.wants_image():
            for name, frame in self.frames.items():
                if frame is not self._recorded_frames.get(name):
                    recorder.image(frame.rgb, name)
            self._recorded_frames = dict(self.frames)

    def _stream_setpoint(self) -> None:
        setpoint_rad = self._player.setpoint_rad(self.now_s) if self._player else None
        if setpoint_rad is not None:
            self.plant.command_positions(setpoint_rad)
