"""What a policy's numbers mean, against answers that are worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from skill_executor.packs.library import load_pack
from skill_executor.policies import rotations
from skill_executor.policies.acting import Decoder
from skill_executor.policies.observing import Body, Sensed, inputs_for
from skill_executor.policies.schema import Policy
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Pose

from learned import write_policy_pack

BODY = Body(("a", "b", "c"), (0.0, 0.08))
JOINTS = {"name": "joints", "unit": "rad"}
QUARTER = Pose.from_rpy((0.5, 0, 0.2), (0, 0, math.pi / 2))
SENSED = Sensed(
    joints_rad=np.array([0.5, -1.0, 1.5]),
    joints_rad_s=np.zeros(3),
    gap_m=0.02,
    tool=QUARTER,
    wrench=np.array([1.0, 0, 0, 0, 2.0, 0]),
    poses={"nest": Pose.from_rpy((0.5, 0.1, 0), (0, 0, math.pi))},
    images={"main": np.full((20, 40, 3), 200, np.uint8)},
)


def policy(observation=(JOINTS,), action=(JOINTS,), **more):
    return Policy(protocol="openpi", rate_hz=10, observation=observation, action=action, **more)


def decoded(action, rows, inverse=None):
    return Decoder(policy(action=action), BODY, np.ones(3), inverse).decode(rows, SENSED)


def tools_for(action, rows):
    tools = []
    decoded(action, rows, lambda tool, near_rad: tools.append(tool) or near_rad)
    return tools


@pytest.mark.parametrize(
    ("channel", "wanted"),
    [
        ({"name": "joints", "unit": "deg", "joints": ["c", "a", "b"]}, [85.944, 28.648, -57.296]),
        ({"name": "joints", "unit": "rad", "mean": [0.5, 0, 1], "std": 2}, [0, -0.5, 0.25]),
        ({"name": "gripper_closed", "unit": 1}, [0.75]),
        ({"name": "gripper_gap", "unit": "mm"}, [20]),
        ({"name": "tool_position", "unit": "mm", "frame": "nest"}, [0, 100, 200]),
        (
            {"name": "entity_position", "unit": "m", "frame": "tool", "entity": "nest"},
            [0.1, 0, -0.2],
        ),
        ({"name": "tool_rotation", "unit": "deg", "frame": "cell", "form": "rpy"}, [0, 0, 90]),
        ({"name": "wrench", "unit": "N", "frame": "tool"}, [0, -1, 0, 2, 0, 0]),
        ({"name": "unused", "size": 2}, [0, 0]),
    ],
)
def test_an_observation_has_its_unit_frame_and_order(channel, wanted):
    assert inputs_for(policy([channel]), BODY, SENSED)[channel["name"]] == pytest.approx(
        wanted, abs=1e-3
    )


def test_observations_with_one_key_are_joined_and_an_image_gets_bars():
    image = {"name": "image", "camera": "main", "size_px": [16, 16]}
    state = [JOINTS | {"key": "s"}, image, {"name": "gripper_closed", "unit": "1", "key": "s"}]
    inputs = inputs_for(policy(state, prompt="go"), BODY, SENSED)
    assert (inputs["s"].tolist(), inputs["prompt"]) == ([0.5, -1, 1.5, 0.75], "go")
    assert (inputs["image"].shape, inputs["image"].dtype) == ((16, 16, 3), np.uint8)
    assert inputs["image"][:, 0, 0].tolist() == [0] * 4 + [200] * 8 + [0] * 4


@pytest.mark.parametrize(
    ("channel", "rows"),
    [
        (JOINTS, [[0.6, -1, 1.5], [0.7, -1, 1.4]]),
        (JOINTS | {"joints": ["b", "c", "a"]}, [[-1, 1.5, 0.6], [-1, 1.4, 0.7]]),
        (JOINTS | {"relative": "observed"}, [[0.1, 0, 0], [0.2, 0, -0.1]]),
        (JOINTS | {"relative": "previous"}, [[0.1, 0, 0], [0.1, 0, -0.1]]),
        (JOINTS | {"mean": [0.6, -1, 1.5], "std": 0.1}, [[[0, 0, 0], [1, 0, -1]]]),
        ({"name": "joint_velocities", "unit": "deg/s"}, np.degrees([[1, 0, 0], [1, 0, -1]])),
    ],
)
def test_each_way_of_writing_one_motion_gives_that_motion(channel, rows):
    wanted_rad = np.array([[0.6, -1, 1.5], [0.7, -1, 1.4]])
    assert decoded([channel], rows).positions_rad == pytest.approx(wanted_rad)


def test_steps_in_the_tools_own_frame_follow_its_turns():
    own = {"frame": "tool", "relative": "previous"}
    action = [
        {"name": "tool_position", "unit": "m", **own},
        {"name": "tool_rotation", "unit": "rad", "form": "rotation_vector", **own},
    ]
    first, second = tools_for(action, [[0.1, 0, 0, 0, 0, 0.3]] * 2)
    assert first.position_m == pytest.approx([0.5, 0.1, 0.2])
    onward_m = [-0.1 * math.sin(0.3), 0.1 * math.cos(0.3), 0]
    assert second.position_m - first.position_m == pytest.approx(onward_m)
    assert second.rpy_rad == pytest.approx([0, 0, math.pi / 2 + 0.6])


def test_a_place_in_a_fixtures_frame_leaves_the_turn_alone():
    (tool,) = tools_for([{"name": "tool_position", "unit": "mm", "frame": "nest"}], [10, 100, 200])
    assert tool.position_m == pytest.approx([0.49, 0, 0.2])
    assert tool.rotation == pytest.approx(QUARTER.rotation)


def test_rows_after_done_are_dropped_and_padding_is_passed_over():
    action = [
        {"name": "unused", "size": 2},
        {"name": "gripper_closed", "unit": "1"},
        {"name": "done", "unit": "1"},
    ]
    actions = decoded(action, [[9, 9, -0.1, 0], [9, 9, 0.75, 0.9], [9, 9, 1, 0]])
    assert (actions.gaps_m.tolist(), actions.done) == (pytest.approx([0.08, 0.02]), True)
    assert (actions.positions_rad == SENSED.joints_rad).all()


@seed(1)
@settings(max_examples=40, deadline=None)
@given(
    st.tuples(*[st.floats(-1.5, 1.5)] * 3),
    st.sampled_from(["quat_xyzw", "quat_wxyz", "rotation_vector", "rpy", "matrix_6d"]),
)
def test_every_form_reads_back_as_it_was_written(turn, form):
    rotation = Rotation.from_rotvec(turn).as_matrix()
    assert rotations.read(rotations.written(rotation, form), form) == pytest.approx(
        rotation, abs=1e-6
    )


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[0.5, -1, 1.5], [0.5, math.nan, 1.5]], "row 1, column 1 .* NaN"),
        ([[0.5, -1]], r"shape \(1, 2\)"),
        (np.zeros((2, 4, 3)), "shape"),
        (np.zeros((0, 3)), "shape"),
        ([[0.5, -1, 1.5], [0.5]], "different lengths"),
        ("go", "not numbers"),
        (np.degrees([[0.5, -1, 1.5]]), "look like degrees"),
        ([[0.5, -1, 1.5], [0.5, -1, 0.9]], "row 1 .* c jump by 0.60"),
        (np.zeros((1, 3)), "normalization"),
        (np.tile([0.5, -1, 1.5], (1001, 1)), "too large"),
    ],
)
def test_a_bad_reply_is_a_fault_that_names_its_cause(rows, cause):
    with pytest.raises(FaultError, match=cause) as raised:
        decoded([JOINTS], rows)
    assert raised.value.fault.code is FaultCode.BAD_ACTION


def test_millimetres_for_metres_and_percent_for_a_share_are_faults():
    with pytest.raises(FaultError, match="tool jump"):
        tools_for([{"name": "tool_position", "unit": "m", "frame": "cell"}], [500, 0, 200])
    with pytest.raises(FaultError, match="gripper_closed is 40"):
        decoded([{"name": "gripper_closed", "unit": "1"}], [40])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"observation": "{name: joints}"}, "unit 'rad' or 'deg'"),
        ({"observation": "{name: truth, unit: m}"}, "use one of joints"),
        ({"observation": "{name: joints, unit: rad, mean: 0}"}, "normalization is missing"),
        ({"observation": "{name: tool_position, unit: m}"}, "`frame` of tool_position"),
        ({"observation": "{name: tool_position, unit: m, frame: nest}"}, "nest"),
        ({"observation": "{name: image, camera: main}"}, "`size_px`"),
        ({"observation": "{name: joints, unit: rad, relative: observed}"}, "means nothing"),
        ({"action": "{name: tool_position, unit: m, frame: tool}"}, "only a `relative`"),
        (
            {"action": "{name: joints, unit: rad}, {name: joint_velocities, unit: rad/s}"},
            "keep one",
        ),
        ({"source": "protocol: openpi, address: 'ws://127.0.0.1:1'"}, "address"),
        ({"source": "protocol: openpi, weights: a.onnx"}, "either"),
        ({"arguments": "for_s: 1, touching: [wall]"}, "wall"),
    ],
)
def test_a_pack_that_leaves_anything_in_doubt_is_refused_at_its_line(tmp_path, changes, cause):
    with pytest.raises(InputError, match=rf"pack.yaml:\d+.*{cause}"):
        load_pack(str(write_policy_pack(tmp_path, **changes)))


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        ("{name: image, camera: wrist, size_px: [64, 64]}", "camera 'wrist'"),
        ("{name: joints, unit: rad, joints: [elbow_joint]}", "list each of"),
        ("{name: joints, unit: rad, mean: [0, 0], std: 1}", "not for 6 values"),
    ],
)
def test_channels_that_the_cell_lacks_are_refused_before_a_trial(
    command, tmp_path, observation, cause
):
    pack = write_policy_pack(tmp_path, observation=observation)
    status, found = command("trials", pack, "--policy-server=vla=ws://127.0.0.1:1")
    assert (status, cause in found["error"]) == (2, True), found
