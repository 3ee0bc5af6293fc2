"""What tells one rope from its surroundings, and how that is learnt from where the rope lies."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from perception_bridge.rope.patch import AROUND, Patch
from twinloop_types.geometry import Array, Mask, units

RAISED = 0.7
"""In diameters: the mean height of what is seen of a rope that lies on something."""
_SURE = 3.0
"""The most that one pixel's height counts for, as a log-likelihood ratio."""
_WEIGHTS = (0.3, 2 * _SURE)
_GUESSED_SPREAD, _VIVID = 3.0, 100
_FLAT, _ASIDE = 0.3, 0.25
_UNREAD = np.float32(-0.3)
"""Most pixels are not rope."""
_FAINT, _FAINT_BLUR_PX = 2.5, 0.65
"""A relief of fewer standard deviations than the first needs more pixels."""
_OF_HIGHEST = 0.7
_TOO_FAINT = 0.2


@dataclass(frozen=True, eq=False)
class RopeLook:
    rgb: Array | None = None
    """With none, any colour will do."""
    relief: float = RAISED
    """In diameters. At 0 depth is not used."""
    match: float = _WEIGHTS[0]
    """The most that its colour counts for: little, if other thin things have it too."""
    mismatch: float = _WEIGHTS[0]
    """The most that another colour counts against: little, if much of the rope has another."""
    spread: float = 1.0
    """How many times further off its hue may be than that of one that has been seen."""

    @classmethod
    def guessed(cls, rgb: ArrayLike, relief: float = RAISED) -> "RopeLook":
        """From a colour that was typed, or seen in one place or by another camera."""
        rgb = np.asarray(rgb, float)
        # Shadows, highlights and print are grey, and few things are vivid.
        match = np.interp(np.ptp(rgb), [_VIVID / 2, 2 * _VIVID], _WEIGHTS)
        return cls(rgb, relief, float(match), _WEIGHTS[1], _GUESSED_SPREAD)

    @property
    def is_vivid(self) -> bool:
        return self.rgb is not None and bool(np.ptp(self.rgb) > _VIVID)

    def is_faint(self, patch: Patch) -> bool:
        return self.match < _SURE and 0 < self.relief < _FAINT * patch.relief.noise < math.inf

    def evidence(self, patch: Patch) -> Array:
        """For each pixel, the log of how much likelier it is rope than not."""
        total, told = np.full(patch.depth_m.shape, _UNREAD), 0.0
        if self.relief:
            heights, precisions, noise = patch.relief
            # Beside a lifted rope pixels fly between it and the table, so it is half of its height.
            highest = cv2.dilate(heights, AROUND) - (self.relief + 3 * min(noise, 1.0))
            half = np.maximum(_OF_HIGHEST * highest, self.relief / 2)
            ratios = 2 * half * (heights - half) * precisions
            total = ratios.clip(-_SURE, _SURE) + _UNREAD * (precisions == 0)
            if self.is_faint(patch):
                total = cv2.GaussianBlur(total, (3, 3), _FAINT_BLUR_PX)
            told = min((self.relief / noise) ** 2 / 2, _SURE)
        if self.rgb is not None:
            # A common colour must not outweigh the flatness of print, unless depth tells nothing.
            match = max(self.match, told / 3) if told > _TOO_FAINT else max(self.match, _SURE)
            nearer, alike = patch.likeness(self.rgb, self.spread)
            total += np.minimum(nearer.clip(-match, match), alike.clip(-self.mismatch))
        return total


def learn_look(patch: Patch, line_px: Array, width_px: float, seen: Mask) -> RopeLook | None:
    """From a rope's centreline in the frame, at places a pixel or two apart."""
    # A highlight may run along its middle, so its sides are read too.
    aside_px = _ASIDE * width_px * units(np.gradient(line_px, axis=0)[:, ::-1] * [1, -1])
    at = patch.places(np.vstack([(line_px + way * aside_px)[seen] for way in (-1, 0, 1)]))
    if not len(at[0]):
        return None
    rgb = np.median(patch.rgb[at], axis=0)
    likeness, (heights, read, _) = np.minimum(*patch.likeness(rgb, 1.0)), patch.relief
    relief = float(np.median(heights[at][read[at] > 0])) if read[at].any() else 0.0
    line = np.zeros(likeness.shape, np.uint8)
    line[patch.places(line_px)] = 1
    # So near that a shadow along it counts as something else.
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(patch.width_px + 1) | 1,) * 2)
    near, alike = cv2.dilate(line, disc) > 0, likeness > 1
    others = int((alike & ~near).sum()) / max(int((alike & near).sum()), 1)
    missed = float(np.mean(likeness[at] < -1))
    weights = np.clip([-2 * math.log(others + 0.02), -1.5 * math.log(missed + 0.02)], *_WEIGHTS)
    look = RopeLook(rgb, min(relief, RAISED), *weights.tolist())
    # A vivid colour that nothing nearby has needs no help, and relief is half of the work.
    return (
        replace(look, relief=0)
        if relief < _FLAT or (look.is_vivid and look.match > _SURE)
        else look
    )
