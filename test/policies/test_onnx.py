import os
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper

from skill_executor.packs.library import open_bundle
from twinloop_types.errors import InputError

from learned import GOAL_RAD, model_of, reaching_onnx, write_onnx_pack

IMAGE = "{name: image, camera: main, size_px: [16, 8]%s}"


def test_a_pack_runs_its_onnx_and_a_seed_repeats(run, tmp_path):
    first, second = (run(write_onnx_pack(tmp_path / "pack")) for _ in range(2))
    assert (first["outcome"], first["judged_success"]) == ("succeeded", True)
    assert first["joints_rad"][-1] == pytest.approx(GOAL_RAD, abs=2e-3)
    assert (first["joints_rad"] == second["joints_rad"]).all()


def averaging(shape, kind=TensorProto.FLOAT):
    """Each of its six outputs is the mean of the image's first plane or row."""
    nodes = [
        helper.make_node("Cast", ["image"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["means", "first"], ["rows"]),
    ]
    first = np.outer(np.eye(shape[1])[0], np.ones(6))
    return model_of(nodes, [("image", shape, kind)], [("rows", [1, 6])], {"first": first})


def test_an_image_is_given_by_channel_to_a_model_that_takes_it_so(tmp_path):
    pack = write_onnx_pack(tmp_path, averaging([1, 3, 8, 16]), observation=IMAGE % ", unit: 1")
    model = open_bundle(str(pack)).policies.local["vla"].open()
    red = np.broadcast_to(np.float32([0.8, 0, 0]), (8, 16, 3))
    assert model.ask(lambda: {"image": red}).result() == pytest.approx(np.full((1, 6), 0.8))


def custom():
    node = helper.make_node("Evil", ["state"], ["rows"], domain="com.example")
    return model_of(
        [node], [("state", [6])], [("rows", [6])], opsets=[("", 17), ("com.example", 1)]
    )


def hidden_in_a_branch():
    branch = custom().graph
    node = helper.make_node("If", ["state"], ["rows"], then_branch=branch, else_branch=branch)
    return model_of([node], [("state", [6])], [("rows", [6])])


def external():
    tensor = (model := reaching_onnx()).graph.initializer[0]
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="other.bin")
    return model


@pytest.mark.parametrize(
    ("model", "observation", "cause"),
    [
        (custom, "{name: joints, unit: rad}", "custom operator com.example::Evil"),
        (hidden_in_a_branch, "{name: joints, unit: rad}", "custom operator"),
        (external, "{name: joints, unit: rad}", "external data"),
        (reaching_onnx, "{name: joints, unit: rad, key: q}", r"takes \['state'\]"),
        (lambda: averaging([1, 3, 8, 16]), IMAGE % "", "takes floats"),
        (lambda: averaging([1, 16, 8, 3], TensorProto.UINT8), IMAGE % "", "width and height"),
    ],
)
def test_a_model_that_is_not_only_data_or_disagrees_is_refused(tmp_path, model, observation, cause):
    with pytest.raises(InputError, match=f"policy.onnx: .*{cause}"):
        open_bundle(str(write_onnx_pack(tmp_path, model(), observation=observation)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not ONNX"), (b"\x80\x04K\x01.", "not ONNX"), (bytes(65 << 20), "larger than 64 MiB")],
    ids=["empty", "pickle", "oversized"],
)
def test_a_file_that_is_no_model_is_refused(command, tmp_path, content, cause):
    (write_onnx_pack(tmp_path) / "policy.onnx").write_bytes(content)
    status, found = command("trials", tmp_path)
    assert (status, cause in found["error"]) == (2, True), found


def test_sizes_are_checked_against_the_arm_before_any_trial(command, tmp_path):
    status, found = command("trials", write_onnx_pack(tmp_path), "--profile=fr3_hand")
    assert (status, "gives state 7 values" in found["error"]) == (2, True), found


def test_onnxruntime_is_told_to_report_nothing_before_it_is_imported(tmp_path):
    script = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
from skill_executor.packs.library import open_bundle
open_bundle(sys.argv[1])
"""
    unset = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    command = [sys.executable, "-c", script, write_onnx_pack(tmp_path)]
    assert subprocess.check_output(command, env=unset, text=True).split()[0] == "1"
