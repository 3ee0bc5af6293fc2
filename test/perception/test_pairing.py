import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception_bridge.streams.pairing import MOST_HELD, Pairer

NAMES = ("depth", "color", "mask")


def play(pairer, arrivals):
    """Each arrival is (when, stream, stamp). Returns the stamps of each set."""
    sets = []
    for now_s, name, stamp_s in sorted(arrivals):
        pairer.add(name, stamp_s, None, now_s)
        if found := pairer.take(now_s):
            sets.append({name: each.stamp_s for name, each in found.items()})
    return sets


def steady(name, rate_hz, delay_s=0.0, phase_s=0.0, start_s=0, clock_s=100.0):
    times_s = [start_s + phase_s + n / rate_hz for n in range(2 * rate_hz)]
    return [(time_s + delay_s, name, time_s + clock_s) for time_s in times_s]


@pytest.mark.parametrize("seed", range(25))
def test_a_bad_network_gives_exactly_the_frames_that_were_whole_in_time(seed):
    random = np.random.default_rng(seed)
    arrivals = [
        (n / 30 + random.uniform(0, 0.15), name, n / 30)
        for n in range(60)
        for name in NAMES
        for _ in range(random.choice(3, p=(0.15, 0.75, 0.1)))
    ]
    wanted_s, heard = [-1], set()
    for _, name, stamp_s in sorted(arrivals):
        heard.add((name, stamp_s))
        if all((each, stamp_s) in heard for each in NAMES) and stamp_s > wanted_s[-1]:
            wanted_s.append(stamp_s)
    pairer = Pairer(NAMES, 30, hold_s=0.5)
    assert play(pairer, arrivals) == [dict.fromkeys(NAMES, stamp_s) for stamp_s in wanted_s[1:]]
    counts = pairer.counts
    skipped = counts["unused"] + counts["late"] + counts["duplicated"]
    assert 3 * counts["paired"] + skipped + pairer.held == len(arrivals)


@given(st.lists(st.tuples(st.sampled_from(NAMES[:2]), st.integers(0, 40)), max_size=150))
def test_whatever_comes_stamps_only_fall_at_a_counted_restart(messages):
    pairer, last = Pairer(NAMES[:2], 10, hold_s=0.5), (0, -1.0)
    for index, (name, tick) in enumerate(messages):
        pairer.add(name, tick / 10, None, index / 100)
        if found := pairer.take(index / 100):
            assert found["depth"].stamp_s == found["color"].stamp_s
            now = (pairer.counts["clock_restarts"], found["depth"].stamp_s)
            assert now > last
            last = now


@pytest.mark.parametrize("phase_s", [0.0, 0.007, 1 / 60])
@pytest.mark.parametrize("color_delay_s", [0.0, 0.1])
def test_faster_colour_out_of_phase_serves_every_depth(phase_s, color_delay_s):
    arrivals = steady("depth", 15, 0.05) + steady("color", 30, color_delay_s, phase_s)
    sets = play(Pairer(NAMES[:2], 15, hold_s=0.5), arrivals)
    assert len(sets) == 30
    assert max(abs(each["depth"] - each["color"]) for each in sets[1:]) < phase_s + 1e-9


def test_a_slow_late_mask_finds_its_own_frame():
    arrivals = steady("depth", 30) + steady("color", 30) + steady("mask", 5, delay_s=0.4)
    sets = play(Pairer(NAMES, 30, hold_s=0.5), arrivals)
    assert sets == [pytest.approx(dict.fromkeys(NAMES, 100 + n / 5)) for n in range(10)]


@pytest.mark.parametrize(("step_s", "most_lost"), [(-100, 3), (-1.5, 3), (-0.3, 10), (1e6, 0)])
def test_a_step_of_the_cameras_clock_costs_a_few_frames(step_s, most_lost):
    arrivals = [
        arrival
        for name in NAMES[:2]
        for arrival in steady(name, 30) + steady(name, 30, start_s=2, clock_s=100 + step_s)
    ]
    assert len(play(Pairer(NAMES[:2], 30, hold_s=0.5), arrivals)) >= 120 - most_lost


def test_one_wild_stamp_neither_restarts_nor_blocks_the_stream():
    for wild_s, given_sets, restarts in ((3.0, 60, 0), (1e9, 59, 1)):
        pairer = Pairer(NAMES[:1], 30, hold_s=0.5)
        assert len(play(pairer, [*steady("depth", 30), (1.01, "depth", wild_s)])) == given_sets
        assert pairer.counts["clock_restarts"] == restarts


def test_dropped_frames_are_counted():
    pairer, arrivals = Pairer(NAMES[:1], 30, hold_s=0.5), steady("depth", 30)
    play(pairer, arrivals[:20] + arrivals[23:40] + arrivals[41:])
    assert (pairer.counts["missing"], pairer.counts["paired"]) == (4, 56)


def test_memory_is_bounded_by_count_and_by_age():
    pairer = Pairer(NAMES, 30, hold_s=0.5)
    for n in range(1000):
        pairer.add("color", n, None, now_s=0)
    assert pairer.held == MOST_HELD
    assert (pairer.take(1.0), pairer.held, pairer.counts["unused"]) == (None, 0, 1000)
