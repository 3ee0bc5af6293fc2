"""The steps and checks that are of use in any task. The shipped tasks' folders offer the rest."""

from skill_executor.steps import (
    close_look,
    contact,
    handling,
    insert,
    motion,
    part_checks,
    parts,
    rope_checks,
    run_policy,
)
from skill_executor.steps.base import Check, Step

STEPS: dict[str, type[Step]] = {
    "move_to": motion.MoveTo,
    "move_joints": motion.MoveJointsTo,
    "move_until_contact": contact.MoveUntilContact,
    "press": contact.Press,
    "slide": contact.Slide,
    "grip": motion.GripTo,
    "wait": motion.Pause,
    "find": parts.Find,
    "look_closely": close_look.LookClosely,
    "pick": parts.Pick,
    "place": parts.Place,
    "insert_part": insert.InsertPart,
    "run_policy": run_policy.RunPolicy,
    "run_controller": run_policy.RunController,
    "release": handling.Release,
    "go_home": handling.GoHome,
    "wait_for_sensors": handling.WaitForSensors,
}
CHECKS: dict[str, type[Check]] = {
    "at": part_checks.At,
    "inside": part_checks.Inside,
    "emptied": part_checks.Emptied,
    "upright": part_checks.Upright,
    "released": part_checks.Released,
    "still": part_checks.Still,
    "through": rope_checks.Through,
    "holding": part_checks.Holding,
    "joints_at": motion.JointsAt,
    "gap": motion.Gap,
}
