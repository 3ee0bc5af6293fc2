"""twinloop's own messages, to and from plain values."""

from collections.abc import Mapping
from dataclasses import asdict, fields

import numpy as np
from twinloop import msg
from twinloop.action import ExecuteSkill

from twinloop_io.entities import entities_from_json, entities_to_json
from twinloop_io.ros.basic import (
    header,
    points_from_msg,
    points_to_msg,
    pose_from_msg,
    pose_to_msg,
    to_seconds,
)
from twinloop_io.ros.entities import belief_from_msg, belief_to_msg
from twinloop_io.ros.signals import doubles
from twinloop_types.estimates import ContactEstimate, Purchase, RopeEstimate, RopeSize
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import (
    Command,
    Grip,
    Halt,
    LoadScene,
    MotionRequest,
    MoveJoints,
    MoveTool,
    PushAgainst,
    Rehearse,
    SyncEntities,
    SyncRope,
    TwinMode,
    TwinState,
)
from twinloop_types.outcomes import Outcome, Progress, Recovery, SkillResult


def fault_to_msg(fault: Fault | None) -> msg.Fault:
    return msg.Fault(code=fault.code.value, message=fault.message) if fault else msg.Fault()


def fault_from_msg(message: msg.Fault) -> Fault | None:
    return Fault(FaultCode(message.code), message.message) if message.code else None


def parameters_to_msg(parameters: Mapping[str, str]) -> list[msg.Parameter]:
    return [msg.Parameter(name=name, value=value) for name, value in parameters.items()]


def parameters_from_msg(parameters: list[msg.Parameter]) -> dict[str, str]:
    return {parameter.name: parameter.value for parameter in parameters}


def request_to_msg(request: MotionRequest) -> msg.MotionRequest:
    message = msg.MotionRequest(id=request.id, kind=msg.MotionRequest.HALT, lease_s=request.lease_s)
    match request.command:
        case PushAgainst(pose, speed, pushed=pushed, against=against, stop_m=stop_m):
            message.kind, message.speed = message.PUSH_AGAINST, float(speed)
            message.pushed, message.against = pushed, against
            message.tool, message.stop_m = pose_to_msg(pose), np.array(stop_m, float)
        case MoveTool(pose, speed):
            message.kind, message.speed = message.MOVE_TOOL, float(speed)
            message.tool = pose_to_msg(pose)
        case MoveJoints(positions_rad, speed):
            message.kind, message.speed = message.MOVE_JOINTS, float(speed)
            message.joints_rad = doubles(positions_rad)
        case Grip(gap_m):
            message.kind, message.gap_m = message.GRIP, float(gap_m)
        case SyncRope():
            message.kind = message.SYNC_ROPE
        case SyncEntities(beliefs):
            message.kind, message.beliefs = message.SYNC_ENTITIES, [*map(belief_to_msg, beliefs)]
        case LoadScene(entities, digest):
            message.kind, message.digest = message.LOAD_SCENE, digest
            message.scene = entities_to_json(entities)
        case Rehearse(route):
            message.kind, message.route = message.REHEARSE, [pose_to_msg(pose) for pose in route]
    return message


def request_from_msg(message: msg.MotionRequest) -> MotionRequest:
    """Raises ValueError for an unknown kind or a malformed pose."""
    command: Command
    match message.kind:
        case msg.MotionRequest.HALT:
            command = Halt()
        case msg.MotionRequest.MOVE_TOOL:
            command = MoveTool(pose_from_msg(message.tool), message.speed)
        case msg.MotionRequest.PUSH_AGAINST:
            command = PushAgainst(
                pose_from_msg(message.tool),
                message.speed,
                pushed=message.pushed,
                against=message.against,
                stop_m=np.array(message.stop_m),
            )
        case msg.MotionRequest.MOVE_JOINTS:
            command = MoveJoints(np.array(message.joints_rad), message.speed)
        case msg.MotionRequest.GRIP:
            command = Grip(message.gap_m)
        case msg.MotionRequest.SYNC_ROPE:
            command = SyncRope()
        case msg.MotionRequest.SYNC_ENTITIES:
            command = SyncEntities(tuple(map(belief_from_msg, message.beliefs)))
        case msg.MotionRequest.LOAD_SCENE:
            command = LoadScene(entities_from_json(message.scene), message.digest)
        case msg.MotionRequest.REHEARSE:
            command = Rehearse(tuple(map(pose_from_msg, message.route)))
        case _:
            raise ValueError(f"{message.kind} is not a kind of request")
    return MotionRequest(message.id, command, message.lease_s)


def twin_state_to_msg(state: TwinState, frame: str, fingerprint: str) -> msg.TwinState:
    return msg.TwinState(
        header=header(state.stamp_s, frame),
        profile_fingerprint=fingerprint,
        mode=state.mode.value,
        fault=fault_to_msg(state.fault),
        request_id=state.request_id,
        refusal=fault_to_msg(state.refusal),
        twin_rad=doubles(state.twin_rad),
        measured_rad=doubles(state.measured_rad),
        tool=pose_to_msg(state.cell_from_tool),
        gap_m=state.gap_m,
        gap_command_m=state.gap_command_m,
        lag_rad=state.lag_rad,
        rope_points=points_to_msg(state.rope_points_m),
        rope_error_m=state.rope_error_m,
        hindrance=fault_to_msg(state.hindrance),
        scene=state.scene,
    )


def twin_state_from_msg(message: msg.TwinState) -> TwinState:
    return TwinState(
        stamp_s=to_seconds(message.header.stamp),
        mode=TwinMode(message.mode),
        fault=fault_from_msg(message.fault),
        request_id=message.request_id,
        refusal=fault_from_msg(message.refusal),
        twin_rad=np.array(message.twin_rad),
        measured_rad=np.array(message.measured_rad),
        cell_from_tool=pose_from_msg(message.tool),
        gap_m=message.gap_m,
        gap_command_m=message.gap_command_m,
        lag_rad=message.lag_rad,
        rope_points_m=points_from_msg(message.rope_points),
        rope_error_m=message.rope_error_m,
        hindrance=fault_from_msg(message.hindrance),
        scene=message.scene,
    )


def rope_to_msg(rope: RopeEstimate, frame: str, now_s: float) -> msg.RopeEstimate:
    return msg.RopeEstimate(
        header=header(rope.stamp_s, frame),
        age_s=now_s - rope.stamp_s,
        points=points_to_msg(rope.points_m),
        visible=rope.visible.tolist(),
        sigma_m=doubles(rope.sigma_m),
        registered=rope.registered,
        lost=rope.lost,
        **asdict(rope.size),
    )


def rope_from_msg(message: msg.RopeEstimate) -> RopeEstimate:
    points_m, sigma_m = points_from_msg(message.points), np.array(message.sigma_m)
    sized = len(points_m) == len(message.visible) == len(sigma_m) != 1
    total_m = points_m.sum() + sigma_m.sum() + message.diameter_m
    if not sized or (len(points_m) and not np.isfinite(total_m)):
        raise ValueError("a rope needs finite points, a flag and a sigma for each, and a diameter")
    return RopeEstimate(
        stamp_s=to_seconds(message.header.stamp),
        points_m=points_m,
        visible=np.array(message.visible, bool),
        sigma_m=sigma_m,
        size=RopeSize(*(getattr(message, each.name) for each in fields(RopeSize))),
        registered=message.registered,
        lost=message.lost,
    )


def contact_to_msg(contact: ContactEstimate, now_s: float) -> msg.ContactEstimate:
    return msg.ContactEstimate(
        header=header(contact.stamp_s),
        age_s=now_s - contact.stamp_s,
        purchase=contact.purchase.value,
        normal_n=contact.normal_n,
        shear_n=contact.shear_n,
        wrist_load_n=contact.wrist_load_n,
        contact=contact.contact,
        source=contact.source,
        wrist_fault=fault_to_msg(contact.wrist_fault),
        wrist_zeroed_s=contact.wrist_zeroed_s,
    )


def contact_from_msg(message: msg.ContactEstimate) -> ContactEstimate:
    return ContactEstimate(
        to_seconds(message.header.stamp),
        Purchase(message.purchase),
        message.normal_n,
        message.shear_n,
        message.wrist_load_n,
        message.contact,
        message.source,
        fault_from_msg(message.wrist_fault),
        message.wrist_zeroed_s,
    )


def progress_to_msg(progress: Progress) -> msg.SkillProgress:
    return msg.SkillProgress(
        step=progress.step,
        attempt=progress.attempt,
        recovering_from=fault_to_msg(progress.recovering_from),
        elapsed_s=progress.elapsed_s,
    )


def progress_from_msg(message: msg.SkillProgress) -> Progress:
    cause = fault_from_msg(message.recovering_from)
    return Progress(message.step, message.attempt, cause, message.elapsed_s)


def result_to_msg(result: SkillResult, result_type: type) -> ExecuteSkill.Result:
    """Move's result is ExecuteSkill's, but has no `reasons` or `warnings`."""
    message = result_type(
        outcome=result.outcome.value,
        fault=fault_to_msg(result.fault),
        recoveries=[
            msg.Recovery(fault=fault_to_msg(each.fault), step=each.step, elapsed_s=each.elapsed_s)
            for each in result.recoveries
        ],
        elapsed_s=result.elapsed_s,
    )
    if hasattr(message, "reasons"):
        message.reasons = [fault_to_msg(reason) for reason in result.reasons]
        message.warnings = list(result.warnings)
    return message


def result_from_msg(message: ExecuteSkill.Result) -> SkillResult:
    recoveries = tuple(
        Recovery(Fault(FaultCode(each.fault.code), each.fault.message), each.step, each.elapsed_s)
        for each in message.recoveries
    )
    fault = fault_from_msg(message.fault)
    outcome = Outcome(message.outcome)
    listed = getattr(message, "reasons", [message.fault] if outcome is Outcome.REJECTED else [])
    reasons = tuple(filter(None, map(fault_from_msg, listed)))
    warnings = tuple(getattr(message, "warnings", ()))
    return SkillResult(outcome, fault, recoveries, message.elapsed_s, reasons, warnings)
