"""Making a planned stroke: down behind the first cube, along in shoves, and clear again."""

from dataclasses import replace

from sim_bridge.twin.table import DOUBT_SLOPE
from skill_executor.context import Context, Wait
from skill_executor.steps.feeling import UP, descend, sight_table, tips_over_table_m, touch_off
from skill_executor.steps.travel import creep, follow, go_home, travel
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.push_object.cubes import Cubes, Trail, apart_m, glimpse_struck
from twinloop_tasks.push_object.planning.problem import Push
from twinloop_tasks.push_object.setups import Setup, clear_of_cubes, look_from_beside, speed_of
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose
from twinloop_types.motion import MoveTool, PushAgainst

_SHOVES = (0.0035, 0.1), (0.003, 0.05), (0.002, 0.025)
"""A length and a speed. Each time that the wrist is loaded, the next is taken. A longer shove
lifts a light cube that is squeezed against a heavy one."""
_MOST_LOAD_N = 20.0
_DESCENT_SPEED = 0.6
_SPARE_M = 0.0006
"""Over the twin's doubt of the table."""
_MOST_DOUBT_M = 0.004
"""To stay above a greater one, the pads would meet a small cube too high up."""
_BACK_OFF_M = 0.005
_GLIMPSE_EDGES, _UNSEEN_EDGES = 0.15, 0.6
"""When the struck cube has gone so far unseen, the camera is asked, and the hand stands back."""
_TOUCHING_EDGES, _TOUCHING_M = 0.6, 0.002
"""Of both edges together, and for the camera: cubes that are turned meet before they abut."""


def withdraw(context: Context) -> Wait[None]:
    """Backwards first, or the fingers would lift the edge that they press on."""
    if (back_m := context.memory.get("push_back_m")) is not None:
        yield from context.do(MoveTool(context.twin.cell_from_tool.shifted(back_m)))
        del context.memory["push_back_m"]
    if cubes := context.memory.get("cubes"):
        tool = context.twin.cell_from_tool
        if (clear := clear_of_cubes(context, cubes, tool)).position_m[2] > tool.position_m[2]:
            yield from follow(context, [clear])


class Stroke:
    """It keeps the first cube's place and the struck one's trail up to date as it goes."""

    def __init__(self, context: Context, setup: Setup, push: Push, stop_m: Array) -> None:
        self._context, self._setup, self._push, self._stop_m = context, setup, push, stop_m
        self._cubes: Cubes = context.memory["cubes"]
        self._trail: Trail = context.memory["trail"]
        self._start, self._slope = setup.start(push), 0.0
        self._furthest_m = 0.0
        self._first_when_seen, self._given_up = self._cubes.first, False

    def make(self) -> Wait[None]:
        """It ends at home, which leaves the camera a view of the outcome."""
        context = self._context
        yield from self._come_down()
        for shove_m, speed_m_s in _SHOVES:
            if (yield from self._shove_along(shove_m, speed_m_s)):
                yield from withdraw(context)
                return (yield from go_home(context))
            eased = context.twin.cell_from_tool.shifted(-_BACK_OFF_M * self._push.ahead)
            for pose in (eased, self._behind()):
                yield from follow(context, [pose], _DESCENT_SPEED)
        message = f"the cubes resist the gentlest shove with over {_MOST_LOAD_N:g} N"
        raise FaultError(FaultCode.SNAGGED, message)

    def _come_down(self) -> Wait[None]:
        """The twin cannot guard a push, so all of the line must be clear of the table's doubt."""
        context = self._context
        yield from travel(context, clear_of_cubes(context, self._cubes, self._start))
        yield from sight_table(context)
        if (doubt_m := context.twin.doubt_m) > _MOST_DOUBT_M:
            # The search slants, so it is made further from the cube.
            yield from touch_off(context, self._at(-doubt_m), _DESCENT_SPEED)
        doubt_m = context.twin.doubt_m + _SPARE_M
        spare_m = tips_over_table_m(context, self._start, context.twin.gap_m) - doubt_m
        self._start = self._start.shifted(max(-spare_m, 0.0) * UP)
        self._slope = max(DOUBT_SLOPE - max(spare_m, 0.0) / self._push.stroke_m, 0.0)
        yield from descend(context, self._start, _DESCENT_SPEED)

    def _shove_along(self, shove_m: float, speed_m_s: float) -> Wait[bool]:
        """To the end, with a look whenever one is due. False if the wrist is loaded first."""
        context, end_m = self._context, self._push.stroke_m - shove_m
        move = PushAgainst(
            self._at(end_m),
            speed_of(context, speed_m_s),
            pushed=ITEM,
            against=STRUCK,
            stop_m=self._stop_m,
            shove_m=shove_m,
        )
        loaded = False

        def halts() -> bool:
            nonlocal loaded
            self._keep_up()
            next(glimpses)
            loaded = context.contact.wrist_load_n > _MOST_LOAD_N
            return loaded or self._look_is_due()

        while self._come_m < end_m:
            context.memory["push_back_m"] = -_BACK_OFF_M * self._push.ahead
            glimpses = self._glimpses()
            if not (yield from creep(context, move, halts)):
                break
            self._keep_up()
            if loaded:
                return False
            yield from self._look()
        return True

    def _at(self, come_m: float) -> Pose:
        return self._start.shifted(come_m * (self._push.ahead + self._slope * UP))

    def _behind(self) -> Pose:
        """On the line, and clear of a first cube that has rocked back."""
        return self._at(max(self._furthest_m - _BACK_OFF_M, 0.0))

    @property
    def _come_m(self) -> float:
        tool_m = self._context.twin.cell_from_tool.position_m
        return float((tool_m - self._start.position_m) @ self._push.ahead)

    def _keep_up(self) -> None:
        self._furthest_m, first = max(self._furthest_m, self._come_m), self._cubes.first
        shift_m = max(self._furthest_m + first.size_m[0] / 2 - self._setup.problem.standoff_m, 0.0)
        first = replace(first, pose=first.pose.shifted(shift_m * self._push.ahead))
        self._context.memory["cubes"] = replace(self._cubes, first=first)

    @property
    def _first(self) -> Item:
        return self._context.memory["cubes"].first

    def _unseen_edges(self) -> float:
        """The struck cube goes no further than the first, nor than the first has overrun it."""
        first, struck = self._first, self._trail.cube
        touching_m = _TOUCHING_EDGES * (first.size_m[2] + struck.size_m[2]) + _TOUCHING_M
        unseen_m = min(apart_m(first, self._first_when_seen), touching_m - apart_m(first, struck))
        return float(unseen_m / struck.size_m[2])

    def _look_is_due(self) -> bool:
        ending = self._push.stroke_m - self._furthest_m < _SHOVES[0][0]
        futile = self._given_up or self._trail.doubt
        return not (ending or futile) and self._unseen_edges() > _UNSEEN_EDGES

    def _glimpses(self) -> Wait[None]:
        while True:
            yield
            if self._unseen_edges() > _GLIMPSE_EDGES:
                before, first = self._trail.cube, self._first
                yield from glimpse_struck(self._context, self._trail)
                if self._trail.cube is not before:
                    self._first_when_seen = first

    def _look(self) -> Wait[None]:
        """The fingers leave the cube, and come back to just behind it."""
        context, first, struck = self._context, self._first, self._cubes.struck
        behind, target_m = self._behind(), self._setup.problem.target_m
        yield from withdraw(context)
        ahead_m = (first.size_m[2] + struck.size_m[2]) / 2 * self._push.ahead
        pushed = replace(struck, pose=first.pose.shifted(ahead_m))
        cubes = replace(self._cubes, first=first, struck=pushed)
        try:
            yield from look_from_beside(context, cubes, behind, target_m, struck_alone=True)
        except FaultError as error:
            if error.fault.code is not FaultCode.OBJECT_NOT_SEEN:
                raise
            self._given_up = True  # The first hides it. The push goes on, and may not be verified.
        self._first_when_seen = first
        yield from travel(context, clear_of_cubes(context, cubes, behind))
        yield from descend(context, behind, _DESCENT_SPEED)
