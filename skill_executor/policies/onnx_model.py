"""A policy in an ONNX file, run by onnxruntime with the standard operators alone."""

import math
import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from skill_executor.policies.channels import size_of, width_of
from skill_executor.policies.inference import LoadedPolicy, Threaded, unavailable
from skill_executor.policies.observing import Inputs
from skill_executor.policies.schema import PROMPT, Channel, Policy
from twinloop_types.errors import InputError

_STANDARD = ("", "ai.onnx", "ai.onnx.ml")
_TYPES = {"float": "f4", "double": "f8", "float16": "f2", "uint8": "u1", "string": "O"}
_FATAL_ONLY = 4


def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would report to its makers from its import on.
    import onnxruntime

    return onnxruntime


def check_model(place: str, content: bytes) -> None:
    """That it is only data: it names no other file, and no operator of anyone's own."""
    import onnx

    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:
        raise InputError(f"{place}: not ONNX: {error!s:.200}. Export it again.") from error
    if not model.graph.output:
        raise InputError(f"{place}: not ONNX, or a model with no output. Export it again.")
    own = {(each.domain, each.name) for each in model.functions}
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise InputError(
                f"{place}: its weights are external data, in another file. Export it as one file "
                "(`external_data=False`), or serve it."
            )
        is_node = isinstance(part, onnx.NodeProto)
        if is_node and part.domain not in _STANDARD and (part.domain, part.op_type) not in own:
            raise InputError(
                f"{place}: it uses the custom operator {part.domain!s:.60}::{part.op_type!s:.60}. "
                "Export it with standard ones, or serve it."
            )


def _parts(message: Any) -> Iterator[Any]:
    for field, value in message.ListFields():
        for part in () if field.message_type is None else value if field.is_repeated else [value]:
            yield part
            yield from _parts(part)


@lru_cache(maxsize=4)
def session_of(content: bytes) -> Any:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = 1  # More would starve the control loop, and change the sums.
    options.log_severity_level = _FATAL_ONLY
    return _runtime().InferenceSession(content, options, providers=["CPUExecutionProvider"])


def load_onnx(place: str, policy: Policy, content: bytes) -> LoadedPolicy:
    check_model(place, content)
    try:
        session = session_of(content)
    except Exception as error:
        raise InputError(
            f"{place}: onnxruntime cannot load it: {error!s:.300}. Export it again."
        ) from error
    inputs = [each.name for each in session.get_inputs() if each.name != PROMPT]
    if len(inputs) == 1 and not any(each.key for each in policy.observation):
        joined = [each.model_copy(update={"key": inputs[0]}) for each in policy.observation]
        policy = policy.model_copy(update={"observation": tuple(joined)})
    if why := next(_disagreements(policy, session), None):
        raise InputError(f"{place}: {why}. Make the pack's policy agree with it.")
    return LoadedPolicy(policy, lambda: OnnxModel(session, policy.action_key))


def size_misfit(policy: Policy, content: bytes, joints: int) -> str | None:
    """Of a loaded policy, on an arm with so many joints."""
    session = session_of(content)
    for end in session.get_inputs():
        channels = [each for each in policy.observation if each.its_key == end.name]
        size = sum(size_of(each, joints) for each in channels if not each.size_px)
        if size and _is_fixed(end.shape[-1:]) and size != math.prod(_fixed(end.shape)):
            return f"gives {end.name} {size} values, and its model takes the shape {end.shape}"
    shape, width = _output(session, policy.action_key).shape, width_of(policy.action, joints)
    if _is_fixed(shape[-1:]) and shape[-1] != width:
        return f"declares {width} columns of action, and its model gives the shape {shape}"
    return None


def _is_fixed(shape: list[Any]) -> bool:
    return bool(shape) and all(isinstance(each, int) for each in shape)


def _fixed(shape: list[Any]) -> list[int]:
    return [each if isinstance(each, int) else 1 for each in shape]


def _output(session: Any, key: str) -> Any:
    outputs = session.get_outputs()
    return outputs[0] if len(outputs) == 1 else next((e for e in outputs if e.name == key), None)


def _type_of(end: Any) -> str | None:
    return _TYPES.get(end.type.removeprefix("tensor(").removesuffix(")"))


def _channels_first(shape: list[Any]) -> bool:
    return len(shape) >= 3 and shape[-3] == 3


def _disagreements(policy: Policy, session: Any) -> Iterator[str]:
    ends = {each.name: each for each in session.get_inputs()}
    keys = {each.its_key for each in policy.observation}
    if keys != ends.keys() - ({PROMPT} if policy.prompt is not None else set()):
        yield f"it takes {sorted(ends)!s:.300}, and the observations' keys are {sorted(keys)}"
    if not _output(session, policy.action_key):
        yield f"it has several outputs, and none is {policy.action_key!r}, the `action_key`"
    for end in ends.values():
        if not _type_of(end) or (_type_of(end) == "O") != (end.name == PROMPT):
            yield f"its input {end.name:.60} is a {end.type}, which twinloop cannot give"
    for channel in policy.observation:
        yield from _misfed(channel, ends[channel.its_key], policy)


def _misfed(channel: Channel, end: Any, policy: Policy) -> Iterator[str]:
    takes_bytes, is_bytes = _type_of(end) == "u1", channel.size_px and channel.unit != "1"
    if takes_bytes and not is_bytes:
        yield f"its input {end.name} takes bytes, and {channel.name} is not an image of those"
    if not channel.size_px:
        return
    if sum(each.its_key == end.name for each in policy.observation) > 1:
        yield f"its one input {end.name} cannot take both an image and something else"
    if not (takes_bytes or channel.unit):
        yield f'its input {end.name} takes floats, so the image needs `unit: "1"` or `unit: byte`'
    sides = end.shape[-2:] if _channels_first(end.shape) else end.shape[-3:-1]
    if _is_fixed(sides) and sides[::-1] != [*channel.size_px]:
        yield f"its input {end.name} has the shape {end.shape}, and size_px is width and height"


class OnnxModel(Threaded):
    def __init__(self, session: Any, action_key: str = "") -> None:
        self._session, self._output = session, _output(session, action_key).name
        self._options = _runtime().RunOptions()
        self._options.log_severity_level = _FATAL_ONLY

    def infer(self, inputs: Inputs) -> object:
        feed = {}
        for end in self._session.get_inputs():
            values = np.array(inputs[end.name], _type_of(end))
            if values.ndim == 3 and _channels_first(end.shape):
                values = values.transpose(2, 0, 1)
            feed[end.name] = values.reshape((1,) * (len(end.shape) - values.ndim) + values.shape)
        try:
            return self._session.run([self._output], feed, self._options)[0]
        except Exception as error:
            raise unavailable(f"its model failed: {error!s:.300}") from error

    def close(self) -> None:
        self._options.terminate = True
