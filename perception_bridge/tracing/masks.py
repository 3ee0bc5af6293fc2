"""A binary mask from an image, however it was saved."""

import numpy as np

from perception_bridge.tracing.curves import Bitmap
from twinloop_types.errors import InputError

_MAX_LEVELS = 16
"""With more, it has soft edges or compression noise, and is cut at half its range."""
_MAX_COVER = 0.6


def as_mask(image: np.ndarray) -> Bitmap:
    """1 on rope, from a grey, RGB or RGBA image of any depth."""
    values = _brightness(np.nan_to_num(image))
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _MAX_LEVELS:
        # A palette need not show the background as black.
        background = levels[counts.argmax()] if len(levels) > 1 and levels.all() else 0
        on = values != background
    else:
        shades = (levels.astype(float) - levels[0]) / (float(levels[-1]) - float(levels[0]))
        if counts[np.abs(shades - 0.5) < 0.35].sum() > 1.5 * counts[shades >= 0.85].sum():
            raise InputError(
                f"it has {len(levels)} shades, like a photograph. "
                "Give a binary mask: 0 on background, and nonzero on rope."
            )
        on = values >= levels[shades > 0.5][0]
    if on.mean() > _MAX_COVER:
        raise InputError(
            f"{on.mean():.0%} of it is marked as rope; the limit is {_MAX_COVER:.0%}. "
            "If the ropes are dark on a light background, invert it."
        )
    return on.astype(np.uint8)


def _brightness(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image
    values = image[..., :3].max(axis=2)
    alpha = image[..., -1]
    if image.shape[2] == 3 or alpha.min() == alpha.max():
        return values
    seen = values.astype(np.float32) * alpha
    return seen if seen.any() else alpha
