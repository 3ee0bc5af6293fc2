"""Runs a campaign's trials on the cell: with the plant by itself, otherwise with an operator."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from twinloop.msg import OperatorPrompt

from hardware_profiles.entities import as_declared
from hardware_profiles.schema import Profile
from qualification.campaigns.attestation import Standing, Surroundings, standing
from qualification.campaigns.campaign import Campaign, Draw, OpenTrial
from qualification.campaigns.copies import frozen_bundle, frozen_skill
from qualification.campaigns.protocol import JudgeKind
from qualification.campaigns.record import frozen_plant_reference
from qualification.campaigns.slices import slices_of
from qualification.judge import MET_AT_START
from qualification.ros.cell_link import TARE_S, CellLink, RosCell, heed_stop
from qualification.ros.operator_desk import OperatorDesk
from qualification.ros.senses import Senses
from qualification.ros.waiting import REPLY_S, START_S, Wait
from qualification.runner import conduct
from qualification.tasks.starts import Start
from qualification.trial import PlantTrial, Trial
from sim_bridge.plant.scene import NoRoomError, Scene
from sim_bridge.world.turns import whole_turns_rad
from twinloop_io.ros.basic import points_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_types import holds
from twinloop_types.entities import Told
from twinloop_types.errors import CellError, InputError
from twinloop_types.estimates import Look
from twinloop_types.motion import TwinMode
from twinloop_types.outcomes import Outcome

_LOOK_S = 4.0
_STEADY_S = 0.5
"""For which the camera must agree, so that a hand or a tracker that lags cannot pass a start."""
_HOME_RAD = 0.02


@dataclass(frozen=True)
class CellAccess:
    """What the node lends a campaign."""

    node: CellNode
    profile: Profile
    link: CellLink
    desk: OperatorDesk
    told: Told
    """As last announced, or else as the profile has it."""


def standing_of(
    access: CellAccess, senses: Senses, judge: JudgeKind | None, attestation: dict[str, Any]
) -> Wait[Standing]:
    """What trials on the cell would be worth now, or why none may begin. It changes nothing."""
    link, heard = access.link, set(TwinMode) - {TwinMode.WAITING}
    yield from link.started(plant=judge == "plant")
    fault = (yield from link.twin_in(senses, heard, START_S, "the robot")).fault
    if fault not in (None, holds.BY_CAMPAIGN):  # A campaign leaves its own hold when it pauses.
        raise CellError(
            f"The twin is held ({fault}), so nothing was changed. When it is safe, run "
            "`twinloop resume`, and then try again."
        )
    found = standing(attestation, seen := link.surroundings())
    if judge == "plant" and seen.driver and found.evidence != "hil":
        raise InputError(
            "A driver takes the arm's commands, and `judge: plant` would move it with nobody "
            "there. If the plant is under that driver, attest hil; otherwise use an operator."
        )
    return found


class CellCampaign:
    """Its making is the last thing that can refuse it, and leaves the cell alone."""

    def __init__(
        self,
        access: CellAccess,
        senses: Senses,
        campaign: Campaign,
        standing: Standing,
        report: Callable[[], None],
    ) -> None:
        self._access, self._senses, self._campaign, self._report = access, senses, campaign, report
        self._node, self._profile = access.node, access.profile
        self._link, self._waiter = access.link, access.link.waiter
        frozen_bundle(campaign.ledger, campaign.record)  # Refuses a copy that has changed.
        self._skill = skill = frozen_skill(campaign.ledger, campaign.record)
        self._pack, self._task = skill.pack, skill.task
        self.goal = skill.pack.goal
        """In words. A comparison's campaigns all use the first's, which then betrays none."""
        self._scene = as_declared(
            self._pack.scene, skill.entities, self._profile.cell.table_height_m
        )
        self.standing = standing
        campaign.next_draw()  # A full disk, say.
        campaign.start_or_resume(standing, self._profile)

    def attempt(self, draw: Draw) -> Wait[None]:
        campaign, spec = self._campaign, draw.spec
        try:
            scene = self._task.stage(self._profile, spec.seed, spec.parameters, spec.plant)
        except NoRoomError as error:
            campaign.refuse(draw, str(error))
        else:
            by_plant = campaign.protocol.judge == "plant"
            yield from (self._with_plant if by_plant else self._with_operator)(draw, scene)

    def _with_plant(self, draw: Draw, scene: Scene) -> Wait[None]:
        link = self._link
        if not self._node.simulated:  # A controller would drag the new scene's arm to the old pose.
            yield from link.hold(self._senses)
            yield from self._go_home()
        link.open_trial(self._campaign.frozen)
        plant = frozen_plant_reference(self._campaign.ledger, self._campaign.frozen)
        start, goal = yield from link.set_scene(self._senses, draw.spec, plant)
        trial = PlantTrial(draw.spec, self._skill, goal, self._profile, start)
        if trial.judge.met_at_start:
            self._campaign.refuse(draw, MET_AT_START)
            return
        with self._attempt(draw, scene) as record:
            started_s = time.monotonic()
            record.recorder.plant(scene)
            yield from conduct(RosCell(link, self._senses, of_plant=True), trial, record.recorder)
            record.conclude_judged(trial, time.monotonic() - started_s)

    def _with_operator(self, draw: Draw, scene: Scene) -> Wait[None]:
        """The arm is held whenever the operator may be in the cell, and moves only on `ready`."""
        link = self._link
        yield from link.hold(self._senses)
        if not self._at_home():
            text = "Free whatever the hand holds, and stand clear. On ready, the arm goes home."
            yield from self._ask(draw, "clear", text)
            yield from self._go_home()
            yield from link.hold(self._senses)
        yield from self._set_up(draw, scene)
        frozen = self._campaign.frozen
        if frozen.plant and (running := (yield from link.running_plant())) != frozen.plant:
            raise CellError(
                f"{frozen.name} began on the plant {frozen.plant}, and the cell now has "
                f"{running or 'none'}. Start the cell as it was, and resume."
            )
        link.open_trial(self._campaign.frozen)
        yield from link.resume()
        tared_s = self._node.now_s + TARE_S
        yield from self._waiter.until(lambda: self._node.now_s >= tared_s, START_S, "time to pass")
        with self._attempt(draw, scene) as record:
            trial = Trial(draw.spec, self._skill, scene.goal)
            yield from conduct(RosCell(link, self._senses, of_plant=False), trial, record.recorder)
            result, parameters = trial.result, trial.parameters
            assert result
            if result.outcome is Outcome.REJECTED:
                record.conclude(result, False, None)
                return
            self._campaign.note_claim(result)
            yield from link.hold(self._senses)
            record.recorder.event("claim", **result.to_json())
            # The skill's claim is not shown, so that it cannot sway the verdict.
            wanted = "".join(f" {name} is {value}." for name, value in parameters.items())
            goal = " ".join([self.goal, *self._task.sentences(parameters)])
            text = f"The arm is held. Was this goal met? {goal}{wanted}"
            answer = yield from self._ask(draw, "verdict", text, ("pass", "fail"))
            passed = answer.answer == "pass"
            operator = answer.operator_name or self.standing.attestation.get("operator")
            record.ending |= {"operator": operator, "note": answer.note or None}
            record.conclude(result, passed, None if passed else "the operator failed it")

    def _set_up(self, draw: Draw, scene: Scene) -> Wait[None]:
        """A refused start is asked for again, so that a hard one cannot be passed over."""
        refusal = ""
        while True:
            start = self._start(scene)
            text = start.instructions(draw.specimen.name if draw.specimen else None)
            text = f"{refusal}{text} Then stand clear. On ready, the skill runs at full speed."
            yield from self._ask(draw, "set_up", text, start=points_to_msg(start.points_m))
            if not (objection := (yield from self._look(scene))):
                return
            self._campaign.refuse(draw, objection, ask_again=True)
            self._report()
            refusal = f"That start is refused: {objection}. "

    def _start(self, scene: Scene) -> Start:
        """A fixture that only an earlier trial has placed is placed anew."""
        told = self._access.told
        told.load(self._scene)
        told.tell(dict.fromkeys(self._link.declared & self._pack.scene.keys()))
        return self._task.start(self._profile, scene, told)

    def _look(self, scene: Scene) -> Wait[str | None]:
        """Why the start is not the one asked for, from images taken since the operator's word."""
        start = self._start(scene)  # The operator may have moved a fixture meanwhile.
        if self._scene:
            self._link.show_scene(self._scene)
        if start.declared:
            self._link.declare(start.declared)
        if not self._profile.maybe_camera:
            return None
        rope = (yield from self._watch(scene, start, None)) if len(start.rope_m) else None
        return rope or ((yield from self._watch(scene, start, start.look)) if start.look else None)

    def _watch(self, scene: Scene, start: Start, look: Look | None) -> Wait[str | None]:
        """The entities of a look, or else the rope."""
        node, senses, tolerance = self._node, self._senses, self._campaign.protocol.start_tolerance
        asked_s, deadline_s = node.now_s, time.monotonic() + START_S
        objection: str | None = "the camera gave no new image"
        agreed_s = None
        while node.now_s - asked_s < _LOOK_S and time.monotonic() < deadline_s:
            if look:
                senses.look(look)
            yield from self._waiter.turn()
            senses.listen()
            seen = senses.sightings if look else senses.rope
            if seen and seen.stamp_s >= asked_s:
                if not start.declared:  # Word of a moved fixture may come after the operator's.
                    start = self._start(scene)
                objection = start.objection(seen, tolerance)
                agreed_s = None if objection else agreed_s or seen.stamp_s
                if agreed_s and seen.stamp_s - agreed_s >= _STEADY_S:
                    return None
        return objection or "the camera did not see it stay in place"

    @contextmanager
    def _attempt(self, draw: Draw, scene: Scene) -> Iterator[OpenTrial]:
        self._senses.listen()
        if self._senses.twin and (fault := self._senses.twin.fault):
            raise CellError(f"The arm is held ({fault}), so the trial did not start.")
        if self._senses.twin and (fault := self._senses.twin.hindrance):
            raise CellError(f"The arm may not move ({fault}), so the trial did not start.")
        if doubt := self._doubt(self._link.surroundings()):
            raise CellError(f"This is no longer {self.standing.evidence} evidence: {doubt}.")
        slices = slices_of(self._campaign.protocol, self._task, self._profile, scene, draw.specimen)
        with self._campaign.attempt(draw, slices, self._profile) as record:
            try:
                yield record
            except BaseException:
                self._link.abandon(hold=True)  # Before anything is written.
                raise
            finally:
                # A driver that has crashed does not make the robot a simulation.
                if self._doubt(replace(self._link.surroundings(), driver=True)):
                    record.ending["evidence"] = "simulation"

    def _doubt(self, seen: Surroundings) -> str | None:
        now = standing(self.standing.attestation, seen)
        return now.reason if self.standing.evidence not in ("simulation", now.evidence) else None

    def _ask(
        self, draw: Draw, kind: str, text: str, answers: Sequence[str] = ("ready",), **more: Any
    ) -> Wait[Any]:
        def watch() -> None:
            self._link.keep_holding(self._senses)
            if kind != "verdict":  # A verdict moves nothing, and its trial would be lost.
                heed_stop(self._senses)

        watch()
        prompt = OperatorPrompt(
            campaign=self._campaign.frozen.comparison or self._campaign.frozen.name,
            kind=kind,
            text=text,
            answers=list(answers),
            seed=draw.spec.seed,
            specimen=draw.specimen.name if draw.specimen else "",
            **more,
        )
        return (yield from self._access.desk.ask(prompt, watch))

    def _go_home(self) -> Wait[None]:
        yield from self._link.resume()
        yield from self._link.twin_in(
            self._senses, {TwinMode.READY}, REPLY_S, "the twin to be ready"
        )
        yield from self._link.go_home()

    def _at_home(self) -> bool:
        assert self._senses.twin
        off_rad = self._senses.twin.measured_rad - self._profile.arm.per_joint("home_rad")
        return bool(np.abs(off_rad - whole_turns_rad(self._profile, off_rad)).max() < _HOME_RAD)
