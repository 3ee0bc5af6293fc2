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

_HOMES = {
    "hardware_profiles.loading": ("load_profile",),
    "hardware_profiles.schema": ("Cell", "Profile"),
    "hardware_profiles.shapes.loading": ("mesh_shape",),
    "hardware_profiles.shapes.primitives": ("box_shape", "cylinder_shape"),
    "perception_bridge.parts.proposers": ("Proposer",),
    "qualification.judge": ("Criterion", "Goal"),
    "qualification.tasks.starts": ("Start",),
    "qualification.tasks.task": ("Aim", "Given", "Task", "goal_of"),
    "sim_bridge.plant.faults": ("Injector",),
    "sim_bridge.plant.scene": ("NoRoomError", "Scene", "told_error"),
    "sim_bridge.plant.streams": ("Stream", "random_stream"),
    "sim_bridge.plant.truth": ("EntityState", "Truth"),
    "skill_executor.context": ("Context", "Wait"),
    "skill_executor.steps.base": ("Check", "Step"),
    "twinloop_runtime.campaigns": ("campaign_status", "resume_campaign", "run_campaign"),
    "twinloop_runtime.cell": ("CellState", "LiveCell", "connect"),
    "twinloop_runtime.margins": ("find_margins",),
    "twinloop_runtime.trials": ("Comparison", "TrialResult", "compare", "run_trials"),
    "twinloop_types.entities": ("Entity",),
    "twinloop_types.errors": ("CellError", "InputError"),
    "twinloop_types.estimates": ("ContactEstimate", "Look", "Sightings"),
    "twinloop_types.faults": ("Fault", "FaultCode", "FaultError"),
    "twinloop_types.geometry": ("Pose",),
    "twinloop_types.motion": (
        "Belief",
        "Comply",
        "Grip",
        "Halt",
        "MoveJoints",
        "MovePlanned",
        "MoveTool",
        "Probe",
        "SyncEntities",
        "TwinState",
    ),
    "twinloop_types.outcomes": ("Outcome", "Progress", "SkillResult"),
    "twinloop_types.shapes": ("Shape",),
}

if TYPE_CHECKING:
    from typing import Any

    from hardware_profiles.loading import load_profile as load_profile
    from hardware_profiles.schema import Cell as Cell
    from hardware_profiles.schema import Profile as Profile
    from hardware_profiles.shapes.loading import mesh_shape as mesh_shape
    from hardware_profiles.shapes.primitives import box_shape as box_shape
    from hardware_profiles.shapes.primitives import cylinder_shape as cylinder_shape
    from perception_bridge.parts.proposers import Proposer as Proposer
    from qualification.judge import Criterion as Criterion
    from qualification.judge import Goal as Goal
    from qualification.tasks.starts import Start as Start
    from qualification.tasks.task import Aim as Aim
    from qualification.tasks.task import Given as Given
    from qualification.tasks.task import Task as Task
    from qualification.tasks.task import goal_of as goal_of
    from sim_bridge.plant.faults import Injector as Injector
    from sim_bridge.plant.scene import NoRoomError as NoRoomError
    from sim_bridge.plant.scene import Scene as Scene
    from sim_bridge.plant.scene import told_error as told_error
    from sim_bridge.plant.streams import Stream as Stream
    from sim_bridge.plant.streams import random_stream as random_stream
    from sim_bridge.plant.truth import EntityState as EntityState
    from sim_bridge.plant.truth import Truth as Truth
    from skill_executor.context import Context as Context
    from skill_executor.context import Wait as Wait
    from skill_executor.steps.base import Check as Check
    from skill_executor.steps.base import Step as Step
    from twinloop_runtime.campaigns import campaign_status as campaign_status
    from twinloop_runtime.campaigns import resume_campaign as resume_campaign
    from twinloop_runtime.campaigns import run_campaign as run_campaign
    from twinloop_runtime.cell import CellState as CellState
    from twinloop_runtime.cell import LiveCell as LiveCell
    from twinloop_runtime.cell import connect as connect
    from twinloop_runtime.margins import find_margins as find_margins
    from twinloop_runtime.trials import Comparison as Comparison
    from twinloop_runtime.trials import TrialResult as TrialResult
    from twinloop_runtime.trials import compare as compare
    from twinloop_runtime.trials import run_trials as run_trials
    from twinloop_types.entities import Entity as Entity
    from twinloop_types.errors import CellError as CellError
    from twinloop_types.errors import InputError as InputError
    from twinloop_types.estimates import ContactEstimate as ContactEstimate
    from twinloop_types.estimates import Look as Look
    from twinloop_types.estimates import Sightings as Sightings
    from twinloop_types.faults import Fault as Fault
    from twinloop_types.faults import FaultCode as FaultCode
    from twinloop_types.faults import FaultError as FaultError
    from twinloop_types.geometry import Pose as Pose
    from twinloop_types.motion import Belief as Belief
    from twinloop_types.motion import Comply as Comply
    from twinloop_types.motion import Grip as Grip
    from twinloop_types.motion import Halt as Halt
    from twinloop_types.motion import MoveJoints as MoveJoints
    from twinloop_types.motion import MovePlanned as MovePlanned
    from twinloop_types.motion import MoveTool as MoveTool
    from twinloop_types.motion import Probe as Probe
    from twinloop_types.motion import SyncEntities as SyncEntities
    from twinloop_types.motion import TwinState as TwinState
    from twinloop_types.outcomes import Outcome as Outcome
    from twinloop_types.outcomes import Progress as Progress
    from twinloop_types.outcomes import SkillResult as SkillResult
    from twinloop_types.shapes import Shape as Shape

    msg: Any
else:  # Hidden from type checkers, which would otherwise accept any name.
    __all__ = [name for names in _HOMES.values() for name in names]

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(importlib.import_module(home), name)
                return value
        raise AttributeError(f"module 'twinloop' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
