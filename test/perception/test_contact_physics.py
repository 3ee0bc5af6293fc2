"""The contact estimate, on what the plant's sensors make of real contact."""

from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from benchmarks.handling import ONSET_M, Case, GrippedPoint, Handling
from benchmarks.slip import GEL, kits, score
from perception_bridge.touch.observer import ContactObserver
from sim_bridge.gates.grasp import PullTest
from sim_bridge.plant.force_sensors import PlantTouch
from sim_bridge.plant.gel import PlantGel
from sim_bridge.plant.plant import Plant
from sim_bridge.world import cell
from sim_bridge.world.rope import RopeMaterial
from twinloop_types.estimates import Purchase
from twinloop_types.motion import Grip, MoveJoints, TwinMode

from support import SEED, Roped, changed

pytestmark = pytest.mark.task("thread_rope")

THIN = RopeMaterial(length_m=0.4, diameter_m=0.005, modulus_pa=1e6, density_kg_m3=600)


@pytest.fixture(scope="module")
def scene(profile):
    return replace(Roped().stage(profile, SEED, {}), rope=THIN)


class Shelf(Handling):
    """The arm at home, with a box, a rope on a shelf, or nothing between its open fingers."""

    def __init__(self, profile, scene, thing, velocity_noise=0.0):
        self._velocity_noise = velocity_noise
        super().__init__(profile, SEED, Case.SOUND)
        tool = self.plant.world.robot.cell_from_tool

        def furnish(spec, *table, add_table=cell.add_table):
            add_table(spec, *table)
            box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "quat": tool.quat_wxyz}
            # Closing pads advance, and would press a box into a shelf. So the box floats.
            below_m = tool.apply(np.array([0, 0, 0.05 if thing == "box" else 0.011]))
            spec.worldbody.add_geom(name="shelf", pos=below_m, size=[0.04, 0.35, 0.01], **box)
            if thing == "box":
                body = spec.worldbody.add_body(pos=tool.apply(np.array([0.003, 0, -0.019])))
                body.gravcomp = 1
                body.add_freejoint()
                body.add_geom(size=[0.02] * 3, mass=0.05, **box)

        if thing == "rope":
            ends_m = np.array([[0, -0.07, -0.0015], [0, 0.33, -0.0015]])
            scene = replace(scene, rope_points_m=tool.apply(ends_m))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cell, "add_table", furnish)
            self.plant = Plant(changed(profile, maybe_camera=None), scene)
        self.wait(0.1)

    def deliver(self, readings):
        noise = self._velocity_noise
        readings.joints = [
            replace(each, velocities_rad_s=self._random.normal(0, noise, len(each.names)))
            for each in readings.joints
        ]
        super().deliver(readings)

    def estimates(self, sensors):
        return list(self.recording.replay(sensors)[0].values())


@pytest.mark.parametrize("velocity_noise", [0.0, 2.0], ids=["stuck at 0", "noisy"])
@pytest.mark.parametrize(("thing", "gap_m"), [("box", 0.04), ("rope", 0.005), ("nothing", 0.001)])
def test_a_box_and_a_thin_rope_are_held_and_nothing_is_not(
    profile, scene, thing, gap_m, velocity_noise
):
    shelf = Shelf(profile, scene, thing, velocity_noise)
    shelf.do(Grip(0.0))
    shelf.wait(0.2)
    assert shelf.state.gap_m == pytest.approx(gap_m, abs=0.0015)
    for kit, sensors in kits(profile).items():
        estimates, held = shelf.estimates(sensors), thing != "nothing"
        assert {each.purchase for each in estimates} == {"none", "held" if held else "none"}, kit
        last = estimates[-1]
        assert (last.purchase == "held", last.contact, last.source) == (held, held, kit)
        if kit == "taxels" and held:
            assert last.normal_n == pytest.approx(profile.gripper.force_n, rel=0.15)


@pytest.mark.parametrize("thing", ["rope", "nothing"])
def test_four_newtons_of_drift_and_a_quarter_turn_are_no_contact_or_tension(profile, scene, thing):
    profile = changed(kits(profile)["wrist"], maybe_wrist={"drift_n_s": 0.8})
    shelf = Shelf(profile, scene, thing)
    shelf.do(Grip(0.0))
    world, home_rad = shelf.plant.world, profile.arm.per_joint("home_rad")
    world.model.geom("shelf").contype = world.model.geom("shelf").conaffinity = 0
    down = shelf.state.cell_from_tool.rotation[:, 2]
    for turn_rad in (np.pi / 2, 0):
        shelf.do(MoveJoints(home_rad + turn_rad * np.eye(6)[4]))
        assert down @ shelf.state.cell_from_tool.rotation[:, 2] == pytest.approx(
            np.cos(turn_rad), abs=0.01
        )
    shelf.wait(0.2)
    forces_n = np.array([e.force_n for _, e in shelf.recording.events if hasattr(e, "torque_nm")])
    assert np.linalg.norm(forces_n[-50:].mean(axis=0) - forces_n[:50].mean(axis=0)) > 4
    estimates = shelf.estimates(profile)
    assert estimates[-1].purchase == ("held" if thing == "rope" else "none")
    assert max(each.shear_n for each in estimates) < profile.cell.rope.max_tension_n / 2
    assert max(each.wrist_load_n for each in estimates) < profile.wrist.contact_n
    assert thing == "rope" or not any(each.contact for each in estimates)

    world.data.body("gripper").xfrc_applied[2] = -3
    shelf.wait(0.3)
    loaded = shelf.estimates(profile)[-1]
    assert (loaded.contact, loaded.wrist_load_n) == (True, pytest.approx(3, abs=0.6))


class Hanging:
    """A thin rope in closed fingers, with a load on its far end, and one sensor on the pads."""

    def __init__(self, profile, friction):
        self.world = PullTest(profile, THIN, friction).world
        self.observer, self.profile = ContactObserver(profile), profile
        self.now_s = 0.0

    def run(self, duration_s, load_n, read, gap_m=0.0):
        """Yields an estimate every 20 ms. The load rises over half a second."""
        world, gripper, start_s = self.world, self.profile.gripper, self.now_s
        home_rad, tool = self.profile.arm.per_joint("home_rad"), world.robot.cell_from_tool
        for _ in range(round(duration_s / 0.02)):
            self.now_s += 0.02
            force_n = load_n * min((self.now_s - start_s) / 0.5, 1) * tool.rotation[:, 1]
            world.data.xfrc_applied[world.rope.bodies.stop - 1, :3] = force_n
            for _ in range(round(0.02 / world.model.opt.timestep)):
                world.robot.drive(home_rad, gripper.position(gap_m))
                world.step()
            for reading in read(self.now_s):
                self.observer.observe_touch(reading, self.now_s)
            twin = SimpleNamespace(
                stamp_s=self.now_s,
                mode=TwinMode.READY,
                cell_from_tool=tool,
                gap_m=gripper.gap_m(world.robot.finger_position),
                gap_command_m=gap_m,
            )
            yield self.observer.update(twin, self.now_s)


@pytest.mark.parametrize(
    ("timestep_s", "friction", "stays"),
    [(0.002, 0.5, True), (0.001, 0.5, True), (0.002, 0.045, False), (0.001, 0.045, False)],
)
def test_a_thin_rope_under_load_stays_for_10_s_or_its_slip_is_noticed(
    profile, timestep_s, friction, stays
):
    """The load is 2 N, and the slicker grasp bears 1.8 N."""
    rope = Hanging(kits(profile)["taxels"], friction)
    taxels = PlantTouch(profile.touch, SEED, rope.world)
    *_, estimate = rope.run(0.3, 0.0, lambda now_s: [taxels.read(now_s)])
    assert estimate.purchase is Purchase.HELD
    point, rope.world.model.opt.timestep = GrippedPoint(rope.world), timestep_s
    ticks_sliding = 0
    for estimate in rope.run(10.0, 2.0, lambda now_s: [taxels.read(now_s)]):
        ticks_sliding += np.linalg.norm(point.moved_m[1:]) > ONSET_M
        if estimate.purchase is not Purchase.HELD:
            break
    held = estimate.purchase is Purchase.HELD
    assert rope.world.healthy
    assert held == stays
    assert ticks_sliding <= (0 if stays else 5)
    assert not held or estimate.shear_n == pytest.approx(2.0, abs=0.15)


@pytest.mark.parametrize(("tip", "right_topic"), [("down", "right"), ("left", None)])
def test_gels_feel_the_grip_the_pull_and_the_loss(profile, tip, right_topic):
    gel = changed(GEL, tip=tip, right_topic=right_topic, width_px=160, height_px=120)
    rope = Hanging(changed(profile, maybe_touch=None, maybe_wrist=None, maybe_gel=gel), 0.8)
    cameras = PlantGel(gel, SEED, rope.world)

    def read(now_s):
        return [cameras.read(finger, now_s) for finger in gel.fingers]

    *_, before = rope.run(0.4, 0.0, read, gap_m=0.012)
    assert (before.purchase, before.contact, before.source) == ("none", False, "gel")
    list(rope.run(0.4, 0.0, read))
    *_, pulled = rope.run(0.6, 1.5, read)
    assert pulled.purchase is Purchase.HELD
    assert pulled.normal_n == pytest.approx(profile.gripper.force_n, rel=0.3)
    assert pulled.shear_n == pytest.approx(1.5, abs=0.3)
    rope.world.set_pad_friction(1e-4)
    *_, after = rope.run(0.5, 1.5, read)
    assert after.purchase is Purchase.LOST


def test_a_friction_drop_is_noticed_within_100_ms_of_the_ropes_first_millimetre(profile):
    recording = Handling(profile, 1002, Case.SLICK).run()
    result = score(recording, kits(profile)["taxels"])
    assert recording.gripped_s < recording.fault_s < recording.onset_s
    assert (result.held, result.false_alarm) == (True, False)
    assert 0 < result.delay_s <= 0.1


def test_the_camera_sees_an_oiled_rope_slide_through_fingers_that_feel_nothing(profile):
    cell = Handling(kits(profile)["fingers"], 2, Case.OILED, camera=True)
    recording = cell.run()
    assert cell.executor.context.contact.purchase is Purchase.SLIPPING
    assert cell.contact_observer.counts == {"slip tail": 1}
    assert 0 < score(recording, kits(profile)["fingers"]).delay_s < 1
