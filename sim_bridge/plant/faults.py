"""Faults that a trial can ask of the plant."""

from enum import StrEnum

from twinloop_types.errors import InputError
from twinloop_types.tasks import ITEM_TASKS, Task


class InjectedFault(StrEnum):
    NONE = "none"
    SLIP = "slip"
    JAWS_OPEN = "jaws_open"
    NO_MOTION = "no_motion"
    MISSED_GRASP = "missed_grasp"
    MISSED_BORE = "missed_bore"
    SNAG = "snag"
    HIDDEN_TIP = "hidden_tip"
    MOVED_OBJECT = "moved_object"
    SENSOR_DROPOUT = "sensor_dropout"


_ROPE_TASKS = tuple(task for task in Task if task not in ITEM_TASKS)
_GRASPING_TASKS = tuple(task for task in Task if task is not Task.PUSH_OBJECT)
_ONLY_IN = {
    InjectedFault.SLIP: _GRASPING_TASKS,
    InjectedFault.MISSED_GRASP: _GRASPING_TASKS,
    InjectedFault.MISSED_BORE: (Task.THREAD_ROPE,),
    InjectedFault.SNAG: _ROPE_TASKS,
    InjectedFault.HIDDEN_TIP: _ROPE_TASKS,
}


def faults_of(task: Task) -> list[InjectedFault]:
    return [fault for fault in InjectedFault if task in _ONLY_IN.get(fault, Task)]


def injected_fault(name: str, task: Task = Task.THREAD_ROPE) -> InjectedFault:
    if (name or "none") not in faults_of(task):
        raise InputError(f"No fault {name!r} in {task}. Use one of: {', '.join(faults_of(task))}.")
    return InjectedFault(name or "none")
