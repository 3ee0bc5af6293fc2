"""The contact estimate, on made-up readings."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.slip import GEL, kits
from hardware_profiles.loading import load_profile
from perception_bridge.touch.channel import STALE_S, Channel
from perception_bridge.touch.observer import ContactObserver
from skill_executor.executor import Executor
from skill_executor.runs import Run
from twinloop_types.errors import InputError
from twinloop_types.estimates import Purchase
from twinloop_types.geometry import Pose
from twinloop_types.motion import TwinMode
from twinloop_types.signals import GelFrame, Touch, Wrench

from support import changed, write_profile

OPEN = {"normal_n": 0, "gap_m": 0.08, "command_m": 0.08}


class Hand:
    """Feeds the observer. The tool points down, and moves unless told otherwise."""

    def __init__(self, profile):
        self.sign = profile.wrist.sign if profile.maybe_wrist else 1
        if profile.maybe_wrist:
            profile = changed(profile, maybe_wrist={"tool_mass_kg": 0.931})
        self.observer, self.now_s = ContactObserver(profile), 0.0
        self.random = np.random.default_rng(0)
        self.wrist_drift_n_s = self.taxel_drift_n_s = 0.0
        self.silent = set()
        self.feel(**OPEN, ticks=25)

    def feel(
        self,
        *,
        normal_n=20,
        row=5,
        gap_m=0.005,
        command_m=0.001,
        pull_n=0,
        push_n=0,
        roll=np.pi,
        sway_m=0.0,
        mode=TwinMode.MOVING,
        ticks=15,
    ):
        rotation = Pose.from_rpy((0, 0, 0), (roll, 0, 0)).rotation
        taxels = np.zeros((2, 7, 4, 3))
        taxels[:, row] = np.array([normal_n, pull_n / 2, -push_n / 2]) / 4
        taxels[1, ..., 1] *= -1
        for _ in range(ticks):
            self.now_s += 0.02
            now_s, noise = self.now_s, self.random.normal
            # The tool sways at 5 rad/s, and the wrist's reading is from the middle of the tick.
            inertia_n = 0.931 * 25 * sway_m * math.sin(5 * (now_s - 0.01))
            force_n = rotation.T @ [inertia_n, pull_n, push_n - 9.81 * 0.931] + [2.0, -1, 3]
            force_n += noise(0, 0.05, 3) + self.wrist_drift_n_s * now_s * np.array([0.6, 0, 0.8])
            for _ in range(0 if "touch" in self.silent else 2):
                error_n = noise(self.taxel_drift_n_s * now_s, 0.01, taxels.shape)
                self.observer.observe_touch(Touch(taxels + error_n), now_s)
            if "wrist" not in self.silent:
                self.observer.observe_wrench(Wrench(self.sign * force_n, np.zeros(3)), now_s)
            twin = SimpleNamespace(
                stamp_s=now_s,
                mode=mode,
                cell_from_tool=Pose(np.array([sway_m * math.sin(5 * now_s), 0, 0]), rotation),
                gap_m=gap_m,
                gap_command_m=command_m,
            )
            estimate = self.observer.update(twin, now_s)
        return estimate


@pytest.fixture
def hand(profile):
    return Hand(profile)


@pytest.fixture(params=["taxels", "wrist", "fingers"])
def any_hand(profile, request):
    return Hand(kits(profile)[request.param])


def test_pads_that_squeeze_each_other_hold_nothing(any_hand):
    estimate = any_hand.feel(gap_m=0.0009)
    assert (estimate.purchase, estimate.contact) == (Purchase.NONE, False)


def test_fingers_that_ignore_their_command_hold_nothing(any_hand):
    assert any_hand.feel(normal_n=0, gap_m=0.08).purchase is Purchase.NONE


def test_fingers_that_jam_halfway_hold_nothing_if_the_pads_can_tell(hand):
    assert hand.feel(normal_n=0).purchase is Purchase.NONE


def test_letting_go_on_purpose_is_no_loss(any_hand):
    assert any_hand.feel().purchase is Purchase.HELD
    assert any_hand.feel(command_m=0.03).purchase is Purchase.HELD
    assert any_hand.feel(normal_n=0, gap_m=0.007, command_m=0.03, ticks=1).purchase is Purchase.NONE


@pytest.mark.parametrize("change", [{"normal_n": 0}, {"gap_m": 0.001}], ids=["touch", "fingers"])
def test_a_rope_that_leaves_is_lost_at_once_and_until_the_next_grasp(hand, change):
    hand.feel()
    assert hand.feel(**change, ticks=1).purchase is Purchase.LOST
    assert hand.feel().purchase is Purchase.LOST
    assert hand.feel(**OPEN).purchase is Purchase.NONE
    assert hand.feel().purchase is Purchase.HELD


def test_pads_still_pressed_as_the_fingers_are_told_to_open_make_no_new_grasp(hand):
    assert hand.feel(gap_m=0.04, command_m=0.034).purchase is Purchase.HELD
    assert hand.feel(gap_m=0.04, command_m=0.034, normal_n=0).purchase is Purchase.LOST
    assert hand.feel(gap_m=0.04, command_m=0.08).purchase is Purchase.NONE
    assert hand.feel(**OPEN).purchase is Purchase.NONE
    assert hand.feel().purchase is Purchase.HELD


def test_a_box_that_leaves_is_lost_though_the_fingers_stay_wide(any_hand):
    assert any_hand.feel(gap_m=0.04, command_m=0.034).purchase is Purchase.HELD
    gone = any_hand.feel(normal_n=0, gap_m=0.034, command_m=0.034, ticks=1)
    assert gone.purchase is Purchase.LOST


@pytest.mark.parametrize(
    ("change", "cue"),
    [({"row": 6}, "moved"), ({"gap_m": 0.0035}, "narrowed"), ({"pull_n": 19}, "friction_limit")],
)
def test_each_sign_of_slip_is_named(hand, change, cue):
    hand.feel()
    assert hand.feel(pull_n=17, ticks=10).purchase is Purchase.HELD
    assert hand.feel(**{"pull_n": 17} | change).purchase is Purchase.SLIPPING
    assert hand.observer.counts == {f"slip {cue}": 1}


@pytest.mark.parametrize("kit", ["taxels", "wrist"])
def test_a_pull_that_collapses_is_a_slip(profile, kit):
    hand = Hand(kits(profile)[kit])
    hand.feel()
    pulling = hand.feel(pull_n=10, ticks=30)
    assert (pulling.purchase, pulling.shear_n) == (Purchase.HELD, pytest.approx(10, abs=0.2))
    assert hand.feel(pull_n=1, ticks=5).purchase is Purchase.SLIPPING


@pytest.mark.parametrize("kit", ["taxels", "wrist"])
def test_the_tables_push_and_its_friction_are_no_pull_and_their_end_no_slip(profile, kit):
    hand = Hand(kits(profile)[kit])
    assert hand.feel(push_n=20, pull_n=5, ticks=30).shear_n < 0.1
    assert hand.feel().purchase is Purchase.HELD


def test_what_no_sensor_measures_is_nan(any_hand):
    estimate = any_hand.feel()
    measured = np.isfinite([estimate.normal_n, estimate.shear_n, estimate.wrist_load_n]).tolist()
    expected = {"taxels": [1, 1, 0], "wrist": [0, 1, 1], "fingers": [0, 0, 0]}
    assert measured == expected[estimate.source]


def test_the_tools_weight_is_no_load_however_the_wrist_turns(hand):
    assert hand.feel(**OPEN, roll=np.pi / 2).wrist_load_n < 0.1


def test_the_tools_inertia_is_no_load(hand):
    hand.feel(**OPEN, sway_m=0.1, ticks=30)  # Up to 2.3 N.
    assert max(hand.feel(**OPEN, sway_m=0.1, ticks=1).wrist_load_n for _ in range(60)) < 0.2


def test_a_sudden_load_shows_within_two_ticks(hand):
    assert hand.feel(**OPEN, push_n=60, ticks=2).wrist_load_n > 40


def test_drift_under_a_held_load_is_removed_and_the_load_is_not(profile):
    hand = Hand(changed(profile, maybe_wrist={"drift_n_s": 0.2}))
    hand.wrist_drift_n_s, hand.taxel_drift_n_s = 0.2, 0.01
    hand.feel()
    loaded = hand.feel(pull_n=2, mode=TwinMode.READY, ticks=1000)
    assert loaded.purchase is Purchase.HELD
    assert (loaded.wrist_load_n, loaded.shear_n) == pytest.approx((2, 2), abs=0.3)
    assert loaded.normal_n == pytest.approx(20, abs=0.7)  # The taxels' drift sums to 5.6 N.
    assert hand.feel(ticks=25).wrist_load_n < 0.4


def test_an_idle_empty_tool_soon_forgets_a_step_of_4_n_but_not_of_20(hand):
    assert hand.feel(**OPEN, push_n=4, mode=TwinMode.READY, ticks=75).contact
    assert not hand.feel(**OPEN, push_n=4, mode=TwinMode.READY, ticks=125).contact
    assert hand.feel(**OPEN, push_n=24, mode=TwinMode.READY, ticks=200).wrist_load_n > 19


def test_small_steps_are_not_zeroed_away_one_after_another(hand):
    for push_n in range(6, 48, 6):
        estimate = hand.feel(**OPEN, push_n=push_n, mode=TwinMode.READY, ticks=200)
    assert estimate.wrist_load_n > 42 - 14  # The sensor's own offset is nearly 4 N.


def test_a_pull_is_felt_by_a_sensor_that_reports_the_robots_own_force(profile):
    hand = Hand(changed(kits(profile)["wrist"], maybe_wrist={"sign": -1}))
    hand.feel()
    assert hand.feel(push_n=-3).shear_n == pytest.approx(3, abs=0.2)
    assert hand.feel(push_n=3).shear_n < 0.1


@pytest.mark.parametrize(("sensor", "field"), [("touch", "normal_n"), ("wrist", "wrist_load_n")])
def test_a_silent_sensor_ages_the_estimate_and_its_values_go(hand, sensor, field):
    hand.feel()
    hand.silent, heard_s = {sensor}, hand.now_s
    stale = hand.feel(ticks=30)
    assert stale.stamp_s == heard_s
    assert math.isnan(getattr(stale, field))
    hand.silent = set()
    fresh = hand.feel(ticks=1)
    assert (fresh.stamp_s, fresh.purchase) == (hand.now_s, Purchase.HELD)
    assert fresh.wrist_load_n < 0.3


def test_a_silent_gripper_makes_the_estimate_stale_and_is_no_loss(any_hand):
    any_hand.feel()
    estimate = any_hand.feel(gap_m=math.nan, ticks=1)
    assert any_hand.now_s - estimate.stamp_s >= STALE_S
    assert estimate.purchase is Purchase.HELD


def test_a_pad_that_dies_as_the_fingers_close_confirms_no_grasp(hand):
    hand.feel(ticks=1)
    hand.silent = {"touch"}
    assert hand.feel().purchase is Purchase.NONE


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e30])
def test_unreadable_sensors_are_counted_and_leave_the_estimate_old(hand, value):
    before_s = hand.now_s
    assert hand.feel(normal_n=value, ticks=3).stamp_s == before_s
    hand.observer.observe_wrench(Wrench(np.zeros(3), np.full(3, value)), hand.now_s)
    hand.observer.observe_touch(Touch(np.zeros((2, 4, 7, 3))), hand.now_s)
    assert hand.observer.counts == {"touch bad": 7, "wrist bad": 1}
    assert hand.feel().purchase is Purchase.HELD


def test_gel_images_of_the_wrong_size_or_with_no_markers_are_counted(profile):
    observer = ContactObserver(changed(profile, maybe_touch=None, maybe_gel=GEL))
    observer.observe_touch(GelFrame(0, np.zeros((480, 640, 3), np.uint8)), 1.0)
    observer.observe_touch(GelFrame(1, np.full((240, 320, 3), 90, np.uint8)), 1.0)
    assert observer.counts == {"gel.left bad": 1, "gel.right bad": 1}
    assert "(240, 320, 3)" in observer.channels["gel.left_topic"].take_problem()
    assert all(channel.heard_s == -math.inf for channel in observer.channels.values())


def test_repeated_reordered_and_late_readings_are_not_news_whatever_the_drivers_clock():
    channel, random = Channel("touch", noisy=True), np.random.default_rng(0)

    def admit(stamp_s, now_s):
        return channel.admit(random.normal(size=3), (3,), stamp_s, now_s)

    assert [admit(900.0, 1.0), admit(900.0, 1.1), admit(899.9, 1.2)] == [True, False, False]
    assert admit(900.1, 1.4)
    assert channel.heard_s == pytest.approx(1.1, abs=0.01)
    assert not admit(900.2, 1.9)
    assert channel.counts == {"touch repeated": 1, "touch out_of_order": 1, "touch late": 1}
    assert [admit(5.0, 2.0), admit(6.0, 3.0)] == [False, True]  # The driver has restarted.
    assert channel.heard_s == 3.0


@pytest.mark.parametrize("ahead", [{50}, set(range(50))], ids=["one_bad_stamp", "a_step_back"])
def test_a_clock_that_jumps_by_under_a_second_costs_only_a_few_readings(ahead):
    channel, random = Channel("touch", noisy=True), np.random.default_rng(0)
    for index in range(200):
        now_s = 1 + index / 100
        channel.admit(random.normal(size=3), (3,), now_s + 0.9 * (index in ahead), now_s)
        assert now_s - channel.heard_s < 0.06


@pytest.mark.parametrize(("value", "fresh"), [(1.5, False), (0.0, True)])
def test_a_reading_that_never_changes_is_stale_unless_it_is_zero(value, fresh):
    channel = Channel("wrist", noisy=True)
    for now_s in np.arange(1, 1.7, 0.02):
        channel.admit(np.full(6, value), (6,), now_s, now_s)
    assert channel.fresh(now_s) == fresh == ("wrist frozen" not in channel.counts)


GEL_TEXT = "gel: {frame: tips, rate_hz: 30, normal_n_per_unit: 200, shear_n_per_px: 4"


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize(
    "site", ["touch: null", "touch: null\nwrist: null", f"touch: null\n{GEL_TEXT}, left_topic: a}}"]
)
def test_a_skill_is_admitted_with_any_sensor(tmp_path, site):
    executor = Executor(load_profile(write_profile(tmp_path, site)), external=False)
    assert isinstance(executor.start("thread_rope", {}, 0.0), Run)


@pytest.mark.parametrize(
    ("site", "cause"),
    [
        (f"{GEL_TEXT}, left_topic: a}}", "either `touch` or `gel`"),
        (f"touch: null\n{GEL_TEXT}}}", "give left_topic"),
        ("wrist: {delay_s: [0, 0.2]}", "max_latency_s"),
        ("touch: {dropout_share: 1}", "less than 1"),
    ],
)
def test_a_sensor_that_cannot_be_is_refused(tmp_path, site, cause):
    with pytest.raises(InputError, match=cause):
        load_profile(write_profile(tmp_path, site))
