"""Importing this registers the Gymnasium environments."""

import gymnasium

for _name, _task in (("CableReach", "cable_reach"), ("InsertRope", "thread_rope")):
    gymnasium.register(
        f"twinloop/{_name}-v0",
        "twinloop_learning.practice.environments:PracticeEnv",
        kwargs={"task": _task},
    )
