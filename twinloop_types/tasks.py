"""The tasks that the plant can stage and judge."""

from enum import StrEnum

from twinloop_types.errors import InputError


class Task(StrEnum):
    THREAD_ROPE = "thread_rope"
    PULL_ROPE = "pull_rope"
    ROUTE_ROPE = "route_rope"
    PLACE_OBJECT = "place_object"


def task_named(name: str) -> Task:
    if name not in list(Task):
        raise InputError(f"No task {name!r:.80}. Use one of: {', '.join(Task)}.")
    return Task(name)
