"""What the sensors cannot vouch for is no success."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skill_executor.context import Context
from skill_executor.steps import CHECKS, STEPS
from twinloop_tasks.common.equipment import ItemKind
from twinloop_tasks.common.items.item import Item
from twinloop_tasks.common.layout import Layout
from twinloop_tasks.push_object.planning.rollout import at_once
from twinloop_types.estimates import ContactEstimate, Purchase, RopeEstimate, RopeSize
from twinloop_types.faults import FaultError
from twinloop_types.geometry import Pose
from twinloop_types.motion import MoveTool

from support import Rig, changed

CUP_SEED, CUBES_SEED = 2019, 1052
X_M = np.linspace(-0.2, 0.2, 101)
ORIGIN = Pose.from_rpy((0, 0, 0), (0, 0, 0))


class Shown(Context):
    """Its sensors show what a test sets, at once."""

    twin = contact = None

    def __init__(self, profile, *, ropes=(), tool_m=(0, 0, 0.2), purchase=Purchase.NONE):
        super().__init__(profile)
        self.ropes, self.cell_from_eyelet = list(ropes), ORIGIN
        self.twin = SimpleNamespace(cell_from_tool=ORIGIN.shifted(np.array(tool_m)))
        self.contact = ContactEstimate(0.0, purchase, 0.0, 0.0, 0.0)

    def pause(self, duration_s):
        yield

    def see_rope(self):
        yield
        return self.ropes[-1]

    def watch_rope(self, for_s):
        yield
        return self.ropes

    def see_items(self, *, cubes=False):
        yield
        return SimpleNamespace(items=self.items)

    def objection(self, check, **arguments):
        return at_once(CHECKS[check](**arguments).objection(self))


def rope(y_m=0.0, z_m=0.0, *, hidden=X_M > 1, sigma_m=0.001, ahead_m=0.0, length_sigma_m=0.001):
    return RopeEstimate(
        stamp_s=0,
        points_m=np.outer(X_M + ahead_m, [1, 0, 0]) + np.array([0, y_m, z_m]),
        visible=~hidden,
        sigma_m=np.full(len(X_M), sigma_m),
        size=RopeSize(0.4, length_sigma_m, 0.006, 0.0001),
    )


class Tied(Shown):
    """A straight rope, held at its tip and tied by a spring, with dry friction on the way."""

    def __init__(self, profile, tie_n_m, drag_n, drag_n_m, steady_n=0.0):
        super().__init__(profile, ropes=[rope()], tool_m=(0.17, 0, 0), purchase=Purchase.HELD)
        self.layout, self.tip_in_tool_m = (
            Layout(anchor_m=np.array([-0.2, 0, 0])),
            np.eye(3)[0] / 100,
        )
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
    at_once(STEPS["tension"](tension_n=tension_n).run(context))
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


def roll(cell, tilt_rad):
    """Sets the cup rolling on its rim, as a coin does."""
    cup, world = cell.plant.truth().item, cell.plant.world
    radius_m, _, half_m = cup.size_m / 2
    body = world.model.body("item")
    middle_m = body.ipos[2] + half_m
    gyration_m2 = np.median(body.inertia) / body.mass[0] + middle_m**2
    rate_rad_s = math.sqrt(9.81 * (radius_m - middle_m * tilt_rad) / (tilt_rad * gyration_m2))
    lean, up = Rotation.from_rotvec([0, tilt_rad, 0]), np.array([0, 0, 1.0])
    arm_m = lean.apply([-radius_m, 0, half_m])
    spin_rad_s = rate_rad_s * (up - math.cos(tilt_rad) * lean.apply(up))
    joint = world.data.joint("item")
    joint.qpos[:3] = cup.pose.position_m + np.array([radius_m, 0, -half_m]) + arm_m
    joint.qpos[3:] = np.roll(lean.as_quat(), 1)
    joint.qvel = [*np.cross(spin_rad_s, arm_m), *lean.inv().apply(spin_rad_s)]


def test_a_cup_that_rolls_on_its_rim_is_not_placed(profile):
    cell = Rig(profile, CUP_SEED, task="place_object")
    cell.run_for(0.5)
    x_m, y_m, _ = cell.scene.item.pose.position_m
    place = {"x_m": x_m, "y_m": y_m, "within_m": 0.02}

    def objection(**more):
        return cell.drive(CHECKS["item_placed"](**place, **more).objection(cell.executor.context))

    assert objection(for_s=0.25) is None
    roll(cell, 0.018)
    assert "rolling" in objection(for_s=0.25)
    way_m = []
    for _ in range(12):
        cell.tick()
        way_m.append(cell.plant.truth().item.pose.position_m)
    assert 0.0005 < np.ptp(way_m, axis=0).max() < 0.002


def test_a_box_on_another_face_is_not_placed(profile):
    context = Shown(profile)

    def objection(*size_m):
        pose = ORIGIN.shifted(np.array([0.1, 0, size_m[2] / 2]))
        context.items = (Item(ItemKind.BOX, pose, np.array(size_m)),)
        return context.objection("item_placed", x_m=0.1, y_m=0, within_m=0.01)

    assert objection(0.04, 0.05, 0.055) is None
    assert objection(0.05, 0.04, 0.056) is None
    assert "tipped" in objection(0.04, 0.055, 0.05)


def test_a_cube_that_rolled_to_the_target_is_not_pushed_and_one_that_slid_is(profile):
    cell = Rig(profile, CUBES_SEED, task="push_object")
    context, start = cell.executor.context, cell.scene.struck.pose
    target = {"x_m": float(cell.goal["target_x_m"]), "y_m": float(cell.goal["target_y_m"])}
    cell.run_for(0.5)
    cell.drive(STEPS["push_cubes"](**target)._find(context))
    away_m = start.position_m - cell.scene.item.pose.position_m
    edge_m = (
        cell.scene.struck.size_m[0] * start.rotation[:, 0] * np.sign(away_m @ start.rotation[:, 0])
    )

    def objection(pose):
        cell.plant.world.struck.place(pose)
        cell.run_for(0.2)
        x_m, y_m, _ = pose.position_m
        return cell.drive(CHECKS["cube_pushed"](x_m=x_m, y_m=y_m, within_m=0.02).objection(context))

    assert objection(start.shifted(0.5 * edge_m)) is None
    assert objection(start.shifted(edge_m)) is None
    over = Pose.from_rpy((0, 0, 0), (0, math.pi / 2, 0))
    assert "may have tipped" in objection(start.shifted(2 * edge_m) @ over)


def test_a_rope_that_lies_on_the_open_fingers_is_not_let_go(profile):
    lengths = {"through_m": 0.09, "behind_m": 0.09}
    assert Shown(profile, ropes=[rope()]).objection("threaded", **lengths) is None
    context = Shown(profile, ropes=[rope()], tool_m=(0.12, 0.015, 0))
    assert "not clear" in context.objection("threaded", **lengths)


def test_a_rope_beside_the_smallest_ring_is_not_through_the_largest(profile):
    wide = changed(profile, cell={"eyelet": {"bore_m": (0.02, 0.06)}})
    lengths = {"through_m": 0.09, "behind_m": 0.09}
    assert Shown(wide, ropes=[rope(0.007)]).objection("threaded", **lengths) is None
    assert "does not pass" in Shown(wide, ropes=[rope(0.02)]).objection("threaded", **lengths)


@pytest.mark.parametrize(("y_m", "routed"), [(0.004, True), (0.0085, False)])
def test_a_hidden_stretch_that_may_lie_beside_a_clip_is_not_in_it(profile, y_m, routed):
    context = Shown(profile, ropes=[rope(y_m, 0.003, hidden=abs(X_M) < 0.03, sigma_m=0.003)])
    context.layout = Layout((ORIGIN,))
    assert (context.objection("routed") is None) == routed


def test_a_drawn_tip_must_be_seen_and_at_rest(profile):
    def objection(*ropes):
        context = Shown(profile, ropes=ropes)
        context.memory["pull_start_m"] = np.zeros(3)
        return context.objection("drawn", distance_m=0.2, heading_rad=0)

    assert objection(rope(), rope(ahead_m=0.002)) is None
    assert "moving" in objection(rope(ahead_m=-0.008), rope(ahead_m=0.008))
    with pytest.raises(FaultError, match="hidden"):
        objection(rope(hidden=X_M > 0.19))


def test_a_hidden_tip_is_as_unsure_as_the_ropes_length(profile):
    def objection(length_sigma_m):
        seen = rope(hidden=X_M > 0.15, length_sigma_m=length_sigma_m)
        context = Shown(profile, ropes=[seen], tool_m=(0.1, 0, 0), purchase=Purchase.HELD)
        return context.objection("tip_at", x_m=0.2, y_m=0, z_m=0, within_m=0.02)

    assert objection(0.002) is None
    assert "may be" in objection(0.03)


def test_a_probed_rope_is_not_believed_onto_the_table(profile):
    def objection(hidden):
        context = Shown(profile, ropes=[rope(hidden=hidden)])
        context.memory["probed"] = True
        return context.objection("probed")

    assert objection(X_M > 0.15) is None
    assert "hidden" in objection(X_M > -0.15)
