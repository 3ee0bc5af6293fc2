"""The running cell, as one who conducts trials on it drives it."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.action import ActionClient
from std_msgs.msg import String
from std_srvs.srv import Trigger
from twinloop import msg
from twinloop.action import ExecuteSkill, Move
from twinloop.msg import PlantTruth
from twinloop.srv import StageScene

from hardware_profiles.schema import Profile
from qualification.campaigns.attestation import Surroundings
from qualification.campaigns.record import Frozen
from qualification.recording import Recorder
from qualification.ros.senses import Senses
from qualification.ros.waiting import REPLY_S, START_S, Wait, Waiter
from qualification.runner import Turn
from qualification.trial import TrialSpec
from sim_bridge.plant.truth import Truth
from sim_bridge.ros.other_drivers import UNIDENTIFIED, other_drivers, plant_count
from sim_bridge.ros.truth import truth_from_msg
from skill_executor.policies.identity import IDENTITIES
from twinloop_io.entities import entities_to_json
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.actions import SentGoal
from twinloop_io.ros.basic import to_seconds
from twinloop_io.ros.entities import poses_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_types import holds
from twinloop_types.entities import Entity, Poses
from twinloop_types.errors import CellError, InputError
from twinloop_types.motion import TwinMode, TwinState
from twinloop_types.outcomes import Outcome, Progress, Purpose, SkillResult

TARE_S = 2.5
"""A new scene, or a hand on the tool, gives the wrist another offset, which perception first
takes for a load."""
_SETTLE_S = 0.7
"""Simulated time for the new scene's pose and readings to reach every node, and for the twin to
believe the arm again after its jump home."""
_SILENCE_S = 90.0
"""The executor reports by the cell's clock, and in lockstep one tick may take a minute. If it has
died, the twin has long since halted."""
_HOLD_S = 1.0
"""For the hold to reach the plant, so that no older command moves the new scene's arm."""


def heed_stop(senses: Senses) -> None:
    """After a person's stop, the arm and the scene stay as they are until that person resumes."""
    senses.listen()
    if senses.twin and holds.is_stop(senses.twin.fault):
        raise CellError("Someone asked for a stop. When it is safe, run `twinloop resume`.")


class Call:
    """A goal that has been sent to the executor."""

    def __init__(self, client: ActionClient, goal: Any) -> None:
        self.progress: Progress | None = None
        self._heard_s = time.monotonic()
        self._ended: Any = None
        self._sent = SentGoal(client, goal, self._hear)

    def cancel(self) -> None:
        """Even if the executor has yet to take it."""
        self._sent.cancel()

    def result(self) -> SkillResult | None:
        if self._ended is None and self._sent.answer.done():
            self._ended = self._sent.answer.result().get_result_async()
        if self._ended is not None and self._ended.done():
            return messages.result_from_msg(self._ended.result().result)
        if time.monotonic() - self._heard_s > _SILENCE_S:
            raise CellError(f"Waited {_SILENCE_S:g} s for word from the executor.")
        return None

    def _hear(self, message: Any) -> None:
        self.progress = messages.progress_from_msg(message.feedback.progress)
        self._heard_s = time.monotonic()


class CellLink:
    def __init__(
        self, node: CellNode, profile: Profile, waiter: Waiter, declared: set[str]
    ) -> None:
        self._node, self._profile, self.waiter = node, profile, waiter
        self._truths = node.inbox(PlantTruth, names.PLANT_TRUTH, qos.reliable(100))
        self._poses = node.create_publisher(msg.Poses, names.POSES, qos.LATCHED)
        self._scenes = node.create_publisher(String, names.SCENE, qos.LATCHED)
        self.declared = declared
        """The entities whose poses trials have declared, and nobody else need have."""
        self._open_trial = node.create_publisher(String, names.OPEN_TRIAL, qos.LATCHED)
        self._stage = node.create_client(StageScene, names.STAGE_SCENE)
        self._plant_settings = node.create_client(
            GetParameters, f"{names.node_name('plant')}/get_parameters"
        )
        self._stop = node.create_client(Trigger, names.CAMPAIGN_HOLD)
        self._release = node.create_client(Trigger, names.CAMPAIGN_RELEASE)
        self.skills = ActionClient(node, ExecuteSkill, names.EXECUTE_SKILL)
        self._moves = ActionClient(node, Move, names.MOVE)
        self.call: Call | None = None
        """The goal under way."""

    def started(self, *, plant: bool) -> Wait[None]:
        owners = [(self._stage, "plant")] * plant
        owners += [(client, "twin") for client in (self._stop, self._release)]
        for client, owner in owners:
            yield from self.waiter.until(client.service_is_ready, START_S, f"the {owner} to start")
        for action in (self.skills, self._moves):
            yield from self.waiter.until(action.server_is_ready, START_S, "the executor to start")

    def plant_asked_for(self) -> Wait[str]:
        """As the plant's node was given it when it started. Empty if none was."""
        client = self._plant_settings
        yield from self.waiter.until(client.service_is_ready, START_S, "the plant to start")
        asked = client.call_async(GetParameters.Request(names=["plant"]))
        reply = yield from self.waiter.reply(asked, "the plant's settings")
        return "".join(each.string_value for each in reply.values)

    def running_plant(self) -> Wait[str | None]:
        """Its name, if one stands in for the robot."""
        if not self._node.count_publishers(self._node.resolve_topic_name(names.PLANT_TRUTH)):
            return None
        list(self._truths.drain())
        return str((yield from self.next_truths(START_S))[-1].plant)

    def surroundings(self) -> Surroundings:
        node = self._node
        truths = [n for n, _ in node.get_topic_names_and_types() if n.endswith(names.PLANT_TRUTH)]
        drivers = other_drivers(node, self._profile) - {UNIDENTIFIED}
        return Surroundings(
            simulated=node.simulated,
            plant=names.node_name("plant") in node.get_node_names()
            or any(map(node.count_publishers, truths)),
            sim_time=node.sim_time or node.lockstep,
            driver=bool(drivers) and not plant_count(node, self._profile),
        )

    def twin_in(
        self, senses: Senses, modes: set[TwinMode], timeout_s: float, what: str
    ) -> Wait[TwinState]:
        """A state from after this call."""
        senses.listen()
        old = senses.twin

        def there() -> bool:
            senses.listen()
            return senses.twin is not old and senses.twin is not None and senses.twin.mode in modes

        yield from self.waiter.until(there, timeout_s, what)
        assert senses.twin
        return senses.twin

    def hold(self, senses: Senses) -> Wait[None]:
        """Until the arm is at rest."""
        stopped = self._stop.call_async(Trigger.Request())
        if not (reply := (yield from self.waiter.reply(stopped, "the twin to stop"))).success:
            raise CellError(f"The twin would not stop: {reply.message}.")
        yield from self.twin_in(senses, {TwinMode.HELD}, REPLY_S, "the arm to come to rest")

    def keep_holding(self, senses: Senses) -> None:
        """For each turn while someone may be in the cell, since any client can resume the twin."""
        senses.listen()
        if senses.twin and not senses.twin.fault:
            self._stop.call_async(Trigger.Request())

    def resume(self) -> Wait[None]:
        """Refused if a person has asked for a stop."""
        resumed = self._release.call_async(Trigger.Request())
        if not (reply := (yield from self.waiter.reply(resumed, "a resume"))).success:
            raise CellError(f"The twin would not resume: {reply.message}.")

    def abandon(self, *, hold: bool) -> None:
        """Waits for nothing, so that it can be done first however things have gone wrong."""
        if hold:
            self._stop.call_async(Trigger.Request())
        if self.call:
            self.call.cancel()
        self.call = None
        self.open_trial(None)

    def open_trial(self, frozen: Frozen | None) -> None:
        """Lets an external cell's executor run this pack once without evidence."""
        known = IDENTITIES.dump_json(frozen.policies).decode() if frozen else ""
        self._open_trial.publish(String(data=f"{frozen.pack_hash} {known}" if frozen else ""))

    def go_home(self) -> Wait[None]:
        home_rad = self._profile.arm.per_joint("home_rad").tolist()
        self.call = call = Call(self._moves, Move.Goal(joints_rad=home_rad))
        while not (result := call.result()):  # The executor bounds it.
            yield from self.waiter.turn()
        self.call = None
        if result.outcome is not Outcome.SUCCEEDED:
            raise CellError(f"The arm did not go home ({result.fault or result.outcome}).")

    def declare(self, poses: Poses) -> None:
        self.declared |= {*poses}
        self._poses.publish(poses_to_msg(poses, self._profile.frame, self._node.now_s))

    def show_scene(self, entities: Sequence[Entity]) -> None:
        """To perception, which can then look for them before the goal begins."""
        self._scenes.publish(String(data=entities_to_json(entities)))

    def set_scene(
        self, senses: Senses, spec: TrialSpec, plant: str
    ) -> Wait[tuple[Truth, dict[str, str]]]:
        """Staging moves the plant's arm, so the twin is held meanwhile and resynchronized after.

        `plant` is the name or the file of the spec's.
        """
        yield from self.hold(senses)
        yield from self._truth_after(0.0, _HOLD_S)
        heed_stop(senses)
        request = StageScene.Request(
            seed=spec.seed,
            fault=spec.fault,
            skill=spec.skill,
            plant=plant,
            parameters=messages.parameters_to_msg(spec.parameters),
        )
        staged = yield from self.waiter.reply(self._stage.call_async(request), "the plant to stage")
        if staged.error:
            raise InputError(staged.error)
        self.declared |= {*staged.told.names}
        self._poses.publish(staged.told)
        start = yield from self._truth_after(to_seconds(staged.told.header.stamp), _SETTLE_S)
        if start.plant != spec.plant.name:
            raise CellError(f"The plant {spec.plant.name} was asked for, and {start.plant} runs.")
        yield from self.resume()
        yield from self._truth_after(0.0, TARE_S)
        return start, messages.parameters_from_msg(staged.parameters)

    def _truth_after(self, stamp_s: float, further_s: float) -> Wait[Truth]:
        """The truth once `further_s` of simulated time has passed, from now and from a stamp."""
        list(self._truths.drain())
        first_s = None
        while True:
            yield
            for message in (yield from self.next_truths(START_S)):
                if to_seconds(message.header.stamp) > stamp_s:
                    first_s = message.scene_s if first_s is None else first_s
                    if message.scene_s - first_s >= further_s:
                        return truth_from_msg(message)

    def next_truths(self, timeout_s: float = REPLY_S) -> Wait[list[PlantTruth]]:
        taken: list[PlantTruth] = []

        def any_taken() -> bool:
            taken.extend(self._truths.drain())
            return bool(taken)

        yield from self.waiter.until(any_taken, timeout_s, "the plant to take a step")
        return taken


class RosCell:
    """The running cell, as the trial runner takes it."""

    def __init__(self, link: CellLink, senses: Senses, *, of_plant: bool) -> None:
        self._link, self._senses, self._of_plant = link, senses, of_plant
        self._heard: SkillResult | None = None

    def start_skill(self, skill: str, parameters: Mapping[str, str]) -> None:
        goal = messages.skill_goal(skill, parameters, Purpose.CAMPAIGN)
        self._call = self._link.call = Call(self._link.skills, goal)

    def turn(self, recorder: Recorder | None) -> Wait[Turn]:
        result, truths = self._call.result(), []
        if self._of_plant:  # Its result is given a turn late, with truths from after it.
            truths = [truth_from_msg(each) for each in (yield from self._link.next_truths())]
            result, self._heard = self._heard, result
        else:
            yield from self._link.waiter.turn()
        if recorder:
            self._senses.record(recorder, self._call.progress, truths)
        return Turn(truths, self._call.progress, result)
