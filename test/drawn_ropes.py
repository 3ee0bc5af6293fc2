"""Masks drawn from known centrelines, as the independent answer for tracing."""

import numpy as np
from scipy.spatial import KDTree

SHAPE = (240, 320)
T = np.linspace(0, 1, 1500)


def line(start, end):
    return start + (end - start) * T


def arc(centre, radius_px, from_deg, to_deg):
    return centre + radius_px * np.exp(1j * np.radians(from_deg + (to_deg - from_deg) * T))


def through_middle(angle_deg, half_px=105):
    reach = half_px * np.exp(1j * np.radians(angle_deg))
    return line(160 + 120j - reach, 160 + 120j + reach)


def wander(rng, length_px, bend_radius_px, shape=SHAPE):
    """A random smooth rope that stays in the image."""
    while True:
        waves = np.sin(np.pi * np.arange(1, 7) * T[:, None] + rng.uniform(0, 7, 6))
        curvature = waves @ rng.normal(size=6)
        curvature /= np.abs(curvature).max() * bend_radius_px
        step_px = length_px / len(T)
        rope = (step_px * np.exp(1j * (rng.uniform(0, 7) + step_px * curvature.cumsum()))).cumsum()
        rope -= complex(rope.real.min(), rope.imag.min())
        spare = shape[1] - rope.real.max() - 20, shape[0] - rope.imag.max() - 20
        if min(spare) > 0:
            return rope + complex(*rng.uniform(0, spare)) + 10 + 10j


def xy(curve):
    return np.column_stack([curve.real, curve.imag])


def draw(ropes, widths_px, rng=None, shape=SHAPE):
    """Labels 1 to n, later ropes on top. With `rng`, edges are ragged."""
    labels = np.zeros(shape, np.uint8)
    pixels = np.indices(shape)[::-1].reshape(2, -1).T
    for number, (rope, width_px) in enumerate(
        zip(ropes, np.broadcast_to(widths_px, len(ropes)), strict=True), 1
    ):
        misses_px = KDTree(xy(rope)).query(pixels, distance_upper_bound=width_px)[0].reshape(shape)
        if rng:
            misses_px += rng.uniform(-0.5, 0.5, shape)
        labels[misses_px < width_px / 2] = number
    return labels


def spoiled(labels, rng):
    """A mask with pinholes and speckle."""
    chance = rng.random(labels.shape)
    return np.where(labels > 0, chance > 0.02, chance < 0.002).astype(np.uint8)


_LOOP = 2 * np.pi * (T - 0.5)
_WAVE = 20 + 280 * T + 1j * (120 + 50 * np.sin(2 * np.pi * T))
SCENES = {
    "wave": [_WAVE],
    "cross": [through_middle(10), through_middle(95)],
    "oblique": [through_middle(20), through_middle(55)],
    "shallow": [through_middle(3, 145), through_middle(13, 145)],
    "touch": [arc(160 + 29j, 90, 20, 160), arc(160 + 211j, 90, 200, 340)],
    "tee": [through_middle(5), line(160 + 120j, 190 + 225j)],
    "wye": [through_middle(0), line(160 + 120j, 260 + 190j)],
    "rung": [line(90 + 20j, 95 + 220j), line(190 + 20j, 200 + 220j), line(92 + 99j, 195 + 120j)],
    "three through a point": [through_middle(angle) for angle in (5, 65, 120)],
    "three nearly": [through_middle(5), through_middle(65) + 9, through_middle(120)],
    "self-crossing": [160 + 35 * _LOOP - 85 * np.sin(_LOOP) + 1j * (120 - 70 * np.cos(_LOOP))],
    "ring": [arc(160 + 120j, 70, 0, 360)],
    "ring and rope": [arc(160 + 120j, 70, 0, 360), through_middle(20) + 15j],
    "eight": [160 + 120 * np.cos(_LOOP) + 1j * (120 + 60 * np.sin(2 * _LOOP))],
    "off the image": [line(-20 + 40j, 340 + 180j), line(60 - 20j, 330 + 260j)],
}
