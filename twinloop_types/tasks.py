"""The tasks that the plant can stage and judge."""

from enum import StrEnum


class Task(StrEnum):
    THREAD_ROPE = "thread_rope"
    PULL_ROPE = "pull_rope"
    ROUTE_ROPE = "route_rope"
    PLACE_OBJECT = "place_object"
