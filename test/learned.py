"""Packs with policies, and policies whose right answers are known."""

import threading
from contextlib import contextmanager, suppress

import msgpack
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

HOME_RAD = np.array([0, -1.85, 2.05, -1.7708, -1.5708, -1.5708])
GOAL_RAD = HOME_RAD + np.eye(6)[0] * 0.3
GOAL_M = [0.3114, 0.2359, 0.2193]
"""The tool's place there: that of home, (0.3672, 0.1333), turned by 0.3 rad."""
BLIND = "camera: null\ntouch: null\ncell: {eyelet: null, confirmed: true}"
JOINTS = "{name: joints, unit: rad}"


def write_policy_pack(
    folder,
    source="protocol: openpi",
    observation=JOINTS,
    action=JOINTS,
    arguments="for_s: 1.5",
    rest="",
    name="reach",
):
    at = f"{{check: at, with: {{entity: tool, position_m: {GOAL_M}, within_m: 0.01}}}}"
    folder.mkdir(exist_ok=True)
    (folder / "pack.yaml").write_text(
        f"format: 3\nname: {name}\ngoal: Reach the mark.\npolicies:\n"
        f"  vla: {{{source}, rate_hz: 15, observation: [{observation}], action: [{action}]}}\n"
        f"procedure: [{{step: run_policy, with: {{policy: vla, {arguments}}}}}]\n"
        f"success: [{at}]\nverifier: {at}\ntimeout_s: 60\n{rest}"
    )
    return folder


def towards(goal_rad=GOAL_RAD, step_rad=0.03, key="joints", rows=12):
    def act(seen):
        reach_rad = step_rad * np.arange(1, rows + 1)[:, None]
        return seen[key] + np.clip(goal_rad - seen[key], -reach_rad, reach_rad)

    return act


def model_of(nodes, inputs, outputs, constants=None, opsets=(("", 17),)):
    """`inputs` and `outputs` have each one's name, shape and perhaps type."""

    def ends(given):
        return [
            helper.make_tensor_value_info(name, kind[0] if kind else TensorProto.FLOAT, shape)
            for name, shape, *kind in given
        ]

    weights = [numpy_helper.from_array(np.float32(v), k) for k, v in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", ends(inputs), ends(outputs), weights)
    imports = [helper.make_opsetid(*each) for each in opsets]
    return helper.make_model(graph, opset_imports=imports, ir_version=8)


def reaching_onnx(goal_rad=GOAL_RAD):
    """As `towards`."""
    reach_rad = 0.03 * np.arange(1, 13)[None, :, None]
    nodes = [
        helper.make_node("Sub", ["goal", "state"], ["way"]),
        helper.make_node("Min", ["way", "most"], ["capped"]),
        helper.make_node("Max", ["capped", "least"], ["step"]),
        helper.make_node("Add", ["state", "step"], ["rows"]),
    ]
    constants = {"goal": goal_rad, "most": reach_rad, "least": -reach_rad}
    return model_of(nodes, [("state", [1, 6])], [("rows", [1, 12, 6])], constants)


def write_onnx_pack(folder, model=None, **changes):
    write_policy_pack(folder, "weights: policy.onnx", **changes)
    (folder / "policy.onnx").write_bytes((model or reaching_onnx()).SerializeToString())
    return folder


def _array(fields):
    if b"__ndarray__" not in fields:
        return fields
    return np.ndarray(fields[b"shape"], fields[b"dtype"], fields[b"data"])


def encoded(actions):
    """By the protocol's description, apart from twinloop's own code."""
    array = np.asarray(actions)
    fields = {b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}
    return msgpack.packb({"actions": {b"__ndarray__": True, **fields}})


class Server:
    """`act` may give rows, or the very text or bytes of a reply, or None to hang."""

    def __init__(self, act, metadata=None):
        self.act, self.metadata, self.seen = act, metadata or {}, []

    def talk(self, connection):
        with suppress(ConnectionClosed):
            connection.send(msgpack.packb(self.metadata))
            for message in connection:
                self.seen.append(msgpack.unpackb(message, object_hook=_array))
                if (reply := self.act(self.seen[-1])) is not None:
                    connection.send(reply if isinstance(reply, str | bytes) else encoded(reply))


@contextmanager
def serving(act, metadata=None, **options):
    server = Server(act, metadata)
    with serve(server.talk, "127.0.0.1", 0, max_size=None, compression=None, **options) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        server.address = f"ws://127.0.0.1:{running.socket.getsockname()[1]}"
        server.flag = f"--policy-server=vla={server.address}"
        yield server
