"""A survey, as a goal of the cell: it looks, tours the table, and ends at home."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.steps.feeling import UP
from skill_executor.steps.surroundings import (
    forget_surroundings,
    in_words,
    undeclared,
    undeclared_near,
)
from skill_executor.steps.travel import go_home
from twinloop_runtime.survey import places
from twinloop_runtime.survey.fit import Fit
from twinloop_runtime.survey.looking import BARE_M, bare_places, look_around, stand_boxes
from twinloop_runtime.survey.measuring import MeasuringRun
from twinloop_runtime.survey.readings import Reading
from twinloop_runtime.survey.touching import GOOD_LEVER_M, SEARCH_M, Toucher, at
from twinloop_runtime.survey.unknowns import TABLE_HEIGHT
from twinloop_types.entities import Entity, Sighting
from twinloop_types.faults import FORESEEN, FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.motion import ForgetTouch, Grip, Halt, MoveTool

_GAP_M = 0.02
_FRAMES, _FRAMES_AT_HOME = 5, 12
_LEAST_PLACES = 4
_AT_HOME_RAD = 0.05
_CLEAR_M = 0.1
"""From a fixture or an obstacle, for a hand that leans."""


@dataclass
class Findings:
    """All that a profile is made from."""

    fit: Fit
    readings: list[Reading] = field(default_factory=list)
    """The last is at home."""
    fixtures: list[Entity] = field(default_factory=list)
    undeclared: tuple[Sighting, ...] = ()


class SurveyRun(MeasuringRun):
    def __init__(self, context: Context) -> None:
        main = context.profile.maybe_camera
        super().__init__(
            context, MAIN_CAMERA if main and main.has_depth and not main.link else None
        )
        self.findings = Findings(Fit(context.profile))
        self._toucher = Toucher(context, self.senses, self.findings.fit)
        self._is_bare: Callable[[Array], bool] = lambda _: True
        self._reach_m = places.reach_m(context.profile, context.kinematics)

    @property
    def _feeling(self) -> bool:
        return self._toucher.feeling

    def _measure(self) -> Wait[None]:
        context, findings, profile = self._context, self.findings, self._context.profile
        self._journal.step, gap_m = "look", context.twin.gap_command_m
        yield from context.do(ForgetTouch())
        yield from stand_boxes(context)  # Any that the twin has are an earlier goal's.
        home_rad = profile.arm.per_joint("home_rad")
        reading = yield from self._look(_FRAMES_AT_HOME, around=True)
        if np.abs(context.twin.measured_rad - home_rad).max() > _AT_HOME_RAD:
            yield from go_home(context)
            reading = yield from self._look(_FRAMES_AT_HOME, around=True)
        if profile.maybe_gripper:
            gripper = profile.gripper
            yield from context.do(
                Grip(float(np.clip(_GAP_M, gripper.opening[-1][1], gripper.max_gap_m)))
            )
        if reading.frame:
            self._is_bare = bare_places(reading.frame, findings.fit.estimate)
        home, taken_m = context.kinematics.forward(home_rad), list[Array]()
        for number in range(places.PLACES):
            self._journal.step = f"touch {number + 1} of {places.PLACES}"
            if (place_m := (yield from self._visit(home, number, taken_m))) is not None:
                taken_m.append(place_m)
            elif len(taken_m) + places.PLACES - 1 - number < _LEAST_PLACES:
                raise self._no_room(len(taken_m))
        self._journal.step = "go_home"
        up, _ = yield from self._toucher.way_over(self._toucher.touched)
        yield from self._toucher.go([up])
        yield from go_home(context)
        yield from self._look(_FRAMES_AT_HOME)
        if profile.maybe_gripper:
            yield from context.do(Grip(gap_m))
        yield from context.do(ForgetTouch())
        findings.fixtures, findings.undeclared = context.told.fixtures, undeclared(context)
        yield from forget_surroundings(context)

    def _look(self, frames: int, *, around: bool = False) -> Wait[Reading]:
        fit, reading = self.findings.fit, (yield from self.senses.read(frames))
        self.findings.readings.append(reading)
        if reading.frame:
            fit.see(reading.frame, reading.posture)
            if abs(higher_m := fit.estimate.values[TABLE_HEIGHT]) > SEARCH_M:
                raise FaultError(
                    FaultCode.FIXTURE_NOT_SEEN,
                    f"the camera sees a surface {abs(higher_m) * 1e3:.0f} mm "
                    f"{'above' if higher_m > 0 else 'below'} the declared table, at "
                    f"{at(fit.estimate.table.position_m)}; clear the table, or correct "
                    f"cell.table_height_m to within {SEARCH_M * 1e3:g} mm",
                )
            yield  # The fit took a while, so the twin is heard again first.
            if around:
                yield from look_around(self._context, reading.frame, fit.estimate)
        return reading

    def _visit(self, home: Pose, number: int, taken_m: list[Array]) -> Wait[Array | None]:
        """Touches twice at the best place that can be reached, and returns it."""
        context, toucher = self._context, self._toucher
        for place_m in places.candidates(context.profile, number, taken_m, self._is_free):
            upright, leaning = places.rotations(context.profile, home, number, place_m)
            if not (pose := next(self._best_first(place_m, upright), None)):
                continue
            try:
                way = yield from toucher.way_over(pose)
            except FaultError as error:
                if error.fault.code not in FORESEEN:
                    raise
                continue
            yield from toucher.go(way)
            yield from self._look(_FRAMES, around=True)
            if box := undeclared_near(context, np.append(place_m, 0), BARE_M / 2):
                message = f"where it was about to touch, the camera now sees {in_words(box)}"
                raise FaultError(FaultCode.UNEXPECTED_CONTACT, message)
            yield from toucher.touch(toucher.on_table(place_m, pose.rotation), again=False)
            yield from self._touch_leaning(place_m, leaning)
            return place_m
        return None

    def _touch_leaning(self, place_m: Array, rotations: list[Array]) -> Wait[None]:
        toucher = self._toucher
        for pose in self._best_first(place_m, rotations):
            try:
                yield from toucher.lean(pose)
                yield from self._look(_FRAMES)
                yield from toucher.touch(toucher.on_table(place_m, pose.rotation), again=True)
            except FaultError as error:
                if error.fault.code not in FORESEEN:
                    raise
            else:
                return

    def _best_first(self, place_m: Array, rotations: list[Array]) -> Iterator[Pose]:
        """The poses that are in reach. Those in which the wrist has a poor lever come last."""
        poor = []
        for rotation in rotations:
            with suppress(FaultError):
                pose = self._toucher.on_table(place_m, rotation)
                if (lever_m := self._toucher.lever_m(pose)) < GOOD_LEVER_M:
                    poor.append((lever_m, pose))
                else:
                    yield pose
        yield from (pose for _, pose in sorted(poor, key=lambda each: -each[0]))

    def _is_free(self, place_m: Array) -> bool:
        context, base = self._context, self._context.profile.cell.base_pose
        if math.dist(place_m, base.position_m[:2]) > self._reach_m:
            return False
        near = (
            math.dist(each.placed.position_m[:2], place_m) < _CLEAR_M
            for each in context.told.fixtures
        )
        return not (
            any(near) or undeclared_near(context, np.append(place_m, 0), _CLEAR_M)
        ) and self._is_bare(place_m)

    def _let_go(self) -> Wait[None]:
        """Off whatever the tool rests on, which the twin may have taken for the table."""
        context = self._context
        try:
            yield from context.do(Halt())
            if not math.isnan(context.twin.felt_m):
                yield from context.do(MoveTool(context.twin.cell_from_tool.shifted(SEARCH_M * UP)))
                yield from context.do(ForgetTouch())
            yield from forget_surroundings(context)
        except FaultError:  # The first cause is the one to report.
            return

    def _no_room(self, found: int) -> FaultError:
        things = "; ".join(map(in_words, undeclared(self._context)[:3]))
        return FaultError(
            FaultCode.PRECONDITION_UNMET,
            f"it needs {_LEAST_PLACES} places in the work area that are bare, in sight and in "
            f"reach within control.workspace, and found {found}"
            f"{things and f' (it sees {things})'}; clear the table",
        )
