"""One look for every plot. The colours stay apart for the colour-blind and in grey."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

BLACK, BLUE, ORANGE, GREY = "#222222", "#0072B2", "#D55E00", "#DDDDDD"
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "twinloop",
    "text.parse_math": False,  # Labels are users' text.
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def drawn(draw: Callable[[Figure], None], size_in: tuple[float, float], suffix: str) -> bytes:
    """As a .png, .svg or .pdf file, the same each time."""
    kind, picture = suffix.lower().removeprefix("."), io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure := Figure(figsize=size_in, dpi=100, layout="constrained"))
        figure.savefig(picture, format=kind, metadata=_UNDATED.get(kind))
    return picture.getvalue()
