"""Learned policies: their conventions, and their weights, which are only ever safetensors."""

import json
import math
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, TypeAdapter, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.values import Number, Positive, Rate
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_HEADER_BYTES = 1 << 20
_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
_ITEM_BYTES = {
    **dict.fromkeys(("BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2"), 1),
    **dict.fromkeys(("U16", "I16", "F16", "BF16"), 2),
    **dict.fromkeys(("U32", "I32", "F32"), 4),
    **dict.fromkeys(("U64", "I64", "F64"), 8),
}


class Channel(Section):
    """A run of values in a policy's input or output. It sees (value - mean) / std."""

    name: str
    size: Annotated[int, Field(ge=1), NOT_A_FLAG]
    unit: str
    frame: str
    mean: Number | tuple[Number, ...]
    std: Positive | tuple[Positive, ...]
    """Neither has a default: a policy that lost its statistics would run, and act wrongly."""

    @model_validator(mode="after")
    def _has_one_value_each(self) -> Self:
        if any(
            isinstance(each, tuple) and len(each) != self.size for each in (self.mean, self.std)
        ):
            raise ValueError(f"mean and std must each be one number, or a list of {self.size}")
        return self


def _is_content(path: str) -> str:
    if path.startswith("evidence/"):
        raise ValueError("the pack hash leaves out evidence/; keep the weights elsewhere")
    return path


WeightsFile = Annotated[
    str,
    Field(pattern=r"^(\w[\w.-]*/)*\w[\w.-]*\.safetensors$", max_length=200),
    AfterValidator(_is_content),
]


class Policy(Section):
    weights: WeightsFile
    """A file in the pack."""
    observation: tuple[Channel, ...] = Field(min_length=1)
    action: tuple[Channel, ...] = Field(min_length=1)
    rate_hz: Rate


class _Tensor(Section):
    dtype: str
    shape: tuple[NonNegativeInt, ...] = Field(max_length=16)
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


def check_weights(place: str, content: bytes) -> None:
    _tensors(place, content)


def read_weights(place: str, content: bytes) -> dict[str, Array]:
    """Without torch or safetensors, so that a cell needs neither."""
    tensors, data = _tensors(place, content)
    weights = {}
    for name, tensor in tensors.items():
        if tensor.dtype not in _FLOATS:
            raise InputError(f"{place}: {name!r:.60} is {tensor.dtype}. Save it as F32.")
        values = np.frombuffer(data[slice(*tensor.data_offsets)], _FLOATS[tensor.dtype])
        weights[name] = values.astype(float).reshape(tensor.shape)
    return weights


def _tensors(place: str, content: bytes) -> tuple[dict[str, _Tensor], bytes]:
    """Every byte after the header must belong to exactly one tensor, so that nothing hides."""

    def refusal(cause: str) -> InputError:
        return InputError(f"{place}: not safetensors: {cause}. Save the weights as safetensors.")

    header_bytes = int.from_bytes(content[:8], "little")
    if not 2 <= header_bytes <= min(MAX_HEADER_BYTES, len(content) - 8):
        raise refusal("the header's length is wrong")
    try:
        header = json.loads(content[8 : 8 + header_bytes])
        if isinstance(header, dict):
            header.pop("__metadata__", None)
        tensors = TypeAdapter(dict[str, _Tensor]).validate_python(header)
    except (ValueError, RecursionError) as error:
        raise refusal("the header is not a table of tensors") from error
    reached = 0
    for name, tensor in sorted(tensors.items(), key=lambda item: item[1].data_offsets):
        if tensor.dtype not in _ITEM_BYTES:
            raise refusal(f"{name!r:.60} has the unknown type {tensor.dtype!r:.20}")
        end = reached + math.prod(tensor.shape) * _ITEM_BYTES[tensor.dtype]
        if tensor.data_offsets != (reached, end):
            raise refusal(f"the bytes of {name!r:.60} do not match its shape and place")
        reached = end
    if not tensors or 8 + header_bytes + reached != len(content):
        raise refusal("the tensors do not fill the file")
    return tensors, content[8 + header_bytes :]
