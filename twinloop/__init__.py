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
    "Aim",
    "Belief",
    "Cell",
    "CellError",
    "CellState",
    "Check",
    "Comparison",
    "ContactEstimate",
    "Context",
    "Criterion",
    "Entity",
    "EntityState",
    "Fault",
    "FaultCode",
    "FaultError",
    "Given",
    "Goal",
    "Grip",
    "Halt",
    "Injector",
    "InputError",
    "LiveCell",
    "Look",
    "MoveJoints",
    "MoveTool",
    "NoRoomError",
    "Outcome",
    "Pose",
    "Profile",
    "Progress",
    "Scene",
    "Shape",
    "Sightings",
    "SkillResult",
    "Start",
    "Step",
    "Stream",
    "SyncEntities",
    "Task",
    "TrialResult",
    "Truth",
    "TwinState",
    "Wait",
    "box_shape",
    "campaign_status",
    "compare",
    "connect",
    "cylinder_shape",
    "goal_of",
    "load_profile",
    "mesh_shape",
    "random_stream",
    "resume_campaign",
    "run_campaign",
    "run_trials",
    "told_error",
]

_HOMES = {
    "hardware_profiles.loading": ("load_profile",),
    "hardware_profiles.schema": ("Cell", "Profile"),
    "hardware_profiles.shapes.loading": ("mesh_shape",),
    "hardware_profiles.shapes.primitives": ("box_shape", "cylinder_shape"),
    "qualification.judge": ("Criterion", "Goal"),
    "qualification.tasks.starts": ("Start",),
    "qualification.tasks.task": ("Aim", "Given", "Task", "goal_of"),
    "sim_bridge.plant.faults": ("Injector",),
    "sim_bridge.plant.scene": ("NoRoomError", "Scene", "Stream", "random_stream", "told_error"),
    "sim_bridge.plant.truth": ("EntityState", "Truth"),
    "skill_executor.context": ("Context", "Wait"),
    "skill_executor.steps.base": ("Check", "Step"),
    "twinloop_runtime.campaigns": ("campaign_status", "resume_campaign", "run_campaign"),
    "twinloop_runtime.cell": ("CellState", "LiveCell", "connect"),
    "twinloop_runtime.trials": ("Comparison", "TrialResult", "compare", "run_trials"),
    "twinloop_types.entities": ("Entity",),
    "twinloop_types.errors": ("CellError", "InputError"),
    "twinloop_types.estimates": ("ContactEstimate", "Look", "Sightings"),
    "twinloop_types.faults": ("Fault", "FaultCode", "FaultError"),
    "twinloop_types.geometry": ("Pose",),
    "twinloop_types.motion": (
        "Belief",
        "Grip",
        "Halt",
        "MoveJoints",
        "MoveTool",
        "SyncEntities",
        "TwinState",
    ),
    "twinloop_types.outcomes": ("Outcome", "Progress", "SkillResult"),
    "twinloop_types.shapes": ("Shape",),
}

if TYPE_CHECKING:
    from typing import Any

    from hardware_profiles.loading import load_profile
    from hardware_profiles.schema import Cell, Profile
    from hardware_profiles.shapes.loading import mesh_shape
    from hardware_profiles.shapes.primitives import box_shape, cylinder_shape
    from qualification.judge import Criterion, Goal
    from qualification.tasks.starts import Start
    from qualification.tasks.task import Aim, Given, Task, goal_of
    from sim_bridge.plant.faults import Injector
    from sim_bridge.plant.scene import NoRoomError, Scene, Stream, random_stream, told_error
    from sim_bridge.plant.truth import EntityState, Truth
    from skill_executor.context import Context, Wait
    from skill_executor.steps.base import Check, Step
    from twinloop_runtime.campaigns import campaign_status, resume_campaign, run_campaign
    from twinloop_runtime.cell import CellState, LiveCell, connect
    from twinloop_runtime.trials import Comparison, TrialResult, compare, run_trials
    from twinloop_types.entities import Entity
    from twinloop_types.errors import CellError, InputError
    from twinloop_types.estimates import ContactEstimate, Look, Sightings
    from twinloop_types.faults import Fault, FaultCode, FaultError
    from twinloop_types.geometry import Pose
    from twinloop_types.motion import (
        Belief,
        Grip,
        Halt,
        MoveJoints,
        MoveTool,
        SyncEntities,
        TwinState,
    )
    from twinloop_types.outcomes import Outcome, Progress, SkillResult
    from twinloop_types.shapes import Shape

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
