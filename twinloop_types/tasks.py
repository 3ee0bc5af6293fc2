"""The tasks that the plant can stage and judge."""

from enum import StrEnum

from twinloop_types.errors import InputError


class Task(StrEnum):
    THREAD_ROPE = "thread_rope"
    PULL_ROPE = "pull_rope"
    ROUTE_ROPE = "route_rope"
    PLACE_OBJECT = "place_object"
    PUSH_OBJECT = "push_object"
    PROBE_ROPE = "probe_rope"
    CABLE_REACH = "cable_reach"


EACH_SIDE_M = 0.08
"""Of the eyelet: the rope that `thread_rope` must leave there."""
ITEM_TASKS = (Task.PLACE_OBJECT, Task.PUSH_OBJECT)
"""They have no rope."""
TIEABLE = (Task.PULL_ROPE, Task.PROBE_ROPE)
"""Their `mode` says whether the rope is tied to the anchor."""


def task_named(name: str) -> Task:
    if name not in list(Task):
        raise InputError(f"No task {name!r:.80}. Use one of: {', '.join(Task)}.")
    return Task(name)
