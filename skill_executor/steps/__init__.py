"""The steps and checks that are of use in any task. The shipped tasks' folders offer the rest."""

from skill_executor.steps import handling, motion
from skill_executor.steps.base import Check, Step

STEPS: dict[str, type[Step]] = {
    "move_to": motion.MoveTo,
    "move_joints": motion.MoveJointsTo,
    "grip": motion.GripTo,
    "wait": motion.Pause,
    "release": handling.Release,
    "go_home": handling.GoHome,
    "wait_for_sensors": handling.WaitForSensors,
}
CHECKS: dict[str, type[Check]] = {
    "at": motion.At,
    "joints_at": motion.JointsAt,
    "gap": motion.Gap,
}
