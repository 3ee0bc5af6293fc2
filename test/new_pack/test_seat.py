"""Seats, against nests that are built around a known one."""

import numpy as np
import pytest

from twinloop_runtime.new_pack.seat import find_seat
from twinloop_types.geometry import Pose, wrap_rad
from twinloop_types.shapes import Surface

CORNERS = np.array(list(np.ndindex(2, 2, 2)))
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
FACES = np.array([face for a, b, c, d in QUADS for face in ((a, b, c), (a, c, d))])
FLOOR = (-60, -60, 0, 60, 60, 4)
ELL = [(0, 0, 0, 40, 10, 15), (0, 10, 0, 10, 25, 15)]


def blocks(rows_mm, pose=None):
    """Each row is a block's least corner and then its greatest."""
    points_m = np.vstack([np.where(CORNERS, row[3:], row[:3]) for row in rows_mm]) / 1000
    faces = np.vstack([FACES + 8 * index for index in range(len(rows_mm))])
    return Surface(pose.apply(points_m) if pose else points_m, faces)


def walls(x0, y0, x1, y1):
    """Around this opening, on the floor."""
    sides = [
        (x0 - 5, y0 - 5, x0, y1 + 5),
        (x1, y0 - 5, x1 + 5, y1 + 5),
        (x0, y0 - 5, x1, y0),
        (x0, y1, x1, y1 + 5),
    ]
    return [(a, b, 4, c, d, 14) for a, b, c, d in sides]


@pytest.mark.parametrize("seed", range(3))
def test_a_tight_pocket_is_found_wherever_it_is_and_however_it_is_turned(seed):
    random = np.random.default_rng(seed)
    moved = Pose.from_rpy(random.uniform(-0.2, 0.2, 3), (0, 0, random.uniform(-3, 3)))
    nest = [FLOOR, *walls(-0.6, -0.6, 40.6, 25.6), (10.6, 10.6, 4, 40.6, 25.6, 14)]
    seat = find_seat(blocks(ELL), blocks(nest, moved))
    assert seat.held
    assert seat.position_m == pytest.approx(moved.apply(np.array([0, 0, 0.004])), abs=0.0006)
    assert abs(wrap_rad(seat.yaw_rad - moved.rpy_rad[2])) < 0.01


def test_a_part_goes_in_the_middle_of_a_tray_unturned():
    seat = find_seat(blocks([(-10, -5, -7, 10, 5, 7)]), blocks([FLOOR, *walls(-50, 0, 0, 50)]))
    assert seat.position_m == pytest.approx([-0.025, 0.025, 0.011], abs=0.0006)
    assert (seat.yaw_rad, seat.held) == (0, True)


def test_a_ring_goes_over_a_pin():
    seat = find_seat(blocks(walls(-6, -6, 6, 6)), blocks([FLOOR, (15, 25, 4, 25, 35, 30)]))
    assert seat.position_m == pytest.approx([0.02, 0.03, 0], abs=0.0006)


def test_a_part_that_fits_nowhere_is_put_on_top():
    seat = find_seat(blocks([(-15, -15, 0, 15, 15, 9)]), blocks([FLOOR, *walls(-9, -9, 9, 9)]))
    assert (seat.position_m, seat.held) == (pytest.approx([0, 0, 0.014]), False)
