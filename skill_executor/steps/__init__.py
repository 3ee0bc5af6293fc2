"""The steps and checks that a pack may name."""

from skill_executor.steps import eyelet, handling
from skill_executor.steps.base import Check, Step

STEPS: dict[str, type[Step]] = {
    "look": handling.Look,
    "release": handling.Release,
    "grasp": eyelet.Grasp,
    "align_tip": eyelet.AlignTip,
    "insert": eyelet.Insert,
    "regrasp": eyelet.Regrasp,
    "pull_through": eyelet.PullThrough,
}

CHECKS: dict[str, type[Check]] = {"threaded": eyelet.Threaded}
