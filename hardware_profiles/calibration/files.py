"""Reads and writes calibrations."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import yaml

from hardware_profiles.calibration.document import Calibration
from hardware_profiles.documents import check_format, read_source, validated
from twinloop_types.errors import InputError

CalibrationT = TypeVar("CalibrationT", bound=Calibration)


def read_calibration(path: Path, kinds: Mapping[str, type[CalibrationT]]) -> CalibrationT:
    """One of these kinds, by the file's own `kind`."""
    source = read_source(path)
    check_format(source, Calibration)
    kind = source.content.get("kind")
    if not (isinstance(kind, str) and kind in kinds):
        raise InputError(
            f"{source.place(('kind',))}: kind is {kind!r:.60}. "
            f"Give a file that `twinloop calibrate {'|'.join(kinds)}` wrote."
        )
    return validated(source.content, kinds[kind], source.place)


def calibration_bytes(calibration: Calibration, path: Path) -> bytes:
    """JSON if the name asks for it, and otherwise YAML."""
    values = calibration.model_dump(mode="json", exclude_none=True)
    last = {key: values.pop(key) for key in ("recordings", "plausible")}
    if path.suffix.lower() == ".json":
        return json.dumps(values | last, ensure_ascii=False).encode() + b"\n"
    return yaml.safe_dump(
        values | last, sort_keys=False, default_flow_style=None, width=100, allow_unicode=True
    ).encode()
