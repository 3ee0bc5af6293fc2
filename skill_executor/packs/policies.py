"""Learned policies: their conventions, and their weights, which are only ever safetensors."""

from operator import itemgetter
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator
from safetensors import SafetensorError, deserialize

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.values import Number, Positive, Rate
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

_MAX_HEADER_BYTES, _MAX_DIMENSIONS = 1 << 20, 16
_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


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
