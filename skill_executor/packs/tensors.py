"""Reads a pack's safetensors."""

from operator import itemgetter
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize

from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_MAX_HEADER_BYTES, _MAX_DIMENSIONS = 1 << 20, 16
_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


def read_weights(place: str, content: bytes) -> dict[str, Array]:
    weights = {}
    for name, tensor in checked_tensors(place, content):
        if tensor["dtype"] not in _FLOATS:
            raise InputError(f"{place}: {name!r:.60} is {tensor['dtype']}. Save it as F32.")
        values = np.frombuffer(tensor["data"], _FLOATS[tensor["dtype"]])
        weights[name] = values.astype(float).reshape(tensor["shape"])
    return weights


def checked_tensors(place: str, content: bytes) -> list[tuple[str, dict[str, Any]]]:
    """The library insists that each byte after the header belongs to one tensor."""
    try:
        if int.from_bytes(content[:8], "little") > _MAX_HEADER_BYTES:
            raise SafetensorError("header too large")
        tensors = sorted(deserialize(content), key=itemgetter(0))  # type: ignore[no-untyped-call]
        if not tensors or any(len(each["shape"]) > _MAX_DIMENSIONS for _, each in tensors):
            raise SafetensorError(f"no tensor, or one of over {_MAX_DIMENSIONS} dimensions")
    except SafetensorError as error:
        raise InputError(
            f"{place}: not safetensors: {error!s:.200}. Save the weights as safetensors."
        ) from error
    return tensors
