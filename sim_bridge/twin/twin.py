"""The control loop: requests move the twin, and what the twin achieves goes to the robot."""

import concurrent.futures
import math
from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.twin.activities import Rehearsal, Travel
from sim_bridge.twin.commands import Commands
from sim_bridge.twin.compliance import Compliance
from sim_bridge.twin.fingers import FingerMove, Fingers
from sim_bridge.twin.forecast import TimedFeedback
from sim_bridge.twin.guarded import GuardedTravel
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.preparation import Preparation
from sim_bridge.twin.rope_watch import RopeWatch
from sim_bridge.twin.stream import ArmStream
from sim_bridge.twin.stream_fingers import StreamFingers
from sim_bridge.twin.stream_force import StreamForce
from sim_bridge.twin.streaming import Streaming
from sim_bridge.twin.supervisor import MotionSupervisor
from sim_bridge.twin.touch_sense import TouchSense
from sim_bridge.twin.wrist_watch import WristWatch
from sim_bridge.twin.yielding import Yielding
from twinloop_types.estimates import ContactEstimate, RopeEstimate
from twinloop_types.faults import Fault, FaultCode, FaultError
from twinloop_types.geometry import IDENTITY, Array
from twinloop_types.motion import (
    ArmMove,
    Chunk,
    Command,
    Comply,
    ForgetTouch,
    Grip,
    Halt,
    LoadScene,
    MotionRequest,
    Probe,
    Rehearse,
    SyncEntities,
    SyncRope,
    SyncTable,
    TwinMode,
    TwinState,
)
from twinloop_types.outcomes import PolicyRun
from twinloop_types.work import Work

MAX_CATCH_UP_PERIODS = 3
_BLOCKED_S = 0.6
_MAX_BRAKING_S = 10.0
_SAME_GRIP_M = 0.003


Activity: TypeAlias = Rehearsal | Travel | FingerMove | Yielding | Streaming


class Twin:
    def __init__(self, profile: Profile, *, external: bool = False) -> None:
        self.feedback = TimedFeedback(profile)
        self.wrist = WristWatch(profile)
        self.touch = TouchSense(profile)
        self.model = TwinModel(profile)
        self.compiler: concurrent.futures.Executor | None = None
        """Where a scene is compiled, if a tick must not wait for that."""
        self._profile = profile
        self._kinematics = Kinematics(profile)
        self._compliance = Compliance(profile, self._kinematics, self.model)
        self._stream = ArmStream(profile, self.feedback)
        self._setpoint_rad = self.feedback.positions_rad
        self._supervisor = MotionSupervisor(profile, self.feedback, self._kinematics)
        self._fingers = Fingers(profile, self.feedback)
        unconfirmed = external and not profile.cell.confirmed
        self._preparation = Preparation(
            profile, self._kinematics, self.model, self._fingers, unconfirmed=unconfirmed
        )
        self.planner = self._preparation.planner
        self._rope = RopeWatch(self.model)
        self._mode = TwinMode.WAITING
        self._activity: Activity | None = None
        self._next: Rehearsal | Travel | None = None
        """What is to follow the travel, and is prepared meanwhile."""
        self._finger_move: FingerMove | None = None
        """On the way."""
        self._postponed: Travel | None = None
        self._streamed: Streaming | None = None
        """Until another kind of request."""
        self._fault: Fault | None = None
        self._refusal: Fault | None = None
        self._request_id, self._touched = 0, False
        self._unsimulated_s = 0.0
        self._now_s = self._lease_ends_s = self._braking_s = math.inf

    @property
    def fault(self) -> Fault | None:
        return self._fault

    @property
    def servo_delay_s(self) -> float:
        """As measured so far."""
        return self._stream.delay.delay_s

    @property
    def feeling(self) -> bool:
        """Only then does `touch` need the wrist's readings."""
        guarded = isinstance(self._activity, GuardedTravel) and self._activity.feeling
        steered = isinstance(self._activity, Streaming) or self._compliance.bearing is not None
        return guarded or steered

    def observe_contact(self, contact: ContactEstimate, now_s: float) -> None:
        self.wrist.observe(contact, now_s)
        self.touch.pads = contact

    def observe_rope(self, estimate: RopeEstimate) -> None:
        self._rope.observe(estimate)

    def request(self, request: MotionRequest, now_s: float) -> None:
        """A repeat of the current request renews its lease. An older one can only be a halt."""
        if request.id >= self._request_id:
            self._lease_ends_s = now_s + (request.lease_s or math.inf)
        if request.id > self._request_id:
            self._request_id, self._touched = request.id, False
            if request.follows and self._refusal:  # It would not begin where it was meant to.
                return
            self._refusal = None
        elif not isinstance(request.command, Halt):
            return
        try:
            command, travel = request.command, self._travel
            foreseen = travel and not self._next and not isinstance(travel.move, Probe)
            if request.follows and travel and foreseen and isinstance(command, ArmMove):
                self._next = Rehearsal(self._follow_on(command, travel, now_s))
            elif request.follows and isinstance(command, Chunk):
                self._stream_on(command, now_s)
            else:
                self._begin(command, now_s)
        except FaultError as error:
            self._refusal = error.fault

    def stop(self, fault: Fault) -> None:
        """Brake, hold, and latch. The first cause is kept."""
        self._fault = self._fault or fault
        if self._mode is TwinMode.WAITING:
            self._mode = TwinMode.HELD
        elif self._mode is not TwinMode.HELD:
            self._brake()

    def resume(self, now_s: float) -> Fault | None:
        """Resynchronize with the robot and allow motion, or say why not. Nothing moves."""
        if self._mode is TwinMode.BRAKING:
            return Fault(FaultCode.NOT_READY, "the arm is still braking")
        if self._mode in (TwinMode.READY, TwinMode.MOVING):
            return None
        if doubt := self._doubt(now_s):
            return doubt
        self._setpoint_rad = self.feedback.positions_rad
        self._compliance.release(self._setpoint_rad)
        twin_gap_m = self._fingers.gap_m(self.model.robot.finger_position)
        if self.model.holds_part and abs(self._gap_m(now_s) - twin_gap_m) < _SAME_GRIP_M:
            self.model.reset_holding(self._setpoint_rad)
        else:
            self._fingers.resynchronize(now_s)
            self.model.reset(self._setpoint_rad, self._fingers.target)
        self.model.forget_touch(self._setpoint_rad)
        self._stream.restart(self._setpoint_rad)
        self._fault, self._rope.error_m = None, math.nan
        self._finish(now_s)
        return None

    def expect_silence(self) -> None:
        """For an idle twin whose topics are new: wait for the robot again, with no fault."""
        if self._mode is TwinMode.READY:
            self._mode, self._now_s = TwinMode.WAITING, math.inf

    def tick(self, now_s: float) -> None:
        """Call this, `commands` and `simulate` in turn: physics must not delay a command."""
        elapsed_s, self._now_s = max(now_s - self._now_s, 0.0), now_s
        self.feedback.update()
        self._fingers.observe(now_s)
        if self.feedback.believable(now_s):
            running = bool(self.feedback.program_running)
            self.wrist.update(self.feedback.positions_rad, now_s, running=running)
        # Speed scaling slows the controller's clock, so it slows ours.
        scaled_s = elapsed_s * (self.feedback.speed_scaling or 0.0)
        controller_s = self.feedback.controller_clock.take_s(scaled_s)
        if self._mode is TwinMode.WAITING:
            self.resume(now_s)
        elif self._mode is TwinMode.HELD:
            self._stream.keep_holding(now_s)
        else:
            self._supervise(elapsed_s, self._stream.advance(controller_s, elapsed_s, now_s), now_s)
            most_s = MAX_CATCH_UP_PERIODS * self._profile.control.period_s
            self._unsimulated_s = min(controller_s, most_s)
            if isinstance(self._activity, Travel):
                self._lead(self._activity, now_s)
            elif isinstance(self._activity, Yielding | Streaming):
                self._steer(self._activity, now_s)
            elif isinstance(self._activity, FingerMove):
                self._grip(self._activity, now_s)
            elif self._mode is TwinMode.BRAKING:
                self._come_to_rest(now_s)

    def commands(self, now_s: float) -> Commands:
        """What to send after a tick. `now_s` is the moment of sending, however long that took."""
        if self.feedback.admittance and not isinstance(self._activity, Yielding):
            self.feedback.admittance.release()
        order, trajectory = self._fingers.take_order(), self._stream.take(now_s - self._now_s)
        return Commands(trajectory, self._fingers.target if order else None, order)

    def simulate(self) -> TwinState:
        elapsed_s, self._unsimulated_s = self._unsimulated_s, 0.0
        if elapsed_s:
            self._step_model(elapsed_s)
        if isinstance(self._activity, Rehearsal):
            self._rehearse(self._activity)
        elif isinstance(self._activity, Streaming):
            self._activity.prepare()
        elif isinstance(self._next, Rehearsal):
            self._rehearse_next(self._next)
        return self._state(self._now_s)

    @property
    def _travel(self) -> Travel | None:
        """The one that is under way, even if it waits for a slow arm."""
        return self._activity if isinstance(self._activity, Travel) else self._postponed

    def _doubt(self, now_s: float) -> Fault | None:
        feedback = self.feedback
        return (
            feedback.doubt_about_pose(now_s) or self.wrist.overload(now_s) or feedback.doubt(now_s)
        )

    def _gap_m(self, now_s: float) -> float:
        return self._fingers.gap_m(self.feedback.finger_position(now_s))

    def _supervise(self, elapsed_s: float, divergence: Fault | None, now_s: float) -> None:
        rehearsing = isinstance(self._activity, Rehearsal)  # A late tick does no harm at rest.
        if fault := self._doubt(now_s) or divergence:
            self.stop(fault)
        elif self._activity is None:
            return
        elif fault := self._supervisor.check(0.0 if rehearsing else elapsed_s):
            self.stop(fault)
        elif now_s > self._lease_ends_s:
            self._refusal = Fault(FaultCode.INTERRUPTED, "whoever asked for the motion fell silent")
            self._brake()
        elif isinstance(travel := self._activity, Travel | Yielding | Streaming):
            if stall := self._stream.sync.stall:
                self.stop(stall)
            elif hindrance := self.wrist.hindrance(now_s):
                self._refusal = hindrance
                self._brake()
            elif self._stream.let_go and not isinstance(travel, Travel):
                self.stop(
                    Fault(FaultCode.ARM_STALLED, "the arm fell behind a motion that cannot wait")
                )
            elif self._stream.let_go and isinstance(
                travel, Travel
            ):  # Stop sending, and see whether the arm arrives.
                following = self._next
                self._brake()
                if not self._touched:
                    self._postponed, self._next = travel, following

    def _begin(self, command: Command, now_s: float) -> None:
        if isinstance(command, Halt):
            if self._mode in (TwinMode.MOVING, TwinMode.BRAKING):
                self._brake()
            return
        if fault := self._fault or self._doubt(now_s):
            raise FaultError(fault.code, fault.message)
        if self._mode is not TwinMode.READY:
            raise FaultError(FaultCode.BUSY, f"the twin is {self._mode}")
        self._streamed = None
        if isinstance(command, SyncRope):
            self._rope.synchronize(now_s)
            return
        if isinstance(command, SyncEntities):
            self.model.synchronize(command.beliefs)
            return
        if isinstance(command, SyncTable):
            self.model.sync_table(command)
            return
        if isinstance(command, Comply):
            self._check_unhindered(now_s)
            self._take_up_drift()
            line = self._preparation.compliant(command, self._setpoint_rad, self._gap_m(now_s))
            robot = self.feedback.admittance
            self._start(self._compliance.begin(command, line, self.servo_delay_s, robot))
            return
        self._compliance.release(self._setpoint_rad)
        if isinstance(command, ForgetTouch):
            self.model.forget_touch(self._setpoint_rad)
            return
        if isinstance(command, LoadScene):
            self._start(Rehearsal(self._load(command)))
            return
        self._take_up_drift()
        self.model.contacts.allow(self.model.world.data)
        if isinstance(command, Grip):
            self._start(self._fingers.begin(command, now_s, self.planner.rehearse_grip))
            self.model.table.gripped_at_m = self._supervisor.cell_from_tool.position_m
        elif isinstance(command, Chunk):
            self._start(self._begin_stream(command, now_s))
        elif isinstance(command, Rehearse):
            fingers = self._fingers.target_for(command)
            self._start(
                Rehearsal(self.planner.rehearse_route(self._setpoint_rad, command, fingers))
            )
        else:
            self._check_unhindered(now_s)
            self._start(
                Rehearsal(self._preparation.alone(command, self._setpoint_rad, self._gap_m(now_s)))
            )

    def _check_unhindered(self, now_s: float) -> None:
        if hindrance := self.wrist.hindrance(now_s):
            raise FaultError(hindrance.code, hindrance.message)

    def _begin_stream(self, chunk: Chunk, now_s: float) -> Streaming:
        profile, start_rad = self._profile, self._setpoint_rad
        self._check_unhindered(now_s)
        self._preparation.check_chunk(chunk, start_rad, self._gap_m(now_s))
        fingers = StreamFingers(profile, self.feedback, self._fingers)
        force = StreamForce(profile, self._compliance.tare_while_pressed)
        self._streamed = Streaming(
            profile, self._kinematics, self.model, fingers, force, chunk, start_rad
        )
        return self._streamed

    def _stream_on(self, chunk: Chunk, now_s: float) -> None:
        if not isinstance(streaming := self._activity, Streaming):
            raise FaultError(FaultCode.INTERRUPTED, "the stream that it continues has ended")
        try:
            self._preparation.check_chunk(chunk, self._setpoint_rad, self._gap_m(now_s))
        except FaultError as error:
            streaming.fault = streaming.fault or error.fault
        else:
            streaming.take(chunk)

    def _steer(self, steered: Yielding | Streaming, now_s: float) -> None:
        """It ends without waiting for the arm to settle, since another often follows at once."""
        try:
            steered.feel(self.touch, self._supervisor.cell_from_tool, now_s)
            target = steered.target(self._unsimulated_s, self.servo_delay_s)
        except FaultError as error:
            self._refusal = error.fault
            self._brake()
            return
        self._stream.follow(*target, steered=True)
        self._setpoint_rad = steered.positions_rad
        if self._fingers.pinch_rope(self._fingers.target):
            self._rope.disturb()
        if steered.ended:
            self._conclude()
            self._refusal = steered.fault
            self._touched = isinstance(steered, Yielding) and steered.touched_at is not None
            self._finish(now_s)

    def _load(self, scene: LoadScene) -> Iterator[None]:
        compile_it = partial(self.model.compile, scene.entities)
        try:
            if self.compiler:
                compiling = self.compiler.submit(compile_it)
                while not compiling.done():
                    yield
                compile_it = partial(compiling.result)
            self.model.load(scene, compile_it())
        except ValueError as error:
            raise FaultError(
                FaultCode.BAD_GOAL, f"the twin cannot load that scene: {error}"
            ) from error

    def _follow_on(self, move: ArmMove, after: Travel, now_s: float) -> Work[Travel]:
        """If it can be blended with the travel that it follows, it takes over from that."""
        travel, both = yield from self._preparation.following(move, after, self._gap_m(now_s))
        if both and after is self._activity and both.take_over(after):
            self._activity = travel = both
        return travel

    def _start(self, activity: Activity) -> None:
        if isinstance(activity, Travel):
            self._compliance.moves_to(activity.path.knots_rad[-1])
            if (gap_m := activity.move.gap_m) >= 0:
                self._finger_move = self._fingers.begin(Grip(gap_m), self._now_s)
        self._activity, self._mode = activity, TwinMode.MOVING
        self._stream.restart()
        self._supervisor.begin()
        if self._fingers.pinch_rope(self._fingers.target):
            self._rope.disturb()

    def _rehearse(self, rehearsal: Rehearsal) -> None:
        try:
            if (found := rehearsal.proceed()) is None:
                self._finish(self._now_s)
            elif found is not rehearsal:
                self._start(found)
        except FaultError as error:
            self._refusal, self._next = error.fault, None
            self._finish(self._now_s)

    def _rehearse_next(self, rehearsal: Rehearsal) -> None:
        """A refusal leaves the travel to end as it would have."""
        try:
            found = rehearsal.proceed()
        except FaultError as error:
            self._refusal, found = error.fault, None
        self._next = None if found is self._activity else found

    def _take_up_drift(self) -> None:
        """An idle arm may be nudged by less than a divergence, and must not be snapped back."""
        measured_rad = self.feedback.positions_rad
        drift_rad = self._stream.sync.short_rad(self._stream.command_rad, measured_rad).max()
        on_its_way = self._compliance.last is not None and not self._stream.at_rest
        if drift_rad > 2 * self._profile.control.settled_rad and not on_its_way:
            self._setpoint_rad = measured_rad
            self.model.put_arm_back(measured_rad)
            self._stream.restart(measured_rad)

    def _step_model(self, elapsed_s: float) -> None:
        if isinstance(self._activity, Travel):
            try:
                self._setpoint_rad = self._activity.advance(elapsed_s * self._stream.sync.pace)
            except FaultError as error:
                self._refusal = error.fault
                self._brake()
        elif self._mode is TwinMode.BRAKING:
            self._setpoint_rad = self._stream.command_rad
        if self._compliance.bearing:
            if (hit := self._compliance.collision(self._setpoint_rad)) and self._activity:
                self.stop(Fault(FaultCode.TWIN_COLLISION, f"in the twin, {hit}"))
            return
        if self.model.healthy:
            self.model.advance(self._twin_setpoint_rad, self._fingers.target, elapsed_s)
        if not self.model.healthy:
            self.stop(Fault(FaultCode.TWIN_UNSTABLE, "the twin's simulation went unstable"))
        elif isinstance(self._activity, Streaming):
            return  # Its shield decides what may be touched.
        elif self._activity and (collision := self.model.contacts.collision(self.model.world.data)):
            self.stop(Fault(FaultCode.TWIN_COLLISION, f"in the twin, {collision}"))

    @property
    def _twin_setpoint_rad(self) -> Array:
        travel = self._activity
        return (
            travel.twin_setpoint_rad() if isinstance(travel, GuardedTravel) else self._setpoint_rad
        )

    def _lead(self, travel: Travel, now_s: float) -> None:
        robot, settled_rad = self.model.robot, self._profile.control.settled_rad
        measured_rad = self.feedback.positions_rad
        try:
            if isinstance(travel, GuardedTravel):
                tool, command_rad = self._supervisor.cell_from_tool, self._stream.command_rad
                travel.feel(self.touch, measured_rad, tool, command_rad, now_s)
            if self._finger_move and self._fingers.ended(self._finger_move, now_s, self.touch.pads):
                self._finger_move = None
                self.model.table.gripped_at_m = self._supervisor.cell_from_tool.position_m
        except FaultError as error:
            self._refusal = error.fault
            self._brake()
            return
        if target := travel.target(robot.positions_rad, robot.velocities_rad_s):
            self._stream.follow(*target)
        arm_short_rad = self._stream.sync.short_rad(self._setpoint_rad, measured_rad).max()
        twin_short_rad = np.abs(self._twin_setpoint_rad - robot.positions_rad).max()
        if travel.overrun_s >= 0 and arm_short_rad <= settled_rad:
            travel.arrived_s = now_s if travel.arrived_s is None else travel.arrived_s
            unseen = travel.stepwise and self._rope.awaits_image(travel.arrived_s, now_s)
            if not (unseen or self._finger_move):
                self._conclude()
                self._go_on(now_s)
        elif travel.overrun_s > _BLOCKED_S and twin_short_rad > settled_rad / 2:
            self.stop(Fault(FaultCode.TWIN_COLLISION, "in the twin, something blocks the arm"))

    def _go_on(self, now_s: float) -> None:
        following, self._next = self._next, None
        self._finish(now_s)
        if following and not (self._refusal or self._fault or self._touched):
            self.model.contacts.allow(self.model.world.data)
            try:
                self._start(following)
            except FaultError as error:
                self._refusal = error.fault

    def _conclude(self) -> None:
        if isinstance(self._activity, Streaming) and self.model.healthy:
            self._activity.conclude()
            self._compliance.moves_to(self._setpoint_rad)
        if isinstance(travel := self._activity, GuardedTravel) and self.model.healthy:
            fault = travel.conclude(self.model, empty_handed=self.touch.empty_handed)
            self._refusal, self._touched = fault or self._refusal, travel.touch is not None

    def _grip(self, move: FingerMove, now_s: float) -> None:
        try:
            if self._fingers.ended(move, now_s, self.touch.pads):
                self._finish(now_s)
        except FaultError as error:
            self._refusal = error.fault
            self._finish(now_s)

    def _brake(self) -> None:
        """Fingers that are moving stop where they are. A grip that is made is kept."""
        self._conclude()
        streamed = isinstance(self._activity, Streaming) and self._activity.moves_fingers
        if isinstance(self._activity, FingerMove) or self._finger_move or streamed:
            self._fingers.hold(self._now_s)
        if isinstance(self._activity, Travel) and self._activity.stepwise:
            self.model.put_arm_back(self._stream.command_rad)
        if self._mode is not TwinMode.BRAKING:
            self._mode, self._braking_s = TwinMode.BRAKING, self._now_s
            self._stream.brake(self._now_s)
        self._activity = self._postponed = self._next = self._finger_move = None

    def _come_to_rest(self, now_s: float) -> None:
        stream, postponed = self._stream, self._postponed
        overdue = now_s - self._braking_s > _MAX_BRAKING_S
        if not (stream.settled or stream.given_up or self.feedback.stopped or overdue):
            return
        if not stream.settled:
            late = Fault(FaultCode.ARM_STALLED, f"the arm did not settle in {_MAX_BRAKING_S:g} s")
            self._fault = self._fault or stream.sync.stall or late
        if self._fault or not postponed:
            stream.hold(now_s)
        self._setpoint_rad, self._postponed = stream.command_rad, None
        self._finish(now_s)
        if not postponed or self._fault:
            self._next = None
            return
        stream.forgive()
        self._take_up_drift()
        self.model.contacts.allow(self.model.world.data)
        rest = self._preparation.resumed(postponed, self._setpoint_rad, self._gap_m(now_s))
        self._start(Rehearsal(rest))

    def _finish(self, now_s: float) -> None:
        self._stream.restart()  # From here on, sliding back along the path is a divergence too.
        self._activity = None
        self._rope.leave_alone(now_s)
        self._mode = TwinMode.HELD if self._fault else TwinMode.READY

    def _state(self, now_s: float) -> TwinState:
        travel, yielded = self._travel, self._compliance.last
        under_way = travel is not None and not (self._next or self._refusal)
        bound_for_rad = travel.path.knots_rad[-1] if travel and under_way else np.empty(0)
        if (streamed := self._streamed) and streamed is self._activity and streamed.ready:
            bound_for_rad = streamed.positions_rad
        felt = streamed or yielded
        return TwinState(
            stamp_s=now_s,
            mode=self._mode,
            fault=self._doubt(now_s) if self._mode is TwinMode.WAITING else self._fault,
            request_id=self._request_id,
            refusal=self._refusal,
            twin_rad=self.model.robot.positions_rad,
            measured_rad=self.feedback.positions_rad,
            cell_from_tool=self._supervisor.cell_from_tool,
            gap_m=self._gap_m(now_s),
            gap_command_m=self._fingers.gap_m(self._fingers.target),
            lag_rad=self._stream.sync.lag_rad,
            rope_points_m=self.model.rope_points_m(),
            rope_error_m=self._rope.error_m,
            hindrance=self.wrist.hindrance(now_s),
            scene=self.model.scene,
            correction=self.model.table.correction,
            doubt_m=self.model.table.doubt_m(self._supervisor.cell_from_tool.position_m),
            felt_m=self.model.table.felt_m,
            touched=self._touched,
            touched_at=(yielded and yielded.touched_at) or IDENTITY,
            wrench=felt.wrench if felt else np.empty(0),
            bound_for_rad=bound_for_rad,
            played_s=streamed.played_s if streamed else 0.0,
            shielding=streamed.report if streamed else PolicyRun(),
        )
