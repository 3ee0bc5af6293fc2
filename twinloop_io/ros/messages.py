"""twinloop's own messages, to and from plain values."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from twinloop import msg
from twinloop.action import ExecuteSkill

from twinloop_io.entities import entities_from_json, entities_to_json
from twinloop_io.ros.basic import header
from twinloop_io.ros.entities import belief_from_msg, belief_to_msg
from twinloop_io.ros.records import from_msg, to_msg
from twinloop_types.estimates import ContactEstimate, Purchase, RopeEstimate, RopeSize
from twinloop_types.motion import (
    Chunk,
    Comply,
    ForgetTouch,
    Grip,
    Halt,
    LoadScene,
    MotionRequest,
    MoveAlong,
    MoveJoints,
    MovePlanned,
    MoveTool,
    Probe,
    PushAgainst,
    Rehearse,
    SyncEntities,
    SyncRope,
    SyncTable,
    TwinMode,
    TwinState,
)
from twinloop_types.outcomes import Outcome, Progress, Purpose, Recovery, SkillResult

_COMMANDS: dict[int, Any] = {
    msg.MotionRequest.HALT: Halt,
    msg.MotionRequest.PUSH_AGAINST: PushAgainst,  # Before MoveTool, of which they are kinds.
    msg.MotionRequest.PROBE: Probe,
    msg.MotionRequest.SYNC_TABLE: SyncTable,
    msg.MotionRequest.FORGET_TOUCH: ForgetTouch,
    msg.MotionRequest.MOVE_TOOL: MoveTool,
    msg.MotionRequest.MOVE_JOINTS: MoveJoints,
    msg.MotionRequest.MOVE_PLANNED: MovePlanned,
    msg.MotionRequest.MOVE_ALONG: MoveAlong,
    msg.MotionRequest.COMPLY: Comply,
    msg.MotionRequest.CHUNK: Chunk,
    msg.MotionRequest.GRIP: Grip,
    msg.MotionRequest.SYNC_ROPE: SyncRope,
    msg.MotionRequest.SYNC_ENTITIES: SyncEntities,
    msg.MotionRequest.LOAD_SCENE: LoadScene,
    msg.MotionRequest.REHEARSE: Rehearse,
}


def parameters_to_msg(parameters: Mapping[str, str]) -> list[msg.Parameter]:
    return [msg.Parameter(name=name, value=value) for name, value in parameters.items()]


def parameters_from_msg(parameters: list[msg.Parameter]) -> dict[str, str]:
    return {parameter.name: parameter.value for parameter in parameters}


def skill_goal(skill: str, parameters: Mapping[str, str], purpose: Purpose) -> ExecuteSkill.Goal:
    given = parameters_to_msg(parameters)
    return ExecuteSkill.Goal(skill=skill, parameters=given, purpose=purpose.value)


def request_to_msg(request: MotionRequest) -> msg.MotionRequest:
    command = request.command
    kinds = (number for number, kind in _COMMANDS.items() if isinstance(command, kind))
    more: dict[str, object] = {"kind": next(kinds, msg.MotionRequest.HALT)}
    if isinstance(command, SyncEntities):
        more["beliefs"] = [*map(belief_to_msg, command.beliefs)]
    elif isinstance(command, LoadScene):
        more["scene"] = entities_to_json(command.entities)
    more |= {"id": request.id, "lease_s": request.lease_s, "follows": request.follows}
    return to_msg(command, msg.MotionRequest, **more)


def request_from_msg(message: msg.MotionRequest) -> MotionRequest:
    """Raises ValueError for an unknown kind or a malformed pose."""
    if not (kind := _COMMANDS.get(message.kind)):
        raise ValueError(f"{message.kind} is not a kind of request")
    more: dict[str, object] = {}
    if kind is SyncEntities:
        more["beliefs"] = tuple(map(belief_from_msg, message.beliefs))
    elif kind is LoadScene:
        more["entities"] = entities_from_json(message.scene)
    command: Any = from_msg(message, kind, **more)
    return MotionRequest(message.id, command, message.lease_s, message.follows)


def twin_state_to_msg(state: TwinState, frame: str, fingerprint: str) -> msg.TwinState:
    stamped = header(state.stamp_s, frame)
    return to_msg(state, msg.TwinState, header=stamped, profile_fingerprint=fingerprint)


def twin_state_from_msg(message: msg.TwinState) -> TwinState:
    return from_msg(message, TwinState, mode=TwinMode(message.mode))


def rope_to_msg(rope: RopeEstimate, frame: str, now_s: float) -> msg.RopeEstimate:
    stamped, age_s = header(rope.stamp_s, frame), now_s - rope.stamp_s
    return to_msg(rope, msg.RopeEstimate, header=stamped, age_s=age_s, **asdict(rope.size))


def rope_from_msg(message: msg.RopeEstimate) -> RopeEstimate:
    rope = from_msg(message, RopeEstimate, size=from_msg(message, RopeSize))
    sized = len(rope.points_m) == len(rope.visible) == len(rope.sigma_m) != 1
    total_m = rope.points_m.sum() + rope.sigma_m.sum() + message.diameter_m
    if not sized or (rope.found and not np.isfinite(total_m)):
        raise ValueError("a rope needs finite points, a flag and a sigma for each, and a diameter")
    return rope


def contact_to_msg(contact: ContactEstimate, now_s: float) -> msg.ContactEstimate:
    stamped, age_s = header(contact.stamp_s), now_s - contact.stamp_s
    return to_msg(contact, msg.ContactEstimate, header=stamped, age_s=age_s)


def contact_from_msg(message: msg.ContactEstimate) -> ContactEstimate:
    return from_msg(message, ContactEstimate, purchase=Purchase(message.purchase))


def progress_to_msg(progress: Progress) -> msg.SkillProgress:
    return to_msg(progress, msg.SkillProgress)


def progress_from_msg(message: msg.SkillProgress) -> Progress:
    return from_msg(message, Progress)


def result_to_msg(result: SkillResult, result_type: type) -> ExecuteSkill.Result:
    """Move's result is ExecuteSkill's, but has no `reasons` or `warnings`."""
    recoveries = [to_msg(each, msg.Recovery) for each in result.recoveries]
    return to_msg(result, result_type, recoveries=recoveries)


def result_from_msg(message: ExecuteSkill.Result) -> SkillResult:
    recoveries = tuple(from_msg(each, Recovery) for each in message.recoveries)
    result = from_msg(message, SkillResult, outcome=Outcome(message.outcome), recoveries=recoveries)
    if result.outcome is Outcome.REJECTED and result.fault and not result.reasons:
        return replace(result, reasons=(result.fault,))
    return result
