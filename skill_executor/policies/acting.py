"""Turns a policy's reply into joints and gaps, or says what is wrong with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from skill_executor.policies import rotations
from skill_executor.policies.channels import TOOL, denormalized, scale_of, size_of
from skill_executor.policies.observing import Body, Sensed
from skill_executor.policies.schema import Channel, Policy
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, turn_rad
from twinloop_types.motion import MAX_ROWS

_BEYOND_STROKE = 0.5
"""Of the fingers' stroke. Policies overshoot a little, but more than this is another convention."""
_REACH_M_RAD = 0.6
"""For judging a tool's jump by a joint's."""
_TRAILS_S = 0.45
"""The most by which an arm that is free trails the end of its rows."""
_CONVENTIONS = "check its unit, order, `relative`, and normalization (`mean` and `std`)"

_OTHER_UNIT = {True: ("deg", "degrees", math.pi / 180), False: ("rad", "radians", 180 / math.pi)}

Inverse = Callable[[Pose, Array], Array]
"""The joints for a tool's pose, near some others. Raises FaultError."""


@dataclass(frozen=True, eq=False)
class Actions:
    """A row for each of the policy's periods."""

    positions_rad: Array
    gaps_m: Array
    """Empty if it does not move the fingers."""
    done: bool = False
    """It has finished after these."""
    cut: str = ""
    """Why later rows are left out."""


def bad_action(cause: str) -> FaultError:
    return FaultError(FaultCode.BAD_ACTION, cause)


def rows_of(reply: object, width: int) -> Array:
    try:
        given = np.asarray(reply)
    except ValueError as error:
        raise bad_action("its actions have rows of different lengths, so no shape") from error
    if given.dtype.kind not in "fiu":
        raise bad_action(f"its actions are not numbers, but {type(reply).__name__:.40}")
    is_rows = given.ndim > 0 and math.prod(given.shape[:-2]) == 1
    if not (is_rows and given.shape[-1] == width and given.size):
        raise bad_action(
            f"its actions have the shape {given.shape}, and `action` declares rows of {width} "
            "columns; make them agree"
        )
    if given.size > MAX_ROWS * width:
        raise bad_action(
            f"its reply is too large: {given.size // width} rows, of at most {MAX_ROWS}"
        )
    rows = given.reshape(-1, width).astype(float)
    if len(odd := np.argwhere(~np.isfinite(rows))):
        raise bad_action(f"row {odd[0][0]}, column {odd[0][1]} of its actions is NaN or infinite")
    return rows


def _apart_rad(one: Pose, other: Pose) -> float:
    apart_m = math.dist(one.position_m, other.position_m)
    return max(apart_m / _REACH_M_RAD, turn_rad(one.rotation, other.rotation))


class Decoder:
    """For one run of a policy."""

    def __init__(
        self, policy: Policy, body: Body, max_rad_s: Array, inverse: Inverse | None = None
    ) -> None:
        self._policy, self._body, self._inverse = policy, body, inverse
        self._period_s = 1 / policy.rate_hz
        self._most_rad = policy.max_jump_rad + max_rad_s * self._period_s
        self._ends = np.cumsum([size_of(each, len(body.joints)) for each in policy.action])
        self._last_rad: Array = np.empty((0, len(body.joints)))
        self._last_tools: list[Pose] = []
        self._first: Sensed | None = None
        self._start: Sensed | None = None
        """Where the last chunk's steps led from."""

    def decode(self, reply: object, sensed: Sensed, since_s: float = 0.0) -> Actions:
        """`sensed` is what the policy was shown, `since_s` after the time before.

        What the policy does not move stays as it was first seen, so that it cannot drift.
        """
        first = self._first = self._first or sensed
        blocks = np.split(rows_of(reply, int(self._ends[-1])), self._ends[:-1], axis=1)
        given = {
            each.name: (each, denormalized(each, block) * scale_of(each))
            for each, block in zip(self._policy.action, blocks, strict=True)
        }
        last = np.flatnonzero(given["done"][1] > 0.5) if "done" in given else np.empty(0, int)
        count = last[0] + 1 if len(last) else len(blocks[0])
        given = {name: (each, values[:count]) for name, (each, values) in given.items()}
        cut, self._start = "", self._led_to(sensed, since_s)
        if moves := given.get("joints") or given.get("joint_velocities"):
            positions_rad = self._joints(*moves, sensed)
        elif given.keys() & {"tool_position", "tool_rotation"}:
            positions_rad, cut = self._solved(
                self._tools(given, sensed, first.tool), sensed.joints_rad
            )
        else:
            positions_rad = np.tile(first.joints_rad, (count, 1))
        self._last_rad = positions_rad
        fingers = given.get("gripper_closed") or given.get("gripper_gap")
        gaps_m = self._gaps_m(*fingers)[: len(positions_rad)] if fingers else np.empty(0)
        return Actions(positions_rad, gaps_m, len(last) > 0 and not cut, cut)

    def _led_to(self, sensed: Sensed, since_s: float) -> Sensed:
        """Steps go on from a short chunk's row, since the arm trails that by several of them."""
        rows_rad, start = self._last_rad, self._start
        if not (start and 0 < len(rows_rad) * self._period_s < _TRAILS_S):
            return sensed
        row = min(max(round(since_s / self._period_s), 1), len(rows_rad)) - 1
        step_rad = np.abs(rows_rad[row] - start.joints_rad).max() / (row + 1)
        before_rad, after_rad = (
            np.abs(each - sensed.joints_rad).max() for each in (start.joints_rad, rows_rad[row])
        )
        if after_rad > max(before_rad, step_rad * _TRAILS_S / self._period_s):
            return start  # It waits for an arm that is held back.
        tool = self._last_tools[row] if self._last_tools else sensed.tool
        return replace(sensed, joints_rad=rows_rad[row], tool=tool)

    def _origin(self, channel: Channel, sensed: Sensed) -> Sensed:
        is_steps = channel.relative == "previous" or channel.name == "joint_velocities"
        return self._start if is_steps and self._start else sensed

    def _joints(self, channel: Channel, values: Array, sensed: Sensed) -> Array:
        now_rad = self._origin(channel, sensed).joints_rad
        values = values[:, np.argsort(self._body.order(channel))]
        if channel.name == "joint_velocities":
            rows_rad = now_rad + values.cumsum(axis=0) * self._period_s
        elif channel.relative:
            rows_rad = now_rad + (
                values.cumsum(axis=0) if channel.relative == "previous" else values
            )
        else:
            rows_rad = values
        # One that plays a script may be ahead of an arm that the shield has slowed.
        starts_rad = np.vstack([now_rad, self._last_rad])
        start_rad = starts_rad[np.abs(starts_rad - rows_rad[0]).max(axis=1).argmin()]
        steps_rad = np.abs(np.diff(rows_rad, axis=0, prepend=[start_rad]))
        if not len(jumps := np.argwhere(steps_rad > self._most_rad)):
            return rows_rad
        row, joint = jumps[0]
        remedy = _CONVENTIONS
        unit, word, times = _OTHER_UNIT[channel.unit == "rad"]
        if rows_rad is values and (np.abs(times * values[0] - now_rad) < self._most_rad).all():
            remedy = f"they look like {word}, so write `unit: {unit}`"
        raise bad_action(
            f"row {row} of its actions would have {self._body.joints[joint]} jump by "
            f"{steps_rad[row, joint]:.2f} rad; {remedy}"
        )

    def _tools(
        self, given: dict[str, tuple[Channel, Array]], sensed: Sensed, first: Pose
    ) -> list[Pose]:
        count = len(next(iter(given.values()))[1])
        turns = [first.rotation] * count
        if "tool_rotation" in given:
            turns = self._turns(*given["tool_rotation"], sensed)
        places_m = np.tile(first.position_m, (count, 1))
        if "tool_position" in given:
            channel, values = given["tool_position"]
            frame = sensed.frame(channel.frame)
            axes = np.array([frame.rotation] * count)
            if channel.frame == TOOL and channel.relative == "previous":
                axes[1:] = np.array(turns)[:-1]
            ways_m = np.einsum("nij,nj->ni", axes, values)
            origin_m = (
                self._origin(channel, sensed).tool if channel.relative else frame
            ).position_m
            places_m = origin_m + (ways_m.cumsum(0) if channel.relative == "previous" else ways_m)
        tools = [*map(Pose, places_m, turns)]
        start = min([sensed.tool, *self._last_tools], key=lambda each: _apart_rad(each, tools[0]))
        for row, (before, tool) in enumerate(pairwise([start, *tools])):
            if _apart_rad(before, tool) > self._most_rad.min():
                raise bad_action(
                    f"row {row} of its actions would have the tool jump by "
                    f"{math.dist(before.position_m, tool.position_m):.3f} m and "
                    f"{turn_rad(before.rotation, tool.rotation):.2f} rad; {_CONVENTIONS}"
                )
        self._last_tools = tools
        return tools

    def _turns(self, channel: Channel, values: Array, sensed: Sensed) -> list[Array]:
        assert channel.form
        axes = sensed.frame(channel.frame).rotation
        turns = [self._origin(channel, sensed).tool.rotation]
        for row in values:
            try:
                turn = rotations.read(row, channel.form)
            except ValueError as error:
                raise bad_action(f"in its actions, {error}; {_CONVENTIONS}") from error
            start = turns[-1] if channel.relative == "previous" else turns[0]
            if channel.frame == TOOL:
                turns.append(start @ turn)
            else:
                turns.append(axes @ turn @ axes.T @ start if channel.relative else axes @ turn)
        return turns[1:]

    def _solved(self, tools: list[Pose], near_rad: Array) -> tuple[Array, str]:
        assert self._inverse
        rows_rad = [near_rad]
        for row, tool in enumerate(tools):
            try:
                found_rad = self._inverse(tool, rows_rad[-1])
            except FaultError as error:
                return np.array(rows_rad[1:]).reshape(row, len(near_rad)), error.fault.message
            if row and (np.abs(found_rad - rows_rad[-1]) > self._most_rad).any():
                return np.array(rows_rad[1:]), "the arm would pass too near a singular pose"
            rows_rad.append(found_rad)
        return np.array(rows_rad[1:]), ""

    def _gaps_m(self, channel: Channel, values: Array) -> Array:
        closed_m, open_m = self._body.gaps_m
        stroke_m, given = open_m - closed_m, values[:, 0]
        gaps_m = open_m - given * stroke_m if channel.name == "gripper_closed" else given
        beyond_m = np.abs(gaps_m - (kept_m := gaps_m.clip(closed_m, open_m)))
        if beyond_m.max() > _BEYOND_STROKE * stroke_m:
            raise bad_action(
                f"its {channel.name} is {given[beyond_m.argmax()]:.3g}, far outside the fingers' "
                f"stroke; {_CONVENTIONS}"
            )
        return np.asarray(kept_m)
