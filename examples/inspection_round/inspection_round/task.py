"""The scenes and the judge. A pack's `success` could not say in what order things happen."""

import math
from dataclasses import replace

import twinloop


class InspectionRound(twinloop.Task):
    """The pack's `scene` stands the posts. Its `task_ranges` may change these fields."""

    FAULTS = ("none", "no_motion")

    posts: tuple[str, ...] = ("post_a", "post_b", "post_c")
    within_m: float = 0.005
    dwell_s: float = 0.2

    def draw(
        self, profile: twinloop.Profile, scene: twinloop.Scene, given: twinloop.Given
    ) -> twinloop.Scene:
        random = twinloop.random_stream(scene.seed, twinloop.Stream.GOAL)
        drawn = {"direction": str(random.choice(["forwards", "backwards"]))}
        return replace(scene, goal=twinloop.goal_of(drawn, given))

    def drawn_parameters(self) -> set[str]:
        return {"direction"}

    def criterion(
        self, start: twinloop.Truth, cell: twinloop.Cell, goal: twinloop.Goal
    ) -> twinloop.Criterion:
        return VisitedInOrder(start, cell, goal, self)

    def sentences(self, goal: twinloop.Goal) -> list[str]:
        return [f"The tool paused over {', then '.join(self.order(goal))}."]

    def order(self, goal: twinloop.Goal) -> list[str]:
        return list(self.posts if goal["direction"] == "forwards" else reversed(self.posts))


class VisitedInOrder(twinloop.Criterion):
    def __init__(
        self, start: twinloop.Truth, cell: twinloop.Cell, goal: twinloop.Goal, task: InspectionRound
    ) -> None:
        super().__init__(start, cell, goal)
        self._task, self._visited = task, list[str]()
        self._away_s = dict.fromkeys(task.posts, start.scene_s)

    def witness(self, truth: twinloop.Truth) -> None:
        tool_m = truth.cell_from_tool.position_m
        for name in self._task.posts:
            if (
                math.dist(tool_m[:2], truth.entities[name].pose.position_m[:2])
                > self._task.within_m
            ):
                self._away_s[name] = truth.scene_s
            elif (
                truth.scene_s - self._away_s[name] >= self._task.dwell_s
                and name not in self._visited
            ):
                self._visited.append(name)

    def objection(self, truth: twinloop.Truth, ended: twinloop.Truth) -> str | None:
        if self._visited != self._task.order(self.goal):
            return f"the tool paused over {', then '.join(self._visited) or 'no post'}"
        return None
