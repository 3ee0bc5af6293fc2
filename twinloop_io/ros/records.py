"""Any dataclass to and from the message that has its fields."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

import numpy as np
from twinloop import msg

from twinloop_io.ros.basic import (
    points_from_msg,
    points_to_msg,
    pose_from_msg,
    pose_to_msg,
    to_seconds,
)
from twinloop_io.ros.signals import doubles
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.outcomes import PolicyRun

T = TypeVar("T")
_Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]
"""To a message's field, and from it."""

_IN_MESSAGES = {
    "cell_from_task": "task",
    "cell_from_tool": "tool",
    "points_m": "points",
    "positions_rad": "joints_rad",
    "rope_points_m": "rope_points",
}
"""The fields that have another name there."""


def to_msg(value: Any, kind: Any, /, **given: Any) -> Any:
    """`given` has those of the message's fields that are no plain copy."""
    for own, name, (write, _) in _shared(value.__class__, kind):
        if name not in given:
            given[name] = write(getattr(value, own))
    return kind(**given)


def from_msg(message: Any, kind: Callable[..., T], /, **given: Any) -> T:
    """`given` has those of the value's fields that are no plain copy. Raises ValueError."""
    for own, name, (_, read) in _shared(kind, message.__class__):
        if own not in given:
            given[own] = read(getattr(message, name))
    if hasattr(message, "header") and "stamp_s" in kind.__annotations__:
        given["stamp_s"] = to_seconds(message.header.stamp)
    return kind(**given)


def fault_to_msg(fault: Fault | None) -> msg.Fault:
    return msg.Fault(code=fault.code.value, message=fault.message) if fault else msg.Fault()


def fault_from_msg(message: msg.Fault) -> Fault | None:
    return Fault(FaultCode(message.code), message.message) if message.code else None


_CODECS: dict[str, _Codec] = {
    "double": (float, float),
    "double[]": (doubles, np.array),
    "boolean[]": (np.ndarray.tolist, lambda flags: np.array(flags, bool)),
    "string": (str, str),
    "geometry_msgs/Point[]": (points_to_msg, points_from_msg),
    "geometry_msgs/Pose": (pose_to_msg, pose_from_msg),
    "twinloop/Fault": (fault_to_msg, fault_from_msg),
    "twinloop/PolicyRun": (
        lambda run: to_msg(run, msg.PolicyRun),
        lambda message: from_msg(message, PolicyRun),
    ),
}
"""By a field's type. A list of any other is converted item by item."""
_AS_IT_IS: _Codec = (lambda value: value, lambda value: value)


@cache
def _shared(own: Any, kind: Any) -> list[tuple[str, str, _Codec]]:
    types = kind.get_fields_and_field_types()
    names = {each.name: _IN_MESSAGES.get(each.name, each.name) for each in fields(own)}
    return [(own, name, _codec(types[name])) for own, name in names.items() if name in types]


def _codec(spelling: str) -> _Codec:
    if not (listed := re.fullmatch(r"sequence<([\w/]+).*>|([\w/]+)\[\d+\]", spelling)):
        return _CODECS.get(spelling, _AS_IT_IS)
    write, read = _codec(item := listed[1] or listed[2])
    each: _Codec = lambda values: [*map(write, values)], lambda values: tuple(map(read, values))
    return _CODECS.get(f"{item}[]", each)
