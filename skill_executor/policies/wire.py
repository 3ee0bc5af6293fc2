"""openpi's messages: msgpack, in which a NumPy array is a map of its bytes, type and shape."""

from typing import Any

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 16 << 20
_MOST_ITEMS = 100_000


def packed(message: object) -> bytes:
    return bytes(msgpack.packb(message, default=_from_numpy))


def unpacked(content: bytes) -> Any:
    """Raises ValueError."""
    limits = {"max_array_len": _MOST_ITEMS, "max_map_len": _MOST_ITEMS}
    try:
        return msgpack.unpackb(content, object_hook=_to_numpy, strict_map_key=False, **limits)
    except (TypeError, KeyError, OverflowError, SyntaxError, msgpack.UnpackException) as error:
        raise ValueError(repr(error)) from error


def _from_numpy(value: np.ndarray) -> dict[bytes, object]:
    fields = {b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    return {b"__ndarray__": True, **fields}


def _to_numpy(fields: dict[Any, Any]) -> object:
    if b"__npgeneric__" in fields:
        return fields[b"data"]
    if b"__ndarray__" not in fields:
        return fields
    # `frombuffer` refuses objects, whose bytes would be taken for pointers.
    return np.frombuffer(fields[b"data"], np.dtype(fields[b"dtype"])).reshape(fields[b"shape"])
