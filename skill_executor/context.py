"""All that a step can know and do. Waits are generators, which yield once a tick."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from hardware_profiles.drift import Drift
from hardware_profiles.entities import cell_entities
from hardware_profiles.links import LinkPoses
from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from skill_executor.job import Job
from skill_executor.policies.inference import LoadedPolicy
from twinloop_io.entities import scene_digest, unseen
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import Entity, Told
from twinloop_types.estimates import PARTS, ContactEstimate, Look, Purchase, RopeEstimate, Sightings
from twinloop_types.faults import FORESEEN, Fault, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import Picture
from twinloop_types.motion import (
    LEAST_SPEED,
    ArmMove,
    Around,
    Chunk,
    Command,
    Comply,
    Grip,
    Halt,
    LoadScene,
    Motion,
    MotionRequest,
    MovePlanned,
    MoveTool,
    Rehearse,
    TwinMode,
    TwinState,
)
from twinloop_types.outcomes import PolicyRun

if TYPE_CHECKING:
    from sim_bridge.surrogate.files import Surrogate

T = TypeVar("T")
Wait: TypeAlias = Generator[None, None, T]

STALE_S = 0.5
_ACKNOWLEDGE_S = 2.0
_LEASE_S = 0.5
_MOTION_S = 600.0
"""Generous, because a slow arm is not a fault. The twin reports a stalled one far sooner."""
_IMAGE_S = 2.0
_RECENT_S = 0.2


def _interrupted() -> FaultError:
    return FaultError(FaultCode.INTERRUPTED, "another client sent the twin a request")


class Context:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.now_s = 0.0
        self.told = Told(cell_entities(profile.cell))
        self.job = Job()
        self.latest_twin: TwinState | None = None
        self.latest_rope: RopeEstimate | None = None
        self.latest_sightings: Sightings | None = None
        self.latest_contact: ContactEstimate | None = None
        self.drift: Drift = {}
        """From the profile's survey. It outlives a goal."""
        self.outbox: list[MotionRequest] = []
        self.gripping = False
        """While set, lost purchase or a snag interrupts whatever step is running."""
        self.may_slip = False
        """In place of `gripping`, for a step that expects slip: only a snag interrupts it."""
        self.max_pull_n = math.inf
        """A greater pull on what is held is a snag. The step that grips sets it."""
        self.memory: dict[str, Any] = {}
        """What steps leave for later ones, until the goal ends."""
        self.retries = 0
        """Recoveries so far in this goal. A step that runs again should try another way."""
        self.tip_in_tool_m: Array | None = None
        """Where the tip lay when it was gripped. The gripper may hide it until it has turned."""
        self.lockstep = False
        """The cell's time waits for the executor, so an inference takes its declared time."""
        self.cameras_wanted: set[str] = set()
        self.pictures: dict[str, Picture] = {}
        """The host keeps them fresh, for the cameras that are wanted."""
        self.policy_runs: list[PolicyRun] = []
        self.policies: Mapping[str, LoadedPolicy] = {}
        self.surrogates: Mapping[str, Surrogate] = {}
        """Those that the running pack's steps name."""
        self.force_limited = False
        """The pack limits a force, so no step may move while the contact sensors are silent."""
        self.speed_scale = 1.0
        """Slows every move."""
        self._expected_m: Array | None = None
        self._look: Look | None = None
        self._corrected: tuple[TwinState, TwinState] | None = None
        self._scene_is_new = False
        self._request_id = 0
        self._flowing: MotionRequest | None = None
        self._disturbed_s = self._repeat_s = math.inf

    @property
    def twin(self) -> TwinState:
        """With the tool where it is over a table that is as declared, as all that is seen is."""
        if self.latest_twin is None or self.now_s - self.latest_twin.stamp_s > STALE_S:
            raise FaultError(FaultCode.NOT_READY, "the twin is not reporting its state")
        if self._corrected is None or self._corrected[0] is not self.latest_twin:
            tool = self.latest_twin.correction @ self.latest_twin.cell_from_tool
            touched_at = self.latest_twin.correction @ self.latest_twin.touched_at
            corrected = replace(self.latest_twin, cell_from_tool=tool, touched_at=touched_at)
            self._corrected = self.latest_twin, corrected
        return self._corrected[1]

    @cached_property
    def kinematics(self) -> Kinematics:
        return Kinematics(self.profile)

    @cached_property
    def links(self) -> LinkPoses:
        return LinkPoses(self.profile)

    @property
    def entities(self) -> Mapping[str, Entity]:
        """The cell's and the pack's, each with the pose that has been declared, if any."""
        return self.told.entities

    @property
    def depth_noise_at_1m_m(self) -> float:
        """As measured in the latest look, and until then as declared."""
        measured_m = self.latest_sightings.depth_noise_at_1m_m if self.latest_sightings else 0.0
        return measured_m or self.profile.camera.depth_noise_at_1m_m

    @property
    def contact(self) -> ContactEstimate:
        if not (self.profile.maybe_gripper or self.profile.maybe_wrist):  # Nothing could feel.
            return ContactEstimate(self.now_s, Purchase.NONE, math.nan, math.nan, math.nan)
        if self.latest_contact is None or self.now_s - self.latest_contact.stamp_s > STALE_S:
            topics = " and ".join(self.profile.contact_topics())
            raise FaultError(FaultCode.SENSOR_STALE, f"no fresh contact estimate from {topics}")
        return self.latest_contact

    def begin_goal(self) -> None:
        self.memory.clear()
        self._flowing = None
        self.retries = 0
        self._disturbed_s = self.now_s
        self.gripping = self.contact.purchase is Purchase.HELD
        if self.gripping:  # Left by an earlier goal, and perhaps tied. It may pull little harder.
            self.max_pull_n = self.contact.shear_n + self.profile.cell.rope.max_tension_n / 2
        else:
            self.tip_in_tool_m = None

    def begin_recovery(self) -> None:
        """Also called when a goal ends."""
        self.gripping = self.may_slip = False
        self.retries += 1

    def check_arm(self) -> None:
        if fault := self.twin.fault:
            raise FaultError(fault.code, fault.message)
        if self.twin.mode is TwinMode.SHADOWING:
            raise FaultError(FaultCode.SHADOW_MODE, "a shadowing cell never moves the robot")

    def check_unhindered(self) -> None:
        if fault := self.twin.hindrance:
            raise FaultError(fault.code, fault.message)

    def check_conditions(self) -> None:
        """Raise if something that must hold throughout a skill does not."""
        self.check_arm()
        contact = self.contact
        if not (self.gripping or self.may_slip):
            return
        if self.gripping and contact.purchase is not Purchase.HELD:
            how = "is sliding in" if contact.purchase is Purchase.SLIPPING else "has left"
            raise FaultError(FaultCode.GRASP_SLIPPED, f"what was held {how} the fingers")
        if contact.shear_n > self.max_pull_n:
            raise FaultError(
                FaultCode.SNAGGED, f"what is held resists with {contact.shear_n:.1f} N"
            )

    def until(
        self, condition: Callable[[], bool], timeout_s: float, code: FaultCode, what: str
    ) -> Wait[None]:
        deadline_s = self.now_s + timeout_s
        while not condition():
            if self.now_s >= deadline_s:
                raise FaultError(code, f"waited {timeout_s:g} s for {what}")
            yield

    def pause(self, duration_s: float) -> Wait[None]:
        end_s = self.now_s + duration_s
        while self.now_s < end_s:
            yield

    def do(self, command: Command) -> Wait[None]:
        """Ask the twin for something, and wait until the robot has done it.

        A motion with `blend_m` is waited for only until it is under way. Another motion then
        follows it without a stop, and any other request waits for its end.
        """
        if not (isinstance(command, Motion | Halt) or self._continues(command)):
            yield from self.settle()
        follows = self._flowing is not None and not isinstance(command, Halt)
        known = self.latest_twin.request_id if self.latest_twin else 0
        if follows and known > self._request_id:
            self._flowing = None
            raise _interrupted()
        self._request_id = max(self._request_id, known) + 1
        request = MotionRequest(self._request_id, self._for_twin(command), _LEASE_S, follows)
        self._flowing, self._repeat_s = None, self.now_s
        blends = isinstance(command, Motion) and command.blend_m > 0
        streams = isinstance(command, Chunk) and not command.ends
        yield from self._await(request, early=blends or streams)

    def settle(self) -> Wait[None]:
        """Waits for the end of a motion that was left under way."""
        if request := self._flowing:
            self._flowing = None
            yield from self._await(request, early=False)

    @property
    def under_way(self) -> bool:
        """A motion that was not waited for has yet to end."""
        busy = self.latest_twin and self.latest_twin.mode in (TwinMode.MOVING, TwinMode.BRAKING)
        return bool(self._flowing and busy)

    def keep_flowing(self) -> None:
        """For the host, once a tick."""
        if self._flowing and self.under_way:
            self._renew(self._flowing)

    @property
    def bound_for(self) -> Pose:
        """Where the tool is, or will be at the end of the motion that is under way."""
        twin = self.twin
        if self._flowing and len(twin.bound_for_rad):
            return twin.correction @ self.kinematics.forward(twin.bound_for_rad)
        return twin.cell_from_tool

    def rehearse(self, route: Sequence[Pose], gap_m: float = -1.0) -> Wait[Fault | None]:
        """Why the twin would refuse to take the tool through these poses. Nothing moves."""
        planned = tuple(index for index, pose in enumerate(route) if isinstance(pose, Around))
        try:
            yield from self.do(Rehearse(tuple(route), planned, self.retries, gap_m))
        except FaultError as error:
            if error.fault.code not in FORESEEN:
                raise
            return error.fault
        return None

    def _continues(self, command: Command) -> bool:
        flowing = self._flowing and self._flowing.command
        return isinstance(command, Chunk) and isinstance(flowing, Chunk)

    def _await(self, request: MotionRequest, *, early: bool) -> Wait[None]:
        """The request is repeated meanwhile, and the twin halts if the repeats stop.

        The first goes out before anything can raise, so that a halt is sent even to a twin that
        seems dead.
        """
        command, sent_s = request.command, self.now_s
        while True:
            if self.force_limited and isinstance(command, Motion | Comply | Chunk):
                _ = self.contact
            self._renew(request)
            twin = self.twin
            taken = twin.request_id >= request.id
            if taken and twin.mode not in (TwinMode.MOVING, TwinMode.BRAKING):
                break
            if early and twin.request_id == request.id and len(twin.bound_for_rad):
                self._flowing = request
                return
            timeout_s, what = (_MOTION_S, "finish") if taken else (_ACKNOWLEDGE_S, "take")
            if self.now_s - sent_s > timeout_s:
                name = type(command).__name__
                message = f"waited {timeout_s:g} s for the twin to {what} a {name} request"
                raise FaultError(FaultCode.TIMED_OUT, message)
            yield
        if twin.request_id != request.id and not isinstance(command, Halt):
            raise _interrupted()
        if refusal := twin.refusal:
            raise FaultError(refusal.code, refusal.message)

    def _renew(self, request: MotionRequest) -> None:
        if self.now_s >= self._repeat_s:
            self.outbox.append(request)
            self._repeat_s = self.now_s + _LEASE_S / 5
        if isinstance(request.command, Motion | Comply | Chunk | Grip | Halt):
            self._disturbed_s = self.now_s

    def _for_twin(self, command: Command) -> Command:
        """In the cell's own frame, and as slow as this goal must be."""
        if isinstance(command, ArmMove | Chunk) and self.speed_scale < 1:
            slowed = max(command.speed * self.speed_scale, min(command.speed, LEAST_SPEED))
            command = replace(command, speed=slowed)
        if isinstance(command, Comply):
            command = replace(
                command,
                cell_from_task=self._uncorrected(command.cell_from_task),
                speed_m_s=command.speed_m_s * self.speed_scale,
            )
        if isinstance(command, MoveTool | Comply):
            return replace(command, cell_from_tool=self._uncorrected(command.cell_from_tool))
        if isinstance(command, MovePlanned):
            return replace(command, poses=tuple(map(self._uncorrected, command.poses)))
        if isinstance(command, Rehearse):
            return replace(command, route=tuple(map(self._uncorrected, command.route)))
        return command

    def expect_rope(self, near_m: Array) -> None:
        """Have perception search for the rope, outwards from here."""
        self._expected_m, self._disturbed_s = near_m, self.now_s

    def take_expectation(self) -> Array | None:
        """For the host to pass on."""
        near_m, self._expected_m = self._expected_m, None
        return near_m

    def watch_rope(self, for_s: float) -> Wait[list[RopeEstimate]]:
        """The rope in every image over so long."""
        ropes = [(yield from self.see_rope())]
        while ropes[-1].stamp_s - ropes[0].stamp_s < for_s:
            self._disturbed_s = math.nextafter(ropes[-1].stamp_s, math.inf)
            ropes.append((yield from self.see_rope()))
        return ropes

    def take_look(self) -> Look | None:
        """For the host to pass on."""
        look, self._look = self._look, None
        return look

    def see(self, look: Look, within_s: float = _IMAGE_S) -> Wait[Sightings]:
        """What perception finds, if anything, in images taken from now on.

        They may be as old as the look's `age_s`, if the robot has not moved since.
        """
        asked_s, last = self.now_s, self.latest_sightings
        since_s = max(asked_s - look.age_s, min(self._disturbed_s, asked_s))
        while self.now_s < asked_s + within_s:
            self._look = replace(look, age_s=asked_s - since_s)
            yield
            seen = self.latest_sightings
            is_new = seen and seen.stamp_s >= (asked_s if seen is last else since_s)
            if seen and is_new and seen.registered and seen.answers(look):
                return seen
        if (
            self.latest_sightings is None
            or not self.latest_sightings.answers(replace(look, entities=()))
            or self.now_s - self.latest_sightings.stamp_s > _IMAGE_S / 2
        ):
            fixed = [name for name, each in self.profile.cameras.items() if each.is_fixed_rgbd]
            raise self._no_image("an object", look.cameras or fixed * (look.observer != PARTS))
        raise self._unregistered(next(iter(self.latest_sightings.lost.values()), ""))

    def load_scene(self, entities: Sequence[Entity]) -> Wait[None]:
        """Has the twin and perception take a pack's entities, in place of the last pack's."""
        if entities or self.told.scene:
            self.told.load(entities)
            self._scene_is_new = True
        if (digest := scene_digest(entities)) != self.twin.scene:
            yield from self.do(LoadScene(unseen(entities), digest))

    def take_scene(self) -> Sequence[Entity] | None:
        """For the host to pass on."""
        is_new, self._scene_is_new = self._scene_is_new, False
        return self.told.scene if is_new else None

    def see_rope(self) -> Wait[RopeEstimate]:
        """The rope in a recent image, taken since the robot last moved."""
        end_s = self.now_s + _IMAGE_S
        asked_s = max(min(self._disturbed_s, self.now_s), self.now_s - _RECENT_S)
        while self.now_s < end_s:
            yield
            rope = self.latest_rope
            if rope and rope.stamp_s >= asked_s and rope.found and rope.registered:
                return rope
        rope, waited = self.latest_rope, f"waited {_IMAGE_S:g} s for"
        if rope is None or self.now_s - rope.stamp_s > _IMAGE_S / 2:
            raise self._no_image("a rope")
        if not rope.registered:
            raise self._unregistered()
        raise FaultError(FaultCode.ROPE_NOT_SEEN, f"{waited} the camera to see a rope: {rope.lost}")

    def _uncorrected(self, tool: Pose) -> Pose:
        return self.latest_twin.correction.inverse() @ tool if self.latest_twin else tool

    def _no_image(self, kind: str, names: Sequence[str] = ()) -> FaultError:
        cameras = self.profile.cameras.items()
        topic = " or ".join(e.leading_topic for name, e in cameras if name in names or not names)
        message = f"waited {_IMAGE_S:g} s for {kind} estimate from {topic}"
        return FaultError(FaultCode.SENSOR_STALE, message)

    def _unregistered(self, why: str = "") -> FaultError:
        landmark = (not self.told.scene and self.profile.cell.datum) or "arm or a fixture"
        what = f"the table and the {landmark} where they are declared"
        message = f"waited {_IMAGE_S:g} s for the camera to find {what}{why and f': {why}'}"
        return FaultError(FaultCode.FIXTURE_NOT_SEEN, message)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The shipped tasks add members, for the sections that they add to a profile."""
            if name not in shipped("context"):
                raise AttributeError(f"a context has no {name}")
            return shipped("context")[name].load()(self)
