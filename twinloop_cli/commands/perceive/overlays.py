"""The pictures that the `perceive` commands draw their results in."""

from pathlib import Path
from typing import TYPE_CHECKING

from twinloop_cli.arguments import require_suffix
from twinloop_io.files import writable_folder
from twinloop_io.writing import Output

if TYPE_CHECKING:
    import numpy as np


def overlay_file(path: Path | None, *inputs: Path | None, force: bool) -> Output | None:
    if path is None:
        return None
    require_suffix("--overlay", path, ".png")
    writable_folder(path.parent)
    return Output(path, force=force, inputs=inputs)


def png(rgb: "np.ndarray") -> bytes:
    import cv2

    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()
