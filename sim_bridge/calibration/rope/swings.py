"""A free end that rings down after a jolt, and what it says of the damping."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from sim_bridge.calibration.rope.elastica import Rod
from twinloop_types.geometry import Array

_TUNINGS = np.geomspace(0.8, 1.25, 41)
"""How far the frequency may be from that of the fitted stiffness."""
_LEAST_NOISE_M = 0.0001
_MOST_RATIO = 0.95
_SAMPLES_A_CYCLE = 5
"""What the model misses, such as a second mode, is alike from one sample to the next."""
_FINGERS_S = 0.008
"""A rope rocks between pads, which reads as this much more damping on average. Set on the plant."""
FINGERS_OFFSETS_S = tuple(_FINGERS_S * (gammaincinv(2, (np.arange(200) + 0.5) / 200) / 2 - 1))
"""How far one grasp may be from that: even steps through a gamma distribution of shape 2."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Swing:
    name: str
    rod: Rod
    times_s: Array
    """From 0, when the clamp is at rest."""
    offsets_m: Array
    """Of the tip, from any origin."""
    in_fingers: bool = False
    """Or else in a rigid clamp."""

    def log_likelihood(self, dampings_s: Array, sag_length_m: float) -> Array:
        squares = self._fits(dampings_s, sag_length_m)[0]
        frequency_rad_s = self.rod.first_mode(sag_length_m)[0]
        cycles = frequency_rad_s * self.times_s[-1] / (2 * np.pi)
        count = min(len(self.times_s), max(_SAMPLES_A_CYCLE * cycles, _SAMPLES_A_CYCLE))
        scores = -count / 2 * np.log(squares / len(self.times_s) + _LEAST_NOISE_M**2)
        return np.logaddexp.reduce(scores, axis=1)

    def predicted_m(self, damping_s: float, sag_length_m: float) -> Array:
        """The decay is the model's. Only how it began, and its pitch, are taken from the swing."""
        squares, fitted_m = self._fits(np.array([damping_s]), sag_length_m)
        return fitted_m[0, squares[0].argmin()]

    def error_m(self, damping_s: float, sag_length_m: float) -> float:
        return float(np.std(self.predicted_m(damping_s, sag_length_m) - self.offsets_m))

    def _fits(self, dampings_s: Array, sag_length_m: float) -> tuple[Array, Array]:
        """For each damping and tuning: the sum of squares, and the fitted offsets."""
        frequency_rad_s, bending_share = self.rod.first_mode(sag_length_m)
        frequencies_rad_s = frequency_rad_s * _TUNINGS
        dampings_s = dampings_s + _FINGERS_S * self.in_fingers
        ratios = np.minimum(
            np.outer(dampings_s, frequencies_rad_s) * bending_share / 2, _MOST_RATIO
        )
        poles = frequencies_rad_s * (1j * np.sqrt(1 - ratios**2) - ratios)
        waves = np.exp(poles[..., None] * self.times_s)
        level = np.ones(waves.shape)  # With a slope, since a rope creeps as it settles.
        basis = np.stack([waves.real, waves.imag, level, level * self.times_s], axis=-2)
        gram = basis @ basis.swapaxes(-1, -2) + 1e-12 * np.eye(4)
        weights = np.linalg.solve(gram, (basis @ self.offsets_m)[..., None])
        fitted_m = (weights * basis).sum(axis=-2)
        return np.square(fitted_m - self.offsets_m).sum(axis=-1), fitted_m
