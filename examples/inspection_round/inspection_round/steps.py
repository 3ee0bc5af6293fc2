"""The skill's side. It knows only what the cell is told and what its sensors say."""

import math
from typing import Literal

import numpy as np
import twinloop


class InspectPosts(twinloop.Step):
    FEELS = ()  # It touches nothing, so it needs no force sensor.

    posts: tuple[str, ...]
    direction: Literal["forwards", "backwards"]
    above_m: float = 0.12
    pause_s: float = 0.3

    def run(self, context: twinloop.Context) -> twinloop.Wait[None]:
        for name in self.posts if self.direction == "forwards" else reversed(self.posts):
            post = context.entities[name].pose
            if post is None:
                message = f"nobody has declared where {name} is"
                raise twinloop.FaultError(twinloop.FaultCode.FIXTURE_NOT_SEEN, message)
            over_m = post.position_m + np.array([0, 0, self.above_m])
            over = twinloop.Pose(over_m, context.twin.cell_from_tool.rotation)
            yield from context.do(twinloop.MoveTool(over))
            yield from context.pause(self.pause_s)
            measured_m = context.twin.cell_from_tool.position_m
            context.memory.setdefault("misses_m", []).append(math.dist(measured_m, over_m))


class RoundComplete(twinloop.Check):
    """By the measured joints, the tool was over this many posts."""

    posts: int
    within_m: float = 0.003

    def objection(self, context: twinloop.Context) -> twinloop.Wait[str | None]:
        yield from ()  # It has nothing to wait for.
        reached = sum(miss_m <= self.within_m for miss_m in context.memory.get("misses_m", []))
        return None if reached == self.posts else f"the tool reached {reached} of the posts"
