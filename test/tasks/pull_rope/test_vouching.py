"""What the sensors cannot vouch for is no success."""

from dataclasses import replace

import numpy as np
import pytest

from skill_executor.steps.registry import find
from twinloop_types.entities import ANCHOR
from twinloop_types.estimates import Purchase
from twinloop_types.faults import FaultError
from twinloop_types.geometry import IDENTITY, Pose
from twinloop_types.motion import MoveTool

from made_up import (
    X_M,
    Shown,
    finished,
    seen_rope,
)


class Tied(Shown):
    """A straight rope, held at its tip and tied by a spring, with dry friction on the way."""

    def __init__(self, profile, tie_n_m, drag_n, drag_n_m, steady_n=0.0):
        super().__init__(profile, ropes=[seen_rope()], tool_m=(0.17, 0, 0), purchase=Purchase.HELD)
        self.told.tell({ANCHOR: IDENTITY.shifted(np.array([-0.2, 0, 0]))})
        self.tip_in_tool_m = np.eye(3)[0] / 100
        self.memory["rope_length_m"] = 0.41
        self._laws, self._dragged_n = (tie_n_m, drag_n, drag_n_m, steady_n), 0.0
        self.anchor_n = 0.0

    def do(self, command):
        if not isinstance(command, MoveTool):
            return
        tie_n_m, drag_n, drag_n_m, steady_n = self._laws
        start_m, goal = self.twin.cell_from_tool.position_m, command.cell_from_tool
        for at_m in np.linspace(
            start_m, goal.position_m, 2 + int(abs(goal.position_m - start_m)[0] / 5e-5)
        ):
            moved_m = at_m[0] - self.twin.cell_from_tool.position_m[0]
            self._dragged_n = np.clip(self._dragged_n + drag_n_m * moved_m, -drag_n, drag_n)
            self.anchor_n = max(tie_n_m * (at_m[0] - 0.2), 0)
            pull_n = max(self.anchor_n + self._dragged_n + steady_n, 0)
            self.twin.cell_from_tool = Pose(at_m, goal.rotation)
            self.contact = replace(self.contact, shear_n=pull_n)
            yield


def pulled(context, tension_n=2):
    finished(find("step", "tension").operation(tension_n=tension_n).run(context))
    return context.objection("taut", tension_n=tension_n)


@pytest.mark.parametrize("tie_n_m", [200, 2000])
@pytest.mark.parametrize("tension_n", [0.45, 2])
def test_a_tie_alone_is_taut(profile, tie_n_m, tension_n):
    context = Tied(profile, tie_n_m, 0.05, 200)
    assert pulled(context, tension_n) is None
    assert context.anchor_n == pytest.approx(tension_n, abs=0.2)


@pytest.mark.parametrize("tie_n_m", [200, 1500])
@pytest.mark.parametrize(
    ("drag_n", "drag_n_m", "steady_n"),
    [(0.27, 3000, 0), (0.45, 1000, 0), (0.6, 200, 0), (0, 0, 0.6)],
)
def test_drag_is_not_taut(profile, tie_n_m, drag_n, drag_n_m, steady_n):
    context = Tied(profile, tie_n_m, drag_n, drag_n_m, steady_n)
    objection = pulled(context)
    assert context.anchor_n < 1.8
    assert "something drags" in objection


def test_a_clamp_that_is_stiffer_than_any_tie_is_not_taut(profile):
    assert "something clamps" in pulled(Tied(profile, 3200, 0, 0))


def test_a_pull_that_no_step_has_traced_to_the_anchor_is_not_taut(profile):
    context = Tied(profile, 500, 0, 0)
    context.contact = replace(context.contact, shear_n=2.0)
    assert "may be drag" in context.objection("taut", tension_n=2)


def test_a_drawn_tip_must_be_seen_and_at_rest(profile):
    def objection(*ropes):
        context = Shown(profile, ropes=ropes)
        context.memory["pull_start_m"] = np.zeros(3)
        return context.objection("drawn", distance_m=0.2, heading_rad=0)

    assert objection(seen_rope(), seen_rope(ahead_m=0.002)) is None
    assert "moving" in objection(seen_rope(ahead_m=-0.008), seen_rope(ahead_m=0.008))
    with pytest.raises(FaultError, match="hidden"):
        objection(seen_rope(hidden=X_M > 0.19))
