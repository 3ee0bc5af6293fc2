"""Linear layers with tanh between them, as `train` fits and as safetensors hold, made into ONNX."""

from collections.abc import Mapping

import numpy as np

from skill_executor.policies.schema import Policy
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

MAX_WEIGHTS = 1_000_000
_OPSET, _IR_VERSION = 17, 8

Layers = tuple[tuple[Array, Array], ...]
"""Each one's weight, shape (outputs, inputs), and bias."""


def layers_of(place: str, policy: Policy, weights: Mapping[str, Array]) -> Layers:
    names = [(f"layers.{n}.weight", f"layers.{n}.bias") for n in range(len(weights) // 2)]
    if set(weights) != {name for pair in names for name in pair}:
        raise InputError(f"{place}: name the tensors layers.0.weight, layers.0.bias and so on.")
    if sum(each.size for each in weights.values()) > MAX_WEIGHTS:
        raise InputError(f"{place}: it has over {MAX_WEIGHTS} weights. Export it as ONNX.")
    width = sum(channel.size or 0 for channel in policy.observation)
    for weight, bias in names:
        if weights[bias].ndim != 1 or weights[weight].shape != (len(weights[bias]), width):
            raise InputError(f"{place}: {weight} must take {width} values to its bias's size.")
        width = len(weights[bias])
    if width != sum(channel.size or 0 for channel in policy.action):
        raise InputError(f"{place}: it gives {width} values. Make `action` agree with it.")
    if not all(np.isfinite(each).all() for each in weights.values()):
        raise InputError(f"{place}: a weight is not a number. Train it again.")
    return tuple((weights[weight], weights[bias]) for weight, bias in names)


def named(layers: Layers) -> dict[str, Array]:
    return {
        f"layers.{number}.{kind}": np.ascontiguousarray(values, np.float32)
        for number, layer in enumerate(layers)
        for kind, values in zip(("weight", "bias"), layer, strict=True)
    }


def as_onnx(layers: Layers) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes, values = [], "observation"
    for number in range(len(layers)):
        name = f"layers.{number}"
        if number:
            nodes.append(helper.make_node("Tanh", [values], [values := f"{name}.input"]))
        given = [values, f"{name}.weight", f"{name}.bias"]
        values = "actions" if number == len(layers) - 1 else f"{name}.output"
        nodes.append(helper.make_node("Gemm", given, [values], transB=1))
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])]
        for name, width in (("observation", layers[0][0].shape[1]), ("actions", len(layers[-1][1])))
    )
    weights = [numpy_helper.from_array(each, name) for name, each in named(layers).items()]
    graph = helper.make_graph(nodes, "policy", *ends, weights)
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    return bytes(model.SerializeToString())


def weights_in(content: bytes) -> dict[str, Array]:
    import onnx

    tensors = onnx.load_model_from_string(content).graph.initializer
    return {each.name: onnx.numpy_helper.to_array(each).astype(float) for each in tensors}
