"""Robot skills led by a MuJoCo twin: trials, campaigns, a live cell, and steps and tasks.

docs/api.md describes each name. The ROS interfaces are generated into this package too, as
`twinloop.msg`, `twinloop.srv` and `twinloop.action`. So that those stay light, a name is imported
when it is first used.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING

# In a checkout, the generated code is in another folder of this name.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "Cell",
    "CellError",
    "CellState",
    "Comparison",
    "InputError",
    "Outcome",
    "Pose",
    "Profile",
    "Progress",
    "SkillResult",
    "TrialResult",
    "campaign_status",
    "compare",
    "connect",
    "load_profile",
    "resume_campaign",
    "run_campaign",
    "run_trials",
]

_HOMES = {
    "hardware_profiles.loading": ("load_profile",),
    "hardware_profiles.schema": ("Profile",),
    "twinloop_runtime.campaigns": ("campaign_status", "resume_campaign", "run_campaign"),
    "twinloop_runtime.cell": ("Cell", "CellState", "connect"),
    "twinloop_runtime.trials": ("Comparison", "TrialResult", "compare", "run_trials"),
    "twinloop_types.errors": ("CellError", "InputError"),
    "twinloop_types.geometry": ("Pose",),
    "twinloop_types.outcomes": ("Outcome", "Progress", "SkillResult"),
}

if TYPE_CHECKING:
    from typing import Any

    from hardware_profiles.loading import load_profile
    from hardware_profiles.schema import Profile
    from twinloop_runtime.campaigns import campaign_status, resume_campaign, run_campaign
    from twinloop_runtime.cell import Cell, CellState, connect
    from twinloop_runtime.trials import Comparison, TrialResult, compare, run_trials
    from twinloop_types.errors import CellError, InputError
    from twinloop_types.geometry import Pose
    from twinloop_types.outcomes import Outcome, Progress, SkillResult

    msg: Any
else:  # Hidden from type checkers, which would otherwise accept any name.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(importlib.import_module(home), name)
                return value
        raise AttributeError(f"module 'twinloop' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
