"""What the twin refuses to do with, or to, an item."""

import mujoco
import numpy as np
import pytest

from skill_executor.steps.travel import pointing_down
from twinloop_tasks.common.equipment import ITEM, STRUCK
from twinloop_tasks.common.items.item import sync_items
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import Grip, MoveTool, Rehearse, TwinMode

from made_up import (
    item_of,
)
from support import Rig


@pytest.mark.task("place_object")
def test_no_finger_is_brought_down_on_it_and_it_is_not_carried_into_the_eyelet(profile):
    rig = Rig(profile, task="place_object")
    rig.plant.filming = set()  # Nothing looks, and images are most of the cost.
    rig.until_mode(TwinMode.READY)
    item, eyelet_m = item_of(rig.scene.entities[ITEM]), profile.cell.eyelet.pose.position_m
    yaw_rad, top_m = item.pose.rpy_rad[2], item.size_m[2]

    def tool(place_m, height_m):
        return pointing_down(np.append(place_m[:2], height_m), yaw_rad % np.pi)

    def refusal(command):
        rig.ask(command)
        rig.until_mode(TwinMode.READY)
        return rig.state.refusal

    above, grasp = (tool(item.pose.position_m, top_m + up_m) for up_m in (0.04, -0.02))
    aside_m = 0.045 * grasp.rotation[:, 0]
    finger_on_top = Rehearse((above.shifted(aside_m), grasp.shifted(aside_m)))
    assert refusal(finger_on_top) is None
    rig.do(sync_items(item))
    assert refusal(finger_on_top).code is FaultCode.WOULD_COLLIDE
    assert "item" in rig.state.refusal.message

    # The fingertips stay 10 mm above the ring, and what they hold hangs lower.
    over = tool(eyelet_m, 0.071)
    carry = (tool(item.pose.position_m, 0.071), over)
    assert refusal(Rehearse((tool(item.pose.position_m, 0.15), tool(eyelet_m, 0.15), over))) is None
    for command in (MoveTool(above), MoveTool(grasp), Grip(0.02), MoveTool(carry[0])):
        rig.do(command)
    before_rad = rig.arm_rad
    assert refusal(MoveTool(over)).code is FaultCode.WOULD_COLLIDE
    assert {"item", "eyelet"} <= set(rig.state.refusal.message.split())
    rig.twin.stop(Fault(FaultCode.STOPPED, "test"))
    rig.until_mode(TwinMode.HELD)
    assert rig.twin.resume(rig.now_s) is None
    rig.run_for(0.3)
    assert "item" in refusal(MoveTool(over)).message  # It is still held, and still known.
    assert rig.arm_rad == pytest.approx(before_rad, abs=0.002)
    assert refusal(Rehearse((tool(item.pose.position_m, 0.15), tool(eyelet_m, 0.15)))) is None


@pytest.mark.task("push_object")
def test_a_cube_that_is_to_be_pushed_turns_with_its_own_inertia(profile):
    rig = Rig(profile, task="push_object")
    rig.plant.filming = set()
    rig.until_mode(TwinMode.READY)
    first, struck = (item_of(rig.scene.entities[name]) for name in (ITEM, STRUCK))
    rig.do(sync_items(first, struck))
    world = rig.twin.model.world
    body = world.bodies[ITEM].id
    spin, momentum = np.zeros((2, world.model.nv))
    spin[turning := world.model.body_dofadr[body] + 5] = 1
    mujoco.mj_forward(world.model, world.data)
    mujoco.mj_mulM(world.model, world.data, momentum, spin)
    solid_kgm2 = world.model.body_mass[body] * first.size_m[0] ** 2 / 6
    assert momentum[turning] == pytest.approx(solid_kgm2)
