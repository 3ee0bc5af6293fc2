"""Importing this registers a Gymnasium environment for any skill, and for each recipe."""

import gymnasium

from twinloop_io.plug_ins import names_offered

_ALIASES = {"CableReach": "cable_reach", "InsertRope": "thread_rope"}
"""Registered even where the task is absent, so that making one says what is missing."""

for _name, _task in ({name: name for name in names_offered("recipes")} | _ALIASES).items():
    gymnasium.register(
        f"twinloop/{_name}-v0",
        "twinloop_learning.practice.environments:PracticeEnv",
        kwargs={"task": _task},
    )
gymnasium.register("twinloop/Skill-v0", "twinloop_learning.skill_environment:SkillEnv")
