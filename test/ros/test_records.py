"""Every value that crosses between nodes comes back from its message as it was."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from twinloop.action import ExecuteSkill, Move

from twinloop_io.ros import entities, messages
from twinloop_types import motion
from twinloop_types.entities import Sighting
from twinloop_types.estimates import (
    ContactEstimate,
    Look,
    Purchase,
    RopeEstimate,
    RopeSize,
    Sightings,
)
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Pose
from twinloop_types.outcomes import Outcome, Progress, Recovery, SkillResult

POSE, FAULT = Pose(np.array([1.0, 2.0, 3.0]), np.eye(3)), Fault(FaultCode.SNAGGED, "it caught")
POINTS_M, JOINTS_RAD = np.arange(9.0).reshape(3, 3), np.arange(6.0)
STATE = motion.TwinState(
    stamp_s=2.5,
    mode=motion.TwinMode.HELD,
    fault=FAULT,
    request_id=4,
    refusal=None,
    twin_rad=JOINTS_RAD,
    measured_rad=-JOINTS_RAD,
    cell_from_tool=POSE,
    gap_m=0.1,
    gap_command_m=0.2,
    lag_rad=0.3,
    rope_points_m=POINTS_M,
    rope_error_m=0.4,
    hindrance=FAULT,
    scene="digest",
)
ROPE = RopeEstimate(
    stamp_s=1.5,
    points_m=POINTS_M,
    visible=np.array([True, False, True]),
    sigma_m=np.ones(3),
    size=RopeSize(0.1, 0.2, 0.3, 0.4),
    registered=True,
)
SEEN = Sighting(name="a", pose=POSE, size_m=np.ones(3), sigma_m=0.1, sigma_rad=0.2)
SIGHTINGS = Sightings(
    stamp_s=1.5,
    observer="parts",
    seen=(SEEN,),
    registered=True,
    lost={"b": "hidden"},
    misplaced=("c",),
)
CONTACT = ContactEstimate(1.5, Purchase.HELD, 1.0, 2.0, 3.0, True, "gel", FAULT, 4.0)
RESULT = SkillResult(Outcome.FAILED, FAULT, (Recovery(FAULT, "pick", 1.0),), 2.0, (FAULT,), ("hm",))
COMMANDS = (
    motion.PushAgainst(POSE, 0.5, pushed="a", against="b", stop_m=np.array([1.0, 2.0])),
    motion.Rehearse((POSE, POSE), (1,), 3, 0.02),
    motion.MovePlanned((POSE,), speed=0.5, max_tilt_rad=0.1, seed=2, blend_m=0.01, gap_m=0.03),
    motion.MoveAlong(np.arange(4.0), np.arange(2.0)),
    motion.Comply(
        cell_from_tool=POSE,
        speed_m_s=0.01,
        cell_from_task=POSE,
        touching=("table",),
        max_force_n=9.0,
        loaded_first=True,
    ),
    motion.SyncEntities((motion.Belief("a", POSE), motion.Belief("b", None))),
    motion.LoadScene((), "digest"),
)


@pytest.mark.parametrize(
    ("module", "name", "value", "more"),
    [
        (messages, "twin_state", STATE, ("cell", "hash")),
        (messages, "rope", ROPE, ("cell", 2.0)),
        (messages, "contact", CONTACT, (2.0,)),
        (messages, "progress", Progress("pick", 2, FAULT, 1.5), ()),
        (messages, "result", RESULT, (ExecuteSkill.Result,)),
        (messages, "result", SkillResult.rejected([FAULT]), (Move.Result,)),
        *((messages, "request", motion.MotionRequest(7, each, 0.5, True), ()) for each in COMMANDS),
        (entities, "sightings", SIGHTINGS, ("cell",)),
        (entities, "look", Look("parts", ("a",), {"a": POSE}, {"b": None}), ()),
        (entities, "look", Look("surroundings", (), {}, {}, SIGHTINGS.seen, SIGHTINGS.seen), ()),
    ],
)
def test_a_value_survives_the_wire(module, name, value, more):
    message = getattr(module, f"{name}_to_msg")(value, *more)
    heard = deserialize_message(serialize_message(message), type(message))
    assert repr(getattr(module, f"{name}_from_msg")(heard)) == repr(value)
