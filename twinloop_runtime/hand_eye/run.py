"""A hand-eye calibration, as a goal of the cell. It ends where it began."""

from collections.abc import Iterable

import numpy as np

from hardware_profiles.board import Board, PlacedBoard
from hardware_profiles.links import LinkPoses
from perception_bridge.hand_eye.board import LEAST_MARKERS, sight_board
from skill_executor.context import Context, Wait
from twinloop_runtime.hand_eye.clearance import Clearance
from twinloop_runtime.hand_eye.fitting import LEAST_FITTED, Findings, View
from twinloop_runtime.hand_eye.poses import (
    CHECKED,
    FITTED,
    candidates,
    first_steps,
    raised_postures,
    tour,
)
from twinloop_runtime.hand_eye.result import MOST_DELAY_S
from twinloop_runtime.survey.measuring import MeasuringRun
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.images import RgbdFrame
from twinloop_types.motion import MoveJoints

_SETTLE_S = 0.3
_FILMED_FROM = 0.4
"""The share of a move from which a frame is taken, for the delay."""
_MOST_UNSEEN = 5


class HandEyeRun(MeasuringRun):
    MEASURES = "optical_pose"

    def __init__(self, context: Context, camera: str, board: Board) -> None:
        """Raises InputError if that camera cannot be calibrated so."""
        super().__init__(context, camera)
        self.findings = Findings(context.profile, camera, board)
        self._name, self._camera = camera, self.findings.camera
        self._visited_rad: list[Array] = []

    @property
    def _may_hold(self) -> bool:
        """The fingers may be what holds the board."""
        return not self._camera.link

    def _measure(self) -> Wait[None]:
        for _ in self._calibrate():
            self.findings.joints[self._context.twin.stamp_s] = self._context.twin.measured_rad
            yield

    def _calibrate(self) -> Wait[None]:
        context, findings, camera = self._context, self.findings, self._camera
        self._journal.step, start_rad = "find the board", context.twin.measured_rad
        self._visited_rad.append(start_rad)
        cameras_m = {
            name: each.optical_pose.pose.position_m
            for name, each in context.profile.cameras.items()
            if not each.link
        }
        clearance = Clearance(context, cameras_m)
        self._require_room(clearance)
        if not (yield from self._look(checks=False)):
            where = "lay it flat on the table" if camera.link else "fix it on the tool"
            raise FaultError(
                FaultCode.FIXTURE_NOT_SEEN,
                f"the camera {self._name} sees under {LEAST_MARKERS} of the board's markers; print "
                f"it with --print-board, {where}, and jog the arm until it is in the image",
            )
        for joints_rad in first_steps(context, start_rad):
            if (yield from self._move(joints_rad, clearance)):
                yield from self._look(checks=False)
        yield from self._go_back(clearance)
        self._journal.step, rough, tool_from_link = "plan", findings.rough(), None
        begun_rad, bare = start_rad, clearance
        if camera.link:
            links, tool = LinkPoses(context.profile), context.profile.arm.tool_site
            tool_from_link = links.pose(tool, start_rad).inverse() @ links.pose(
                camera.link, start_rad
            )
        else:
            cameras_m[self._name] = rough.camera.position_m
            clearance = Clearance(
                context, cameras_m, PlacedBoard(findings.board, rough.target, True)
            )
            start_rad = yield from self._rise(clearance, bare)
        lens, board = camera.intrinsics, findings.board
        postures_rad = candidates(context, start_rad, rough, tool_from_link, lens, board, clearance)
        if (most := len(postures_rad) - CHECKED) < LEAST_FITTED:
            raise FaultError(
                FaultCode.PRECONDITION_UNMET,
                f"too few poses: only {len(postures_rad)} that show the whole board are in reach "
                f"and clear, of {LEAST_FITTED + CHECKED} needed; begin with the board further from "
                "the camera, and with more room around the hand",
            )
        fitted = findings.most_telling(rough, postures_rad, min(most, FITTED))
        yield  # That took a while, so the twin is heard again first.
        yield from self._tour(tour(start_rad, postures_rad, fitted), clearance)
        self._journal.step = "go back"
        yield from self._go_back(clearance)
        self._visited_rad = [begun_rad] if start_rad is begun_rad else [begun_rad, start_rad]
        yield from self._go_back(bare)
        yield from self._look(checks=True)  # It shows whatever has slipped since the start.

    def _rise(self, with_board: Clearance, bare: Clearance) -> Wait[Array]:
        """Straight up, if the board on the tool hangs too low. The tour starts where this ends."""
        (start_rad,) = self._visited_rad
        if with_board.hindrance(start_rad, start_rad):
            raised = raised_postures(self._context, start_rad)
            goal_rad = next((each for each in raised if not with_board.hindrance(each, each)), None)
            if goal_rad is not None and (yield from self._move(goal_rad, bare)):
                self._visited_rad = [goal_rad]
            self._require_room(with_board)
        return self._visited_rad[0]

    def _tour(self, stops: list[tuple[Array, bool]], clearance: Clearance) -> Wait[None]:
        unseen = 0
        for number, (joints_rad, checks) in enumerate(stops, 1):
            self._journal.step = f"pose {number} of {len(stops)}"
            if clearance.hindrance(self._visited_rad[-1], joints_rad):
                yield from self._go_back(clearance)  # Each is clear from the start.
            if (yield from self._move(joints_rad, clearance, filmed=True, checks=checks)):
                unseen = 0 if (yield from self._look(checks=checks)) else unseen + 1
            if unseen == _MOST_UNSEEN:
                message = (
                    f"the board was not seen from {unseen} poses in a row; see if it has moved"
                )
                raise FaultError(FaultCode.FIXTURE_NOT_SEEN, message)

    def _move(
        self, goal_rad: Array, clearance: Clearance, *, filmed: bool = False, checks: bool = False
    ) -> Wait[bool]:
        """False if the way is not clear, and then nothing has moved."""
        context, senses, start_rad = self._context, self.senses, self._visited_rad[-1]
        if clearance.hindrance(start_rad, goal_rad):
            return False
        from_rad, senses.frames = _FILMED_FROM * np.abs(goal_rad - start_rad).max(), []
        try:
            for _ in context.do(MoveJoints(goal_rad)):
                gone_rad = np.abs(context.twin.measured_rad - start_rad).max()
                senses.wanted = bool(filmed and gone_rad > from_rad and not senses.frames)
                yield
        except FaultError as error:
            if error.fault.code not in FORESEEN:
                raise
            return False
        finally:
            senses.wanted = False
        self._visited_rad.append(goal_rad)
        self._keep(senses.frames[:1], checks=checks, moving=True)
        return True

    def _look(self, *, checks: bool) -> Wait[bool]:
        context, camera = self._context, self._camera
        yield from context.pause(_SETTLE_S + camera.max_latency_s + 1 / camera.rate_hz)
        frame = yield from self.senses.next_frame()
        if abs(ahead_s := frame.stamp_s - context.now_s) > MOST_DELAY_S:
            raise FaultError(
                FaultCode.SENSOR_STALE,
                f"the stamps of the camera {self._name} are {ahead_s:+.1f} s from the cell's "
                "clock; have its driver stamp by that clock",
            )
        self.findings.ahead_s = ahead_s
        seen = self._keep([frame], checks=checks, moving=False)
        yield
        return seen

    def _keep(self, frames: Iterable[RgbdFrame], *, checks: bool, moving: bool) -> bool:
        sightings = [each for frame in frames if (each := sight_board(frame, self.findings.board))]
        posture = None if moving else self.senses.posture()
        self.findings.views += [View(each, posture, checks) for each in sightings]
        return bool(sightings)

    def _go_back(self, clearance: Clearance) -> Wait[None]:
        """Straight to the start, or else by the earliest postures to which the way is clear."""
        while len(visited_rad := self._visited_rad) > 1:
            for count, joints_rad in enumerate(visited_rad[:-1], 1):
                if (yield from self._move(joints_rad, clearance)):
                    self._visited_rad = visited_rad[:count]
                    break
            else:
                raise FaultError(FaultCode.WOULD_COLLIDE, "no way back is clear; jog the arm")

    def _require_room(self, clearance: Clearance) -> None:
        if between := clearance.hindrance(*[self._visited_rad[-1]] * 2):
            message = f"there is too little room between {between}; make more, or jog the arm"
            raise FaultError(FaultCode.PRECONDITION_UNMET, message)
